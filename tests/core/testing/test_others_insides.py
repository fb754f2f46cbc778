"""The private members of pytest and vcrpy that cassettes use. A failure names the function to mend."""

import pytest
import vcr.cassette
from vcr.patch import CassettePatcherBuilder

from tokenport.testing.cassettes.transports import Interceptor


@pytest.fixture(autouse=True)
def always():
    pass


def test_pytest_still_tells_a_tests_fixtures(request):
    definitions = getattr(getattr(request.node, "_fixtureinfo", None), "name2fixturedefs", None)
    assert definitions, "pytest has moved a test's fixtures: mend marker._add_fixtures"
    assert getattr(definitions["always"][-1], "_autouse", None), "mend marker._is_autouse"
    assert hasattr(getattr(request.node, "_request", None), "getfixturevalue"), "mend vcr_filters"


def test_vcrpy_still_builds_patches_that_say_what_they_replace():
    patches = list(CassettePatcherBuilder(Interceptor("")).build())
    is_plain = all(hasattr(patch, name) for patch in patches for name in ("getter", "attribute", "new"))
    assert patches, "vcrpy no longer patches httpx in this way: mend Interceptor.intercept"
    assert is_plain, "vcrpy's patches are no longer those of mock.patch: mend Interceptor.intercept"


def test_vcrpy_still_keeps_its_hooks_where_we_run_them():
    cassette = vcr.cassette.Cassette("", before_save_interaction=print, after_load_interaction=print)
    found = [getattr(cassette, f"_{stage}_interaction", None) for stage in ("before_save", "after_load")]
    assert found == [[print], [print]], "vcrpy has moved its hooks: mend VcrFilters._run"
    assert hasattr(vcr.cassette, "_run_hooks"), "vcrpy runs its hooks in another way: mend VcrFilters._run"

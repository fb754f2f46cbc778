"""The adapters in docs/writing-an-adapter.md are as short as promised, and conform."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

from tokenport.testing import AdapterConformance

PAGE = (Path(__file__).parents[2] / "docs" / "writing-an-adapter.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
COMPATIBLE, QUIRKY, COUNT_ONLY, SUITE, OWN_FORMAT = (
    next(block for block in BLOCKS if f"class {name}(" in block)
    for name in ("NimbusModel", "QuirkyModel", "AcmeModel", "TestAcme", "Transcript")
)
EXAMPLES = ModuleType("documented_adapters")
exec(COMPATIBLE + QUIRKY + COUNT_ONLY + SUITE + OWN_FORMAT, vars(EXAMPLES))


@pytest.fixture(scope="module", autouse=True)
def importable():
    """Pickle finds a class by its module's name."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, EXAMPLES.__name__, EXAMPLES)
        yield


def test_each_is_as_short_as_promised():
    assert len(COMPATIBLE.splitlines()) < 15
    assert len(COUNT_ONLY.splitlines()) < 30


class OnTheStandIn:
    cassettes = False

    @pytest.fixture(autouse=True)
    def stand_in(self, server, monkeypatch):
        self.point_at(server.url, monkeypatch)


class TestCountOnly(OnTheStandIn, EXAMPLES.TestAcme):
    pass


@pytest.mark.slow
class TestCompatible(OnTheStandIn, AdapterConformance):
    capabilities = frozenset({"generate", "stream", "tools"})
    key_variable = "NIMBUS_API_KEY"

    def make_model(self, **options):
        return EXAMPLES.NimbusModel("nimbus-large", **options)

    def point_at(self, url, monkeypatch):
        monkeypatch.setattr(EXAMPLES.NimbusModel, "base_url", url)


@pytest.mark.slow
class TestQuirky(TestCompatible):
    def make_model(self, **options):
        return EXAMPLES.QuirkyModel("nimbus-large", **options)


def test_the_documented_format_writes_or_notes_every_part():
    suite = AdapterConformance()
    suite.capabilities = {"generate"}
    written = suite._parts_written(EXAMPLES.TranscriptModel("acme-1"))

    assert {"system_prompt", "tool_result", "response_schema"} <= written.keys()

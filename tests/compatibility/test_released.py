"""Programs written against a release keep working, and the files that it wrote still open."""

import json
import shutil
from pathlib import Path

import griffe
import pytest

from tests.public_api import public_modules

pytestmark = pytest.mark.compatibility

HERE = Path(__file__).parent
# A constant's value and a private base class are not part of the interface.
HARMLESS = (griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE, griffe.BreakageKind.CLASS_REMOVED_BASE)
# Python calls these itself.
NOT_CALLED_BY_USERS = (".__getstate__", ".__setattr__", ".__post_init__")
# The parameters whose new default has a step in docs/releases.md.
NEW_DEFAULTS = {"tokenport.model.base.Model.__init__": {"timeout"}}


def is_harmless(breakage):
    if breakage.obj.path.endswith(NOT_CALLED_BY_USERS):
        return True
    # docs/api.md says that a name which starts with an underscore may change, as a dataclass's private field.
    if isinstance(breakage.old_value, griffe.Parameter) and breakage.old_value.name.startswith("_"):
        return True
    if breakage.kind is griffe.BreakageKind.PARAMETER_CHANGED_DEFAULT:
        if breakage.old_value.name in NEW_DEFAULTS.get(breakage.obj.path, ()):
            return True
        # griffe compares source text, which says nothing of a default that was a constant's name.
        return isinstance(breakage.old_value.default, griffe.ExprName)
    return breakage.kind in HARMLESS


def breakages(old, new):
    new_modules = public_modules(new.root)
    for name, module in public_modules(old.root).items():
        for member in module.members.values():
            member.public = member.name in module.exports
        for breakage in griffe.find_breaking_changes(module, new_modules[name]):
            if not is_harmless(breakage):
                yield f"{breakage.obj.path}: {breakage.kind.value}"


def test_public_names_and_arguments_still_exist(released, current):
    assert list(breakages(released, current)) == []


def test_a_removed_member_or_argument_is_found(released, tmp_path):
    broken = type(released)(Path(shutil.copytree(released.root, tmp_path / "broken")))
    path = broken.root / "core/tokenport/model/base.py"
    source = path.read_text("utf-8")
    path.write_text(source.replace("def fits(", "def fit(").replace("count_timeout: float", "wait: float"))
    path = broken.root / "core/tokenport/counting/tally.py"
    path.write_text(path.read_text("utf-8").replace("current_turn: bool", "is_current: bool"))
    assert set(breakages(released, broken)) >= {
        "tokenport.counting.tally.Tally.__init__: Parameter was removed",
        "tokenport.model.base.Model.__init__: Parameter was removed",
        "tokenport.model.base.Model.fits: Public object was removed",
    }


def test_commands_and_flags_still_exist(released, current):
    old, new = (set(source.python(HERE / "list_flags.py").splitlines()) for source in (released, current))
    assert "tokenport count --offline takes nothing" in old
    assert old - new == set()


def test_its_samples_still_run(released, current):
    samples = "tests/test_docs.py::test_the_samples_run"
    current.python("-m", "pytest", "-q", "-p", "no:cacheprovider", samples, cwd=released.root)


def test_its_examples_still_run(released, current, tmp_path):
    # Those that replay a cassette need it recorded again whenever the upgrade notes change a request.
    paths = [path for path in released.root.glob("examples/*.py") if "use_cassette" not in path.read_text()]
    assert paths
    for path in paths:
        assert "tokens" in current.python(path, cwd=tmp_path), path.name


def test_its_conversations_stores_and_cassettes_still_open(released, current, tmp_path):
    written = json.loads(released.python(HERE / "stored_files.py", "write", cwd=tmp_path))
    assert json.dumps(written).count("Page 0 says something") > 200, "nothing was offloaded"
    assert json.loads(current.python(HERE / "stored_files.py", "read", cwd=tmp_path)) == written

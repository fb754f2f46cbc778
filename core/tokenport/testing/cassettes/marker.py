"""What `@pytest.mark.cassette` does. These hooks are registered only in a run that has such a test.

No fixture of a marked test may reach the network in a replay, so cassettes cover all of them:

- A fixture of a wider scope serves many tests, and any may be the first. It gets a cassette of its own.
- The test's cassette is in use from before its first function-scoped fixture until after the last.
- After the autouse fixtures it is put in use once more, since they may have cleared the environment or
  patched the network.
"""

import os
import shlex
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from types import TracebackType
from typing import Any

import pytest

from tokenport.errors import InputError
from tokenport.json_values import without
from tokenport.testing import plugin
from tokenport.testing.cassettes import alone, in_use
from tokenport.testing.cassettes.options import OPTION_NAMES, Options, project_options
from tokenport.testing.cassettes.playback import Player, Recorder
from tokenport.testing.plugin import CassetteMiss, Run, gets_cassette

__tracebackhide__ = True  # pytest shows a miss in the test's frames, and none of these

_CASSETTE = pytest.StashKey[Player | Recorder]()
_PASSED = pytest.StashKey[bool]()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if gets_cassette(item):
        _options(item)  # a mistake in them fails this test, and not a fixture that others share
        _add_fixtures(item)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None]:
    yield  # raises if the teardown fails
    if _CASSETTE in item.stash and item.stash.get(_PASSED, False):
        unplayed = _finish(cassette := item.stash[_CASSETTE])
        if Run.current:
            Run.current.unplayed.update((str(cassette.path), request) for request in unplayed)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: Any) -> Generator[None, Any, Any]:
    """A miss is the failure of the phase that it came in, even if something caught it."""
    if _CASSETTE in item.stash:
        raised = call.excinfo.value if call.excinfo else None
        missed = pytest.CallInfo.from_call(partial(item.stash[_CASSETTE].raise_first_miss, raised), call.when)
        call.excinfo = missed.excinfo or call.excinfo
        if call.when == "teardown":
            del item.stash[_CASSETTE]  # items live for the whole run, and a cassette may be large
    if call.excinfo and call.excinfo.errisinstance(CassetteMiss) and not item.config.getoption("fulltrace"):
        frames = _projects_frames(call.excinfo.tb, item.config.rootpath) or call.excinfo.tb
        call.excinfo = pytest.ExceptionInfo.from_exception(call.excinfo.value.with_traceback(frames))
    report = yield
    if report.when == "call":  # once for each subtest, too
        item.stash[_PASSED] = report.passed and item.stash.get(_PASSED, True)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: Any) -> Generator[None, object, object]:
    """Give a wider fixture its cassette, for its setup and again for its teardown."""
    running = Run.current.item if Run.current and request.scope != "function" else None
    if running is None or (item := _marked_user(running, request)) is None:
        return (yield)
    name = f"fixture.{request.node.nodeid}.{request.fixturename}.{request.param_index}".replace("..", ".")
    path = plugin.shared_folder(item.config) / plugin.file_name(name)
    cassette = _cassette(item, path, path, replace(_options(item), strict=False))
    cassette.test = running  # only a test that is running has its `vcr_config`
    use = partial(in_use, cassette, autouse=_is_autouse(fixturedef))
    # Finalizers run in reverse, so the fixture's own teardown falls between the two that are added here.
    request.addfinalizer((teardown := ExitStack()).close)
    try:
        with use(), cassette.failing_on_a_miss():
            value = yield
    finally:
        request.addfinalizer(lambda: teardown.enter_context(use()))
    teardown.callback(_finish, cassette)
    return value


@pytest.fixture
def _tokenport_before_autouse(request: pytest.FixtureRequest) -> Iterator[ExitStack]:
    item = request.node
    cassette = _cassette(item, plugin.path_to_play(item), plugin.path_to_record(item), _options(item))
    item.stash[_CASSETTE] = cassette
    with in_use(cassette, autouse=True) as until_the_end:
        yield until_the_end


@pytest.fixture
def _tokenport_cassette(request: Any, _tokenport_before_autouse: ExitStack) -> Iterator[None]:
    cassette = request.node.stash[_CASSETTE]
    # --block-network knows neither our marker nor its passthrough, and a replay blocks the rest itself.
    if blocker := sys.modules.get("pytest_recording.network"):
        if isinstance(cassette, Recorder):
            blocker.unblock()
        elif cassette.options.passthrough or cassette.filters.is_configured:
            blocker.unblock_socket()
    with alone(cassette):
        # It outlasts the autouse fixtures: as their `monkeypatch` is undone, it may put a dummy key back.
        _tokenport_before_autouse.enter_context(in_use(cassette))
        yield


def _marked_user(running: pytest.Item, request: Any) -> pytest.Item | None:
    """A marked test that will get this value of a wider fixture, though an unmarked one may set it up."""
    items = request.session.items
    users = (item for item in items if request.fixturename in getattr(item, "fixturenames", ()))
    in_scope = (item for item in users if request.node in item.listchain())
    return next(filter(gets_cassette, chain([running], in_scope)), None)


def _cassette(item: pytest.Item, to_play: Path, to_record: Path, options: Options) -> Player | Recorder:
    """A player or a recorder, as `--record-mode` says. That option is pytest-recording's."""
    mode = item.config.getoption("--record-mode", None)
    if mode in ("rewrite", "all") or (mode == "once" and not to_play.exists()):
        return Recorder(to_record, options, item)
    player = Player(to_play, options, item)
    file = os.path.relpath(item.path, item.config.invocation_params.dir)
    test = f"{file}::{item.nodeid.partition('::')[2]}"
    player.record_hint = f"pytest {shlex.quote(test)} --record-mode=rewrite"
    return player


def _options(item: pytest.Item) -> Options:
    """The project's, and then those of each marker from the module's down to the test's."""
    if (mode := item.config.getoption("--record-mode", None)) == "new_episodes":
        raise InputError("a cassette is recorded whole: use --record-mode=rewrite or --record-mode=once")
    if item.get_closest_marker("vcr"):
        raise InputError("a test takes @pytest.mark.cassette or @pytest.mark.vcr, not both")
    folder = plugin.shared_folder(item.config)
    options = replace(project_options(item.config), shared_folder=folder, keeps_shared=mode == "once")
    for marker in reversed(list(item.iter_markers("cassette"))):
        given = without(marker.kwargs, "name")
        if wrong := "a second name" if marker.args[1:] else ", ".join(without(given, *OPTION_NAMES)):
            raise InputError(f"@pytest.mark.cassette takes a name and {', '.join(OPTION_NAMES)}, not {wrong}")
        options = options.adding(**given)
    return options


def _finish(cassette: Player | Recorder) -> list[str]:
    try:
        return cassette.finish()
    except InputError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


def _projects_frames(entry: TracebackType | None, root: Path) -> TracebackType | None:
    """A traceback without the SDKs' frames, which would bury the diff.

    `Traceback.filter` would not do, since pytest goes back to the raw frames as it writes its report.
    """
    while entry:
        path = Path(entry.tb_frame.f_code.co_filename)
        if path.is_relative_to(root) and "site-packages" not in path.parts:
            rest = _projects_frames(entry.tb_next, root)
            return TracebackType(rest, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
        entry = entry.tb_next
    return None


def _add_fixtures(item: Any) -> None:
    """Put our two fixtures in their places. pytest has no public way to see a test's fixtures' scopes."""
    definitions = item._fixtureinfo.name2fixturedefs
    names = [name for name in item.fixturenames if not name.startswith("_tokenport_")]
    # Each fixture's definitions, by the place after it. Of one that is overridden, the last counts.
    places = {n: found for n, name in enumerate(names, 1) if (found := definitions.get(name))}
    first = max((n for n, found in places.items() if found[-1].scope != "function"), default=0)
    second = max((n for n, found in places.items() if any(map(_is_autouse, found))), default=0)
    names.insert(max(first, second), "_tokenport_cassette")
    names.insert(first, "_tokenport_before_autouse")
    item.fixturenames = names


def _is_autouse(fixture: Any) -> bool:
    return bool(fixture._autouse)

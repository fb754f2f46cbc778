"""The pytest plug-in: the project's settings, where its cassettes are, and which of them a run left unused.

Every pytest run loads this module, so it imports nothing more until a test is marked. What the marker does
is in `cassettes/marker.py`. `CassetteMiss` is here so that a project can import it without vcrpy.
"""

import hashlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import suppress
from glob import glob
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pytest

from tokenport.errors import InputError, MissingDependencyError, printable, require

SHARED_FOLDER = "_shared"
_YAML_SUFFIXES = (".yaml", ".yml")
_LONGEST_NAME = 120
_LIST_SETTINGS = {
    "ignore": "JSON paths and ?parameters to leave out of matching",
    "mask": "regular expressions for text to leave out of matching",
    "passthrough": "hosts that are really reached, and never recorded",
    "shared": "hosts or URLs that a library fetches once per process",
    "keep_headers": "more response headers to save",
}


class CassetteMiss(pytest.fail.Exception):  # type: ignore[misc,name-defined]
    """A test made a request or a connection that its cassette does not hold.

    It is not an `Exception`, so no SDK retries it and no fallback takes it for an outage. It is pytest's
    own kind of failure, because after any other `BaseException` pytest leaves fixtures standing.
    """


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("tokenport_cassette_dir", "one folder for all cassettes, relative to the root directory")
    for name, meaning in _LIST_SETTINGS.items():
        parser.addini(f"tokenport_cassette_{name}", f"{meaning}, one a line", "linelist")
    parser.addini("tokenport_cassette_redact", "module:function that returns the text to save for each text")
    meaning = "Fail on recorded requests that are never played, and on cassettes that no test uses."
    parser.getgroup("tokenport").addoption("--strict-cassettes", action="store_true", help=meaning)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "cassette(name=None, *, recorded_against, ignore, mask, passthrough, shared, redact, keep_headers, "
        "strict): replay the test's HTTP requests from a cassette; --record-mode=rewrite records it",
    )
    outer, Run.current = Run.current, Run(config)  # a test may run pytest inside pytest
    config.add_cleanup(lambda: setattr(Run, "current", outer))
    config.pluginmanager.register(Run.current, "tokenport-cassette-usage")


def pytest_collection_finish(session: pytest.Session) -> None:
    # Without vcrpy, `pytest_runtest_setup` fails each marked test, and the others still run.
    if any(map(is_marked, session.items)):
        with suppress(MissingDependencyError):
            _require_vcrpy()
            session.config.pluginmanager.import_plugin("tokenport.testing.cassettes.marker")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if gets_cassette(item):
        _require_vcrpy()


def _require_vcrpy() -> None:
    require("vcr", install="pytest pytest-recording vcrpy", extra="tokenport[testing]")


def is_marked(item: pytest.Item) -> bool:
    return item.get_closest_marker("cassette") is not None


def gets_cassette(item: pytest.Item) -> bool:
    is_live = item.config.getoption("--disable-recording", False)
    return isinstance(item, pytest.Function) and is_marked(item) and not is_live


# Where the cassettes are


def path_to_record(item: pytest.Item) -> Path:
    """The file that the nearest marker names, or else one named after the test."""
    if (name := _given_name(item)) is None:
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        return _module_folder(item.config, item.path) / file_name(".".join([*classes, item.name]))
    if not isinstance(name, str | os.PathLike) or not os.fspath(name):
        raise InputError(f"@pytest.mark.cassette: the name must be a string or a path, not {name!r}")
    path = _folder(item.config, item.path.parent) / name
    return path if path.suffix in _YAML_SUFFIXES else path.with_name(f"{path.name}.yaml")


def path_to_play(item: pytest.Item) -> Path:
    """The same, or until the test is recorded again, the file that pytest-recording made for it."""
    path = path_to_record(item)
    if path.exists() or _given_name(item) is not None:
        return path
    name = f"{cls.__name__}.{item.name}" if (cls := getattr(item, "cls", None)) else item.name
    theirs = path.with_name(re.sub(r"""[<>?%*:|"'/\\]""", "-", name) + ".yaml")
    return theirs if os.path.isfile(theirs) and not _is_ours(theirs) else path  # noqa: PTH113 (any length)


def shared_folder(config: pytest.Config) -> Path:
    """One for the project, since a test in any folder may be the first to make a shared request."""
    tests = config.rootpath / "tests"
    return _folder(config, tests if tests.is_dir() else config.rootpath) / SHARED_FOLDER


def file_name(name: str) -> str:
    """A name that every file system takes. If that changes it, a digest keeps it apart from others."""
    safe = re.sub(r"[^\w.\[\]-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    return f"{name}.yaml" if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}.yaml"


def _given_name(item: pytest.Item) -> object:
    naming = (marker for marker in item.iter_markers("cassette") if marker.args or "name" in marker.kwargs)
    return next((marker.kwargs.get("name", *marker.args[:1]) for marker in naming), None)


def _folder(config: pytest.Config, tests: Path) -> Path:
    """The folder of cassettes for a folder of tests."""
    configured = config.getini("tokenport_cassette_dir")
    return config.rootpath / str(configured) if configured else tests / "cassettes"


def _module_folder(config: pytest.Config, module: Path) -> Path:
    """The folder of the cassettes that are named after the module's tests."""
    # In a folder for the whole project, test files of one name must not meet.
    is_shared = config.getini("tokenport_cassette_dir") and module.is_relative_to(config.rootpath)
    own = module.relative_to(config.rootpath).with_suffix("") if is_shared else module.stem
    return _folder(config, module.parent) / own


def _is_ours(path: Path) -> bool:
    """Whether tokenport wrote the file, by its heading."""
    return _mentions(path, b"tokenport_cassette:", within=1000)


def _mentions(path: Path, word: bytes, within: int = -1) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return word in file.read(within).lower()
    return False


# What a run leaves unused

_Users: TypeAlias = frozenset[str] | None
"""The ids of the tests that might open a file with `use_cassette`, or `None` if some were not collected."""


class Run:
    """Follows one pytest run, and reports the requests and the cassettes that it left unused.

    People delete what is reported, so if in doubt a cassette is not. It is unused if no marker names it, and
    every test that might open it with `use_cassette` has passed without doing so.

    Under xdist every worker collects all the tests and runs some, and the controller adds up their notes.
    """

    current: "Run | None" = None

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.item: pytest.Item | None = None
        """The test that is running, whose `vcr_config` a cassette follows."""
        self.opened: set[str] = set()
        """The paths of the cassettes that were put in use."""
        self.unplayed: set[tuple[str, str]] = set()
        """The path of a cassette, and a request in it that was not made."""
        self._unclaimed: defaultdict[_Users, set[str]] = defaultdict(set)
        """The paths of the cassettes that no marker names."""
        self._last_with_filters: pytest.Item | None = None
        self._tests: defaultdict[Path, list[pytest.Item]] = defaultdict(list)
        """By module, before -k and -m drop any."""
        self._uncollected: set[Path] = set()
        """The files and folders that were skipped whole, or failed to import."""
        self._passed: set[str] = set()
        self._report: list[str] = []

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._tests[item.path].append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._uncollected.add(self.config.rootpath / report.nodeid.partition("::")[0])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.item = item

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        try:
            return (yield)
        finally:
            # A fixture may open a cassette as it is torn down, when pytest no longer sets up `vcr_config`.
            if transports := sys.modules.get("tokenport.testing.cassettes.transports"):
                with suppress(Exception, pytest.skip.Exception, pytest.fail.Exception):
                    transports.vcr_filters(item)
                    self._last_with_filters = item

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self.item = self._last_with_filters

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self._passed.add(report.nodeid)

    @pytest.hookimpl(optionalhook=True)  # xdist's
    def pytest_testnodedown(self, node: Any) -> None:
        opened, unplayed, unclaimed = getattr(node, "workeroutput", {}).get("tokenport", ((), (), ()))
        self.opened.update(opened)
        self.unplayed.update(unplayed)
        self._unclaimed.update(unclaimed)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        strict = self.config.getoption("strict_cassettes")
        is_used = self.opened or any(is_marked(item) for items in self._tests.values() for item in items)
        if session.exitstatus in (0, 1, 5) and self._tests and (strict or is_used):  # it was not cut short
            for path, users in self._find_unclaimed():
                self._unclaimed[users].add(str(path.resolve()))
        if (output := getattr(self.config, "workeroutput", None)) is not None:
            output["tokenport"] = self.opened, self.unplayed, dict(self._unclaimed)
            return
        unused: set[str] = set()
        unjudged: set[str] = set()
        for users, paths in self._unclaimed.items():
            (unused if users is not None and users <= self._passed else unjudged).update(paths - self.opened)
        self._report = [f"never played: {path}: {request}" for path, request in sorted(self.unplayed)]
        self._report += [f"used by no test: {path}" for path in sorted(unused)]
        if strict and unjudged:
            self._report.append(f"not judged: {len(unjudged)} that a test which did not run or pass may use")
        if strict and unused:
            self._report.append("--strict-cassettes fails this run: delete the cassettes that no test uses")
            session.exitstatus = 1

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._report:
            terminalreporter.section("cassettes", yellow=True)
        here = f": {self.config.invocation_params.dir}{os.sep}"
        for line in self._report:
            terminalreporter.line(printable(line.replace(here, ": ", 1)))

    def _find_unclaimed(self) -> Iterator[tuple[Path, _Users]]:
        """Each cassette that no marker names, with the tests that might open it all the same."""
        config, modules = self.config, set(self._tests)
        claimed = set()
        namesakes = {}  # a hook may mark a test only once it is selected
        for item in (item for items in self._tests.values() for item in items):
            with suppress(InputError):  # the test itself reports a wrong name
                if is_marked(item):
                    claimed |= {path_to_record(item).resolve(), path_to_play(item).resolve()}
                else:
                    namesakes[path_to_record(item)] = [item.nodeid]
        callers = {path for path in modules | self._loaded_files() if _mentions(path, b"use_cassette")}
        helpers = callers - modules  # any test may call one of these
        suspects = modules if helpers else callers
        whole, is_whole_suite = self._collected_whole()
        anyone = self._ids(suspects) if is_whole_suite else None
        owners = {_module_folder(config, module): module for module in whole}
        for folder in {_folder(config, module.parent) for module in modules}:
            for path in folder.rglob("*"):
                is_cassette = path.suffix in _YAML_SUFFIXES and path.parent.name != SHARED_FOLDER
                if not is_cassette or path.resolve() in claimed:
                    continue
                # A file that is named after a test is its module's. Any test may use another.
                owner = owners.get(path.parent) if path.name.lower().startswith("test") else None
                if owner and (_is_ours(path) or self._uses_only_our_marker(owner, helpers)):
                    yield path, self._ids(suspects & {owner}).union(namesakes.get(path, ()))
                elif not owner and _is_ours(path):
                    yield path, anyone

    def _ids(self, modules: set[Path]) -> frozenset[str]:
        return frozenset(item.nodeid for module in modules for item in self._tests[module])

    def _uses_only_our_marker(self, module: Path, helpers: set[Path]) -> bool:
        """If not, a file in another recorder's format may be that recorder's."""
        markers = {marker.name for item in self._tests[module] for marker in item.iter_markers()}
        uses_vcr = "vcr" in markers or any(_mentions(path, b"vcr") for path in {module, *helpers})
        return "cassette" in markers and not uses_vcr

    def _loaded_files(self) -> set[Path]:
        """The project's own modules that have been imported."""
        loaded = [*sys.modules.copy().values(), *self.config.pluginmanager.get_plugins()]
        names = (vars(module).get("__file__") for module in loaded if type(module) is type(sys))
        paths = {Path(name) for name in names if name and "site-packages" not in name}
        ours = Path(__file__).parent
        return {path for path in paths if self.config.rootpath in path.parents and ours not in path.parents}

    def _collected_whole(self) -> tuple[set[Path], bool]:
        """The modules of which every test was collected, and whether no other may name a cassette."""
        config = self.config
        if config.getoption("lf", False):  # like an argument `file::test`, it collects a part of a file
            return set(), False
        asked = [(config.invocation_params.dir / each).resolve() for each in config.args if "::" not in each]

        def was_asked_for(module: Path) -> bool:
            return any(map(module.resolve().is_relative_to, asked))

        whole = set(filter(was_asked_for, self._tests)) - self._uncollected
        if config.getoption("ignore") or config.getoption("ignore_glob"):
            return whole, False
        others = (module for module in chain(self._tests, _test_files(config)) if module not in whole)
        return whole, all(was_asked_for(module) and not _mentions(module, b"cassette") for module in others)


def _test_files(config: pytest.Config) -> Iterator[Path]:
    """The files that a bare `pytest` would collect."""
    root, setting = config.rootpath, config.getini
    # As pytest does: Path.glob refuses "." and absolute paths.
    starts = [name for each in setting("testpaths") for name in glob(each, root_dir=root, recursive=True)]  # noqa: PTH207
    for start in starts or ["."]:
        for parent, folders, names in os.walk(root / start):
            is_skipped = any(map(Path(parent).match, setting("norecursedirs"))) or "pyvenv.cfg" in names
            if is_skipped and Path(parent) != root / start:
                folders.clear()
                continue
            paths = (Path(parent, name) for name in names if name.endswith(".py"))
            yield from (path for path in paths if any(map(path.match, setting("python_files"))))

"""The files that a user names: finding them, opening them within limits, and reading their JSON values."""

import json
import os
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from gzip import GzipFile
from io import BytesIO
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from tokenport.errors import InputError
from tokenport.files import decode_text
from tokenport.recordings.http import GZIP_MARK, MAX_BYTES

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_Rules: TypeAlias = list[tuple[str, Any]]
"""The files of git's patterns that hold in a folder, the strongest first, each with the way from it to that
folder, such as `src/app/`."""

MEGABYTE = 1_000_000
MAX_TEXT_BYTES = 50 * MEGABYTE
"""In one request, without its media: about twelve million tokens."""
MAX_VALUES = 1_000_000
"""In one request. Each takes far more memory than the few bytes that spell it."""
LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", ".har", *LINES_SUFFIXES)

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
# Wider than a request, so that a Python dict, a JavaScript object or JSON inside a JSON string is an error,
# and is not counted as prose. A Markdown link, a log's time stamp and a {placeholder} do not match.
# The four choices: an object, after any comments and brackets; an object inside a string; a list of strings,
# or an empty one; and a list of numbers.
_OPENING = re.compile(
    rf"""(?: \s*+ //.*+ | \s*+ /\*(?s:.*?)\*/ )*+ [\s\[]*+ \{{ \s*+
             (?: ["'“‘] | \}} \s*+ (?:[,\]{{]|\Z) | \w+\s*:\s*["'\[{{\d] | /[/*] | \Z )
       | \s*+ " \[?+ (?:\\[rnt]|\s)*+ \{{ (?:\\[rnt]|\s)*+ \\"
       | (?:\s*+\[)++ \s*+ (?: {_STRING} \s*+ (?:,|\]?\s*+\Z) | \]?\s*+\Z )
       | \s*+ \[ (?: [\[\]\s,]++ | -?\d++(?:\.\d++)? (?=[\s,\]]|\Z) | true | false | null )*+ \Z""",
    re.VERBOSE,
)
_UP_TO_NEXT_VALUE = re.compile(rf'(?:[^",\[{{]++|{_STRING})*+(?:[,\[{{]|\Z)', re.DOTALL)
_BLANK = re.compile(r"[\s\ufeff\x1a]*")  # `cat` leaves byte order marks in mid-file, and DOS a Ctrl-Z
_LINES_TO_TELL_BY = 12


class UnusableError(InputError):
    """A file that is empty, or of a kind that no model reads. In a folder it is skipped."""


class BrokenJsonError(InputError):
    """The text is not JSON, though it may be meant as such."""


class Value(NamedTuple):
    """A document of a file, or a line of JSON Lines."""

    data: Any
    line: int = 1
    size: int = 0
    """The characters that spell it."""
    error: InputError | None = None
    """Why the line is not JSON. Its `data` is then `None`."""


class Listener:
    """Hears what a reader meets besides its results. This one stops at the first bad input.

    Override `report` to go on past a bad file or line, as the command line does.
    """

    def __init__(self) -> None:
        self.errors = 0
        """How often `report` was called. An override that goes on counts here."""
        self.skipped: Counter[str] = Counter()
        """How many exchanges and files were of no use, for each reason."""
        self.hidden: list[str] = []
        """The hidden files and folders that were passed over."""
        self.notes: list[str] = []
        """What `tell` and `skip` were told."""

    def report(self, error: InputError) -> None:
        """Some input is bad. If this returns, the rest is still read."""
        raise error

    def tell(self, label: str, message: str) -> None:
        """Something is worth knowing. The label is a word such as `warning`."""
        self.notes.append(f"{label}: {message}")

    def skip(self, message: str) -> None:
        """A file in a folder is passed over."""
        self.tell("skipped", message)

    def progress(self, sources: Sequence["Source"]) -> AbstractContextManager[object]:
        """A context that lasts while these files are read."""
        return nullcontext()

    def advance(self, size: int) -> None:
        """About this many more bytes were read."""


@contextmanager
def reporting(listener: Listener, place: str) -> Iterator[None]:
    """Hand the listener an `InputError` in the block, with its place in front, and go on after the block."""
    try:
        yield
    except InputError as error:
        listener.report(InputError(f"{place}: {error}"))


@dataclass(frozen=True)
class Source:
    """A file to read, or standard input."""

    name: str
    path: Path | None
    """`None` for standard input."""
    folder: str | None = None
    """The folder that the user named, if it was found by walking one."""
    may_guess: bool = True
    """Whether its encoding may be guessed. Whoever writes the text out again turns this off."""

    @property
    def in_folder(self) -> bool:
        """The user did not name the file, so it may well be of no use to the command."""
        return self.folder is not None

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @contextmanager
    def open(self, listener: Listener | None = None) -> Iterator["Opened"]:
        """Open it, unpacking gzip. A failure, also in mid-read, is an `InputError`."""
        file: Any
        try:
            with self.path.open("rb") if self.path else nullcontext(sys.stdin.buffer) as file:
                start = file.read(MAX_TEXT_BYTES + 1)
                if start.startswith(GZIP_MARK):  # a pipe cannot be rewound, so gzip gets what was read
                    file = GzipFile(fileobj=BytesIO(start + file.read()))
                    start = file.read(MAX_TEXT_BYTES + 1)
                rest = file if len(start) > MAX_TEXT_BYTES else None
                yield Opened(self, start, rest, listener or Listener())
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.name}: {getattr(error, 'strerror', None) or error}") from None


@dataclass(frozen=True)
class Opened:
    """An open file. Up to the limit for text it is held whole, so it can be tried as JSON, then as text."""

    source: Source
    start: bytes
    rest: Any
    """The stream after `start`, which is `None` unless the file is longer."""
    listener: Listener

    @property
    def head(self) -> str:
        """The first characters, decoded well enough to look for ASCII keywords in."""
        return self.start[:65_536].decode(json.detect_encoding(self.start), "replace")

    @property
    def is_json(self) -> bool:
        """Whether the file is meant as JSON, broken or not."""
        return self.source.suffix in JSON_SUFFIXES or _OPENING.match(self.head) is not None

    def skip(self, reason: str, number: int = 1) -> None:
        """Count exchanges, lines or the whole file as of no use, for one of `calls.REASONS`."""
        self.listener.skipped.update([reason] * number)

    def whole(self, what: str, error: type[InputError] = InputError) -> bytes:
        """All the bytes. `what` names the kind of file, for the error if there are too many."""
        data = self.start + self.rest.read(MAX_BYTES + 1 - len(self.start)) if self.rest else self.start
        if len(data) > MAX_BYTES:
            raise error(too_large(self.source.name, MAX_BYTES, what))
        self.listener.advance(len(data))
        return data

    def lines(self) -> Iterator[str]:
        """The lines of text, without their ends.

        A file is decoded whole, since a line is too short to show its encoding. A longer one than is held
        must be UTF-8, and comes in blocks of whole lines, so that its length takes no memory.
        """
        blocks = chain([self.start], iter(lambda: self.rest.read(MEGABYTE), b"") if self.rest else ())
        for block in blocks:
            if self.rest:
                block += (end := self.rest.readline(MAX_BYTES))
                if len(end) == MAX_BYTES:
                    raise too_large(self.source.name, MAX_BYTES)
            if self.source.suffix in LINES_SUFFIXES:
                # A log that is still being written may end within a character. No whole line of JSON does.
                block = block.rstrip(bytes(range(128, 256)))
            try:
                text = decode_text(block, guess=self.source.may_guess and not self.rest)
            except InputError as error:
                cause = "a file of this length must be UTF-8" if self.rest else error
                raise InputError(f"{self.source.name}: {cause}") from None
            for line in re.finditer(".*\n|.+", text.replace("\r\n", "\n").replace("\r", "\n")):
                self.listener.advance(len(line[0]))
                yield line[0].removesuffix("\n")

    def values(self) -> Iterator[Value]:
        """Every JSON value in the file: one document, several in a row, or JSON Lines.

        A bad line of JSON Lines comes with its `error`, and the rest go on. Any other fault is raised.
        """
        name = self.source.name
        lines = ((number, line) for number, line in enumerate(self.lines(), 1) if line.strip())
        if not (start := list(islice(lines, _LINES_TO_TELL_BY))):
            raise UnusableError(f"{name}: it is empty")
        if _are_json_lines(self.source, [line for _, line in start]):
            yield from values_on_lines(name, chain(start, lines))
            return
        parts, size = [], 0
        for (before, _), (number, line) in pairwise(chain([(1, "")], start, lines)):
            parts.append("\n" * (number - before) + line)  # with the blank ones, for the sake of errors
            if (size := size + len(parts[-1])) > MAX_BYTES:
                raise too_large(name, MAX_BYTES)
        yield from _parse(name, "".join(parts), 1)


def too_large(place: str, limit: int, what: str = "one request") -> InputError:
    return InputError(f"{place}: more than {limit // MEGABYTE} MB, which is the limit for {what}")


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def check_replaceable(path: Path, sources: Iterable[Source], is_ours: Callable[[Path], bool]) -> None:
    """Refuse to write over an input, or over a file that `is_ours` does not know for an earlier output."""
    if not os.path.lexists(path):
        return
    for source in sources:
        is_input = False
        with suppress(OSError, ValueError):  # a missing input is reported where it is read
            is_input = os.path.samestat(path.stat(), source.path.stat() if source.path else os.fstat(0))
        if is_input:
            raise InputError(f"{path} would be both read, as {source.name}, and replaced; give another name")
    if not (path.is_file() and (path.stat().st_size == 0 or is_ours(path))):
        raise InputError(f"{path} exists, and this command did not write it; delete it, or give another name")


# Finding files


def find_sources(
    paths: Paths, listener: Listener, suffixes: Collection[str] = (), *, gitignore: bool = False
) -> list[Source]:
    """The files behind some names, of which `-` is standard input.

    Folders are walked in order, without hidden entries, and for these `suffixes` only if any are given.
    With `gitignore`, what git would ignore is left out too.
    """
    sources = []
    for name in (os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)):
        if name == "-":
            if sys.stdin is None:
                raise InputError("standard input is closed")
            sources.append(Source("<stdin>", None))
        elif not name:
            listener.report(InputError("a file's name is empty"))
        elif os.path.isdir(name):  # noqa: PTH112 - Path's tests raise if a name is too long, or access denied
            rules, ignored = _rules_at(Path(name).resolve()) if gitignore else None, list[str]()
            walked = [Source(str(path), path, name) for path in _walk(Path(name), rules, ignored, listener)]
            if ignored:
                ignored.sort(key=lambda each: (each.rstrip("/").count("/"), each))
                listener.tell("ignored", f"{some_of(ignored)}, by .gitignore; --no-ignore counts such files")
            if not (found := [each for each in walked if not suffixes or each.suffix in suffixes]):
                kinds = f" that end in {', '.join(suffixes)}" if suffixes else ""
                listener.report(InputError(f"{name}: the folder has no files{kinds}"))
            sources += found
        else:
            sources.append(Source(name, Path(name)))
    return sources


def _walk(folder: Path, rules: _Rules | None, ignored: list[str], listener: Listener) -> Iterator[Path]:
    """A folder's files, then those of its folders. What the `rules` leave out is added to `ignored`."""
    try:
        entries = sorted((os.path.isdir(path), path) for path in folder.iterdir())  # noqa: PTH112
    except OSError as error:
        listener.report(InputError(f"{folder}: {error.strerror}"))
        return
    for is_folder, path in entries:
        if path.name.startswith("."):
            listener.hidden.append(str(path))
        elif rules and _is_ignored(path.name + "/" * is_folder, rules):
            ignored.append(str(path) + "/" * is_folder)
        elif is_folder and not path.is_symlink():
            yield from _walk(path, None if rules is None else _rules_in(path, rules), ignored, listener)
        # A broken link is kept, so that opening it reports the fault. Reading a pipe might never end.
        elif os.path.isfile(path) or not os.path.exists(path):  # noqa: PTH110, PTH113
            yield path
        else:
            kind = "a link to a folder; name it to have it read" if is_folder else "a pipe or a device"
            listener.skip(f"{path}: {kind}")


def _rules_at(folder: Path) -> _Rules:
    """The rules in a folder that the user named. Any that would ignore the whole of it are set aside."""
    outer = _rules_at(folder.parent) if repository_of(folder) else []
    return _rules_in(folder, [] if _is_ignored(f"{folder.name}/", outer) else outer)


def _rules_in(folder: Path, outer: _Rules) -> _Rules:
    """A folder's own rules win over those of the folder around it, and a repository has only its own."""
    own = [("", each) for name in (".gitignore", ".git/info/exclude") if (each := _patterns(folder / name))]
    is_repository = os.path.exists(folder / ".git")  # noqa: PTH110
    return own if is_repository else own + [(f"{way}{folder.name}/", each) for way, each in outer]


def _is_ignored(name: str, rules: _Rules) -> bool:
    """Whether git ignores an entry of the rules' folder. The name of a folder ends in a slash."""
    verdicts = (patterns.check_file(way + name).include for way, patterns in rules)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _patterns(path: Path) -> Any:
    from pathspec import GitIgnoreSpec  # slow to import, and only a folder needs it

    patterns: list[Any] = []
    with suppress(OSError):
        for line in path.read_text("utf-8-sig", "surrogateescape").splitlines() if path.is_file() else ():
            with suppress(ValueError, re.error):  # git, too, passes over a pattern that is not valid
                patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def repository_of(path: Path) -> Path | None:
    """The root of the git repository that a file or a folder lies within."""
    return next((each for each in path.parents if os.path.exists(each / ".git")), None)  # noqa: PTH110


# Reading JSON


def check_values(text: str, place: str = "") -> None:
    """Refuse JSON with too many values, before parsing it takes the memory."""
    if len(text) > MAX_VALUES and next(islice(_UP_TO_NEXT_VALUE.finditer(text), MAX_VALUES, None), None):
        raise InputError(f"{place}more than {MAX_VALUES:,} JSON values, the limit for one document")


def values_on_lines(name: str, lines: Iterable[tuple[int, str]]) -> Iterator[Value]:
    """The values on these numbered lines of a file, with an `error` for each line that is broken."""
    for number, line in lines:
        try:
            yield from _parse(name, line, number)
        except InputError as error:
            yield Value(None, number, error=type(error)(str(error)))  # a traceback would keep the line alive


def _are_json_lines(source: Source, lines: list[str]) -> bool:
    """Whether a file that starts with these lines has a value on each, though some may be broken."""
    if source.suffix in LINES_SUFFIXES and not lines[0].rstrip().endswith(("{", "[", ",")):
        return True
    # A lone brace opens an indented document. One line reads alike either way, and need not be parsed twice.
    if "{" in lines or len(lines) == 1:
        return False
    # Within one document, a whole object is followed by `,`, `]` or `}`, and never by another or the end.
    pairs = pairwise([*lines, "{"] if len(lines) < _LINES_TO_TELL_BY else lines)
    whole = (line for line, after in pairs if line.startswith("{") and after.startswith("{"))
    return any(not value.error for value in values_on_lines("", enumerate([lines[0], *whole])))


def _parse(name: str, text: str, first_line: int) -> list[Value]:
    """The values in a text that starts on `first_line` of the file `name`."""
    text = text.rstrip()  # or a fault at the end would be placed on the line after
    if len(text) > MAX_BYTES:
        raise too_large(name, MAX_BYTES)
    check_values(text, f"{name}: line {first_line}: ")
    values, line, start, end = list[Value](), first_line, 0, 0
    try:
        while (position := skip_blank(text, end)) < len(text):
            line, start = line + text.count("\n", start, position), position
            if values and text[start] not in "{[":
                raise json.JSONDecodeError("Extra data", text, start)
            data, end = json.JSONDecoder().raw_decode(text, start)
            values.append(Value(data, line, end - start))
    except json.JSONDecodeError as error:
        cause = "it ends too soon" if error.pos >= len(text) else error.msg.removesuffix(" at")
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise BrokenJsonError(f"{name}: {place}: not valid JSON: {cause[0].lower()}{cause[1:]}") from None
    except RecursionError:
        from tokenport.messages.blocks import MAX_DEPTH

        raise InputError(f"{name}: line {line}: JSON is nested more than {MAX_DEPTH} levels deep") from None
    except ValueError:
        raise InputError(f"{name}: line {line}: a number in this JSON has too many digits") from None
    return values


def skip_blank(text: str, position: int) -> int:
    blank = _BLANK.match(text, position)
    return blank.end() if blank else position

"""Lines on standard output and standard error. No text from outside can steer the terminal through them."""

import json
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import typer

from tokenport.errors import UnknownModelWarning
from tokenport.recordings.sources import MEGABYTE, Listener, Source

OK, LIMIT_PASSED, BAD_INPUT = 0, 1, 2
_CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended

# Beyond ASCII's control characters: Latin-1's, line separators, changes of direction and lone surrogates.
_UNSAFE = r"\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_LONGEST_MESSAGE = 1_000
_MOST_SKIPS = 5
_LONG_FLAGS = ("base_model", "calibration", "context_window_limit", "export", "probe", "tokenizer")
_FLAGS = {"model": "-m", "output": "-o"} | {name: f"--{name.replace('_', '-')}" for name in _LONG_FLAGS}


def literal(text: str) -> str:
    """One line, with escapes for what the terminal would obey or cannot show."""
    text = re.sub(rf"[\x00-\x1f{_UNSAFE}]", lambda match: ascii(match[0])[1:-1], text)
    return text.encode(_encoding(), "backslashreplace").decode(_encoding())


def has_unicode() -> bool:
    return _encoding().lower().startswith("utf")


def is_terminal() -> bool:
    return sys.stdout is not None and _stdout().isatty()


def in_flags(message: str) -> str:
    """The library's advice names keyword arguments. Here they are flags, unless part of a file's name."""
    options = rf"(?<!\S)({'|'.join(_FLAGS)})=(?!\w)(')?"
    return re.sub(options, lambda match: _FLAGS[match[1]] + (" '" if match[2] else ""), message)


def write(text: str) -> None:
    """Write text that is safe already to standard output."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit
        raise typer.Exit(_CLOSED_PIPE) from None


def write_json(value: object, indent: int | None = None) -> None:
    text = json.dumps(value, indent=indent, ensure_ascii=not has_unicode())
    write(re.sub(f"[{_UNSAFE}]", lambda match: f"\\u{ord(match[0]):04x}", text))


def tell(label: str, message: str) -> None:
    """One line on standard error."""
    if len(message) > _LONGEST_MESSAGE:  # the place is at the start, and the cause at the end
        message = f"{message[: _LONGEST_MESSAGE // 2]} ... {message[-_LONGEST_MESSAGE // 2 :]}"
    if sys.stderr is not None:  # or print() would use standard output
        with suppress(BrokenPipeError):
            print(f"{label}: {literal(in_flags(message))}", file=sys.stderr, flush=True)


class Problems(Listener):
    """Shows bad input as it is met, so that one bad file or line does not stop the rest."""

    def __init__(self, task: str = "Reading", *, shows_progress: bool = True) -> None:
        super().__init__()
        self._task, self._shows_progress = task, shows_progress
        self._skips, self._has_failed = 0, False

    def report(self, error: Exception) -> None:
        self.errors += 1
        tell("error", str(error))

    def tell(self, label: str, message: str) -> None:
        """The label `failed` says that a limit was passed, which the exit code then shows."""
        self._has_failed |= label == "failed"
        tell(label, message)

    def skip(self, message: str) -> None:
        """A terminal gets only the first few, as a repository has many."""
        self._skips += 1
        if self._skips <= _MOST_SKIPS or not _is_watched():
            tell("skipped", message)
        elif self._skips == _MOST_SKIPS + 1:
            tell("skipped", "and more; send standard error to a file for them all")

    @contextmanager
    def progress(self, sources: Sequence[Source]) -> Iterator[None]:
        """A bar, on a terminal and for work that may take long."""
        size = None  # of a pipe, or of a file that is missing
        with suppress(OSError):
            size = sum(source.path.stat().st_size for source in sources if source.path) or None
        is_quick = size is not None and size < MEGABYTE // 10 and len(sources) == 1
        if is_quick or not (self._shows_progress and _is_watched()):
            yield
            return
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        # Lines for the same terminal must pass through Rich to land above the bar. Those for a pipe must not.
        with Progress(console=console, transient=True, redirect_stdout=is_terminal()) as display:
            task = display.add_task(self._task, total=size)
            self.advance = partial(display.advance, task)  # type: ignore[method-assign]
            yield

    def exit_code(self, limit_passed: bool = False) -> int:
        if self.errors:
            return BAD_INPUT
        return LIMIT_PASSED if limit_passed or self._has_failed else OK


def _is_watched() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "tokenport":  # which logs what the counts' notes say too
            tell("warning", record.getMessage())


@contextmanager
def literal_logs() -> Iterator[None]:
    """Show the warnings of SDKs and plug-ins, which may quote a server, as safe single lines."""
    handler = _LogLines(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UnknownModelWarning)  # a note says it
            warnings.showwarning = lambda message, *_, **__: tell("warning", str(message))
            yield
    finally:
        logging.root.removeHandler(handler)


def _encoding() -> str:
    return getattr(_stdout(), "encoding", None) or "utf-8"


def _stdout() -> Any:
    return getattr(sys.stdout, "rich_proxied_file", sys.stdout)  # a progress bar puts a proxy in its place

"""Runs a chat template, which is a stranger's program, where it can harm nothing.

The template runs in MiniJinja, which gives it no access to files or to Python, inside a worker process. That
process is stopped once it passes a limit of time or memory, and its crash is only a refusal. One worker
serves all templates, so starting it is paid for once.

MiniJinja also meters steps as fuel. That ends most runaway templates at once, and at the same point on every
machine, but it misses some work, such as printing a list that holds itself many times over.
"""

import atexit
import json
import os
import pickle
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Event, Lock, Thread
from typing import IO, Any, NoReturn, cast

from tokenport.counting.text.tokenizer import before_any_fork, once

MOST_SECONDS = 5
"""Of CPU time for one rendering, so that a busy machine does not cause a refusal."""
MOST_MEGABYTES = 500
_SECONDS_BETWEEN_CHECKS = 0.02
# Some makers' templates look through all messages for each one, so the fuel grows with the square of them.
_FUEL, _FUEL_PER_MESSAGE_PAIR, _MOST_FUEL = 200_000, 30, 50_000_000
# The prompt comes back to be tokenized, so it may be only so much longer than the request.
_SPARE_CHARACTERS, _MOST_GROWTH = 4_000_000, 20
# Templates print today's date. Any date has about as many tokens, and a count must not follow the clock.
_TODAY = datetime(2026, 1, 15)


class TemplateRefusedError(Exception):
    """The template raised an error of its own, is not valid, or passed a limit."""


class TemplateLimitError(TemplateRefusedError):
    """The template passed a limit, or crashed its worker."""


def render(template: str, variables: Mapping[str, Any], characters: int = 0) -> str:
    """Render as Transformers would, for a request of about that many characters. `variables` are plain JSON.

    Raises:
        TemplateRefusedError: With the first line of the cause.
    """
    # A forked process gets a worker of its own, or two processes would read each other's answers.
    answer = _worker_of(os.getpid()).ask(template, variables, characters)
    if isinstance(answer, TemplateRefusedError):
        raise answer
    return answer


class _Renderer:
    """The process that renders. It is started on first use, and again after it was stopped."""

    def __init__(self) -> None:
        self._in_use = Lock()
        self._child: Popen[bytes] | None = None
        atexit.register(self._stop)

    def ask(self, *job: object) -> str | TemplateRefusedError:
        with self._in_use:
            self._cause, answered = "it crashed, or no Python process could be started for it", Event()
            try:
                child = self._child if self._child and self._child.poll() is None else self._start()
                Thread(target=self._watch, args=[answered], daemon=True).start()
                _send(job, cast(IO[bytes], child.stdin))
                return cast(str | TemplateRefusedError, pickle.load(cast(IO[bytes], child.stdout)))
            except Exception:  # a broken pipe, or an answer that was cut short
                self._stop()
                return TemplateLimitError(self._cause)
            except BaseException:  # after Ctrl-C, the next job would get this one's answer
                self._stop()
                raise
            finally:
                answered.set()

    @before_any_fork()
    def _start(self) -> Popen[bytes]:
        import psutil

        self._stop()
        if getattr(sys, "frozen", False):
            raise OSError("in a bundled application, sys.executable would start the application again")
        # The worker imports from where this process does, but never from the current folder (-P, and no
        # relative path), which may by now be that of a stranger's model.
        command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
        paths = [*filter(os.path.isabs, sys.path), str(Path(__file__).parents[2])]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
        self._child = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
        # It says its own id, since on Windows the child is only a launcher. The lines before are not ours.
        greeting = next(line for line in self._child.stdout or () if line.startswith(b"worker "))
        self._usage = psutil.Process(int(greeting.split()[1]))
        return self._child

    def _watch(self, answered: Event) -> None:
        """Kill the worker once it passes a limit, which ends the wait for its answer."""
        usage = self._usage
        with suppress(Exception):  # the worker has died by itself
            seconds_before = sum(usage.cpu_times()[:2])
            while not answered.wait(_SECONDS_BETWEEN_CHECKS):
                is_late = sum(usage.cpu_times()[:2]) - seconds_before > MOST_SECONDS
                if is_late or usage.memory_info().rss > MOST_MEGABYTES * 1e6:
                    limit = f"{MOST_SECONDS} seconds" if is_late else f"{MOST_MEGABYTES} MB of memory"
                    self._cause = f"it passed its limit of {limit}"
                    usage.kill()

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(OSError), child:  # closes its pipes, and waits for it
                child.kill()


_worker_of = once(lambda _pid: _Renderer())


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


# --- In the worker ---


def _serve() -> NoReturn:
    """Answer one job after another. When the parent closes the pipe or dies, an `EOFError` ends this."""
    print(f"\nworker {os.getpid()}", flush=True)
    while True:
        _send(_answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


def _answer(template: str, variables: dict[str, Any], characters: int) -> str | TemplateRefusedError:
    from minijinja import Environment

    fuel = _FUEL + _FUEL_PER_MESSAGE_PAIR * len(variables["messages"]) ** 2 + min(characters, _FUEL * 5)
    environment = Environment(
        filters={"tojson": _to_json, "from_json": json.loads},
        globals={"raise_exception": _refuse, "strftime_now": lambda form: _TODAY.strftime(form)},
        fuel=min(fuel, _MOST_FUEL),
        trim_blocks=True,
        lstrip_blocks=True,
        debug=False,
    )
    try:
        prompt = str(environment.render_str(_for_minijinja(template), **variables))
    except Exception as error:  # the functions above raise whatever a template's arguments make them
        if getattr(error, "kind", None) == "OutOfFuel":
            return TemplateLimitError("it passed its limit on steps and memory")
        return TemplateRefusedError(str(error).partition("\n")[0][:200])
    is_too_long = len(prompt) > _SPARE_CHARACTERS + _MOST_GROWTH * characters
    return TemplateLimitError("it passed its limit on the prompt's length") if is_too_long else prompt


def _to_json(value: Any, ensure_ascii: bool = False, indent: int | None = None, **options: Any) -> str:
    """As Transformers defines `tojson`. Jinja's own escapes HTML, which no model was trained on."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)


def _refuse(message: object) -> NoReturn:
    raise TemplateRefusedError(message)


# --- Rewriting a template into one that gives the same text in MiniJinja, and gives it sooner ---

# MiniJinja would convert the Python list anew for each slice of it, so this line converts it once.
_OWN_LIST = "{% set messages = messages | list %}\n"
_APPEND = re.compile(r"\{%(-?)\s*set _ = (\w+\.\w+)\.append\(([^%]+)\)\s*(-?)%\}")
_POP_FIRST = re.compile(r"\{%(-?)\s*set (\w+) = (\w+\.\w+)\.pop\(0\)\s*(-?)%\}")
_LOOP_ON_FLAG = re.compile(
    r"(?P<loop>\{%-?\s*for\s[^%]+%\})\s*\{%-\s*if (?P<negated>not )?(?P<flag>(?P<owner>\w+)\.\w+)\s*-?%\}"
)
_PART_OF_IF = re.compile(r"\{%[-+]?\s*(if|elif|else|endif)\b.*?%\}", re.DOTALL)
_NEXT_BRANCH = re.compile(r"\s*\{%-\s*(elif|else)\b")
_END_OF_LOOP = re.compile(r"\s*\{%-\s*endfor\b")


def _for_minijinja(template: str) -> str:
    # Transformers' own tag marks what a model is trained on, and changes no text.
    source = re.sub(r"\{%(-?)\s*generation\s*(-?)%\}", r"{%\1 if true \2%}", template)
    source = re.sub(r"\{%(-?)\s*endgeneration\s*(-?)%\}", r"{%\1 endif \2%}", source)
    # MiniJinja's lists cannot change, but a namespace can be given a new one.
    source = _APPEND.sub(r"{%\1 set \2 = (\2 + [\3]) | list \4%}", source)
    source = _POP_FIRST.sub(r"{%\1 set \2 = \3[0] %}{% set \3 = \3[1:] | list \4%}", source)
    return _OWN_LIST + _LOOP_ON_FLAG.sub(_with_break, source)


def _with_break(start: re.Match[str]) -> str:
    """Add a `break` to a loop that has nothing left to do.

    Plain Jinja has none, so a template that searches the messages sets a flag, and then idles through the
    rest. Gemma 4's does so for each message: 1,000 of them take 27 ms with the `break`, and 118 ms without.
    """
    if not _idles_once_flagged(start):
        return start[0]
    stop = f"{{%- if {start['flag']} %}}{{% break %}}{{% endif %}}"
    return start["loop"] + stop + start[0].removeprefix(start["loop"])


def _idles_once_flagged(start: re.Match[str]) -> bool:
    """Whether the loop's whole body is one `if`, which does nothing once a namespace's flag is set."""
    source, owner = start.string, start["owner"]
    if f"set {owner} = namespace(" not in source or owner in re.findall(r"\w+", start["loop"]):
        return False
    if not start["negated"] and not _NEXT_BRANCH.match(source, start.end()):
        return False
    depth = 1
    for tag in _PART_OF_IF.finditer(source, start.end()):
        if depth == 1 and start["negated"] and tag[1] in ("elif", "else"):
            return False
        depth += {"if": 1, "endif": -1}.get(tag[1], 0)
        if not depth:
            return _END_OF_LOOP.match(source, tag.end()) is not None
    return False

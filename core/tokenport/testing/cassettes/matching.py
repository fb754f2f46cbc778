"""When a live request is a recorded one, and if it is not, how it differs and what would cure that."""

import difflib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qs, parse_qsl, unquote, urlencode, urlsplit

from tokenport.catalog.rulebook import load
from tokenport.errors import printable
from tokenport.json_values import parse_json
from tokenport.recordings.http import HttpRequest, from_base64
from tokenport.recordings.scrub import Change, change_body
from tokenport.secrets import spliced
from tokenport.testing.cassettes.options import JsonPath, Options

# When a live request is a recorded one.


# Like the host, the project and the region come from the settings of whoever records.
_VERTEX_PLACE = re.compile(r"/projects/[^/]+/locations/[^/]+")
_ABSENT = object()


class MatchKey(NamedTuple):
    """The parts of a scrubbed request that must be equal."""

    target: str
    """The method, the path and the query: `POST /v1/messages?beta=true`."""
    body: bytes


def key_of(request: HttpRequest, options: Options) -> MatchKey:
    """The host, the headers and the order of keys and parameters are left out, as is what `options` say."""
    hide = partial(_masked, patterns=options.mask)
    parts = urlsplit(request.url)
    path = hide(_VERTEX_PLACE.sub("", unquote(parts.path)) or "/")
    parameters = parse_qsl(parts.query, keep_blank_values=True)
    query = urlencode(sorted((name, hide(value)) for name, value in parameters if name not in options.ignore))
    target = f"{request.method} {path}?{query}" if query else f"{request.method} {path}"
    return MatchKey(target, _body(request, options.ignore, hide))


def _masked(text: str, patterns: Sequence[re.Pattern[str]]) -> str:
    """Every pattern searches the original text, so their order does not matter."""
    edits = {match.span(): "<masked>" for each in patterns for match in each.finditer(text) if match[0]}
    return re.sub("(<masked>)+", "<masked>", spliced(text, edits)) if edits else text


def _body(request: HttpRequest, ignore: Sequence[str | JsonPath], hide: Change) -> bytes:
    document = request.request_json()
    if request.is_form:
        fields = parse_qs(request.request_body.decode(), keep_blank_values=True, errors="surrogateescape")
        document = {name: values[0] if len(values) == 1 else values for name, values in fields.items()}
    if document is not None:
        with suppress(RecursionError):
            document = _comparable(document, hide)
            for path in (each for each in ignore if isinstance(each, tuple)):
                document = _without(document, path)
            return json.dumps({} if document is _ABSENT else document, sort_keys=True).encode()
    return change_body(request.request_body, hide)


def _comparable(value: Any, hide: Change, key: str = "") -> Any:
    """With each string masked, and the JSON that Bedrock's InvokeModel wraps in base64 unwrapped."""
    if isinstance(value, dict):
        return {name: _comparable(item, hide, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_comparable(item, hide) for item in value]
    if key == "body" and isinstance(value, str) and isinstance(inner := parse_json(from_base64(value)), dict):
        return _comparable(inner, hide)
    return hide(value) if isinstance(value, str) else value


def _without(value: Any, path: JsonPath) -> Any:
    """A copy that lacks the values at `path`. An object that this leaves empty is `_ABSENT` too."""
    if not path:
        return _ABSENT
    step, rest = path[0], path[1:]
    if step == "**":
        value = _without(value, rest)
        step, rest = "*", path
    if isinstance(value, dict):
        pairs = ((key, _without(item, rest) if step in (key, "*") else item) for key, item in value.items())
        return {key: item for key, item in pairs if item is not _ABSENT} or _ABSENT
    if isinstance(value, list):
        if step != "*" and not step.isdecimal():  # a name applies to each item
            step, rest = "*", path
        items = (_without(item, rest) if step in (str(n), "*") else item for n, item in enumerate(value))
        return [{} if item is _ABSENT else item for item in items]
    return value


# A request that matches no recorded one, and how it differs from the nearest.


_MAX_DIFF_LINES = 60
# A piece ends with a line of the document, a line or a sentence of a prompt, or after 160 characters.
_PIECE = re.compile(r".{1,160}?(?:\\n|\. |$)|.{1,160}", re.MULTILINE)


def diff_with_nearest(live: MatchKey, recorded: Sequence[MatchKey], nearest: MatchKey | None = None) -> str:
    """A diff with the recorded request that has the same target and the most words in common."""
    live_words = Counter(live.body.split())

    def distance(key: MatchKey) -> tuple[bool, int]:
        words = Counter(key.body.split())
        return key.target != live.target, ((words - live_words) + (live_words - words)).total()

    nearest = nearest or min(recorded, key=distance)
    title = f"recorded (request {recorded.index(nearest) + 1} of {len(recorded)})"
    diff = list(difflib.unified_diff(_lines(nearest), _lines(live), title, "this run", lineterm=""))
    if (hidden := len(diff) - _MAX_DIFF_LINES) > 0:
        diff[_MAX_DIFF_LINES:] = [f"... and {hidden} more lines"]
    return "\n".join(diff)


def _lines(key: MatchKey) -> list[str]:
    """Short lines, so that a diff shows one changed word in a long prompt."""
    body = _parts(key)["body"]
    text = body if isinstance(body, str) else json.dumps(body, indent=2, ensure_ascii=False)
    return [key.target, *map(printable, _PIECE.findall(text))]


# Find the `ignore` and `mask` that would cure a miss, if it differs only by a time or a random id.


_HEX = r"\b[0-9a-f]{8,}\b"  # one of the shapes. It also matches a long number, which someone may have chosen
_SHAPES = [re.compile(pattern) for pattern in load("replay.toml", "tokenport.testing.cassettes")["varying"]]
_CHOSEN = re.compile(r"model|version", re.IGNORECASE)  # these hold dates that someone changed on purpose
_PROSE = ("arguments", "content", "contents", "input", "instructions", "output", "prompt", "system", "text")

_Steps = tuple[str | int, ...]


def suggest_options(live: MatchKey, recorded: Sequence[MatchKey]) -> tuple[str | None, MatchKey | None]:
    """The options, as a user would type them, under which `live` is one of `recorded`, and that one."""
    return next(((cure, key) for key in recorded if (cure := _cure(live, key))), (None, None))


def _cure(live: MatchKey, recorded: MatchKey) -> str | None:
    """A value that varies as a whole gets an `ignore`, and a time or an id within a text gets a `mask`."""
    ignore: dict[str, None] = {}
    mask: dict[re.Pattern[str], None] = {}
    for (part, *steps), one, other in _differences(_parts(live), _parts(recorded)):
        name = str(steps[-1]) if steps else ""
        if part == "query" and name == "beta":  # Anthropic's SDK used to add it
            ignore["?beta"] = None
            continue
        is_model = part == "path" and re.search(r"/(models?|deployments)/", one)
        if is_model or _CHOSEN.search(name) or not (shapes := _shapes(one, other)):
            return None
        is_whole = not isinstance(one, str) or re.fullmatch(r"[\w:.-]*<masked>\S*", _masked(one, shapes))
        if part == "query":
            ignore[f"?{name}"] = None
        elif steps and is_whole and not (isinstance(one, str) and name in _PROSE):
            ignore[_spell_path(steps)] = None
        else:
            mask |= dict.fromkeys(shapes)
    options = {"ignore": map(json.dumps, ignore), "mask": (f'r"{shape.pattern}"' for shape in mask)}
    return ", ".join(f"{name}=[{text}]" for name, values in options.items() if (text := ", ".join(values)))


def _parts(key: MatchKey) -> dict[str, Any]:
    path, _, query = key.target.partition("?")
    document = parse_json(key.body)
    body = key.body.decode(errors="surrogateescape") if document is None else document
    return {"path": path, "query": dict(parse_qsl(query, keep_blank_values=True)), "body": body}


def _differences(one: Any, other: Any, steps: _Steps = ()) -> Iterator[tuple[_Steps, Any, Any]]:
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from _differences(one.get(key, _ABSENT), other.get(key, _ABSENT), (*steps, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _differences(*pair, (*steps, index))
    elif one != other or type(one) is not type(other):
        yield steps, one, other


def _shapes(one: Any, other: Any) -> list[re.Pattern[str]]:
    """The fewest shapes that hide the difference, or none if it is of another kind."""
    if not all(isinstance(value, str | int | float) for value in (one, other)):
        return []
    one, other = str(one), str(other)
    changed_hex = set(re.findall(_HEX, one)) ^ set(re.findall(_HEX, other))
    shapes = [shape for shape in _SHAPES if shape.pattern != _HEX or not "".join(changed_hex).isdecimal()]
    if _masked(one, shapes) != _masked(other, shapes):
        return []
    for shape in shapes[::-1]:
        fewer = [each for each in shapes if each is not shape]
        if _masked(one, fewer) == _masked(other, fewer):
            shapes = fewer
    return shapes


def _spell_path(steps: Sequence[str | int]) -> str:
    """The path to a value, with every index widened to the whole list."""

    def spell(step: str | int) -> str:
        if isinstance(step, int):
            return "[*]"
        return f".{step}" if re.fullmatch(r"[\w-]+", step) else f"[{json.dumps(step, ensure_ascii=False)}]"

    return "".join(map(spell, steps)).removeprefix(".")

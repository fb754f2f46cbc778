"""Reading a reply, whole or streamed, and its usage: the part that is the same in every format.

A format's `Collector` puts a stream together as the body that a plain call would have returned, so one
function reads both. `ReplyReader` then undoes the hand-over's renaming, and labels the reply's reasoning.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from tokenport.catalog import Rules, format_tables, load
from tokenport.errors import InputError, UnavailableError
from tokenport.formats.failures import raise_if_failure
from tokenport.formats.fields import Fields, plain
from tokenport.handover import bound_to, schemas
from tokenport.json_values import as_list, compact_json, present, whole_number, without
from tokenport.messages import Block, JsonObject, ModelInfo, Reasoning, Target, ToolCall, parse_frozen
from tokenport.messages.request import Delta, Message, Reply, Request, StopReason, Tool, ToolCallDelta, Usage

_COMMON_STOP_REASONS: dict[str, StopReason] = {
    **{word: word for word in ("end_turn", "tool_use", "max_tokens", "stop_sequence", "refusal")},
    "model_context_window_exceeded": "context_overflow",
}
"""Claude's words, which Converse uses too, and which gateways pass on in Chat Completions."""


class StreamReader(ABC):
    """Builds one reply from the events of one stream."""

    @abstractmethod
    def feed(self, event: JsonObject) -> Iterable[Delta]:
        """Take the next event.

        Args:
            event: The event's JSON.

        Returns:
            What the event adds to the reply, which may be nothing.

        Raises:
            ProviderError: The event reports a failure.
        """

    @abstractmethod
    def finish(self) -> Reply:
        """Return the whole reply, after the last event.

        Raises:
            UnavailableError: The stream was cut short.
        """


class Answer(NamedTuple):
    """What a format reads from a reply's body, before `ReplyReader` makes a `Reply` of it."""

    blocks: list[Block]
    stop_reason: str
    """The provider's word, or one of `_COMMON_STOP_REASONS` where the body shows more than that word."""
    stop_details: JsonObject
    id: object = None
    model: object = None


def merge(whole: dict[str, Any], piece: JsonObject, *growing: str) -> None:
    """Merge a piece of a stream into what came before it, at every depth.

    The texts, lists and bytes under the keys `growing` are appended. Any other value replaces the earlier
    one, unless it is empty.

    Example:
        >>> from tokenport.formats.replies import merge
        >>> part = {"id": "a", "text": "Hel"}
        >>> merge(part, {"id": "", "text": "lo", "signature": "c2ln"}, "text")
        >>> part
        {'id': 'a', 'text': 'Hello', 'signature': 'c2ln'}
    """
    for key, new in piece.items():
        if isinstance(old := whole.get(key), dict) and isinstance(new, dict):
            merge(old, new, *growing)
        elif key in growing and old and type(old) is type(new):
            whole[key] = None  # CPython then grows the text in place, and does not copy it for each piece
            old += new
            whole[key] = old
        elif new or not old:
            whole[key] = new


class Collector(ABC):
    """Puts the events of a stream together as the body that a plain call would have returned.

    A `key` is whatever the format's events know a part or a call by, such as its index.
    """

    def __init__(self) -> None:
        self.reply: dict[str, Any] = {}
        """The fields of the reply as a whole, so far."""
        self.parts: dict[object, dict[str, Any]] = {}
        """The blocks, items or calls so far, by key."""
        self.usage: JsonObject = {}
        self.calls: dict[object, ToolCallDelta] = {}
        """The first delta of each call that is the caller's to run."""
        self._arguments: dict[object, list[str]] = defaultdict(list)

    @abstractmethod
    def take(self, event: Fields) -> Iterator[Delta]:
        """Add one event to the reply, and yield what is new in it. A delta with no text is not shown."""

    @abstractmethod
    def body(self) -> JsonObject | None:
        """The whole reply, or `None` if its last event has not come."""

    def start_call(self, key: object, call_id: str, name: str, arguments: str = "") -> ToolCallDelta:
        index = self.calls[key].index if key in self.calls else len(self.calls)
        self.calls[key] = ToolCallDelta(index, call_id, name, arguments)
        return self.calls[key]

    def drop(self, key: object) -> None:
        """Forget a part that the provider has taken back."""
        for kept in (self.parts, self.calls, self._arguments):
            kept.pop(key, None)

    def continue_call(self, key: object, arguments: str) -> Iterator[ToolCallDelta]:
        """Keep a piece of a call's arguments, and show it unless the provider runs that tool itself."""
        self._arguments[key].append(arguments)
        if arguments and key in self.calls:
            yield replace(self.calls[key], arguments=arguments)

    def arguments(self, key: object) -> Any:
        """What `continue_call` was given, if anything. It stays text if the stream cut its JSON short."""
        text = "".join(self._arguments[key])
        return (text or None) if (parsed := parse_frozen(text)) is None else parsed

    def add_usage(self, later: JsonObject, *input_keys: str) -> None:
        """An event's figures are totals so far, and replace the earlier ones.

        Some gateways end with zeros for the input's figures (`input_keys`), or for all. Those replace none.
        """
        if self.usage and not any(value for value in later.values() if isinstance(value, int)):
            self.usage = {**later, **self.usage}
        else:
            stale = () if any(map(later.get, input_keys)) else self.usage.keys() & input_keys
            self.usage = {**self.usage, **without(present(**later), *stale)}


class Wire(NamedTuple):
    """The functions by which a built-in format reads and writes plain JSON."""

    read_request: Callable[[JsonObject], Request]
    write_request: Callable[[Request, Target], dict[str, Any]]
    """Writes all but the request's own `extras`, which `BuiltinFormat` lays over the result."""
    read_answer: Callable[[JsonObject], Answer]
    read_usage: Callable[[JsonObject], Usage | None]
    collector: Callable[[], Collector]


class ReplyReader(StreamReader):
    """Reads the answer to one request, whole or event by event, with the names that the caller wrote.

    `rules` say how the hand-over spelled the tools' names, and whether it renamed parameters too.
    """

    def __init__(self, wire: Wire, stops: JsonObject, rules: Rules, model: ModelInfo, request: Request):
        self._wire, self._model, self._request = wire, model, request
        self._stop_reasons: dict[str, StopReason] = {**_COMMON_STOP_REASONS, **stops}
        self._collector = wire.collector()
        tools = [tool for tool in request.tools if isinstance(tool, Tool)]
        self._names = {rules.tool_names.spell(tool.name): tool.name for tool in tools}
        renamed = tools if "plain_keys" in rules.schema_repairs else ()
        self._parameters = {tool.name: schemas.renamed_parameters(tool.parameters) for tool in renamed}
        self._held: dict[int, list[str]] = defaultdict(list)

    def read(self, body: JsonObject) -> Reply:
        with _as_provider_fault():
            raw = _unless_failure(body)
            blocks, word, stop_details, response_id, model = self._wire.read_answer(raw)
        stop_reason, usage = self._stop_reasons.get(word, "other"), None
        with suppress(InputError):  # figures that make no sense, such as -1, must not cost the answer
            usage = with_billed_apart(self._wire.read_usage(raw), raw)
        tokens = usage.reasoning_tokens if usage else None
        for index, block in enumerate(blocks):
            if isinstance(block, Reasoning):
                is_bound = self._model.traits.reasoning_bound_to_prefix
                reasoning = bound_to(self._request, block) if is_bound else block
                blocks[index] = replace(reasoning, model=self._model.id, tokens=tokens)
                tokens = tokens and 0  # the figure is for the whole reply, so the first block carries it
            elif isinstance(block, ToolCall):
                name = self._names.get(block.name, block.name)
                arguments = self._restored(name, block.arguments)
                text = block.raw_arguments if arguments == block.arguments else None
                blocks[index] = replace(block, name=name, arguments=arguments, raw_arguments=text)
                stop_reason = "tool_use" if stop_reason == "end_turn" else stop_reason
        return Reply(
            message=Message("assistant", blocks, usage=usage),
            usage=usage,
            stop_reason=stop_reason,
            id=str(response_id) if response_id else None,
            model=str(model) if model else None,
            stop_details={key: value for key, value in stop_details.items() if value not in (None, "")},
            raw=raw,
        )

    def feed(self, event: JsonObject) -> Iterable[Delta]:
        with _as_provider_fault():
            deltas = list(self._collector.take(Fields(_unless_failure(event), "event")))
        return [shown for delta in deltas if (shown := self._shown(delta))]

    def finish(self) -> Reply:
        with _as_provider_fault():
            body = self._collector.body()
        if body is None:
            raise UnavailableError("the stream ended before the reply was complete")
        return self.read(body)

    def _shown(self, delta: Delta) -> Delta | None:
        """A delta as the caller is to see it, or `None` if there is nothing to show yet."""
        if not isinstance(delta, ToolCallDelta):
            return delta if delta.text else None
        delta = replace(delta, name=self._names.get(delta.name, delta.name))
        if not (delta.arguments and self._parameters.get(delta.name)):
            return delta
        # A renamed parameter may be cut across pieces, so these arguments are held until they are whole.
        (pieces := self._held[delta.index]).append(delta.arguments)
        whole = parse_frozen("".join(pieces)) if delta.arguments.rstrip().endswith("}") else None
        if not isinstance(whole, dict):
            return None
        return replace(delta, arguments=compact_json(self._restored(delta.name, whole)))

    def _restored(self, tool: str, arguments: JsonObject) -> JsonObject:
        originals = self._parameters.get(tool, {})
        return {originals.get(key, key): value for key, value in arguments.items()}


def _unless_failure(given: JsonObject) -> dict[str, Any]:
    body = plain(given, "reply")
    for each in as_list(body)[:1]:  # Google's gateway puts an error in a list
        if isinstance(each, dict):
            raise_if_failure(each)
    return Fields(body).source


@contextmanager
def _as_provider_fault() -> Iterator[None]:
    """A reply that cannot be read is the provider's failure, not a mistake in the caller's input."""
    try:
        yield
    except InputError as error:
        raise UnavailableError(f"the provider's reply cannot be read: {error}") from error


# Usage. In a `Usage` the input includes cached tokens, and the output reasoning. Servers differ on both.


def usage_from(
    prompt: int | None,
    output: int | None,
    *,
    read: int | None = None,
    written: int | None = None,
    reasoning: int | None = None,
    total: int | None = None,
) -> Usage | None:
    """Assume that the prompt includes cached tokens and the output reasoning, unless the figures disagree."""
    if prompt is None and output is None:
        return None
    cached = (read or 0) + (written or 0)
    cache_is_apart = False
    if total and prompt is not None and output is not None:
        rest = total - prompt - output  # what the total holds beyond the two figures was left out of them
        if cached and rest in (cached, cached + (reasoning or 0)) and rest != reasoning:
            cache_is_apart, rest = True, rest - cached
        # xAI leaves reasoning out of the output. So does Gemini on Chat, which gives no figure for it.
        if rest > 0 and reasoning in (None, rest):
            output, reasoning = output + rest, rest
    if prompt is not None and (cache_is_apart or max(read or 0, written or 0) > prompt):
        prompt += cached
    usage = Usage(input_tokens=prompt, output_tokens=output, reasoning_tokens=reasoning)
    return replace(usage, cache_read_tokens=read, cache_write_tokens=written)


USAGE_KEYS = ("usage", "usageMetadata", "usage_metadata")


def with_billed_apart(usage: Usage | None, body: JsonObject) -> Usage | None:
    """Add the figures that have prices of their own, from a reply or its usage object. See usage.toml."""
    if usage is None or len(usage.parts) > 1:  # each step has its own figures already
        return usage
    shared = load("usage.toml", "tokenport.formats")
    figures = next((body[key] for key in USAGE_KEYS if isinstance(body.get(key), dict)), body)
    beside = {key: body[key] for key in ("service_tier", "serviceTier") if key in body}
    values, found = dict(_by_path({**beside, **figures})), dict[str, Any]()
    for name, path in _billed_apart():
        if not (value := values.get(path)):
            continue
        if name in shared["words"] and isinstance(value, str):
            found.setdefault(name, shared["spellings"].get(value.lower(), value.lower()) or None)
        elif name not in shared["words"] and (number := whole_number(value)):
            found.setdefault(name, number)
    return replace(usage, **found)


@cache  # read once, like the data files that it comes from
def _billed_apart() -> list[tuple[str, str]]:
    """Each field of `Usage` that has a price of its own, with each folded path at which a reply may give it.

    A gateway copies one API's figures into another's reply, so every format's paths are tried.
    """
    tables = (*format_tables("wire.toml").values(), load("usage.toml", "tokenport.formats"))
    fields = (field for table in tables for field in table["billed_apart"].items())
    return [(name, _folded(path)) for name, paths in fields for path in paths]


def _by_path(node: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value in a usage object, under its folded path."""
    if isinstance(node, list):
        items = (each for each in node if isinstance(each, dict))
        node = {str(each.get("modality") or each.get("ttl") or each.get("type")): each for each in items}
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _by_path(value, f"{path}.{key}")
    else:
        yield _folded(path[1:]), node


def _folded(path: str) -> str:
    return path.replace("_", "").lower()

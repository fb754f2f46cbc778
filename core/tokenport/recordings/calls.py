"""What reading a file yields: an `Input` to count, which is a `RecordedCall` if it was sent and answered.

Whatever recorded a call, it is first spelled as a row of counts (docs/cli.md gives the fields), and
`read_row` makes the call from that. The rest of the module says why a call's reported size may mislead, and
which calls form a conversation.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache, cached_property, lru_cache
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from tokenport.catalog import lookup
from tokenport.catalog.rulebook import load
from tokenport.errors import InputError, PluginError, check_choice, check_type
from tokenport.formats import FORMATS, Format
from tokenport.formats.fields import Fields
from tokenport.json_values import value_at, without
from tokenport.messages import Media, Message, Note, Opaque, Request, TokenCount, ToolResult, Usage
from tokenport.model import Model
from tokenport.reading import read_request
from tokenport.recordings.http import Exchange
from tokenport.recordings.sources import Opened, Source, Value
from tokenport.registry import adapter_names, get_model, is_taken, load_adapter

ADAPTERS = {name: format.adapter for name, format in FORMATS.items()}
"""The adapter that speaks each format."""
OFFLINE = ("local", "heuristic")
UNKNOWN_HOST, LOCAL_HOST = "other", "local"
"""A row's `host`, where the address did not show who served the call."""
FACTS = load("recordings.toml", __package__)
REASONS: dict[str, str] = FACTS["reasons"]
"""Why an exchange or a file says nothing about a count."""
_PLATFORMS = {host: platform for platform, its in FACTS["hosts"].items() for host in its.values()}
_FAR_FUTURE = 1e11
"""The year 5138, in seconds. A larger number is in a finer unit: as milliseconds, this one is 1973."""


class BatchLine(NamedTuple):
    """A line of a batch file, with its id, and the keys of that and of its body."""

    fields: dict[str, Any]
    id: Any
    id_key: str
    body_key: str


@dataclass
class Input:
    """One thing to count: a request, a file's content, a list of tools or some texts to embed.

    Each stage of reading fills in the fields that it knows.
    """

    request: Request
    """What is sent to a model."""
    format: str | None = None
    """How the request was spelled."""
    model_id: str | None = None
    """The model that it names."""
    _: KW_ONLY
    source: Source = Source("", None)  # noqa: RUF009 - it is frozen
    """The file that holds it, with its `name` and `path`."""
    position: str = ""
    """Where in a file of several: `:12` for a line, `[3]` for an item of a list, or `#3` for an exchange."""
    kind: Literal["request", "content", "tools", "embedding"] = "request"
    """Which of the four it is. A recorded call is a `request`."""
    adapter: str | None = None
    """The adapter for the model, where the file says more than the model's id does."""
    is_recorded: bool = False
    """It is a call from a recording, a row of counts, or one of a list of request bodies."""
    host: str = ""
    """Where a recorded call went, unless that was a provider's own API."""
    texts: tuple[str | int, ...] | None = None
    """What to count in place of the request, without framing. A number stands for as many tokens."""
    batch_line: BatchLine | None = None
    """The line of a batch file that holds the request, if one does."""
    turn: tuple[int, int] = 0, 0
    """For a call that a `Reader` found: the numbers of its conversation in the file, and of its turn."""
    notes: tuple[Note, ...] = ()
    """What the file held that is not counted, or is counted in another form."""

    @property
    def place(self) -> str:
        """The file, and the position in it."""
        return self.source.name + self.position


@dataclass(kw_only=True)
class RecordedCall(Input):
    """One recorded request to a model, with what the reply said of its size.

    Like every input it has a `request`, and a `place` that names its file and its position there.
    """

    format: str
    """How the request was spelled."""
    model_id: str
    """The id that was asked for."""
    is_recorded: bool = True
    """Always so."""
    row: Mapping[str, Any]
    """The call as a row of counts. If it comes from a log or a span, its `request` is empty."""
    platform: str
    """Who served it, such as `openai` or `groq`."""
    input_tokens: int
    """The size of the prompt that the provider reported, or 0."""
    served_model: str
    """The model that answered, if the reply names it. The id that was asked for may reach another today."""
    flaw: str | None = None
    """The reason, if the reply gives no size of this request that can be trusted."""
    time: datetime | None = None
    """When the request began, as nearly as the recording tells."""
    reply: Message | None = None
    """What the model answered."""
    usage: Usage | None = None
    """What the provider billed."""
    unlogged_tokens: int = 0
    """The size of what a log leaves out of the request, such as the tools, by the first call's usage."""
    conversation: Hashable = None
    """What the calls of one conversation share, if the recording says. A sub-agent has its own."""
    raw_usage: Mapping[str, Any] | None = None
    """The reply's usage, as the provider spelled it."""
    reply_id: str | None = None
    """The provider's id for the reply, by which a later request may continue it."""
    exchange: Exchange | None = None
    """The request and its reply as they were recorded. A row of counts has none."""

    @property
    def base_model(self) -> str:
        """The model that answered then. An id that is given as `base_model=` is never rerouted."""
        if not self.served_model:
            return self.model_id
        asked, served = lookup(self.model_id, self.platform), lookup(self.served_model, self.platform)
        is_another = served.limits or (served.family, served.version) != (asked.family, asked.version)
        return self.served_model if served.family and is_another else self.model_id

    @property
    def chain_key(self) -> str:
        """The key by which its format names a stored reply to go on from. Empty if it has none."""
        return its.chain_key if (its := FORMATS.get(self.format)) else ""

    @cached_property  # an audit asks twice, and takes 1.3 times as long without this
    def count(self) -> TokenCount:
        """The offline count of the request, on the model that answered."""
        return self.model().count_tokens(self.request)

    def with_fields(self, **fields: Any) -> "RecordedCall":
        """A copy with these fields of its row changed."""
        return read_row({**self.row, **fields}, **without(vars(self), "row", "count"))

    def model(self, **options: Any) -> Model:
        """The model that answered, which counts offline. It is never rerouted, as a retired id is today."""
        base_model = self.model_id if self.host in plugins() else self.base_model
        options = {"base_model": base_model, **options, "counting": OFFLINE}
        return _model(self.host, self.platform, self.format, self.model_id, **options)


@lru_cache(maxsize=1024)  # auditing one conversation takes 1.7 times as long with a new model for each call
def _model(host: str, platform: str, format: str, model_id: str, **options: Any) -> Model:
    if host in plugins():
        return get_model(f"{host}:{model_id}", **options)
    model = Model(model_id, **options)  # no adapter, as this shell's base URLs have no bearing on a recording
    model.format, model.platform = FORMATS[format], platform
    return model


@cache
def plugins() -> dict[str, type[Model]]:
    """The installed adapters that may bring a format, a family or models of their own."""
    loaded = {}
    for name in filter(is_taken, adapter_names()):
        if name not in (*ADAPTERS.values(), "vertex"):
            with suppress(PluginError):  # a broken adapter must not hide the others
                loaded[name] = load_adapter(name)
    return loaded


def own_formats(name: Any) -> dict[str, Format]:
    """The installed adapters whose own format has this name, each with that format."""
    formats = {adapter: each.format for adapter, each in plugins().items() if each.format}
    return {adapter: its for adapter, its in formats.items() if its.name == name and name not in FORMATS}


# Rows of counts


def is_row(data: Any) -> bool:
    return isinstance(data, Mapping) and "api" in data and "request" in data


def read_row(row: Any, request: Request | None = None, **fields: Any) -> RecordedCall:
    """The call in a row of counts, whose format is a built-in one or an installed adapter's.

    `request` stands for the row's own, where that is read already. `fields` are those of a `RecordedCall`
    that a row does not give.
    """
    checked = Fields(check_type(row, dict, "row"))
    if missing := [key for key in ("api", "model", "request", "input_tokens") if key not in checked]:
        raise InputError(f"not a row of counts: it lacks {', '.join(missing)}")
    api, body, host = row["api"], row["request"], str(row.get("host") or "")
    if formats := own_formats(api):
        platform = host = host if host in formats else next(iter(formats))
    else:
        provider = adapter_of_row(row).partition("-")[0]
        platform = _PLATFORMS.get(host, host) or ("vertex" if row.get("backend") == "vertex" else provider)
    if row.get("betas") and api == "anthropic-messages" and isinstance(body, dict):
        body = {"betas": str(row["betas"]).split(","), **body}  # the header, as the SDK takes it
    fields |= {
        "row": row,
        "format": api,
        "model_id": checked.need("model", str),
        "served_model": str(row.get("served_model") or ""),
        "host": host,
        "platform": platform,
        "adapter": platform if (host or platform == "vertex") and platform in adapter_names() else None,
        "input_tokens": checked.count("input_tokens") or 0,
    }
    return RecordedCall(request or read_request(body, formats.get(host, api)), **fields)


def adapter_of_row(row: Mapping[str, Any]) -> str:
    adapter = ADAPTERS[check_choice(row["api"], tuple(ADAPTERS), "api")]
    return "vertex" if adapter == "gemini" and row.get("backend") == "vertex" else adapter


def host_of_row(platform: str, format: str) -> str | None:
    """A row's `host` for a call to this platform, which is `None` for a provider's own API."""
    is_gemini_on_vertex = (platform, format) == ("vertex", "gemini")
    is_own = is_gemini_on_vertex or platform == ADAPTERS.get(format, "").partition("-")[0]
    return None if is_own else FACTS["hosts"].get(platform, {}).get(format, platform)


def parse_time(value: Any) -> datetime | None:
    """A time in ISO 8601, in HTTP's spelling, or as a number since 1970. Without a zone it is in UTC."""
    for parse in (datetime.fromisoformat, parsedate_to_datetime, _since_1970) if value else ():
        with suppress(AttributeError, OSError, OverflowError, TypeError, ValueError):
            time = parse(value)
            return time if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def _since_1970(value: Any) -> datetime:
    """Programs count in seconds, milliseconds, microseconds or nanoseconds, and only the size shows which."""
    readings = (float(value) / per_second for per_second in (1, 1e3, 1e6, 1e9))
    return datetime.fromtimestamp(max(seconds for seconds in readings if seconds < _FAR_FUTURE), UTC)


# Why a reported size may mislead


def reported_size(usage: Usage | None) -> tuple[int, str | None]:
    """The size of the prompt that a usage shows, or else 0 and one of the `REASONS`."""
    if usage is None or not usage.input_tokens:
        return 0, "no_usage"
    return (0, "server_tools") if usage.summed else (usage.input_tokens, None)


def unseen_prompt(call: RecordedCall) -> str | None:
    """The reason, if the request shows that the provider added to it."""
    request, signs = call.request, FACTS["server_tools"]
    built_in = (tool.data for tool in request.tools if isinstance(tool, Opaque))
    kinds = (str(tool.get("type") or next(iter(tool), "")) for tool in built_in)
    has_tool = not all(re.match(signs["run_by_the_caller"], kind) for kind in kinds)
    has_field = any(key in fields for fields in request.extras.values() for key in signs["fields"])
    if has_tool or has_field or re.search(signs["models"], call.model_id):
        return "server_tools"
    is_remote = any(isinstance(block, Media) and block.data is None for block in blocks_in(request))
    return "remote_file" if is_remote else None


def blocks_in(request: Request) -> Iterator[Any]:
    """The blocks of every message, and those inside tool results."""
    for block in (block for message in request.messages for block in message.content):
        yield from (block, *block.content) if isinstance(block, ToolResult) else (block,)


# Conversations


class Transcript(NamedTuple):
    """The first `length` messages of a list that later transcripts go on to fill.

    So each call of a long run can keep its history without a copy of it. Only a branch makes one.
    """

    shared: list[Message]
    length: int = 0

    @property
    def messages(self) -> tuple[Message, ...]:
        return tuple(self.then(()).shared)  # which is cut to length if a later transcript has gone on

    def then(self, messages: Iterable[Message]) -> "Transcript":
        shared = self.shared if len(self.shared) == self.length else self.shared[: self.length]
        shared.extend(messages)
        return Transcript(shared, len(shared))


class Conversations:
    """Follows the calls of one file, where several conversations may be interleaved."""

    def __init__(self, *, whole_only: bool = False) -> None:
        """With `whole_only`, a call whose history was trimmed or is held by the server starts a new one."""
        self._whole_only = whole_only
        self._turns: Counter[int] = Counter()
        self._numbers: dict[Hashable, int] = {}
        """Of the conversations that the recording names."""
        self._known_by: dict[Hashable, tuple[int, int]] = {}
        """The conversation and turn of each earlier call, by its history, last message and reply's id."""

    def place(self, call: RecordedCall) -> tuple[int, int]:
        """The numbers of the call's conversation and of its turn, both from 1."""
        if call.conversation is not None and not self._whole_only:
            return self._next_turn(self._numbers.setdefault(call.conversation, len(self._turns) + 1))
        model = call.format, call.model_id
        messages = [hash((model, _gist(message))) for message in call.request.messages]
        histories = list(accumulate(messages, lambda history, message: hash((history, message))))
        # A long history that comes again is a retry, so it stays in its conversation. One message that comes
        # again is the same prompt run anew, so it starts another.
        signs: list[Hashable] = [("history", each) for each in reversed(histories) if len(histories) > 1]
        if not self._whole_only:
            signs += [("message", each) for each in reversed(messages[:-1])]
            signs.insert(0, ("reply", str(value_at(call.row, f"request.{call.chain_key}"))))
        # A call continues the first conversation that shows one of its signs, and has not moved on since.
        earlier = (self._known_by[sign] for sign in signs if sign in self._known_by)
        latest = (number for number, turn in earlier if turn == self._turns[number])
        found = self._next_turn(next(latest, len(self._turns) + 1))
        own = [("history", each) for each in histories[-1:]] + [("message", each) for each in messages[-1:]]
        self._known_by |= dict.fromkeys([*own, ("reply", call.reply_id)], found)
        return found

    def _next_turn(self, number: int) -> tuple[int, int]:
        self._turns[number] += 1
        return number, self._turns[number]


def _gist(message: Message) -> Hashable:
    """What stays the same in later calls, though cache points move and old tool results are cleared."""
    ids = [call.id for call in message.tool_calls] + [result.call_id for result in message.tool_results]
    return message.role, message.text, *ids


@dataclass
class Recording:
    """Reads the calls of one file. `traffic` and `logs` have a subclass for each kind of file."""

    file: Opened
    seen: set[Hashable]
    """What names each logged call so far, in other files too, as a resumed session's file repeats some."""

    def calls(self, values: Iterable[Value]) -> Iterator[Any]:
        """The file's calls. A line or an exchange that is bad gives its `InputError` in place of one."""
        raise NotImplementedError

"""What a wire format is: a pure translation, both ways, with no I/O and no SDK.

`Format` is what an adapter needs. `BuiltinFormat` is one that can also be detected in input and in recorded
traffic, and in which a fitted history can be written back. Its folder holds all that is particular to it:

    __init__.py    reads and writes it, and at its end puts the `BuiltinFormat` together
    repairs.py     makes a request valid for it: see `handover/`
    wire.toml      the words and paths by which its bodies, replies, URLs and SDK objects are known, and
                   under `tables`, what the folder's own code looks up
    defaults.toml  what it demands of every request
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, TypeAlias

from tokenport.catalog import FormatRules, format_rules, format_tables, rules_of, with_tuples
from tokenport.errors import InputTypeError, UnsupportedError
from tokenport.formats.fields import plain
from tokenport.formats.replies import ReplyReader, StreamReader, Wire, with_billed_apart
from tokenport.formats.shapes import MessageShape
from tokenport.handover import Handover, prepare, stored_state
from tokenport.json_values import sendable, without
from tokenport.messages import JsonObject, Note, Reply, Request, StopReason, Target, Tool, Usage, with_extras


@dataclass(frozen=True)
class Rendered:
    """A request as it is sent to one model."""

    body: dict[str, Any]
    """The JSON for the wire. It shares nothing with the request, so it is yours to change."""
    notes: tuple[Note, ...] = ()
    """What was lost or changed to make the request valid for its target."""


class Format(ABC):
    """How a request is spelled. Only `name` and `write_request` are needed for counting."""

    name: str
    """Names the format in `extras`, in `Opaque` blocks and in `--format`."""
    rules: FormatRules | None = None
    """Set this to opt in to the hand-over: `prepare` then repairs each request to suit these rules."""

    def prepare(self, request: Request, target: Target) -> tuple[Request, tuple[Note, ...]]:
        """Make a request valid for a model. Without `rules`, it is returned as it is.

        Offline counts are made from the result, so `write_request` must add and drop nothing.

        Args:
            request: The request as the caller wrote it.
            target: The model that it goes to.

        Returns:
            The request as the model will really get it, and a note for each loss.
        """
        if not isinstance(self.rules, FormatRules):
            return request, ()
        return prepare(request, Handover(target, self.name, self.rules))

    @abstractmethod
    def write_request(self, request: Request, target: Target) -> dict[str, Any]:
        """Spell a request for the wire.

        Args:
            request: What `prepare` returned.
            target: The model that it goes to.

        Returns:
            The JSON body.
        """

    def stored_state(self, request: Request) -> tuple[str, ...]:
        """Return the request's fields that stand for prompt content which the provider holds.

        `previous_response_id` is one. A count cannot see that content, and says so.
        """
        return ()

    def recognizes(self, body: JsonObject) -> bool:
        """Return whether a body is surely in this format, though a built-in format might read it too.

        A model of this format reads such a body with `read_request`, as it does any that no other can read.
        """
        return False

    def read_request(self, body: JsonObject) -> Request:
        """Return the request that a JSON body spells.

        Raises:
            InputError: The body is not a request in this format.
            UnsupportedError: The format does not read requests.
        """
        raise UnsupportedError(f"the {self.name} format does not read requests")

    def read_reply(self, body: JsonObject, target: Target, request: Request) -> Reply:
        """Read a whole reply.

        Args:
            body: The reply's JSON.
            target: The model that was asked.
            request: The request as the caller wrote it.

        Returns:
            The reply, with the caller's own tool names: see `original_name`.

        Raises:
            ProviderError: The body reports a failure, or cannot be read.
            UnsupportedError: The format does not read replies.
        """
        raise UnsupportedError(f"the {self.name} format does not read replies")

    def read_stream(self, target: Target, request: Request) -> StreamReader:
        """Return a reader for the events of one streamed reply. The arguments are those of `read_reply`.

        Raises:
            UnsupportedError: The format does not read streams.
        """
        raise UnsupportedError(f"the {self.name} format does not read streams")

    def read_usage(self, body: JsonObject) -> Usage | None:
        """Return the usage in a whole reply or in its usage object, or `None` if it reports none.

        Raises:
            UnsupportedError: The format does not read usage.
        """
        raise UnsupportedError(f"the {self.name} format does not read usage")

    def original_name(self, name: str, request: Request) -> str:
        """Undo the renaming of a tool whose name `rules.tool_names` refuses.

        Args:
            name: The name that the model called.
            request: The request as the caller wrote it.

        Returns:
            The name that the caller gave the tool.
        """
        spell = self.rules.tool_names.spell if self.rules else str
        return next((t.name for t in request.tools if isinstance(t, Tool) and spell(t.name) == name), name)

    def __repr__(self) -> str:
        return f"<format {self.name}>"


Test: TypeAlias = Callable[[JsonObject], bool]
BodyEdit: TypeAlias = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Keywords:
    """The words and paths by which shared code knows a format. `formats_by` in reading/ looks them up.

    Input that holds a listed word can only be in a format that lists it. Chat and Anthropic's both list the
    body key `max_tokens`, so a body that has it is in one of those two. An unlisted word says nothing.
    """

    messages_key: str = "messages"
    """The key of a body's messages."""
    tools_path: str = "tools"
    """The path of a body's tools."""
    envelopes: tuple[str, ...] = ()
    """The paths at which batch files and count endpoints hold a body."""
    stored_paths: tuple[str, ...] = ()
    """The paths at which a body names something that the provider holds, and so needs no messages."""
    body_keys: tuple[str, ...] = ()
    message_keys: tuple[str, ...] = ()
    """The first is the key that holds a message's blocks."""
    roles: tuple[str, ...] = ()
    block_types: tuple[str, ...] = ()
    tool_keys: tuple[str, ...] = ()
    tool_choice_types: tuple[str, ...] = ()
    usage_keys: tuple[str, ...] = ()
    message_types: str = "(?!)"
    """A pattern for the `type` that a message may have beside its role."""
    item_types: str = "(?!)"
    """A pattern for the `type` of an item that has no role, where the format keeps gaining kinds of them."""

    # Compatible servers borrow these words, so they rule out no format. They only choose among those left.
    usual_body_keys: tuple[str, ...] = ()
    usual_block_keys: tuple[str, ...] = ()
    usual_tool_keys: tuple[str, ...] = ()
    usual_models: tuple[str, ...] = ()
    """How their ids start."""
    usual_reply_keys: tuple[str, ...] = ()

    # What `reading/classify.py` needs, to tell the format's bodies from JSON that only resembles them.
    bare_body_keys: tuple[str, ...] = ()
    """Where the key of its messages is a common word: all the keys that a body with no `model` may have."""
    turn_types: tuple[str, ...] = ()
    """The `type` of each message that has a list of `content` and no role."""
    bare_batch_paths: tuple[str, ...] = ()
    """The paths that show a line of a batch file although it has left out its id."""
    embedding_keys: tuple[str, ...] = ()
    """The keys of the text in a request for embeddings, if this format's adapter would send those."""

    # Where a reply, or an event of a stream, holds its usage, its model, its id and its time.
    usage_paths: tuple[str, ...] = ()
    model_paths: tuple[str, ...] = ()
    id_paths: tuple[str, ...] = ()
    time_paths: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class BuiltinFormat(Format):
    """A format put together from the functions and data in its folder.

    It carries all that the rest of the package asks of a format, so no other module needs a list of them.
    """

    wire: Wire
    handover: type[Handover]
    shape: MessageShape = field(default_factory=MessageShape)
    _: KW_ONLY

    # From `wire.toml`.
    name: str
    keywords: Keywords
    stop_reasons: Mapping[str, StopReason]
    """What its words for the end of a reply mean, beside those that all formats share."""
    adapter: str
    """The adapter that speaks it to its maker. The part before any hyphen is the maker's platform."""
    routes: tuple[str, ...] = ()
    """Patterns for the ends of the URL paths that generate or count. A group `model` holds the model's id."""
    calls: tuple[JsonObject, ...]
    """How its SDK hands out a tool call: with which `keys`, the first for certain, and from where (`at`).

    `content` is an item of that list in a message, `content.toolUse` the object in one, and "" a whole item.
    """
    chain_key: str = ""
    """The key by which a body names the stored reply that it goes on from, if the provider stores them."""
    batch_keys: tuple[str, str] | None = None
    """The keys of the id and of the body in a line of a batch file, from the provider's guide to batches."""
    batch_url: str | None = None
    """The `url` that such a line must state, if any."""

    # Tests for a message, a block or a tool that is this format's although none of its keywords says so.
    owns_message: Test | None = None
    claims_item: Test | None = None
    """Whether an item with no role is this format's alone, though another's `owns_message` holds too."""
    owns_block: Test | None = None
    owns_tool: Test | None = None
    borrows: Test | None = None
    """Whether an item, block, tool or tool choice in another format's spelling is one that it takes too."""

    # What a `dialect` changes.
    edit_body: BodyEdit | None = None
    dialect_rules: FormatRules | None = None

    def __post_init__(self) -> None:
        _BY_NAME.setdefault(self.name, self)

    @property
    def rules(self) -> FormatRules:  # type: ignore[override]
        return self.dialect_rules or format_rules(self.name)  # loaded on first use, and not on import

    def prepare(self, request: Request, target: Target) -> tuple[Request, tuple[Note, ...]]:
        return prepare(request, self.handover(target, self.name, self.rules))

    def read_request(self, body: JsonObject) -> Request:
        return self.wire.read_request(plain(body, "body"))

    def write_request(self, request: Request, target: Target) -> dict[str, Any]:
        body = with_extras(self.wire.write_request(request, target), request, self.name)
        body = without(sendable(body), "stream", "stream_options")  # how to call is for the adapter to say
        if self.edit_body and not isinstance(body := self.edit_body(body), dict):
            raise InputTypeError(f"edit_body: expected it to return the body, got {type(body).__name__}")
        return body

    def stored_state(self, request: Request) -> tuple[str, ...]:
        return stored_state(request, self.name)

    def read_reply(self, body: JsonObject, target: Target, request: Request) -> Reply:
        return self.read_stream(target, request).read(body)

    def read_stream(self, target: Target, request: Request) -> ReplyReader:
        rules = rules_of(target, self.name, self.rules)
        return ReplyReader(self.wire, self.stop_reasons, rules, target.info, request)

    def read_usage(self, body: JsonObject) -> Usage | None:
        body = plain(body, "usage")
        return with_billed_apart(self.wire.read_usage(body), body)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.name, self.edit_body, self.dialect_rules)


_BY_NAME: dict[str, BuiltinFormat] = {}


def _restored(name: str, edit_body: BodyEdit | None, rules: FormatRules | None) -> BuiltinFormat:
    """A dialect, or else the format itself: formats are compared by identity, so a copy would not do."""
    return replace(_BY_NAME[name], edit_body=edit_body, dialect_rules=rules) if rules else _BY_NAME[name]


def described(name: str) -> dict[str, Any]:
    """The arguments of a `BuiltinFormat` that are data, from the `wire.toml` in its folder."""
    table = with_tuples(without(format_tables("wire.toml")[name], "billed_apart", "tables"))
    return table | {"name": name, "keywords": Keywords(**with_tuples(table["keywords"]))}


def dialect(base: Format, *, edit_body: BodyEdit | None = None, **rules: Any) -> Format:
    """Adjust a built-in format for a server that differs from it in a few points.

    Args:
        base: Such as `OPENAI_CHAT`. It is not changed, and the dialect keeps its name.
        edit_body: Takes each request's JSON, which it may change, and returns what to send. Use it to
            respell a field. What the server cannot take at all belongs in `rules`, so that it is noted.
        **rules: Fields of `FormatRules` to replace, such as `media=()` or `omits=("thinking",)`.

    Returns:
        A format to set as an adapter's `format`.

    Raises:
        InputError: `base` is not a built-in format, or a rule is unknown.
    """
    if not isinstance(base, BuiltinFormat) or base.dialect_rules:
        raise InputTypeError(f"base: expected a built-in format, such as OPENAI_CHAT, got {base!r}")
    if unknown := rules.keys() - (known := FormatRules.__dataclass_fields__.keys()):
        raise InputTypeError(f"unknown rule {min(unknown)!r}: FormatRules has {', '.join(known)}")
    return _restored(base.name, edit_body, replace(base.rules, **rules))

"""A request to a model, with its messages and tools, and the reply that comes back, whole or as a stream."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Annotated, Any, Literal, TypeAlias

from tokenport.errors import InputError, InputTypeError
from tokenport.json_values import merged
from tokenport.messages import blocks
from tokenport.messages.blocks import EMPTY, Block, CachePoint, Checked, Flag, JsonObject, Opaque, Part, Text
from tokenport.messages.facts import Note


@dataclass(frozen=True, kw_only=True)
class Usage(Checked):
    """What a provider reported for a call, with every figure that it bills apart.

    A figure that it left out is `None`, never zero. Those from `cache_write_1h_tokens` on are `None` too
    where there was none, or where the standard price applies.
    """

    input_tokens: int | None = None
    """The whole prompt, cache reads and writes included."""
    output_tokens: int | None = None
    """All that the model wrote, reasoning included."""
    cache_read_tokens: int | None = None
    """The part of the input that was read from the provider's cache."""
    cache_write_tokens: int | None = None
    """The part of the input that was written to it."""
    reasoning_tokens: int | None = None
    """The part of the output that was reasoning."""
    summed: Flag = False
    """The figures add up several calls or server-side steps, so they are not the size of one prompt."""

    cache_write_1h_tokens: int | None = None
    """The part of the cache writes that is kept for an hour."""
    cache_write_12h_tokens: int | None = None
    """The part that is kept for twelve hours."""
    input_audio_tokens: int | None = None
    """The part of the input that was sound."""
    cache_audio_read_tokens: int | None = None
    """The part of that which was read from the cache."""
    output_audio_tokens: int | None = None
    """The part of the output that was sound."""
    output_image_tokens: int | None = None
    """The part of the output that was images."""
    web_searches: int | None = None
    """The searches that the provider ran."""
    service_tier: str | None = None
    """Such as `flex`, `priority` or `batch`."""
    speed: str | None = None
    """Such as `fast`."""
    inference_geo: str | None = None
    """The region that the call was confined to, such as `us`."""
    model: str | None = None
    """For a server-side step: the model that ran it, such as an advisor, if the provider names one."""

    @property
    def parts(self) -> tuple["Usage", ...]:
        """The usages that were added up to make this one, or else itself. They are not saved with it."""
        parts: tuple[Usage, ...] = vars(self).get("_parts", (self,))
        return parts

    def __add__(self, other: "Usage") -> "Usage":
        """Return the usage of both calls, marked `summed`. A figure that neither reports stays `None`."""
        if not isinstance(other, Usage):
            return NotImplemented
        if Usage() in (self, other):
            return other if self == Usage() else self
        sums: dict[str, Any] = {}
        for name in (each.name for each in fields(self)):
            a, b = getattr(self, name), getattr(other, name)
            if name.endswith(("_tokens", "_searches")) and (a, b) != (None, None):
                sums[name] = (a or 0) + (b or 0)
            elif a == b:
                sums[name] = a
        total = replace(Usage(**sums), summed=True)
        blocks.set_fields(total, _parts=self.parts + other.parts)
        return total

    def __radd__(self, other: int) -> "Usage":
        """Let the built-in `sum` add usages, which it starts from zero."""
        return self if other == 0 else NotImplemented


@dataclass(frozen=True, kw_only=True)
class UsageBasis(Checked):
    """The call that a message's usage answered, so that a projection can tell what has changed since.

    Attributes:
        model: The resolved id of the model that answered.
        format: The name of the request's format.
        platform: Who served the model.
        prompt_digest: A fingerprint of the request.
        reply_digest: A fingerprint of the reply.
    """

    model: str
    format: str
    platform: str
    prompt_digest: str
    reply_digest: str


Role: TypeAlias = Literal["user", "assistant", "system"]
ToolMode: TypeAlias = Literal["auto", "none", "required"]


@dataclass(frozen=True, init=False, repr=False)
class Message(Checked):
    """One turn. Tool results go in a `user` message; `system` is for instructions in mid-conversation."""

    role: Role
    """`user`, `assistant` or `system`."""
    content: tuple[Block, ...]
    """Its blocks. A string that was given becomes `Text`."""
    _: KW_ONLY
    pinned: bool
    """A pinned message is never offloaded."""
    usage: Usage | None
    """What the provider reported when it wrote this message."""
    basis: UsageBasis | None
    """Internal. What that usage answered. `Model.attach_usage` sets it."""
    extras: JsonObject
    """Fields that tokenport does not model, by format name. They go back out to that format only."""

    def __init__(
        self,
        role: Role,
        content: str | Block | Iterable[str | Block],
        *,
        pinned: bool = False,
        usage: Usage | None = None,
        basis: UsageBasis | None = None,
        extras: JsonObject = EMPTY,
    ) -> None:
        self._fill(locals())

    @property
    def text(self) -> str:
        """Its `Text` blocks, joined."""
        return "".join(block.text for block in self.content if isinstance(block, Text))

    @property
    def tool_calls(self) -> tuple[blocks.ToolCall, ...]:
        """Its `ToolCall` blocks."""
        return tuple(block for block in self.content if isinstance(block, blocks.ToolCall))

    @property
    def tool_results(self) -> tuple[blocks.ToolResult, ...]:
        """Its `ToolResult` blocks."""
        return tuple(block for block in self.content if isinstance(block, blocks.ToolResult))


def _as_schema(schema: Any, place: str) -> JsonObject | None:
    if isinstance(schema, type):
        if not hasattr(schema, "model_json_schema"):
            advice = "give one, or a JSON Schema"
            raise InputError(f"{place}: {schema.__name__} is not a Pydantic model; {advice}")
        schema = schema.model_json_schema()
    return None if schema is None else blocks.freeze_object(schema, place)


Schema: TypeAlias = Annotated[Any, _as_schema]
"""A JSON Schema, or a Pydantic model, which is turned into one."""


@dataclass(frozen=True, repr=False)
class Tool(Part):
    """A function that the model may call."""

    name: str
    """The name that the model calls it by."""
    description: str | None = None
    """What the model is told that it does."""
    parameters: Schema = None
    """A JSON Schema. A Pydantic model is turned into one."""
    _: KW_ONLY
    strict: Flag | None = None
    """Whether the provider must hold calls to the schema. `None` leaves the provider's default."""


@dataclass(frozen=True)
class ToolChoice(Checked):
    """Whether the model must call a tool. `names` narrows the choice: `required` with one name forces it."""

    mode: ToolMode = "auto"
    """`auto`, `none` or `required`."""
    names: tuple[str, ...] = ()
    """The tools to choose from. Empty means all."""


@dataclass(frozen=True)
class ResponseSchema(Checked):
    """Asks for a reply in JSON."""

    schema: Schema = None
    """A JSON Schema, or a Pydantic model. `None` asks for any JSON object."""
    _: KW_ONLY
    name: str | None = None
    """The schema's name, where the format takes one."""
    description: str | None = None
    """What the model is told that the reply is for."""
    strict: Flag | None = None
    """Whether the provider must hold the reply to the schema. `None` leaves the provider's default."""


@dataclass(frozen=True, kw_only=True)
class Thinking(Checked):
    """How much the model should reason. With neither a budget nor an effort, the model decides."""

    enabled: bool = True
    """`False` asks for no reasoning, or for the least that the model allows."""
    budget_tokens: int | None = None
    """The most tokens to reason with."""
    effort: str | None = None
    """As the providers spell it: `minimal`, `low`, `medium`, `high` and so on."""


@dataclass(frozen=True, init=False, repr=False)
class Request(Checked):
    """Everything that a model is given, in no provider's spelling."""

    messages: tuple[Message, ...]
    """The conversation. A string that was given becomes one user message."""
    _: KW_ONLY
    system: tuple[Text | Opaque, ...]
    """The system prompt."""
    tools: tuple[Tool | Opaque, ...]
    """The tools that the model may call."""
    tool_choice: ToolChoice | None
    """Whether it must call one."""
    parallel_tool_calls: bool | None
    """Whether it may call several in one reply."""
    response_schema: ResponseSchema | None
    """The shape of the reply, if it must be JSON."""
    thinking: Thinking | None
    """How much the model should reason."""
    max_output_tokens: int | None
    """The limit on the reply, reasoning included."""
    cache: CachePoint | None
    """Asks the provider to place a cache point at the end of the prompt."""
    extras: JsonObject
    """Fields that tokenport does not model, by format name. They go back out to that format only."""

    def __init__(
        self,
        messages: str | Iterable[Message] = (),
        *,
        system: str | Iterable[str | Text | Opaque] | None = None,
        tools: Iterable[Tool | Opaque] | None = None,
        tool_choice: ToolChoice | ToolMode | None = None,
        parallel_tool_calls: bool | None = None,
        response_schema: ResponseSchema | JsonObject | type | None = None,
        thinking: Thinking | None = None,
        max_output_tokens: int | None = None,
        cache: CachePoint | None = None,
        extras: JsonObject = EMPTY,
    ) -> None:
        if isinstance(messages, str):
            messages = [Message("user", messages)]
        if isinstance(tool_choice, str):
            tool_choice = ToolChoice(tool_choice)
        if not isinstance(response_schema, ResponseSchema | None):
            response_schema = _as_response_schema(response_schema)
        system = () if system in (None, "") else system
        tools = () if tools is None else tools
        self._fill(locals())

    def append(self, *messages: Message) -> "Request":
        """Go on with the conversation.

        Args:
            *messages: What comes next.

        Returns:
            A copy of the request with those messages at its end.
        """
        return Request(**{**vars(self), "messages": self.messages + messages})


def _as_response_schema(given: Any) -> ResponseSchema:
    """The providers' wrappers have a `type` that no JSON Schema has, so they cannot be mistaken for one."""
    match given:
        case {"type": "json_object"}:
            return ResponseSchema()
        case {"type": "json_schema", "json_schema": {"schema": _} as wrapper} | (
            {"type": "json_schema", "schema": _} as wrapper
        ):
            labels = {key: wrapper.get(key) for key in ("name", "description", "strict")}
            return ResponseSchema(wrapper["schema"], **labels)
    return ResponseSchema(given)


StopReason: TypeAlias = Literal[
    "end_turn", "tool_use", "max_tokens", "stop_sequence", "context_overflow", "refusal", "paused", "other"
]


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A model's whole answer to one request."""

    message: Message
    """The text, reasoning and tool calls. Append it to the history as it is."""
    usage: Usage | None
    """The tokens that the call took, or `None` if the provider reported none."""
    stop_reason: StopReason
    """Why the model stopped, in the same words for every provider."""
    notes: tuple[Note, ...] = field(default=(), compare=False)
    """What rendering the request for this model lost or changed."""
    id: str | None = field(default=None, compare=False)
    """The provider's id for the response, from which a later request can continue. Bedrock gives none."""
    model: str | None = field(default=None, compare=False)
    """The model that answered, as the provider names it. An alias, router or fallback makes it differ."""
    stop_details: JsonObject = field(default_factory=dict, compare=False)
    """The provider's own word for why the model stopped, as `reason`, and what else it says of that."""
    raw: JsonObject = field(default_factory=dict, compare=False, repr=False)
    """The provider's JSON. For a stream, it is put together as a plain call would have returned it."""

    @property
    def text(self) -> str:
        """The message's text, without its reasoning or tool calls."""
        return self.message.text


@dataclass(frozen=True)
class TextDelta:
    """More of a streamed reply's text."""

    text: str
    """The next piece."""


@dataclass(frozen=True)
class ReasoningDelta:
    """More of a streamed reply's visible reasoning."""

    text: str
    """The next piece."""


@dataclass(frozen=True)
class ToolCallDelta:
    """The start of a call, or more of its arguments."""

    index: int
    """The call's position among the reply's calls."""
    id: str
    """The call's id, which is empty if the provider gives none."""
    name: str
    """The tool's name."""
    arguments: str
    """The next piece of the arguments' JSON. It may be empty."""


Delta: TypeAlias = TextDelta | ReasoningDelta | ToolCallDelta
StreamEvent: TypeAlias = Delta | Reply
"""A stream yields deltas, and last the whole `Reply`."""


# Fields that only one wire format has are kept in `extras` under the format's name.
#
# `{"gemini": {"generationConfig": {"seed": 7}}}` goes back out to Gemini, and to no other format. A key that
# starts with `$` is never sent: it records how the input was spelled, so that it is written back the same.

ANTHROPIC = "anthropic-messages"
BEDROCK = "bedrock-converse"
GEMINI = "gemini"
CHAT = "openai-chat"
RESPONSES = "openai-responses"


def own(holder: Part | Message | Request, format_name: str) -> JsonObject:
    """The extras that belong to one format."""
    extras = holder.extras.get(format_name, EMPTY)
    if not isinstance(extras, dict):
        place = f"{type(holder).__name__}.extras[{format_name!r}]"
        raise InputTypeError(f"{place}: expected a JSON object, got {type(extras).__name__}")
    return extras


def spelling(holder: Part | Message | Request, format_name: str, name: str) -> Any:
    """What a format's reader recorded of how something was written, so that it is written back the same."""
    return own(holder, format_name).get(f"${name}")


def with_extras(written: JsonObject, holder: Part | Message | Request, format_name: str) -> dict[str, Any]:
    extras = own(holder, format_name)
    return merged(written, {key: value for key, value in extras.items() if not key.startswith("$")})

"""What a model family is: the way its models turn a request into tokens."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, assert_never

from tokenport.counting.allowances import allow_for_file, allow_for_opaque, allow_for_signature
from tokenport.counting.tally import Tally
from tokenport.counting.text.tokenizer import Tokenizer
from tokenport.json_values import parse_json, present
from tokenport.messages.blocks import Block, Json, Media, Opaque, Reasoning, Text, ToolCall, ToolResult
from tokenport.messages.facts import Note, Target
from tokenport.messages.request import Message, Request, ResponseSchema, Tool


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The figures for one model of a family."""

    tokenizer: Tokenizer
    """Counts the texts that are listed on a tally."""
    constants: Mapping[str, float] = field(default_factory=dict)
    """The tokens that each name given to `Tally.add` or `Tally.frame` stands for; 0 if left out.

    A count that uses a name which is left out, while another is spelled nearly the same, gets the note
    `unknown_constant`.
    """
    spreads: Mapping[str, float] = field(default_factory=dict)
    """How far each constant may be off, either way."""
    bounds: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """For a constant that may lie anywhere between two values: the least and the most."""
    doubt: float = 0
    """A share of the whole count by which to widen its range, for a model that was never measured."""
    notes: tuple[Note, ...] = ()
    """Added to every count."""
    turn_start: Callable[[Sequence[Message]], int] | None = None
    """Replaces `Family.turn_start`, for a model whose turns start elsewhere than its family's."""


class Family(ABC):
    """The way in which a group of models turns a request into tokens.

    Only `profile` is required. The other methods describe a plain chat template, so override what differs.
    They use the constants `request`, `system`, `message`, `tools`, `tool`, `tool_call` and `tool_result`.

    Example:
        >>> from tokenport import Model
        >>> from tokenport.adapter import Family, Profile, Tokenizer
        >>> class Words(Family):
        ...     name = "words"
        ...     def profile(self, target):
        ...         words = Tokenizer("words", lambda text: len(text.split()))
        ...         return Profile(tokenizer=words, constants={"message": 4})
        >>> class WordModel(Model):
        ...     family = Words()
        >>> int(WordModel("mine", counting=["local"]).count_tokens("Three words here"))
        7
    """

    name: str
    """The name by which `register_family` and `ModelInfo.family` know it."""
    # Learning leaves out the constants that come to 0, so learned ones are not checked for misspellings.
    _has_learned_constants = False

    @abstractmethod
    def profile(self, target: Target) -> Profile:
        """Give the tokenizer and the constants for one model. It is called once, at the first count.

        Args:
            target: The model.

        Returns:
            The figures by which this family's tallies are priced.
        """

    def setting(self, request: Request, target: Target) -> Hashable:
        """Pick out whatever else in a request changes what a message costs.

        A message's cost is remembered for each value, and its tally gets the value as `Tally.setting`.

        Args:
            request: The request, as its format will send it.
            target: The model.

        Returns:
            Any hashable value. By default `None`.
        """
        return None

    def other_settings(self, setting: Any) -> Sequence[Hashable]:
        """Give the other settings under which a request may be counted, as a gateway has several upstreams.

        Each part is also listed under these, and its range is widened to hold those counts.

        Args:
            setting: What `setting` returned, which is the likeliest.

        Returns:
            By default none.
        """
        return ()

    def turn_start(self, messages: Sequence[Message]) -> int:
        """Find where the current turn starts, which sets `Tally.current_turn` for each message.

        Args:
            messages: The request's messages.

        Returns:
            An index. By default, that of the latest user message that is not tool results.
        """
        return turn_start(messages)

    def first_read(self, messages: Sequence[Message]) -> int:
        """Find the first message that the provider still reads, as after a compaction on its side.

        Args:
            messages: The request's messages.

        Returns:
            An index, by default 0. Earlier messages cost nothing.
        """
        return 0

    def tally_request(self, tally: Tally, request: Request) -> bool:
        """List the whole request at once, as a chat template renders it. By default it declines.

        The other methods still give each part's size, for `count_part`, fits and the breakdown. This one runs
        on every count, so list the prompt in pieces: a text that was counted before is not tokenized again.

        Args:
            tally: The tally to write on.
            request: The request, as its format will send it.

        Returns:
            `True` if the tally is the request's count. With `False` the parts are added up instead, and only
            the tally's notes and range are kept.
        """
        return False

    def tally_system(self, tally: Tally, request: Request) -> None:
        """List the system prompt: by default the constant `system`, and each block.

        Args:
            tally: The tally to write on.
            request: The request, as its format will send it.
        """
        tally.frame("system", bool(request.system))
        self.tally_each(tally, request.system)

    def tally_tools(self, tally: Tally, request: Request) -> None:
        """List the tools' definitions: by default the constant `tools`, and each tool.

        Args:
            tally: The tally to write on.
            request: The request without its messages, so that the result can be used again.
        """
        tally.add("tools", bool(request.tools))
        self.tally_each(tally, request.tools)

    def tally_framing(self, tally: Tally, request: Request) -> None:
        """List all the rest, such as the reply's opening, the response schema and the thinking setting.

        By default that is the constant `request`, and the schema's JSON. It runs on every count.

        Args:
            tally: The tally to write on.
            request: The request, as its format will send it.
        """
        tally.frame("request")
        if form := shown_schema(request):
            self.tally_json(tally, form.schema)

    def tally_message(self, tally: Tally, message: Message) -> None:
        """List one message: by default the constant `message`, and each block.

        Args:
            tally: The tally to write on.
            message: Its cost is remembered, so use nothing else of the request but what the tally holds.
        """
        tally.frame("message")
        self.tally_each(tally, message.content)

    def tally_each(self, tally: Tally, parts: Iterable[Block | Json | Tool]) -> None:
        """List blocks or tools in turn, by `tally_block` or `tally_tool`. For the other methods to call.

        Args:
            tally: The tally to write on.
            parts: The content of a message or a result, the system prompt, or the tools.
        """
        for part in parts:
            if isinstance(part, Tool):
                self.tally_tool(tally, part)
            else:
                self.tally_block(tally, part)

    def tally_block(self, tally: Tally, block: Block | Json) -> None:
        """List one block, by the method for its kind.

        Args:
            tally: The tally to write on.
            block: From a message, the system prompt or a tool result.
        """
        match block:
            case Text():
                self.tally_text(tally, block.text)
            case Json():
                self.tally_json(tally, block.value)
            case ToolCall():
                self.tally_call(tally, block)
            case ToolResult():
                self.tally_result(tally, block)
            case Reasoning():
                self.tally_reasoning(tally, block)
            case Media():
                self.tally_media(tally, block)
            case Opaque():
                self.tally_opaque(tally, block)
            case _:
                assert_never(block)

    def tally_text(self, tally: Tally, text: str) -> None:
        """List a text. The default methods send names and readable files here too.

        Args:
            tally: The tally to write on.
            text: What the model reads.
        """
        tally.text(text)

    def tally_json(self, tally: Tally, value: object) -> None:
        """List a JSON value, by default in compact form.

        Args:
            tally: The tally to write on.
            value: A definition, a call's arguments, a result or a schema.
        """
        tally.json(value)

    def tally_tool(self, tally: Tally, tool: Tool) -> None:
        """List one definition: by default the constant `tool`, and its JSON.

        Args:
            tally: The tally to write on.
            tool: A function that the model may call.
        """
        tally.add("tool")
        definition = present(name=tool.name, description=tool.description, parameters=tool.parameters)
        self.tally_json(tally, definition)

    def tally_call(self, tally: Tally, call: ToolCall) -> None:
        """List a call: by default the constant `tool_call`, its name and its arguments.

        Args:
            tally: The tally to write on.
            call: The model's call of a tool.
        """
        tally.frame("tool_call")
        self.tally_text(tally, call.name)
        if unparsed := unparsed_arguments(call):
            self.tally_text(tally, unparsed)
        else:
            self.tally_json(tally, call.arguments)

    def tally_result(self, tally: Tally, result: ToolResult) -> None:
        """List a result: by default the constant `tool_result`, and each block in it.

        Args:
            tally: The tally to write on.
            result: The answer to a call.
        """
        tally.frame("tool_result")
        self.tally_each(tally, result.content)

    def tally_reasoning(self, tally: Tally, reasoning: Reasoning) -> None:
        """List returned reasoning, if the model keeps it: by its reported size, its text or its signature.

        Args:
            tally: The tally to write on.
            reasoning: What the model thought in an earlier reply.
        """
        if not keeps_reasoning(tally):
            return
        if reasoning.tokens is not None:
            tally.tokens(reasoning.tokens)
        elif reasoning.text:
            self.tally_text(tally, reasoning.text)
        elif reasoning.signature:
            allow_for_signature(tally, reasoning.signature)

    def tally_media(self, tally: Tally, media: Media) -> None:
        """List a file: by default a typical figure for its size, with a wide range and a note.

        Args:
            tally: The tally to write on.
            media: An image, a document, a sound or a video.
        """
        if text := allow_for_file(tally, media):
            self.tally_text(tally, text)

    def tally_opaque(self, tally: Tally, part: Opaque) -> None:
        """List what has no neutral form: by default an estimate from its JSON, with a note.

        Args:
            tally: The tally to write on.
            part: A provider's own kind of block or tool.
        """
        allow_for_opaque(tally, part)

    def __repr__(self) -> str:
        return f"<family {self.name}>"


class WrapperFamily(Family):
    """A family that lists every part as the one that it wraps does, but for the methods that it overrides.

    Only the methods that the estimator calls are passed on. The wrapped family calls its own for the rest.
    """

    def __init__(self, wrapped: Family) -> None:
        self.wrapped, self._has_learned_constants = wrapped, wrapped._has_learned_constants
        parts = (f"tally_{part}" for part in ("system", "tools", "framing", "message", "block", "tool"))
        for method in ("setting", "other_settings", "turn_start", "first_read", *parts):
            if getattr(type(self), method) is getattr(Family, method):
                setattr(self, method, getattr(wrapped, method))


# --- What families ask of a request ---


def choice_of(request: Request) -> str:
    """The mode of its tool choice."""
    return request.tool_choice.mode if request.tool_choice else "auto"


def shown_schema(request: Request) -> ResponseSchema | None:
    """Its response schema, unless that only asks for any JSON."""
    form = request.response_schema
    return form if form and form.schema is not None else None


def unparsed_arguments(call: ToolCall) -> str | None:
    """The text of arguments that were not a JSON object, as when a reply was cut off."""
    return None if call.arguments else call.raw_arguments


def parsed_if_json(text: str) -> object:
    """A tool's result as a server takes it: the value that it spells, or else the text itself."""
    value = parse_json(text)
    return text if value is None and text.strip() != "null" else value


def keeps_reasoning(tally: Tally, kept: str | None = None) -> bool:
    """Whether reasoning in the message being tallied still takes room. `kept` overrides the model's trait."""
    kept = kept or tally.target.info.traits.reasoning_kept
    return kept == "all_turns" or (kept == "current_turn" and tally.current_turn)


def turn_start(messages: Sequence[Message]) -> int:
    """The index of the latest user message that is a prompt rather than the results of tool calls."""
    for index in range(len(messages) - 1, 0, -1):
        message = messages[index]
        if message.role == "user" and not (message.content and isinstance(message.content[0], ToolResult)):
            return index
    return 0

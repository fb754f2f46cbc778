"""What all the repairs share: the `Handover` that they work for, and the history as repaired so far."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar, cast

from tokenport.catalog import FormatRules, built_in_formats, rules_of
from tokenport.json_values import merged, value_at, without
from tokenport.messages import Block, JsonObject, Media, Note, Part, Reasoning, Target, Tool
from tokenport.messages.blocks import ToolCall, ToolResult, extension_of, freeze
from tokenport.messages.caches import Memo
from tokenport.messages.request import Message, Request, ResponseSchema, Role, Thinking, own, spelling
from tokenport.messages.serialize import message_digest

T = TypeVar("T")
P = TypeVar("P", bound=Part)
Holder = TypeVar("Holder", bound=Part | Message | Request)

# What was repaired for a target is kept as long as the target is, apart for each format and dialect.
_MEMOS: Memo[defaultdict[object, defaultdict[str, Memo[Any]]]] = Memo()
_UNCHANGED = object()  # stands for the original, which its own memo must not keep alive

Seen: TypeAlias = Literal["notes", "points", "tools", "call ids", "open calls", "names", "served", "answered"]
"""What a history keeps track of. Each is an ordered set, which holds:

    notes       the notes on its repairs
    points      the indices of the messages that hold cache points
    tools       the names of the tools that a request with this history must declare
    call ids    the ids under which its calls are sent
    open calls  the ids of the calls that may get more results later
    names       whatever else the format wants unique, such as the names of documents
    served      the ids of the calls to tools that the provider runs itself
    answered    those of them that have a result
"""


@dataclass
class History:
    """A history as far as it has been repaired, and what later messages must know about it."""

    continues: bool = False
    """The provider holds earlier turns, whose calls the first results may answer."""
    messages: list[Message] = field(default_factory=list)
    step: int = 0
    """Where the step under repair starts in the caller's messages."""
    claims: int = 0
    """How often `claim` was called."""
    turn_start: int = 0
    """The index after the last prompt, which is a user message that holds no results."""
    marks: list[tuple[int, int, int, int]] = field(default_factory=list)
    """At the start of each step: `step`, `claims`, `turn_start` and the number of `messages`."""
    seen: defaultdict[Seen, dict[Any, int]] = field(default_factory=lambda: defaultdict(dict))
    """Each item's value is the step that added it, so that the history can be wound back to any step."""

    def add(self, kind: Seen, item: object) -> None:
        self.seen[kind].setdefault(item, self.step)

    def claim(self, kind: Seen, name: str) -> int:
        """Add a name, and return 0 if it was free.

        If it was taken, return a number that no earlier claim has returned. The caller can make a new name
        with it, such as `call_7`, and the same history always gets the same number.
        """
        self.claims += 1
        is_taken = name in self.seen[kind]
        self.add(kind, name)
        return self.claims if is_taken else 0


class Handover:
    """One request on its way to one model: the rules that it must meet, its history so far, and the notes.

    This class serves any format that has `FormatRules`. A built-in format's subclass overrides the methods
    under "Blocks", "History" and "Settings" for those of its demands that data cannot state.
    """

    def __init__(self, target: Target, format: str, given: FormatRules | None = None) -> None:
        self.target, self.format, self.model_id = target, format, target.info.id
        self.rules = rules_of(target, format, given)
        self.notes: list[Note] = []
        self.history = History()
        by_dialect = _MEMOS.get(target) or _MEMOS.put(target, defaultdict(lambda: defaultdict(Memo)))
        self.memos = by_dialect[type(self), format, given]

    def note(self, code: str, message: str) -> None:
        """Record a loss or a change. docs/swapping.md lists every code, and a test holds it to that."""
        self.notes.append(Note(code, message))

    def speaks(self, format: str | None) -> bool:
        """Whether a format is this one, or another for the same models: see `Rules.extends`."""
        other = built_in_formats().get(format or "")
        return ((other and other.extends) or format) == (self.rules.extends or self.format)

    def own(self, holder: Part | Message | Request) -> JsonObject:
        """The holder's extras that belong to this format."""
        return own(holder, self.format)

    def with_own(self, holder: Holder, fields: JsonObject, *removed: str) -> Holder:
        """The holder with these fields merged into its extras for this format, once `removed` are gone."""
        extras = merged(without(self.own(holder), *removed), fields)
        return changed(holder, extras={**holder.extras, self.format: extras})

    def spelling(self, holder: Part | Message | Request, name: str) -> Any:
        """What this format's reader recorded about how the holder was written."""
        return spelling(holder, self.format, name)

    # Counts are remembered by the identity of a message or a tool. These two methods give the very same
    # object each time that a request is prepared again. Without the first, a repeated count of 1,000
    # messages takes 4 to 27 ms in place of 1 or 2. Without the second, it takes 15 ms on GPT and Gemini.

    def memoized(self, repair: Callable[[Any, "Handover"], T], original: object) -> T:
        """Make a repair that depends on its object alone, once, and give its result and notes ever after."""
        memo = self.memos[repair.__qualname__]
        if (known := memo.get(original)) is None:
            noted = len(self.notes)
            result = repair(original, self)
            memo.put(original, (_UNCHANGED if result is original else result, self.notes[noted:]))
            return result
        self.notes += known[1]
        return cast(T, original if known[0] is _UNCHANGED else known[0])

    def interned(self, message: Message, source: Message, purpose: str) -> Message:
        """Return the equal message that was last made from this source, or else this one.

        It serves repairs that depend on a message's neighbours, and so have to be made again.
        """
        if message is source:
            return message
        earlier: Message | None = self.memos[purpose].get(source)
        # Equal JSON may still be spelled differently, such as 1.0 for 1, which only the digest shows.
        if earlier == message and message_digest(earlier) == message_digest(message):
            return earlier
        return cast(Message, self.memos[purpose].put(source, message))

    # Blocks

    def keeps_empty(self, message: Message) -> bool:
        """Whether a message with no content is sent, for the sake of its other fields."""
        return False

    def takes_reasoning(self, reasoning: Reasoning) -> bool:
        """Whether reasoning that this model made is complete enough to send back."""
        return True

    def takes_cache_point(self, part: Part, role: Role | None) -> bool:
        """Whether this part may carry a cache point. `role` is `None` outside a message."""
        return False

    def takes_in_result(self, media: Media) -> bool:
        """Whether this file may be inside a tool's result, and need not follow it."""
        if (kind := self.rules.of_file(media)) and not kind.in_results:
            return False
        if (formats := self.rules.result_formats) is not None:
            return extension_of(media) in (*formats, "")
        return self.rules.media_in_tool_results or self.rules.lenient or self.target.info.family is None

    def repair_media(self, media: Media, formats: Iterable[str]) -> Media | None:
        """A file that meets its `FileRules`, as it is sent, or `None`. `formats` are those of the rules."""
        return media

    def repair_call(self, call: ToolCall) -> ToolCall:
        return call

    def repair_result(self, result: ToolResult) -> ToolResult:
        return result

    def repair_blocks(self, blocks: list[Block], original: Message) -> list[Block]:
        """Change a message's content, after each block has been repaired."""
        return blocks

    # History

    def before_history(self, request: Request) -> Request:
        """Change the messages first of all, where that depends on the request's settings."""
        return request

    def repair_replies(self, replies: list[Message], following: list[Message]) -> list[Message]:
        """Change a run of assistant messages before its calls are paired with the results that follow."""
        return replies

    def repair_in_history(self, message: Message) -> Message:
        """Change a message last of all, given those before it, and tell `history` what later ones need."""
        return message

    def with_signed_calls(self, message: Message) -> Message:
        """An assistant message of the current turn, for a model that demands a signature on its calls."""
        return message

    def as_last(self, message: Message) -> Message:
        """An assistant message as it must be for the model to go on with it."""
        return message

    # Settings

    def system_prompt_is_message(self, request: Request) -> bool:
        """Whether the system prompt is sent as a message, so that a request needs no other."""
        return False

    def has_unlisted_tools(self, settings: Request) -> bool:
        """Whether the model is offered tools that are not in the request's list."""
        return False

    def thinks(self, settings: Request) -> bool:
        """Whether the model will think, if it can."""
        return settings.thinking.enabled if settings.thinking else self.rules.thinks_by_default

    def nearest_thinking(self, settings: Request, thinking: Thinking) -> Thinking | None:
        """The model's nearest setting to this one, or `None` to send none."""
        return thinking

    def repair_tool(self, tool: Tool) -> Tool:
        return tool

    def repair_response_schema(self, settings: Request, form: ResponseSchema) -> Request:
        """Change a request whose response schema is `form`."""
        return settings

    def repair_settings(self, settings: Request) -> Request:
        """Change a request's settings last of all, once its history is repaired."""
        return settings

    def refused_fields(self, settings: Request, extras: JsonObject) -> Iterable[str]:
        """Paths in the format's own extras that the model refuses, or that would undo a setting."""
        return ()


def stored_state(request: Request, format: str) -> tuple[str, ...]:
    """The request's fields that stand for prompt content which the provider holds, in a built-in format."""
    rules = built_in_formats()[format]
    paths = (*rules.stored_history, *rules.stored_content)
    return tuple(path.partition(".")[0] for path in paths_set(own(request, format), paths))


def paths_set(extras: JsonObject, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that have a value in `extras`. With `=value`, a path counts only if it holds that one.

    A field that is `None` or empty does not count, since an agent's loop often passes that on its first turn.
    """
    asked = (each.partition("=") for each in (paths if extras else ()))
    return [path for path, _, wanted in asked if (value := value_at(extras, path)) and wanted in ("", value)]


def changed(original: T, **fields: Any) -> T:
    """A copy with these fields, or the very same object if it has them already.

    Unlike `dataclasses.replace` it does not check the fields again, which takes most of that one's time.
    """
    for name, new in fields.items():
        if (old := getattr(original, name)) is new:
            continue
        if isinstance(old, tuple):
            if len(old) != len(new) or not all(map(operator.is_, old, new)):
                break
        elif old != new:
            break
    else:
        return original
    copy = object.__new__(type(original))
    vars(copy).update(vars(original))
    for name, value in fields.items():
        value = freeze(value, name) if type(value) is dict else value
        vars(copy)[name] = tuple(value) if type(value) is list else value
    return copy

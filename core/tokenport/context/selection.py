"""A history as a fit sees it: kinds of block, prompts, and calls paired with their results."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import Any, Literal, TypeAlias

from tokenport.errors import InputError
from tokenport.formats.fields import Fields
from tokenport.formats.openai.responses import read_part
from tokenport.formats.shapes import put, remove
from tokenport.json_values import as_list, compact_json, value_at
from tokenport.messages import Block, Json, Media, Message, Opaque, ResultBlock, Text, ToolCall, ToolResult
from tokenport.messages.caches import Memo

What: TypeAlias = Literal[
    "everything",
    "tool_use",
    "tool_results",
    "failed_results",
    "tool_arguments",
    "user_text",
    "assistant_text",
    "media",
]
Kinds: TypeAlias = tuple[str, ...]

TOOL_CATEGORIES = {
    "everything": ("result", "failed"),
    "tool_use": ("result", "failed", "arguments"),
    "tool_results": ("result", "failed"),
    "failed_results": ("failed",),
    "tool_arguments": ("arguments",),
}
# An agent without tool calls ends its reply with the command to run: in a code fence, or in a tag.
_ENDS_IN_A_COMMAND = re.compile(r"(```|</[\w-]+>)\s*\Z")

_SHORT_TURN = 200


@dataclass(frozen=True)
class Selector:
    """Says whether a strategy is aimed at a kind of block.

    The kinds are `user_text`, `assistant_text`, `media`, `result:TOOL`, `failed:TOOL` and `other`. Markers
    store them, so their spelling is part of the saved formats.
    """

    what: What
    tools: frozenset[str] | None = None
    exclude_tools: frozenset[str] = frozenset()

    @property
    def takes_arguments(self) -> bool:
        return "arguments" in TOOL_CATEGORIES.get(self.what, ())

    def matches(self, kind: str) -> bool:
        category, _, tool = kind.partition(":")
        if category not in ("result", "failed", "arguments"):
            return self.tools is None and self.what in ("everything", kind)
        if self.excludes(kind) or (self.tools is not None and tool not in self.tools):
            return False
        return category in TOOL_CATEGORIES.get(self.what, ())

    def excludes(self, kind: str) -> bool:
        return ":" in kind and kind.partition(":")[2] in self.exclude_tools

    def matches_message(self, messages: Sequence[Message], index: int) -> bool:
        return any(map(self.matches, self.kinds_in(messages, index)))

    def kind_of(self, block: Block | Json, messages: Sequence[Message], index: int) -> str:
        """A call's kind is `other`, except that a selector that aims at arguments sees `arguments:TOOL`."""
        if self.takes_arguments and isinstance(call := as_ordinary(block), ToolCall):
            return f"arguments:{call.name}"
        return kind_of(block, messages, index)

    def kinds_in(self, messages: Sequence[Message], index: int) -> Kinds:
        calls = calls_in(messages[index]) if self.takes_arguments else ()
        return (*kinds_in(messages, index), *(self.kind_of(call, messages, index) for call in calls))


def kind_of(block: Block | Json, messages: Sequence[Message], index: int) -> str:
    """The kind of a block of `messages[index]`. An offloaded block keeps the kind that it had."""
    if block.offloaded and block.offloaded.kind:
        return block.offloaded.kind
    match block := as_ordinary(block):
        case ToolResult():
            tool = block.name or getattr(call_of(block, messages, index), "name", "")
            return f"failed:{tool}" if block.is_error else f"result:{tool}"
        case Text() if messages[index].role != "system":
            return f"{messages[index].role}_text"
        case Media():
            return "media"
    return "other"


def kinds_in(messages: Sequence[Message], index: int) -> Kinds:
    kinds = set()
    for block in map(as_ordinary, messages[index].content):
        kinds.add(kind_of(block, messages, index))
        if isinstance(block, ToolResult) and any(map(is_media, block.content)):
            kinds.add("media")
    return tuple(sorted(kinds)) or ("other",)


def is_media(block: Block | Json) -> bool:
    return isinstance(block, Media) or bool(block.offloaded and block.offloaded.kind == "media")


def is_fixed(message: Message) -> bool:
    """Whether no strategy may touch the message."""
    return message.pinned or message.role == "system"


def stands_for(message: Message) -> tuple[tuple[Kinds, int], ...]:
    """The kinds of the whole messages that this one replaced. Empty unless it is such a marker."""
    offloaded = message.content[0].offloaded if message.content else None
    return offloaded.messages if offloaded else ()


def count_kinds(messages: Sequence[Message], indices: Iterable[int]) -> Counter[Kinds]:
    """How many of these messages hold each set of kinds, with markers counted as what they replaced."""
    counts: Counter[Kinds] = Counter()
    for index in indices:
        counts.update(dict(stands_for(messages[index])) or [kinds_in(messages, index)])
    return counts


def preserved(messages: Sequence[Message], selector: Selector, preserve_recent: float) -> set[int]:
    """The indices of the newest matching messages: that many, or that share if it is below 1."""
    how_many = int(preserve_recent)
    if 0 < preserve_recent < 1:
        whole = count_kinds(messages, range(len(messages)))
        matching = sum(count for kinds, count in whole.items() if any(map(selector.matches, kinds)))
        matching = matching or len(list(_newest_matching(messages, selector)))  # no kind is `arguments`
        # Rounded first, because 0.07 * 100 is a hair above 7.
        how_many = math.ceil(round(preserve_recent * matching, 9))
    return set(islice(_newest_matching(messages, selector), min(how_many, len(messages))))


def prompts(messages: Sequence[Message]) -> set[int]:
    """The indices of the first user message and of the current prompt.

    Text that shares a message with tool results may be the user's, or a reminder that the agent's loop added.
    There is no telling, so both it and the last plain prompt before it are returned.
    """
    indices = range(len(messages))
    found = set(islice((i for i in indices if _is_from_user(messages[i])), 1))
    beside_results = None
    for index in (i for i in reversed(indices) if _is_from_user(messages[i])):
        if not (results := len(_answered_ids(messages[index]))):
            found.add(index)
            break
        if beside_results is None and len(messages[index].content) > results:
            beside_results = index
            found.add(index)
    return found


def possible_tasks(messages: Sequence[Message]) -> set[int]:
    """Where the user's task may be, when the latest user message comes straight after tool results.

    Many APIs take no image in a result, so loops send a screenshot as a user message, and reminders too. That
    message looks like the current prompt, but the task is an earlier one: either the latest user message
    without media, or the latest that does not follow another user message.
    """

    def run_before(index: int) -> list[Message]:
        return list(takewhile(_is_from_user, map(messages.__getitem__, reversed(range(index)))))

    latest_first = [
        index
        for index in reversed(range(len(messages)))
        if _is_from_user(messages[index]) and not _answered_ids(messages[index])
    ]
    if not latest_first or not any(map(_answered_ids, run_before(latest_first[0]))):
        return set()
    without_media = (i for i in latest_first if not any(map(is_media, messages[i].content)))
    opening = (i for i in latest_first if not run_before(i))
    return {*islice(without_media, 1), *islice(opening, 1)}


def prompts_within(messages: Sequence[Message], size_of: Callable[[Message], int], budget: float) -> set[int]:
    """The user's messages with their answers, as far as they fit a budget.

    Those that open a turn come first: the short ones, such as a rule and its "Understood", and then the long
    ones, each newest first. The others follow tool results, and may be the agent's loop's. Of those, a
    screenshot is left out, and a reminder that is repeated counts once.
    """
    opening: list[int] = []
    others: dict[str, int] = {}
    for index in reversed(range(len(messages))):
        if _is_from_user(message := messages[index]) and _opens_a_turn(messages, index):
            opening.append(index)
        elif _is_from_user(message) and message.text and not any(map(is_media, message.content)):
            others.setdefault(message.text, index)
    found, answer_to = set[int](), answers(messages)

    def is_long(index: int) -> bool:
        return size_of(messages[index]) + size_of(messages[answer_to.get(index, index)]) > _SHORT_TURN

    for index in (*sorted(opening, key=is_long), *others.values()):
        turn = {index, answer_to.get(index, index)} - found
        if (size := sum(size_of(messages[each]) for each in turn)) <= budget:
            found, budget = found | turn, budget - size
    return found


def answers(messages: Sequence[Message]) -> dict[int, int]:
    """For each user message of a finished turn, its last reply. Without that, a request looks open again."""
    found, answer, is_next = {}, None, False
    for index in reversed(range(len(messages))):
        if messages[index].role == "assistant" and is_next:
            answer, is_next = index, False
        elif _is_from_user(messages[index]):
            if answer is not None:
                found[index] = answer
            is_next = is_next or _opens_a_turn(messages, index)
    return found


def _opens_a_turn(messages: Sequence[Message], index: int) -> bool:
    run = takewhile(_is_from_user, map(messages.__getitem__, range(index, -1, -1)))
    return not any(map(_answered_ids, run))


def is_observation(messages: Sequence[Message], index: int) -> bool:
    """Whether a user message may be a tool's output, since it follows results or a reply's command."""
    if not (index and _is_from_user(messages[index])):
        return False
    previous = messages[index - 1]
    follows_command = previous.role == "assistant" and _ENDS_IN_A_COMMAND.search(previous.text[-200:])
    return bool(follows_command or _answered_ids(previous))


def newest_exchange(messages: Sequence[Message]) -> range:
    """The model's last reply, and what has come since, which it has yet to see."""
    return range(reply_start(messages), len(messages))


def reply_start(messages: Sequence[Message]) -> int:
    """Where the model's last reply starts, which may be several messages long. Without one, 0."""
    later = reversed(range(1, len(messages)))
    replies = (index for index in later if messages[index].role == "assistant" != messages[index - 1].role)
    return next(replies, 0)


def settled(messages: Sequence[Message]) -> set[int]:
    """What is never old: the newest exchange, and each fixed message with its calls or results."""
    fixed = (unit for unit in units(messages) if any(is_fixed(messages[index]) for index in unit))
    return set(newest_exchange(messages)).union(*fixed)


def calls_since(messages: Sequence[Message], start: int) -> list[int]:
    """The lengths above `start` at which the history was sent to the model, or is about to be."""
    is_reply = [message.role == "assistant" for message in messages[start:]] + [True]
    return [start + at for at in range(1, len(is_reply)) if is_reply[at] and not is_reply[at - 1]]


def live_blocks(messages: Sequence[Message], tools: Mapping[str, Sequence[str]]) -> set[tuple[int, int]]:
    """The latest calls to these tools, and their results, by message and position.

    `tools` has the arguments that tell one skill or plan from another: `{"todos": (), "skills": ("name",)}`.
    Where a framework states a plan outside any call, its reader gives the block a subject, as in
    `extras={"live": {"subject": "todos"}}`. The latest block on each subject is live too.
    """
    latest: dict[str, set[tuple[int, int]]] = {}
    waiting: dict[str, tuple[str, tuple[int, int]]] = {}
    for index, message in enumerate(messages):
        for position, block in enumerate(message.content):
            if state := _state_in(block):
                latest[state] = {(index, position)}
            elif isinstance(block, ToolCall) and block.name in tools:
                subject = repr([block.name, *map(block.arguments.get, tools[block.name])])
                waiting[block.id or block.name] = subject, (index, position)
            elif isinstance(block, ToolCall) and tools and _reads_skill(block):
                waiting[block.id or block.name] = repr(sorted(block.arguments.items())), (index, position)
            elif isinstance(block, ToolResult) and (
                call := waiting.pop(block.call_id or block.name or "", None)
            ):
                latest |= {} if block.is_error else {call[0]: {call[1], (index, position)}}
    return set().union(*latest.values())


def _reads_skill(call: ToolCall) -> bool:
    """Some agents, such as those of deepagents, load a skill by reading its file with their usual tool."""
    paths = (value for value in call.arguments.values() if isinstance(value, str))
    return "read" in call.name.lower() and any(path.endswith("SKILL.md") for path in paths)


def _state_in(block: Block) -> str | None:
    return block.extras["live"].get("subject") if "live" in block.extras else None


def latest_compaction(messages: Sequence[Message]) -> set[int]:
    """The message that holds the provider's own summary of what came before it, if there is one."""
    holders = (i for i in reversed(range(len(messages))) if any(map(_is_compaction, messages[i].content)))
    return set(islice(holders, 1))


def units(messages: Sequence[Message]) -> list[range]:
    """Split a history into the runs that stay or go together: a call with all its results, or one message."""
    starts: list[int] = []
    callers: dict[str, int] = {}
    for index, message in enumerate(messages):
        answered = _answered_ids(message)
        start = min((callers.get(call_id, index) for call_id in answered), default=index)
        if start == index and answered and message.role == "user" and starts:
            start = starts[-1]  # results without ids answer the calls before them
        elif start == index and index and message.role == "assistant" and _is_unfinished(messages[index - 1]):
            start = starts[-1]
        while starts and starts[-1] > start:
            starts.pop()
        if start == index:
            starts.append(index)
        if message.role == "assistant":
            callers.update((call_id, index) for call_id in _call_ids(message) if call_id)
    return list(map(range, starts, [*starts[1:], len(messages)]))


def awaiting_results(messages: Sequence[Message], start: int = 0) -> range:
    """The last unit from `start` on, if it has a call that is still to be answered."""
    last = range(start + (units(messages[start:]) or [range(0)])[-1].start, len(messages))
    unit = messages[last.start : last.stop]
    unanswered = sum(len(message.tool_calls) - len(message.tool_results) for message in unit)
    return last if unit and (unanswered > 0 or _is_unfinished(unit[-1])) else range(0)


def _call_ids(message: Message) -> Iterator[str]:
    for block in message.content:
        if isinstance(block, ToolCall):
            yield block.id
        elif isinstance(block, Opaque):
            yield from (str(block.data[key]) for key in ("id", "call_id") if key in block.data)


def _answered_ids(message: Message) -> list[str]:
    """The ids of the calls that a message answers. A provider's own tools answer in opaque blocks."""
    keys = ("tool_use_id", "approval_request_id", *["call_id"] * (message.role == "user"))
    ids = []
    for block in map(as_ordinary, message.content):
        if isinstance(block, ToolResult):
            ids.append(block.call_id)
        elif isinstance(block, Opaque):
            ids += [str(block.data[key]) for key in keys if block.data.get(key)][:1]
    return ids


def _is_unfinished(message: Message) -> bool:
    """Some loops store one reply as several messages, whose reasoning and calls must not be parted."""
    return message.role == "assistant" and not (message.content and isinstance(message.content[-1], Text))


def _is_compaction(block: Block) -> bool:
    return isinstance(block, Opaque) and block.data.get("type") == "compaction"


def _is_from_user(message: Message) -> bool:
    is_state = message.content and all(isinstance(b, Text) and _state_in(b) for b in message.content)
    return message.role == "user" and not (stands_for(message) or is_state)


def _newest_matching(messages: Sequence[Message], selector: Selector) -> Iterator[int]:
    for index in reversed(range(len(messages))):
        if not stands_for(messages[index]) and selector.matches_message(messages, index):
            yield index


def call_of(result: ToolResult, messages: Sequence[Message], index: int) -> ToolCall | None:
    """The call that a result in `messages[index]` answers."""
    calls = (call for earlier in range(index, -1, -1) for call in calls_in(messages[earlier]))
    return next((call for call in calls if call.id == result.call_id), None)


# Providers' own tools. The shell, patch, custom and computer tools of OpenAI's Responses API have items of
# their own types, which a `Request` keeps as `Opaque` blocks. The other formats spell such tools as ordinary
# calls and results, and a fit sees these so too. A tool that the provider runs itself, such as a web search,
# is not among them: the provider checks what it wrote there, so that goes only with its message.

# Where each type of call holds what the model wrote. Its output is the type with `_output` at the end.
_ARGUMENTS = {
    "custom_tool_call": "input",
    "shell_call": "action.commands",
    "local_shell_call": "action.command",
    "apply_patch_call": "operation.diff",
    "computer_call": "action.text",
}
# A computer's output must be a screenshot, so one white pixel stands in for it.
_BLANK = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)

# A view is made once, so that the caches which go by identity, such as that of sizes, find it again.
_views: Memo[ToolCall | ToolResult] = Memo()


def as_ordinary(block: Block | Json) -> Block | Json:
    """The call or the result that such an item amounts to. Any other block is returned as it is."""
    if not isinstance(block, Opaque) or str(block.data.get("type")).removesuffix("_output") not in _ARGUMENTS:
        return block
    return _views.get(block) or _views.put(block, _read_item(block))


def calls_in(message: Message) -> list[ToolCall]:
    return [block for block in map(as_ordinary, message.content) if isinstance(block, ToolCall)]


def _read_item(block: Opaque) -> ToolCall | ToolResult:
    item, kind = block.data, block.data["type"]
    call_id, tool = str(item.get("call_id") or item.get("id") or ""), kind.partition("_call")[0]
    if kind in _ARGUMENTS:
        written = "\n".join(map(str, as_list(value_at(item, _ARGUMENTS[kind]))))
        fields = {"path": value_at(item, "operation.path"), _ARGUMENTS[kind].rpartition(".")[2]: written}
        arguments = {name: value for name, value in fields.items() if value}
        return ToolCall(call_id, str(item.get("name") or tool), arguments, offloaded=block.offloaded)
    return ToolResult(
        call_id,
        [each for part in as_list(item.get("output")) for each in _read_part(part)],
        is_error=item.get("status") == "failed",
        name=None if tool == "custom_tool" else tool,  # only its call names a custom tool
        offloaded=block.offloaded,
    )


def _read_part(part: Any) -> list[ResultBlock]:
    if not isinstance(part, dict):
        return [Text(str(part))]
    if "stdout" in part:
        texts = [part["stdout"], part.get("stderr"), _has_failed(part) and compact_json(part["outcome"])]
        return [Text(str(text)) for text in texts if text]
    if part.get("image_url") == _BLANK:
        return []
    try:
        is_screenshot = part.get("type") == "computer_screenshot"
        return [read_part(Fields({**part, "type": "input_image"} if is_screenshot else part))]
    except InputError:
        return [Json(part)]


def _has_failed(command: Any) -> bool:
    return bool(value_at(command, "outcome")) and value_at(command, "outcome.exit_code") != 0


def with_marker(block: Opaque, text: str, keeps_images: bool) -> Opaque:
    """The item with a marker's text in place of its arguments or its output, in the same shape."""
    item, kind = block.data, block.data["type"]
    old = value_at(item, path := _ARGUMENTS.get(kind, "output"))
    new: Any = text
    if kind == "computer_call_output":
        new = old if keeps_images else {**remove(old, "file_id"), "image_url": _BLANK}
    elif kind == "shell_call_output" and isinstance(old, list) and old:
        new = [{**next(filter(_has_failed, old), old[-1]), "stdout": text, "stderr": ""}]
    elif isinstance(old, list) and kind in _ARGUMENTS:
        new = [text]
    elif isinstance(old, list):
        images = (part for part in old if keeps_images and value_at(part, "type") == "input_image")
        new = [{"type": "input_text", "text": text}, *images]
    return replace(block, data=put(item, path, new))

"""What a cut may take from a history, and what must stay.

It tells the kinds of block that strategies aim at, finds the user's prompts and what the model still needs,
and pairs calls with their results. Nothing here counts tokens or asks a store.
"""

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
from tokenport.messages import Block, Json, Media, Message, Offloaded, Opaque, Text, ToolCall, ToolResult
from tokenport.messages.blocks import Measurement
from tokenport.messages.caches import Memo

ToolAim: TypeAlias = Literal["everything", "tool_use", "tool_results", "failed_results", "tool_arguments"]
What: TypeAlias = Literal[ToolAim, "user_text", "assistant_text", "media"]
Kinds: TypeAlias = tuple[str, ...]
Content: TypeAlias = Sequence[Message | Block | Json]
"""What a cut takes: one block, or whole messages."""

# For each kind that names a tool, the aims that take it.
_AIMS = {
    "result": ("everything", "tool_use", "tool_results"),
    "failed": ("everything", "tool_use", "tool_results", "failed_results"),
    "arguments": ("tool_use", "tool_arguments"),
}
# An agent without tool calls ends its reply with the command to run: in a code fence, or in a tag.
_ENDS_IN_A_COMMAND = re.compile(r"(```|</[\w-]+>)\s*\Z")
_SHORT_TURN = 200


# Kinds of block


@dataclass(frozen=True)
class Selector:
    """Says whether a strategy is aimed at a kind of block.

    The kinds are `user_text`, `assistant_text`, `media`, `result:TOOL`, `failed:TOOL` and `other`. Markers
    store them, so their spelling is part of the saved formats.
    """

    what: What
    tools: frozenset[str] | None = None
    exclude_tools: frozenset[str] = frozenset()

    def matches(self, kind: str) -> bool:
        category, _, tool = kind.partition(":")
        if category not in _AIMS:
            return self.tools is None and self.what in ("everything", kind)
        is_chosen = tool not in self.exclude_tools and (self.tools is None or tool in self.tools)
        return is_chosen and self.what in _AIMS[category]

    def excludes(self, kind: str) -> bool:
        return ":" in kind and kind.partition(":")[2] in self.exclude_tools

    def matches_message(self, messages: Sequence[Message], index: int) -> bool:
        return any(map(self.matches, self.kinds_in(messages, index)))

    def kind_of(self, block: Block | Json, messages: Sequence[Message], index: int) -> str:
        """The kind of a block of `messages[index]`. An offloaded block keeps the kind that it had.

        A call's kind is `other`, except that a selector that aims at arguments sees `arguments:TOOL`.
        """
        match block := as_ordinary(block):
            case ToolCall() if self.what in _AIMS["arguments"]:
                return f"arguments:{block.name}"
            case _ if block.offloaded and block.offloaded.kind:
                return block.offloaded.kind
            case ToolResult():
                tool = block.name or getattr(call_of(block, messages, index), "name", "")
                return f"failed:{tool}" if block.is_error else f"result:{tool}"
            case Text() if messages[index].role != "system":
                return f"{messages[index].role}_text"
        return "media" if isinstance(block, Media) else "other"

    def kinds_in(self, messages: Sequence[Message], index: int) -> Kinds:
        blocks = messages[index].content
        kinds = {self.kind_of(block, messages, index) for block in blocks}
        kinds.update("media" for block in blocks for part in parts_of(block) if is_media(part))
        return tuple(sorted(kinds)) or ("other",)


EVERYTHING = Selector("everything")
"""It sees the kinds as markers store them."""


def parts_of(block: Block | Json) -> Sequence[Block | Json]:
    """What a tool's result holds. Any other block is its own only part."""
    block = as_ordinary(block)
    return block.content if isinstance(block, ToolResult) else [block]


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
        counts.update(dict(stands_for(messages[index])) or [EVERYTHING.kinds_in(messages, index)])
    return counts


def preserved(messages: Sequence[Message], selector: Selector, preserve_recent: float) -> set[int]:
    """The indices of the newest matching messages: that many, or that share if it is below 1."""
    indices = (index for index in reversed(range(len(messages))) if not stands_for(messages[index]))
    newest: Iterable[int] = (index for index in indices if selector.matches_message(messages, index))
    if 0 < preserve_recent < 1:
        whole, newest = count_kinds(messages, range(len(messages))), list(newest)
        matching = sum(count for kinds, count in whole.items() if any(map(selector.matches, kinds)))
        # No stored kind is `arguments`. The product is rounded first, because 0.07 * 100 is a hair above 7.
        preserve_recent = math.ceil(round(preserve_recent * (matching or len(newest)), 9))
    return set(islice(newest, min(int(preserve_recent), len(messages))))


# Markers among blocks


def marks_in(parts: Iterable[Message | Block | Json]) -> Iterator[Offloaded]:
    for part in parts:
        if not isinstance(part, Message) and part.offloaded:
            yield part.offloaded
        if isinstance(part, Message | ToolResult):
            yield from marks_in(part.content)


def references_in(parts: Iterable[Message | Block | Json]) -> Iterator[str]:
    return (mark.reference for mark in marks_in(parts))


def with_measurement(parts: Iterable[Any], measured: Measurement | None) -> tuple[Any, ...]:
    """These messages or blocks, with `Offloaded.measured` set on each marker among them."""

    def noted(part: Any) -> Any:
        if all(mark.measured == measured for mark in marks_in([part])):
            return part
        if isinstance(part, Message) or not part.offloaded:
            return replace(part, content=with_measurement(part.content, measured))
        return replace(part, offloaded=replace(part.offloaded, measured=measured))

    return tuple(map(noted, parts))


# The user's messages


def prompts(messages: Sequence[Message]) -> set[int]:
    """The indices of the first user message and of the current prompt.

    Text that shares a message with tool results may be the user's, or a reminder that the agent's loop added.
    There is no telling, so both it and the last plain prompt before it are returned.
    """
    first = islice((index for index, message in enumerate(messages) if _is_from_user(message)), 1)
    beside_results: list[int] = []
    for index in _users_backwards(messages):
        if not (results := len(_answered_ids(messages[index]))):
            return {*first, *beside_results[:1], index}
        if len(messages[index].content) > results:
            beside_results.append(index)
    return {*first, *beside_results[:1]}


def possible_tasks(messages: Sequence[Message]) -> set[int]:
    """Where the user's task may be, when the latest user message comes straight after tool results.

    Many APIs take no image in a result, so loops send a screenshot as a user message, and reminders too. That
    message looks like the current prompt, but the task is an earlier one: either the latest user message
    without media, or the latest that does not follow another user message.
    """
    plain = [index for index in _users_backwards(messages) if not _answered_ids(messages[index])]
    if not plain or _opens_a_turn(messages, plain[0]):
        return set()
    without_media = (i for i in plain if not any(map(is_media, messages[i].content)))
    opening = (i for i in plain if not (i and _is_from_user(messages[i - 1])))
    return {*islice(without_media, 1), *islice(opening, 1)}


def prompts_within(messages: Sequence[Message], size_of: Callable[[Message], int], budget: float) -> set[int]:
    """The user's messages with their answers, as far as they fit a budget.

    Those that open a turn come first: the short ones, such as a rule and its "Understood", and then the long
    ones, each newest first. The others follow tool results, and may be the agent's loop's. Of those, a
    screenshot is left out, and a reminder that is repeated counts once.
    """
    opening: dict[int, bool] = {}  # whether each is long
    others: dict[str, int] = {}
    found, answer_to = set[int](), answers(messages)
    for index in _users_backwards(messages):
        message, answer = messages[index], messages[answer_to.get(index, index)]
        if _opens_a_turn(messages, index):
            opening[index] = size_of(message) + size_of(answer) > _SHORT_TURN
        elif message.text and not any(map(is_media, message.content)):
            others.setdefault(message.text, index)
    for index in (*sorted(opening, key=opening.__getitem__), *others.values()):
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


def _users_backwards(messages: Sequence[Message]) -> Iterator[int]:
    return (index for index in reversed(range(len(messages))) if _is_from_user(messages[index]))


def _is_from_user(message: Message) -> bool:
    is_state = message.content and all(isinstance(b, Text) and _state_in(b) for b in message.content)
    return message.role == "user" and not (stands_for(message) or is_state)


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


# What the model still needs


def newest_exchange(messages: Sequence[Message]) -> range:
    """The model's last reply, which may be several messages long, and what has come since.

    Before there is a reply, that is the whole history.
    """
    later = reversed(range(1, len(messages)))
    replies = (index for index in later if messages[index].role == "assistant" != messages[index - 1].role)
    return range(next(replies, 0), len(messages))


def settled(messages: Sequence[Message]) -> set[int]:
    """What is never old: the newest exchange, and each fixed message with its calls or results."""
    fixed = (unit for unit in units(messages) if any(is_fixed(messages[index]) for index in unit))
    return set(newest_exchange(messages)).union(*fixed)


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
            elif isinstance(block, ToolCall) and tools and (subject := _subject_of(block, tools)):
                waiting[block.id or block.name] = subject, (index, position)
            elif isinstance(block, ToolResult):
                call = waiting.pop(block.call_id or block.name or "", None)
                if call and not block.is_error:
                    latest[call[0]] = {call[1], (index, position)}
    return set().union(*latest.values())


def _subject_of(call: ToolCall, tools: Mapping[str, Sequence[str]]) -> str | None:
    """Which skill or plan a call is about, if any."""
    if call.name in tools:
        return repr([call.name, *map(call.arguments.get, tools[call.name])])
    # Some agents, such as those of deepagents, load a skill by reading its file with their usual tool.
    paths = (value for value in call.arguments.values() if isinstance(value, str))
    reads_skill = "read" in call.name.lower() and any(path.endswith("SKILL.md") for path in paths)
    return repr(sorted(call.arguments.items())) if reads_skill else None


def _state_in(block: Block) -> str | None:
    return block.extras["live"].get("subject") if "live" in block.extras else None


def latest_compaction(messages: Sequence[Message]) -> set[int]:
    """The message that holds the provider's own summary of what came before it, if there is one."""
    blocks = ((index, block) for index, message in enumerate(messages) for block in message.content)
    holders = [i for i, b in blocks if isinstance(b, Opaque) and b.data.get("type") == "compaction"]
    return set(holders[-1:])


# Calls and their results


def units(messages: Sequence[Message]) -> list[range]:
    """Split a history into the runs that stay or go together: a call with all its results, or one message."""
    starts: list[int] = []
    callers: dict[str, int] = {}
    for index, message in enumerate(messages):
        answered = _answered_ids(message)
        start = min((callers.get(call_id, index) for call_id in answered), default=index)
        # Results without ids answer the calls before them, and a reply may go on from the message before.
        goes_on = message.role == "assistant" and _is_unfinished(messages[index - 1])
        if start == index > 0 and ((answered and message.role == "user") or goes_on):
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

# A view is made once, so that the caches which go by identity, such as that of sizes, find it again. That
# saves a fifth of each fit of a history of shell calls.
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


def _read_part(part: Any) -> list[Any]:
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

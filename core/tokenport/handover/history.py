"""Repairs messages in their context: each call gets one result, and the roles come in an allowed order.

A history is repaired step by step. A step is a run of assistant messages and all that follows it, up to the
next such run. No step depends on a later one, so a history that has only grown is repaired in the time of its
last step.
"""

import operator
import re
import weakref
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from tokenport.handover import content
from tokenport.handover.base import Handover, History, changed, paths_set
from tokenport.messages import Block, Message, Reasoning, Request, ToolCall, ToolResult, own, split_results
from tokenport.messages.caches import PrefixCache
from tokenport.messages.serialize import message_digest, request_digest

_NO_RESULT = "Error: this call was not run, so it has no result."
_AFTER_RESULTS = Message("assistant", "OK.")
_OURS = "tokenport"  # among the extras, where it is saved with the conversation and sent to no format

_Call = tuple[ToolCall, ToolCall]
"""A call as the caller wrote it, and with the id that is sent."""
_Repair = tuple[Message, Message]
"""A message under repair, and the one that it was made from."""
_Resumable = tuple[History, list[weakref.ref[Message]], int]
"""A history without its messages, which a cache must not keep alive; references to them; and the number of
messages that it was made from."""


def repair_history(request: Request, handover: Handover) -> None:
    """Repair a request's messages into `handover.history`. Its list of them is new, and may be changed."""
    messages = request.messages
    continues = bool(paths_set(handover.own(request), handover.rules.stored_history))
    # Resuming makes a repeated count of 1,000 messages take 1 ms in place of 8 to 12.
    memo = handover.memos["continued histories" if continues else "histories"]
    cache: PrefixCache[_Resumable] = memo.get(handover.target) or memo.put(handover.target, PrefixCache())
    shared, earlier = cache.resume(messages)
    resumed = earlier and _wound_back(earlier[0], earlier[1], shared)
    history = handover.history = resumed or History(continues, claims=int(continues))
    references = earlier[1][: len(history.messages)] if earlier else []

    other_notes, handover.notes = handover.notes, []
    for step, replies, following in _steps(messages, history.step, handover):
        history.step = step
        history.marks.append((step, history.claims, history.turn_start, len(history.messages)))
        is_stored = continues and not replies  # the calls that these messages answer are with the provider
        for message in following if is_stored else _repair_step(replies, following, handover):
            _append(history, message)
        for note in handover.notes:
            history.add("notes", note)
        handover.notes = []
    handover.notes = [*other_notes, *history.seen["notes"]]

    references += map(weakref.ref, history.messages[len(references) :])
    if not (earlier and shared == len(messages) < earlier[2]):  # a mere prefix must not replace the whole
        # Reading `seen` may add a key to it, so other threads get a copy to go through.
        bare = replace(history, messages=[], seen=history.seen.copy())
        cache.put(messages, (bare, references, len(messages)))


def _wound_back(earlier: History, references: list[weakref.ref[Message]], shared: int) -> History | None:
    """A copy of an earlier history, with only the whole steps that lie in its first `shared` messages."""
    # A step is known to be over only if the message that starts the next is shared too.
    steps = max(bisect_left(earlier.marks, (shared,)) - 1, 0)
    step, claims, turn_start, length = earlier.marks[steps]
    messages: list[Any] = list(map(operator.call, references[:length]))
    history = History(earlier.continues, messages, step, claims, turn_start, earlier.marks[:steps])
    for kind, items in earlier.seen.items():
        history.seen[kind] = kept = dict(items)
        while kept and next(reversed(kept.values())) >= step:
            kept.popitem()
    # The references are weak. A repaired message is freed when another conversation with the same original
    # repairs it differently, and then this history must be repaired from its start.
    return history if all(messages) else None


def _steps(
    messages: tuple[Message, ...], start: int, handover: Handover
) -> Iterator[tuple[int, list[Message], list[Message]]]:
    """Each step's position, its assistant messages and the others, all of them repaired on their own."""
    replies: list[Message] = []
    following: list[Message] = []
    for position in range(start, len(messages)):
        noted = len(handover.notes)
        if (message := handover.memoized(content.repair_message, messages[position])) is None:
            continue
        if message.role == "assistant" and following:
            # This message starts the next step, and its notes belong to that one.
            handover.notes, held = handover.notes[:noted], handover.notes[noted:]
            yield start, replies, following
            start, replies, following, handover.notes = position, [], [], held
        (replies if message.role == "assistant" else following).append(message)
    yield start, replies, following


def _append(history: History, message: Message) -> None:
    is_prompt = message.role == "user"
    for block in message.content:
        if block.cache is not None:
            history.add("points", len(history.messages))
        is_prompt &= not isinstance(block, ToolResult)
    history.messages.append(message)
    if is_prompt:
        history.turn_start = len(history.messages)


# One step


def _repair_step(replies: list[Message], following: list[Message], handover: Handover) -> Iterator[Message]:
    """`replies` is a run of assistant messages, and `following` the others after it. Either may be empty."""
    rules, replies = handover.rules, handover.repair_replies(replies, following)
    calls: list[_Call] = []
    repairs: list[_Repair] = []
    for reply in replies:
        blocks = list(reply.content)
        for index, call in enumerate(blocks):
            if isinstance(call, ToolCall):
                blocks[index] = sent = changed(call, id=_claim_id(call, handover))
                calls.append((call, sent))
        repairs.append((changed(reply, content=blocks), reply))
    if calls and len(replies) > 1:
        repairs = _with_calls_at_end(repairs, handover)

    answers = _with_results_first(following, calls, handover)
    repairs += _place_system_messages(answers, handover, is_start=not replies)
    if rules.roles_alternate:
        repairs = [_joined(list(run)) for _, run in groupby(repairs, lambda repair: repair[0].role)]
    if not rules.user_after_results:
        repairs = [each for repair in repairs for each in _with_results_apart(*repair, handover)]
    for message, source in repairs:
        message = handover.repair_in_history(message)
        # A message with results and text may be split in two, so each half is remembered apart.
        purpose = "results" if message.content and isinstance(message.content[0], ToolResult) else "repaired"
        yield handover.interned(message, source, purpose)


def _with_calls_at_end(replies: list[_Repair], handover: Handover) -> list[_Repair]:
    """Join assistant messages, so that none comes between calls and their results."""
    first = next(index for index, (reply, _) in enumerate(replies) if reply.tool_calls)
    later = [block for reply, _ in replies[first + 1 :] for block in reply.content]
    is_joined = handover.rules.joins_messages and all(isinstance(b, ToolCall | Reasoning) for b in later)
    if first and handover.rules.calls_follow_user:
        first = 0
    elif not later or is_joined:  # the provider joins them itself
        return replies
    whole, source = _joined(replies[first:])
    blocks = handover.repair_blocks(content.with_calls_last(list(whole.content), handover), whole)
    return [*replies[:first], (changed(whole, content=blocks), source)]


def _with_results_apart(message: Message, source: Message, handover: Handover) -> list[_Repair]:
    """Put a short assistant message between results and what the user says after them."""
    results, others = split_results(message.content)
    if not (results and others):
        return [(message, source)]
    handover.note("text_added", "an assistant message was added, since the user may not follow a result")
    before, after = changed(message, content=results), changed(message, content=others)
    return [(before, source), (_AFTER_RESULTS, _AFTER_RESULTS), (after, source)]


def _joined(repairs: list[_Repair]) -> _Repair:
    if len(repairs) == 1:
        return repairs[0]
    first, source = repairs[0]
    return changed(first, content=[block for message, _ in repairs for block in message.content]), source


def _claim_id(call: ToolCall, handover: Handover) -> str:
    """The id under which a call is sent: one that the model takes, and that no earlier call has."""
    alphabet, given = handover.rules.call_ids, call.id
    if alphabet is None and not given:
        return given
    spell = str if alphabet is None else alphabet.spell
    stem, wanted = f"{given or 'call'}_", given or "call_0"
    if handover.rules.call_id_stem:
        stem = handover.rules.call_id_stem.format(name=call.name)
        in_turn = f"{stem}{len(handover.history.seen['call ids'])}"
        wanted = given if re.fullmatch(rf"{re.escape(stem)}[0-9]+", given) else in_turn
    while number := handover.history.claim("call ids", call_id := spell(wanted)):
        wanted = f"{stem}{number}"
    if given and call_id != given:
        handover.note("call_id_changed", "call ids that were repeated or not allowed were replaced")
    return call_id


def _with_results_first(following: list[Message], calls: list[_Call], handover: Handover) -> list[_Repair]:
    """Give each call one result, all in the first message, and turn any other result into plain content."""
    rules, history = handover.rules, handover.history
    for block in (block for message in following for block in message.content if block.extras):
        if paths_set(handover.own(block), rules.interim_results) and isinstance(block, ToolResult):
            history.claim("open calls", block.call_id)
    unanswered = {index: call for index, (call, _) in enumerate(calls)}
    answers: dict[int, ToolResult] = {}
    holder = None
    repairs: list[_Repair] = []
    for message in following:
        rest: list[Block] = []
        for block in message.content:
            if isinstance(block, ToolResult) and (index := _take_call(unanswered, block)) is not None:
                answers[index], holder = block, holder or message
            elif isinstance(block, ToolResult) and block.call_id not in history.seen["open calls"]:
                handover.note("result_orphaned", "a tool result that answers no call was sent as text")
                rest += content.result_as_content(block, "user", handover)
            else:
                rest.append(block)
        if rest or not message.content:
            repairs.append((changed(message, content=rest), message))
    if not calls:
        return repairs
    for index, call in unanswered.items():
        handover.note("call_unanswered", f"a call of {call.name!r} had no result, and was sent with an error")
        answers[index] = handover.repair_result(ToolResult("", _NO_RESULT, is_error=True))
    results: list[Block] = []
    for index in sorted(answers) if rules.results_in_call_order else answers:
        result, (_, sent) = answers[index], calls[index]
        is_renamed = rules.results_are_named and (sent.id or not result.name)
        results.append(changed(result, call_id=sent.id, name=sent.name if is_renamed else result.name))
    if repairs and repairs[0][1] is holder and not rules.results_stand_alone:
        results += repairs.pop(0)[0].content
    holder = holder or Message("user", results)
    return [(changed(holder, content=results), holder), *repairs]


def _take_call(unanswered: dict[int, ToolCall], result: ToolResult) -> int | None:
    """Find the first call that this result can answer, and take it out. Return its index.

    They are matched by id, or where either side has none, by name and then by order.
    """
    given, named = result.call_id, result.name or None
    # The id and the name to look for, the best match first. `None` matches any, and "" a call with no id.
    with_id = ((given, named), (given, None), ("", named))
    without_id = (("", named), (None, named), ("", None))
    for call_id, name in with_id if given else without_id:
        for index, call in unanswered.items():
            if call_id in (None, call.id) and name in (None, call.name):
                del unanswered[index]
                return index
    return None


def _place_system_messages(repairs: list[_Repair], handover: Handover, *, is_start: bool) -> list[_Repair]:
    """Send each system message that stands where the model takes none as the user's text."""
    if (where := handover.rules.system_messages) == "anywhere" or all(m.role == "user" for m, _ in repairs):
        return repairs
    users = [index for index, (message, _) in enumerate(repairs) if message.role == "user"]
    allowed = range(0)
    if where == "start" and is_start:
        allowed = range(users[0] if users else len(repairs))
    elif where == "by_model" and users:
        allowed = range(users[-1], len(repairs))  # between a user message and the model's next
    for index, (message, source) in enumerate(repairs):
        if message.role == "system" and message.content and index not in allowed:
            repairs[index] = content.as_user(message, handover), source
    return repairs


# Stale reasoning. Some models take it back only if all that came before it is unchanged.


def bound_to(request: Request, reasoning: Reasoning) -> Reasoning:
    """Record in a reply's reasoning which system prompt, tools and messages came before it."""
    *_, prefix = _prefixes(request)
    return changed(reasoning, extras={**reasoning.extras, _OURS: {"prefix": prefix}})


def without_stale_reasoning(request: Request, handover: Handover) -> Request:
    """Leave out the reasoning whose recorded prefix is no longer the one before it."""
    if not handover.rules.reasoning_bound_to_prefix:
        return request
    if not any(_prefix_of(block) for message in request.messages for block in message.content):
        return request
    messages = list(request.messages)
    for index, (message, prefix) in enumerate(zip(messages, _prefixes(request), strict=False)):
        if any(_prefix_of(block) not in (None, prefix) for block in message.content):
            messages[index] = handover.memoized(_without_reasoning, message)
    return changed(request, messages=messages)


def _prefix_of(block: Block) -> str | None:
    return own(block, _OURS).get("prefix") if isinstance(block, Reasoning) else None


def _prefixes(request: Request) -> Iterator[str]:
    """A fingerprint of all that comes before each message, and last of the whole."""
    import hashlib

    running = hashlib.sha256(request_digest(Request(system=request.system, tools=request.tools)).encode())
    for message in request.messages:
        yield running.hexdigest()[:24]
        running.update(message_digest(message).encode())
    yield running.hexdigest()[:24]


def _without_reasoning(message: Message, handover: Handover) -> Message:
    why = "was left out, since what came before it has changed"
    return changed(message, content=content.without_reasoning(message.content, handover, why))

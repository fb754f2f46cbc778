"""Cache points: where the model takes them, no more than it takes, and in an order that it takes.

`with_points_placed` adds points for a caller who asked for caching. The rest repairs any request's points.
"""

from collections.abc import Iterator, Sequence

from tokenport.catalog.prompt_caches import prompt_cache_of
from tokenport.handover.base import Handover, P, changed, paths_set
from tokenport.messages import Block, CachePoint, Message, Request, Role, extension_of
from tokenport.messages.blocks import Document, Opaque, Part, Reasoning, Text, ToolResult, Video

_LONG = CachePoint("1h")


def with_points_placed(request: Request, ttl: str | None, handover: Handover) -> Request:
    """The request with the points that a conversation needs, as far as the caller's own leave room."""
    cache = prompt_cache_of(handover.target)
    if cache.kind != "points":
        return request
    point = CachePoint(ttl if ttl in handover.rules.cache_ttls else None)
    # The tools and the system prompt come before the messages in a prompt, so here they are two more.
    holders: list[Sequence[Part]] = [request.tools, request.system, *(m.content for m in request.messages)]
    roles: list[Role | None] = [None, None, *(message.role for message in request.messages)]
    given = sum(_has_point(part) for parts in holders for part in parts) + bool(request.cache)
    room = cache.most_points - given - (not cache.opt_in)  # OpenAI adds one of its own

    messages = list(request.messages)
    for end in _prefix_ends(request, roles, handover):
        # The last part up to there that takes a point. On Nova, for one, that must be a text.
        places = ((at, index) for at in range(end, -1, -1) for index in reversed(range(len(holders[at]))))
        taken = ((at, i) for at, i in places if _takes_new_point(holders[at][i], roles[at], handover))
        at, index = next(taken, (None, 0))
        if room < 1 or at is None or _has_point(part := holders[at][index]):
            continue
        # The same object each time, since counts are remembered by identity.
        memo, room = handover.memos[f"placed {point.ttl}"], room - 1
        holders[at] = marked = list(holders[at])
        marked[index] = memo.get(part) or memo.put(part, changed(part, cache=point))
        if at >= 2:
            original = request.messages[at - 2]
            messages[at - 2] = handover.interned(changed(original, content=marked), original, "placed")
    return changed(request, tools=holders[0], system=holders[1], messages=messages)


def _prefix_ends(request: Request, roles: list[Role | None], handover: Handover) -> Iterator[int]:
    """The indices at which the prefixes that are worth caching end, the most valuable first."""
    # A prompt ends with each user message that the model answered, or is about to answer.
    turns = [*roles, "assistant"]
    prompts = (at for at in reversed(range(len(roles))) if turns[at : at + 2] == ["user", "assistant"])
    latest, previous = next(prompts, None), next(prompts, None)
    if latest and request.cache is None:  # what the next call will read
        yield latest
    # What this call reads. Claude would not find it from more than 20 blocks on, as after many tool calls.
    if previous:
        yield previous
    # The tools and instructions, which outlast a cut and serve other conversations too. On Responses a point
    # makes the instructions an item, of which a conversation that OpenAI stores would gain one at each call.
    if not paths_set(handover.own(request), handover.rules.stored_history):
        yield next((at for at, role in enumerate(roles) if role not in (None, "system")), len(roles)) - 1


def _has_point(part: Part) -> bool:
    return bool(part.cache) or (isinstance(part, ToolResult) and any(inner.cache for inner in part.content))


def _takes_new_point(part: Part, role: Role | None, handover: Handover) -> bool:
    if isinstance(part, Reasoning | Opaque) or (isinstance(part, Text) and not part.text.strip()):
        return False
    may_precede = not isinstance(part, Block) or _may_precede_point(part, handover)
    return may_precede and handover.takes_cache_point(part, role)


def repair_cache_point(part: P, role: Role | None, handover: Handover) -> P:
    """The part with its cache point as the model takes it, or without one."""
    if part.cache is None:
        return part
    if isinstance(part, Reasoning) or not handover.takes_cache_point(part, role):
        handover.note("cache_point_dropped", f"{handover.model_id} takes no cache point there")
        return changed(part, cache=None)
    return changed(part, cache=_with_known_lifetime(part.cache, handover))


def _with_known_lifetime(cache: CachePoint, handover: Handover) -> CachePoint:
    if cache.ttl is None or cache.ttl in handover.rules.cache_ttls:
        return cache
    if cache.ttl != "5m":  # no provider's default is shorter
        handover.note("cache_point_changed", f"{handover.model_id} has no cache lifetime of {cache.ttl[:20]}")
    return CachePoint()


def with_points_moved(blocks: Sequence[Block], handover: Handover) -> list[Block]:
    """Move each point that may not follow its block to a later block, or failing that, an earlier one."""
    moved = list(blocks)
    for index, block in enumerate(blocks):
        if block.cache is None or _may_precede_point(block, handover):
            continue
        moved[index] = changed(block, cache=None)
        nearest_first = (*range(index + 1, len(blocks)), *reversed(range(index)))
        place = next((each for each in nearest_first if _may_precede_point(blocks[each], handover)), None)
        reason = f"{handover.model_id} takes no cache point after such a block"
        if place is None:
            handover.note("cache_point_dropped", f"{reason}, so it was left out")
        else:
            handover.note("cache_point_changed", f"{reason}, so it was moved")
            moved[place] = changed(moved[place], cache=moved[place].cache or block.cache)
    return moved


def _may_precede_point(block: Block, handover: Handover) -> bool:
    after = handover.rules.cache_points_after
    if after != "no_text_document":
        return after == "anything" or isinstance(block, Text)
    if isinstance(block, Document):
        return extension_of(block) == "pdf" or "citations" in handover.own(block)
    return not isinstance(block, Video | Reasoning)


def repair_cache_points(settings: Request, handover: Handover) -> Request:
    """Repair what depends on all of a request's points together. It changes the history's list in place."""
    if (most := handover.rules.max_cache_points) is None:
        return changed(settings, cache=None)
    messages, marked = handover.history.messages, set(handover.history.seen["points"])

    # The request's own point stands for one at the end of the prompt.
    cache = settings.cache and _with_known_lifetime(settings.cache, handover)
    end = next((index for index in reversed(range(len(messages))) if messages[index].content), None)
    last_point = None if end is None else messages[end].content[-1].cache
    if cache and not handover.rules.automatic_cache:
        if end is not None and last_point is None:
            messages[end] = _with_closing_point(messages[end], cache, handover)
            if any(block.cache for block in messages[end].content):
                marked.add(end)
        cache = None
    elif cache and last_point and (cache == _LONG) != (last_point == _LONG):
        handover.note("cache_point_dropped", "the last block has a cache point with another lifetime")
        cache = None

    # Only the last few messages with points can keep any.
    for index in sorted(marked)[:-most]:
        messages[index] = handover.memoized(_without_points, messages[index])
    tools, system = list[Part](settings.tools), list[Part](settings.system)
    contents = {index: list[Part](messages[index].content) for index in sorted(marked)[-most:]}
    room = most - (cache is not None)
    surplus = _points_in(*contents.values(), tools, system)[:-room]  # the earliest, those in messages first
    if surplus or len(marked) > most:
        handover.note("cache_point_dropped", f"only {most} cache points are allowed")
    for parts, index in surplus:
        parts[index] = changed(parts[index], cache=None)

    # No point may outlive an earlier one, so the earlier one is given the longer lifetime. The source is
    # Anthropic's guide, as quoted in pydantic-ai 2.84, models/_prompt_cache.py, read on 2026-12-29.
    long_follows = cache == _LONG
    for parts, index in reversed(_points_in(tools, system, *contents.values())):
        if long_follows and parts[index].cache != _LONG:
            handover.note("cache_point_changed", "a cache point got the longer lifetime of a later one")
            parts[index] = changed(parts[index], cache=_LONG)
        long_follows = parts[index].cache == _LONG

    for at, blocks in contents.items():
        messages[at] = handover.interned(changed(messages[at], content=blocks), messages[at], "points")
    return changed(settings, cache=cache, tools=tools, system=system)


def _points_in(*lists: list[Part]) -> list[tuple[list[Part], int]]:
    """Where each cache point is: its list, and its index there."""
    return [(parts, index) for parts in lists for index, part in enumerate(parts) if part.cache]


def _with_closing_point(message: Message, cache: CachePoint, handover: Handover) -> Message:
    last = repair_cache_point(changed(message.content[-1], cache=cache), message.role, handover)
    content = with_points_moved((*message.content[:-1], last), handover)
    return handover.interned(changed(message, content=content), message, "closing point")


def _without_points(message: Message, handover: Handover) -> Message:
    return changed(message, content=[changed(block, cache=None) for block in message.content])

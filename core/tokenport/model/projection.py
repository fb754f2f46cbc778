"""The next request's size, from the last reported usage and a count of what was added since.

The whole request is estimated offline, and corrected by how far that estimate was off for the last call
(its `Baseline`). `attach_usage` records which request a usage answered, and `_baseline` checks that it still
describes this one.
"""

from collections.abc import Callable
from dataclasses import replace

from tokenport.catalog import rules_of
from tokenport.counting.estimator import Estimate
from tokenport.counting.family import turn_start
from tokenport.counting.tally import Uncertainty
from tokenport.errors import InputError, check_optional, check_type
from tokenport.messages import Block, Media, Note, Reasoning, Text, TokenCount
from tokenport.messages.request import Message, Request, Usage, UsageBasis
from tokenport.messages.serialize import message_digest, request_digest
from tokenport.model.counter import Counter, changed_count, has_unseen_part, ranged

# A reply's framing differs a little between when the model writes it and when it reads it back.
_REPLY_SLACK = 6
_CALL_SLACK = 45
_THINK_TAG_SLACK = 10
# OpenAI rounds reasoning tokens down to a multiple of this, which leaves the rest looking like text.
_REASONING_SLACK = 64
_FRAMING_MARGIN = 2
# A reported reply size is believed up to this many times the offline range away from our own.
_RANGES = 2
# How far below our own `low` a usage must be, in tokens and as a share, to show that the prompt was cut.
_SHORTFALL_TOKENS = 32
_SHORTFALL_SHARE = 0.02
# A usage that adds up two steps is about twice the prompt. Text that a gateway adds, which we cannot see, can
# double a small prompt too, so the excess must also be a large enough share of the window to bring on a cut.
_SUMMED_RATIO = 1.75
_EXCESS_SHARE = 0.1
_PROMPT = Message("user", "Go on.")
SCALING_MARGIN = 0.05
"""How much the ratio of real to offline tokens may differ between the parts of one request."""


# Recording a usage


def attach_usage(counter: Counter, message: Message, usage: Usage | None, request: Request) -> Message:
    if check_type(message, Message, "message").role != "assistant":
        raise InputError(f"message: usage belongs on the assistant's reply, not on a {message.role} message")
    if (usage := check_optional(usage, Usage, "usage")) is None:
        return replace(message, usage=None, basis=None)
    basis = UsageBasis(
        model=counter.target.info.id,
        format=counter.target.format,
        platform=counter.target.platform,
        prompt_digest=request_digest(request),
        reply_digest=message_digest(message),
    )
    return replace(message, content=_with_reasoning_tokens(counter, message, usage), usage=usage, basis=basis)


def _with_reasoning_tokens(counter: Counter, reply: Message, usage: Usage) -> tuple[Block, ...]:
    """Give reasoning its reported size: it costs that when sent back, whatever its visible text."""
    sizes = {block.tokens for block in reply.content if isinstance(block, Reasoning)}
    if sizes != {None} or usage.summed or (usage.reasoning_tokens, usage.output_tokens) == (None, None):
        return reply.content
    if (tokens := usage.reasoning_tokens) is None:
        tokens = max(0, round((usage.output_tokens or 0) - _visible_size(counter, reply)))
    shares = iter([tokens])  # all for the first block
    return tuple(replace(b, tokens=next(shares, 0)) if isinstance(b, Reasoning) else b for b in reply.content)


# Building on it


def project(
    counter: Counter, request: Request, count: Callable[[Request], int], can_refine: bool
) -> TokenCount:
    """Project a request, or `count` all of it if there is no usage to build on.

    `can_refine` says that `count` is better than the offline count, as a native one is. It is then also used
    for the messages added since the last reply.
    """

    def counted(part: Request) -> TokenCount:
        tokens = count(part)  # an override of `count_tokens` may return a plain number
        return tokens if isinstance(tokens, TokenCount) else TokenCount(tokens, method="local")

    if not isinstance(baseline := _baseline(counter, request), Baseline):
        return changed_count(counted(request), *baseline)
    offline, uncertainty = _project(counter, request, baseline)
    added = request.messages[baseline.index + 1 :]
    # Native counters refuse a tool result without its call, and a conversation without a user's message.
    if not (can_refine and added and all(m.role == "user" and not m.tool_results for m in added)):
        return offline
    estimate, better = counter.estimate(Request(added)), counted(Request(added))
    if better.method != "native" and better == round(estimate.tokens):
        return changed_count(offline, *better.notes)
    # What stays uncertain is the framing between the reply and what was added.
    left = uncertainty.beyond(estimate.uncertainty).plus(Uncertainty(below=1, above=1))
    return ranged(offline + better - estimate.tokens, left, "projected", offline.breakdown, offline.notes)


def project_offline(counter: Counter, request: Request) -> TokenCount:
    """A projection that calls no one, or the offline count if there is no usable usage."""
    if isinstance(baseline := _baseline(counter, request), Baseline):
        return _project(counter, request, baseline)[0]
    return counter.count_offline(request)


def project_cut(counter: Counter, whole: Request, cut: Request) -> TokenCount | None:
    """The size of `cut`, which is what a fit left of `whole`, or `None` if `whole` has no usable usage.

    The usage showed how far the offline count of `whole` was off. If half of that prompt is left, `cut` is
    corrected by half of that error.
    """
    if not isinstance(baseline := _baseline(counter, whole), Baseline):
        return None
    seen, estimate = counter.estimate(_answered(cut, last_reply(cut) or 0)), counter.estimate(cut)
    error = (baseline.prompt_error + baseline.reply_error) * min(1, seen.tokens / max(1, baseline.estimated))
    slack = baseline.reply_margin + SCALING_MARGIN * min(seen.tokens, abs(baseline.estimated - seen.tokens))
    uncertainty = estimate.uncertainty.beyond(seen.uncertainty).plus(Uncertainty(below=slack, above=slack))
    return ranged(estimate.tokens + error, uncertainty, "projected", estimate.breakdown)


def _project(counter: Counter, request: Request, baseline: "Baseline") -> tuple[TokenCount, Uncertainty]:
    # Working from two whole estimates also accounts for framing, and for reasoning that has since left.
    prepared, losses = counter.prepare(request)
    estimate = counter.estimator.estimate(prepared)
    stripped = _stripped_thinking(counter, request, baseline.index)
    correction = baseline.prompt_error * baseline.share_still_in_error(estimate) + baseline.reply_error
    above = baseline.reply_margin + baseline.unreported_tools + stripped
    doubt = estimate.uncertainty.beyond(baseline.settled).plus(Uncertainty(baseline.reply_margin, above))
    new_notes = (note for note in estimate.notes if note not in baseline.notes)
    notes = (*losses, *new_notes, *counter.notes_on(prepared))
    size = estimate.tokens + correction - stripped
    return ranged(size, doubt, "projected", estimate.breakdown, notes), doubt


def last_reply(request: Request) -> int | None:
    """The index of the assistant's latest message."""
    messages = request.messages
    return next((i for i in reversed(range(len(messages))) if messages[i].role == "assistant"), None)


def _answered(request: Request, index: int) -> Request:
    """The request that the reply at `index` answered."""
    return replace(request, messages=request.messages[:index])


# What a usage shows, and whether to believe it


def _baseline(counter: Counter, request: Request) -> "Baseline | tuple[Note, ...]":
    """What the last reply's usage showed, or else why it cannot be built on, if there is a reply."""
    if (index := last_reply(request)) is None:
        return ()
    reply = request.messages[index]
    usage, basis, target = reply.usage, reply.basis, counter.target
    if usage is None or not usage.input_tokens:
        code, cause = "usage_missing", "the last reply has no usage"
    elif basis is None:
        code, cause = "usage_unchecked", "the last usage did not come through attach_usage"
    elif (basis.model, basis.format, basis.platform) != (target.info.id, target.format, target.platform):
        code, cause = "usage_other_model", f"the last usage is from {basis.model} on {basis.platform}"
    elif usage.summed:
        code, cause = "usage_summed", "the last usage adds up several server-side steps"
    elif basis.prompt_digest != request_digest(request, index):
        code, cause = "usage_stale", "the request has changed since the last usage"
    elif counter.estimator.family.first_read(request.messages) >= max(1, index):
        code, cause = "usage_stale", "the provider has compacted the history in the last reply"
    else:  # all before the reply is unchanged, so the reply alone can be the key
        baseline: Baseline = counter.baselines.get(reply) or Baseline(counter, request, index, usage)
        counter.baselines.put(reply, baseline)
        if not baseline.fault:
            return baseline
        code, seems = baseline.fault
        shown = f"{usage.input_tokens:,} tokens for a prompt of about {baseline.estimated:,.0f}"
        cause = f"the last usage shows {shown}, {seems}"
    return (Note(code, f"{cause}, so everything was counted afresh"),)


class Baseline:
    """How a call's reported size differs from its offline estimate, and the uncertainty that this removes.

    Attributes:
        index: The place of the reply in the history.
        estimated: The offline size of the prompt.
        settled: The uncertainty of that, which the usage has removed.
        notes: The notes on that estimate, which no longer apply.
        prompt_error: The reported size of the prompt, less the offline one.
        reply_error: The same for the reply, where its reported size is believed.
        reply_margin: How far the reply's size may still be off.
        unreported_tools: The tokens of tools that the usage seems to have left out. The next call's usage may
            include them, so they go into the top of the range.
        fault: If the usage cannot be the size of this prompt: a note's code, and what seems to have happened.
    """

    def __init__(self, counter: Counter, request: Request, index: int, usage: Usage) -> None:
        prompt, reported = counter.estimate(answered := _answered(request, index)), usage.input_tokens or 0
        self.index, self.estimated = index, prompt.tokens
        self.settled, self.notes = prompt.uncertainty, prompt.notes
        self.prompt_error = reported - prompt.tokens
        self.reply_error, self.reply_margin = _reply_error(counter, request.messages[index], usage)
        shortfall, tools = prompt.tokens - reported, prompt.breakdown["tools"]
        self.unreported_tools = min(shortfall, tools) if counter.is_local and shortfall > tools / 2 else 0
        self.fault = _fault(counter, reported, answered, prompt)

    def share_still_in_error(self, estimate: Estimate) -> float:
        """If the offline range has narrowed since, uncertain parts have left and taken their error away."""
        _, low, high = self.settled.around(self.estimated)
        if not low <= self.estimated + self.prompt_error <= high or low == high:
            return 1
        _, new_low, new_high = estimate.uncertainty.around(estimate.tokens)
        return min(1, (new_high - new_low) / (high - low))


def _fault(counter: Counter, reported: int, answered: Request, prompt: Estimate) -> tuple[str, str] | None:
    _, low, high = prompt.uncertainty.around(prompt.tokens)
    # Frameworks and gateways pass on a total for several steps without saying that it is one. But what the
    # server holds, and a file that we could not read, may be of any size.
    if reported > max(_SUMMED_RATIO * prompt.tokens, high + _EXCESS_SHARE * counter.limits.input):
        parts = (inner for m in answered.messages for b in m.content for inner in getattr(b, "content", [b]))
        if not (
            counter.stored_state(answered) or any(isinstance(b, Media) and b.data is None for b in parts)
        ):
            return "usage_summed", "so it seems to add up several steps"
    # Parts with a note, such as files that could not be read, are guesses and prove nothing.
    least = low - sum(cost.tokens - cost.uncertainty.below for cost in prompt.costs if cost.notes)
    may_be_edited = has_unseen_part(prompt.notes)  # the caller asked for a cut
    if least - reported > max(_SHORTFALL_TOKENS, _SHORTFALL_SHARE * least) and not may_be_edited:
        return "usage_too_low", "which the provider may have cut"
    return None


# The reply's own size


def _reply_error(counter: Counter, reply: Message, usage: Usage) -> tuple[float, float]:
    """What the usage shows that the reply's offline size lacks, and the margin to allow for the reply."""
    gap = _reply_gap(counter, reply)
    if not counter.is_local:
        return gap, _FRAMING_MARGIN
    slack = _REPLY_SLACK + _CALL_SLACK * len(reply.tool_calls)
    if usage.reasoning_tokens is not None:
        slack += _REASONING_SLACK if rules_of(counter.target).rounds_reasoning_usage else _THINK_TAG_SLACK
    if abs(gap) <= slack:  # framing, which the local count knows better
        return 0, _FRAMING_MARGIN
    alone = counter.estimator.estimate(Request([Message("assistant", _visible(reply))]))
    tokens, low, high = alone.uncertainty.around(alone.tokens)
    # No error of ours explains a gap far outside our range: the history holds other text than was written.
    is_believed = _RANGES * (low - tokens) - slack <= gap <= _RANGES * (high - tokens) + slack
    return (gap, _FRAMING_MARGIN + slack) if is_believed else (0, _FRAMING_MARGIN)


def _reply_gap(counter: Counter, reply: Message) -> float:
    """By how much the reported size of the reply, reasoning aside, exceeds its offline size."""
    usage, basis = reply.usage, reply.basis
    if not (usage and usage.output_tokens and basis and basis.reply_digest == message_digest(reply)):
        return 0
    in_blocks = sum(block.tokens or 0 for block in reply.content if isinstance(block, Reasoning))
    return usage.output_tokens - (usage.reasoning_tokens or in_blocks) - _visible_size(counter, reply)


def _stripped_thinking(counter: Counter, request: Request, index: int) -> float:
    """The tokens of the reply's thinking that the next prompt will not hold.

    Open models think in their text, inside `<think>` tags. Once the user speaks again, their chat templates
    drop everything up to the last `</think>`.
    """
    if not rules_of(counter.target).think_tags:
        return 0
    reply = request.messages[index]
    thinking, tag, answer = reply.text.rpartition("</think>")
    if not tag or turn_start(request.messages) <= index:
        return 0
    whole, cut = (
        counter.estimator.estimate(Request([_PROMPT, Message("assistant", text), _PROMPT])).tokens
        for text in (reply.text, answer)
    )
    if whole - cut < counter.estimator.size(Text(thinking + tag)) / 2:  # the family has cut it already
        return 0
    size = counter.estimator.size(Text(reply.text)) + _reply_gap(counter, reply)
    return max(0, size) * len(thinking + tag) / len(reply.text)


def _visible(reply: Message) -> list[Block]:
    return [block for block in reply.content if not isinstance(block, Reasoning)]


def _visible_size(counter: Counter, reply: Message) -> float:
    return sum(map(counter.estimator.size, _visible(reply)))

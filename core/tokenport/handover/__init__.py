"""The hand-over: making any conversation valid for any model, with a note for each loss.

`prepare`, below, runs the same repairs in the same order for every format. What they aim at is data: the
`Rules` that the catalog resolves for the model, its host and the format. What takes code in one format alone
is in that format's subclass of `Handover`, in its own folder.

    base.py          `Handover`: one request's rules, history and notes, and what a format overrides
    content.py       one message on its own: its blocks, its files and other formats' fields
    history.py       messages in their context: calls and results, the order of roles, stale reasoning
    tools.py         tools, the tool choice and the response schema
    schemas.py       JSON Schema in each provider's dialect
    settings.py      thinking, the output limit, sampling and refused fields
    cache_points.py  how many cache points there are, where, and for how long
"""

from tokenport.handover import content, schemas, settings, tools
from tokenport.handover.base import Handover, P, changed, stored_state
from tokenport.handover.cache_points import repair_cache_point, repair_cache_points, with_points_moved
from tokenport.handover.history import bound_to, repair_history, without_stale_reasoning
from tokenport.handover.settings import as_budget, as_effort, output_limit, reply_room
from tokenport.messages import Media, Message, Note, Opaque, Reasoning, Request, Text

_OPENING = Message("user", ".")
_CONTINUE = Message("user", "Continue.")


def prepare(request: Request, handover: Handover) -> tuple[Request, tuple[Note, ...]]:
    """The request as its target will take it, and a note for each loss."""
    request = tools.with_arguments_renamed(without_stale_reasoning(request, handover), handover)
    request = _with_leading_instructions(handover.before_history(request), handover)

    repair_history(request, handover)
    messages, turn_start = handover.history.messages, handover.history.turn_start
    if handover.rules.signed_tool_calls:  # only the calls of the turn that the model is still answering
        messages[turn_start:] = [handover.memoized(_signed, message) for message in messages[turn_start:]]

    # The settings are repaired apart from the messages, since each change copies the request.
    system = [block for given in request.system if (block := handover.memoized(_system_block, given))]
    request = changed(request, messages=(), system=content.without_blanks(system, handover))
    request = tools.repair_tools(_without_omitted(request, handover), handover)
    request = tools.within_strict_limits(tools.repair_response_schema(request, handover), handover)
    request = settings.repair_thinking(settings.repair_output_limit(request, handover), handover)
    request = settings.settle_thinking_and_tools(request, handover)
    request = content.without_foreign_extras(settings.carry_sampling(request, handover), handover)

    # What is left depends on the settings and the history together.
    if needs_opening := _needs_opening(request, handover):
        handover.note("text_added", "a user message of one full stop was added, since one must come first")
    _repair_ending(messages, handover)
    request = settings.without_refused_fields(handover.repair_settings(request), handover)
    request = settings.with_default_output_limit(repair_cache_points(request, handover), handover)
    if needs_opening:  # after any system messages, which some models take only at the start
        start = next((index for index, m in enumerate(messages) if m.role != "system"), len(messages))
        messages.insert(start, _OPENING)
    return _with_messages(request, messages, handover), tuple(dict.fromkeys(handover.notes))


def _with_leading_instructions(request: Request, handover: Handover) -> Request:
    """Where a format has one place for instructions, system messages at the start join the system prompt."""
    if handover.rules.system_messages not in ("by_model", "never"):
        return request
    system, start = list(request.system), 0
    for message in request.messages:
        texts = [block for block in message.content if isinstance(block, Text)]
        if message.role != "system" or len(texts) < len(message.content) or handover.keeps_empty(message):
            break
        system += texts
        start += 1
    return changed(request, system=system, messages=request.messages[start:]) if start else request


def _signed(message: Message, handover: Handover) -> Message:
    if (signed := handover.with_signed_calls(message)) is not message:
        handover.note("signature_placeholder", "calls that this model did not sign got a placeholder")
    return signed


def _system_block(given: Text | Opaque, handover: Handover) -> Text | Opaque | None:
    block = content.repair_content(given, "system", handover)
    if block is None or isinstance(block, Media):
        return None
    return repair_cache_point(content.without_foreign_extras(block, handover), None, handover)


def _without_omitted(request: Request, handover: Handover) -> Request:
    """Leave out the settings that the format has no field for. A schema is asked for in words."""
    for name in handover.rules.omits:
        value, request = getattr(request, name), changed(request, **{name: None})
        if value and name == "response_schema":
            request = tools.ask_for_json(request, value.schema, handover)
        elif value is not None and value is not True:  # allowing parallel calls asks for nothing
            handover.note("field_dropped", f"{name} cannot be sent to {handover.model_id}")
    return request


def _needs_opening(request: Request, handover: Handover) -> bool:
    """Whether a user message must be put first."""
    history = handover.history
    if history.continues:
        return False
    if handover.rules.needs_prompt and not history.turn_start:
        return True
    if not history.messages:
        return not (request.system and handover.system_prompt_is_message(request))
    first_role = next((message.role for message in history.messages if message.role != "system"), None)
    return handover.rules.user_comes_first and first_role != "user"


def _repair_ending(messages: list[Message], handover: Handover) -> None:
    """If the last message is the model's, let it go on with that, or else ask it to in a new message."""
    if not messages or (last := messages[-1]).role != "assistant":
        return
    paused = any(isinstance(block, Opaque) for block in last.content[-1:])  # at a server-side tool
    ending = handover.as_last(last)  # trimming white space may leave reasoning at the end
    ends_in_reasoning = any(isinstance(block, Reasoning) for block in ending.content[-1:])
    is_valid = handover.rules.may_end_with_reasoning or not ends_in_reasoning
    if (handover.rules.prefill != "never" and is_valid) or paused:
        messages[-1] = handover.interned(ending, last, "last")
    else:
        handover.note("text_added", f"{handover.model_id} was asked to go on with its own message")
        messages.append(_CONTINUE)


def _with_messages(request: Request, messages: list[Message], handover: Handover) -> Request:
    """For a model with no system role, the instructions open the first message of the user's."""
    if handover.rules.system_prompt or not request.system:
        return changed(request, messages=messages)
    opening = content.as_user(Message("system", request.system), handover)
    if messages and messages[0].role == "user":
        first, *messages = messages
        opening = changed(first, content=(*opening.content, *first.content))
    return changed(request, system=(), messages=(opening, *messages))

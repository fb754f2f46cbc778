"""Repairs a request's settings: thinking, the output limit, sampling, and the fields that a model refuses."""

from collections.abc import Iterator
from typing import Any

from tokenport.catalog import Rules, built_in_formats, rules_of
from tokenport.handover.base import Handover, changed
from tokenport.json_values import as_list, nested, value_at, without
from tokenport.messages import JsonObject, Request, Target, Thinking, Tool, own

_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32768}
"""What each level is taken to be worth. No provider publishes such a table."""
_NEVER_EXTRAS = ("model", "messages", "contents", "input")


# Thinking


def repair_thinking(request: Request, handover: Handover) -> Request:
    """Translate between budgets of tokens and levels of effort, to the nearest that the model has."""
    if (asked := request.thinking) is None:
        return request
    rules, model_id = handover.rules, handover.model_id
    if asked.effort == "none":  # OpenAI's word for off, which other providers refuse as a level
        asked = Thinking(enabled=False)
    wanted = asked if asked.enabled else least_thinking(rules)
    repaired = None if rules.thinking == "none" else handover.nearest_thinking(request, wanted)
    has_known_levels = rules.only_efforts or not rules.is_unknown
    if repaired and has_known_levels and repaired.effort in _BUDGETS and repaired.effort not in rules.efforts:
        repaired = Thinking(effort=_nearest(_BUDGETS[repaired.effort], rules))
    # A model that thinks by levels chooses one itself, so no setting at all is what `Thinking()` asks for.
    if repaired is None and asked.enabled and (asked != Thinking() or rules.thinking != "effort"):
        handover.note("thinking_dropped", f"{model_id} takes no such thinking setting")
    elif repaired and repaired not in (asked, request.thinking):
        handover.note("thinking_changed", f"thinking is {_describe(repaired)}, not {_describe(asked)}")
    return changed(request, thinking=repaired)


def settle_thinking_and_tools(request: Request, handover: Handover) -> Request:
    """Some models think only without tools, or without a forced call. The tools matter more."""
    rules, model_id = handover.rules, handover.model_id
    forced = request.tool_choice is not None and request.tool_choice.mode == "required"
    if not rules.tools_with_thinking and any(isinstance(tool, Tool) for tool in request.tools):
        conflict = f"takes no tools in the {handover.format} format while it thinks"
    elif forced and rules.forces_tools == "without_thinking":
        conflict = "cannot be made to call a tool while it thinks"
    else:
        return request
    if not handover.thinks(request):
        return request
    if (least := least_thinking(rules)).enabled:
        advice = "use its Responses format, or another model"
        handover.note("not_repaired", f"{model_id} {conflict}, and cannot stop thinking: {advice}")
        return request
    handover.note("thinking_changed", f"thinking was turned off, since {model_id} {conflict}")
    return changed(request, thinking=least)


def least_thinking(rules: Rules) -> Thinking:
    """No thinking, or for a model that cannot stop, as little as it can do."""
    if rules.thinking_off not in ("lowest", "least_budget"):
        return Thinking(enabled=False)
    if rules.takes_budget and (rules.thinking == "budget" or rules.thinking_off == "least_budget"):
        return Thinking(budget_tokens=rules.budget_range[0])
    return Thinking(effort=rules.efforts[0])


def as_budget(thinking: Thinking, rules: Rules, most: int | None = None) -> Thinking:
    """The setting as a budget that the model takes."""
    lowest, highest = rules.budget_range
    by_level = _BUDGETS.get(thinking.effort or "", _BUDGETS["medium"])
    budget = by_level if thinking.budget_tokens is None else thinking.budget_tokens
    return Thinking(budget_tokens=max(lowest, min(budget, most or highest or budget)))


def as_effort(thinking: Thinking, rules: Rules) -> Thinking:
    """The setting as a level. With neither a level nor a budget, the model still decides."""
    if thinking.effort is None and thinking.budget_tokens is not None:
        return Thinking(effort=_nearest(thinking.budget_tokens, rules))
    return Thinking(effort=thinking.effort)


def _nearest(budget: int, rules: Rules) -> str:
    return min(rules.efforts, key=lambda effort: abs(_BUDGETS[effort] - budget))


def _describe(thinking: Thinking) -> str:
    if not thinking.enabled:
        return "off"
    if thinking.budget_tokens is not None:
        return f"a budget of {thinking.budget_tokens:,} tokens"
    return f"{thinking.effort} effort" if thinking.effort else "the model's own choice"


# The output limit


def repair_output_limit(request: Request, handover: Handover) -> Request:
    """Bring the caller's limit within what the model allows."""
    if (asked := request.max_output_tokens) is None:
        return request
    limit = max(handover.rules.min_output_tokens, min(asked, _most_output(handover.target) or asked))
    if limit != asked:
        handover.note("output_limit_changed", f"the output limit is {limit:,}, the nearest that is allowed")
    return changed(request, max_output_tokens=limit)


def with_default_output_limit(request: Request, handover: Handover) -> Request:
    """Add a limit where the caller gave none, and the provider demands one or has a low one of its own."""
    if request.max_output_tokens is not None or not (limit := output_limit(request, handover)):
        return request
    if limit != _most_output(handover.target):
        handover.note("output_limit_added", f"the reply may have {limit:,} tokens; set max_output_tokens")
    return changed(request, max_output_tokens=limit)


def output_limit(request: Request, handover: Handover) -> int:
    """The limit that the request will carry, or 0 for none."""
    rules, most = handover.rules, _most_output(handover.target)
    if request.max_output_tokens is not None or "max_output_tokens" in rules.omits:
        return request.max_output_tokens or 0
    harmless = most if rules.default_output_limit == "model" else rules.default_output_limit
    return max(min(harmless, most or harmless), reply_room(request, handover.target, rules))


def reply_room(request: Request, target: Target, rules: Rules | None = None) -> int:
    """How much of the window to keep free for the reply.

    That is the caller's limit, or else the room for a usual reply and its thinking, or 0 if no limit is sent.
    A higher limit may be sent (`Rules.default_output_limit`), but only to a model that does not refuse a
    request whose input and limit together pass its window.
    """
    if request.max_output_tokens is not None:
        return request.max_output_tokens
    if not (room := (rules or rules_of(target)).reply_tokens):
        return 0
    if limits := target.info.limits:
        room = min(room, limits.input // 4)  # a small window must still have room for the input
    if request.thinking and request.thinking.enabled:
        room += request.thinking.budget_tokens or _BUDGETS["medium"]
    return min(room, _most_output(target) or room)


def _most_output(target: Target) -> int:
    """The most that the model writes in one reply, or 0 if that is unknown."""
    return (target.info.limits.output or 0) if target.info.limits else 0


# The settings among a request's extras


def carry_sampling(settings: Request, handover: Handover) -> Request:
    """Respell another format's temperature, top_p and stop sequences, if they are in the target's range."""
    for source in sorted(settings.extras.keys() & built_in_formats().keys() - {handover.format}):
        for setting in ("temperature", "top_p", "stop"):
            old, new = getattr(built_in_formats()[source], setting), getattr(handover.rules, setting)
            if not (old and new) or value_at(handover.own(settings), new) is not None:
                continue
            if (value := _in_range(setting, value_at(own(settings, source), old), handover)) is None:
                continue
            rest = _without_path(own(settings, source), old)
            settings = changed(settings, extras={**settings.extras, source: rest})
            settings = handover.with_own(settings, nested(new, value))
    return settings


def _in_range(setting: str, value: Any, handover: Handover) -> Any:
    if setting == "stop":
        return as_list(value) if 0 < len(as_list(value)) <= handover.rules.max_stop_sequences else None
    highest = handover.rules.max_temperature if setting == "temperature" else 1
    return value if isinstance(value, int | float) and value <= highest else None


def without_refused_fields(settings: Request, handover: Handover) -> Request:
    """Extras were written for one model and one request, and either may have changed since."""
    if not (extras := handover.own(settings)):
        return settings
    refused = (*handover.refused_fields(settings, extras), *_refused_sampling(settings, extras, handover))
    for field in filter(None, (*_NEVER_EXTRAS, *refused, *handover.rules.refused_fields)):
        path, _, refused_value = field.partition("=")
        if (value := value_at(extras, path)) is not None and refused_value in ("", *as_list(value)):
            handover.note("field_dropped", f"{path} does not suit this request to {handover.model_id}")
            extras = _without_path(extras, path)
    return changed(settings, extras={**settings.extras, handover.format: extras})


def _refused_sampling(settings: Request, extras: JsonObject, handover: Handover) -> Iterator[str | None]:
    """The paths of the sampling settings that the model refuses in this request."""
    rules, thinking = handover.rules, settings.thinking
    if (
        rules.sampling == "never"
        or (rules.sampling == "without_thinking" and handover.thinks(settings))
        or (rules.sampling == "below_high_effort" and thinking and thinking.effort == "high")
    ):
        for path in filter(None, (rules.temperature, rules.top_p, *rules.sampling_fields)):
            defaults: tuple[Any, ...] = (1,) if path in (rules.temperature, rules.top_p) else (0, {})
            if not (rules.takes_default_sampling and value_at(extras, path) in defaults):
                yield path
    elif not rules.temperature_with_top_p and value_at(extras, rules.temperature or "") is not None:
        yield rules.top_p
    sequences = as_list(value_at(extras, rules.stop or ""))
    if not rules.blank_stop_sequences and not all(str(sequence).strip() for sequence in sequences):
        yield rules.stop


def _without_path(fields: JsonObject, path: str) -> dict[str, Any]:
    """A copy without the field at this path, and without any object that this leaves empty."""
    key, _, rest = path.partition(".")
    if rest and (inner := _without_path(fields[key], rest)):
        return {**fields, key: inner}
    return without(fields, key)

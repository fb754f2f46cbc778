"""Turns a model's events into OpenTelemetry spans and metrics. Needs the extra `opentelemetry`."""

# ruff: noqa: E402

import time
from typing import Any

from tokenport import CountEvent, Event, FailureEvent, FitEvent, ReplyEvent, TokenCount, Usage
from tokenport.catalog.rulebook import load
from tokenport.errors import require
from tokenport.json_values import present
from tokenport.messages.request import GEMINI

require("opentelemetry.trace", install="opentelemetry-api", extra="opentelemetry")

from opentelemetry import metrics, trace

__all__ = ["TelemetryObserver"]

Attributes = dict[str, Any]

_NAMES = load("opentelemetry.toml", "tokenport.integrations")


class TelemetryObserver:
    """Reports counts, fits, replies and failures: `get_model(name, on_event=TelemetryObserver())`.

    It reports sizes, codes and names, and never the text of a prompt, a reply or an error.
    """

    def __init__(
        self,
        *,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
        report_calls: bool = True,
    ) -> None:
        """Make the observer, which may serve several models.

        Args:
            tracer_provider: Where spans go. The default is the global provider.
            meter_provider: Where metrics go. The default is the global provider.
            report_calls: Whether each reply gets a span and the `gen_ai.client` metrics. Turn this off if
                your SDK or framework reports its calls itself, or they would be counted twice.
        """
        self._report_calls = report_calls
        self._tracer = trace.get_tracer("tokenport", tracer_provider=tracer_provider)
        meter = metrics.get_meter("tokenport", meter_provider=meter_provider)
        self._histograms = {
            name: meter.create_histogram(name, **facts) for name, facts in _NAMES["histograms"].items()
        }
        self._fallbacks = meter.create_counter("tokenport.count.fallbacks", **_NAMES["fallbacks"])

    def __call__(self, event: Event) -> None:
        """Report one event, as a child of the current span.

        Args:
            event: What the model has just finished.
        """
        match event:
            case CountEvent():
                labels = _labels(event, "count") | {"tokenport.count.method": event.count.method}
                if event.fallback:
                    labels["tokenport.count.fallback"] = event.fallback.code
                    self._fallbacks.add(1, labels)
                self._finish(event, labels, _size(event, event.count))
            case FitEvent():
                self._report_fit(event, _labels(event, "fit"))
            case ReplyEvent():
                self._report_reply(event, _labels(event, "generate"))
            case FailureEvent():
                # Only the error's class is exported, as its message may quote the prompt.
                labels = _labels(event, event.operation) | {"error.type": type(event.error).__name__}
                self._finish(event, labels, {}, is_call=event.operation == "generate")

    def _report_fit(self, event: FitEvent, labels: Attributes) -> None:
        fit = event.result
        details = _size(event, fit.after) | {
            "tokenport.fit.tokens_saved": max(0, sum(action.tokens_saved for action in fit.actions)),
            "tokenport.fit.tokens_before": int(fit.before),
            "tokenport.fit.new_cuts": sum(not action.remembered for action in fit.actions),
            "tokenport.fit.remembered_cuts": sum(action.remembered for action in fit.actions),
            "tokenport.fit.methods": sorted({action.method for action in fit.actions}) or None,
            "tokenport.fit.notes": [note.code for note in fit.notes] or None,
        }
        self._record(details, labels)
        self._finish(event, labels, details | _usage("tokenport.summarizer", fit.summarizer_usage))

    def _report_reply(self, event: ReplyEvent, labels: Attributes) -> None:
        reply, usage = event.reply, event.reply.usage or Usage()
        labels["gen_ai.response.model"] = reply.model
        details = {} if event.estimate is None else _size(event, event.estimate)
        if usage.input_tokens and not usage.summed:  # a sum over several steps is not the size of a prompt
            details["tokenport.context.utilization"] = usage.input_tokens / event.model.limits.input
            if event.estimate is not None:
                details["tokenport.estimate.ratio"] = event.estimate / usage.input_tokens
            self._record(details, labels | {"tokenport.count.method": details.get("tokenport.count.method")})
        if self._report_calls:
            for kind, tokens in (("input", usage.input_tokens), ("output", usage.output_tokens)):
                self._record({"gen_ai.client.token.usage": tokens}, labels | {"gen_ai.token.type": kind})
        reasons = None if reply.stop_reason == "other" else [reply.stop_reason]
        details |= {"gen_ai.response.id": reply.id, "gen_ai.response.finish_reasons": reasons}
        self._finish(event, labels, details | _usage("gen_ai", usage), is_call=True)

    def _record(self, figures: Attributes, labels: Attributes) -> None:
        """Record each figure that is known and has a histogram of its name."""
        for name in present(**figures).keys() & self._histograms.keys():
            self._histograms[name].record(figures[name], present(**labels))

    def _finish(self, event: Event, labels: Attributes, details: Attributes, is_call: bool = False) -> None:
        """Record the duration, and make the span. That is dated back, as the work is over by now."""
        if is_call and not self._report_calls:
            return
        duration = "gen_ai.client.operation.duration" if is_call else "tokenport.operation.duration"
        self._record({duration: event.seconds}, labels)
        name, end = f"{labels['gen_ai.operation.name']} {event.model.model_id}", time.time_ns()
        kind = trace.SpanKind.CLIENT if is_call else trace.SpanKind.INTERNAL
        attributes, start = present(**labels | details), end - int(event.seconds * 1e9)
        span = self._tracer.start_span(name, kind=kind, attributes=attributes, start_time=start)
        if isinstance(event, FailureEvent):
            span.set_status(trace.StatusCode.ERROR)
        span.end(end)


def _labels(event: Event, operation: str) -> Attributes:
    is_gemini = operation == "generate" and getattr(event.model.format, "name", "") == GEMINI
    return {
        "gen_ai.operation.name": "generate_content" if is_gemini else _NAMES["operations"][operation],
        "gen_ai.provider.name": _NAMES["providers"].get(event.model.platform, event.model.platform),
        "gen_ai.request.model": event.model.model_id,
    }


def _size(event: Event, count: TokenCount) -> Attributes:
    window = event.model.limits.input
    return {
        "tokenport.count.tokens": int(count),
        "tokenport.count.low": count.low,
        "tokenport.count.high": count.high,
        "tokenport.count.method": count.method,
        "tokenport.context.window": window,
        "tokenport.context.utilization": count / window,
    }


def _usage(prefix: str, usage: Usage | None) -> Attributes:
    return {f"{prefix}.usage.{name}": getattr(usage, field, None) for field, name in _NAMES["usage"].items()}

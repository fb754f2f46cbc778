"""`AdapterConformance`: the checks that every adapter passes.

A check that fails says what it saw, and adds the advice that checks.toml has under its assertion's name.
`prompts` holds the requests that the checks make, and `harness` the failing server and the fixtures.
"""

import logging
import pickle
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any, TypeAlias

import pytest

from tokenport import errors
from tokenport.json_values import parse_json
from tokenport.messages import Message, Reply, Request, TextDelta, ToolCallDelta, ToolChoice, ToolResult
from tokenport.model import Model, counter_of
from tokenport.testing.conformance import harness, prompts
from tokenport.testing.conformance.harness import FAILURES, KEY, QUICK_FAILURES, Harness, Run, Server, needs
from tokenport.testing.conformance.prompts import PARTS, QUESTION, WEATHER, Contrast

__all__ = ["AdapterConformance"]

_SHORT_SECONDS = 0.05
_ENOUGH_FOR_USAGE = 32
_USAGE_TOLERANCE = 0.1

_Ways: TypeAlias = dict[str, Callable[[Request], Any]]


class AdapterConformance(Harness):
    """Subclass this in a pytest file: declare `capabilities`, and define `make_model` and `point_at`.

    Good answers are replayed from your cassettes. Failures come from a loopback server.
    """

    # Without the provider

    def test_capabilities_match_the_hooks(self) -> None:
        model = self.make_model()
        for capability, hook in harness.HOOKS.items():
            is_implemented = getattr(type(model), hook) is not getattr(Model, hook)
            if self._has(capability) and not is_implemented:
                pytest.fail(f"{capability!r} is declared: implement {hook}, or remove it.", pytrace=False)
            if capability == "limits":  # its hook may answer None, and needs no format
                continue
            if is_implemented and not self._has(capability):
                pytest.fail(f"{hook} would go unchecked: add {capability!r} to capabilities.", pytrace=False)
            if is_implemented and not model.format:
                pytest.fail(f"{hook} needs a format: set one.", pytrace=False)

    def test_options_reach_the_base_class(self) -> None:
        model = self.make_model(**harness.OPTIONS)
        for name, value in harness.OPTIONS.items():
            if getattr(model, name) != value:
                self._fail("option", f"{name}={value!r} was lost.", name)

    def test_offline_it_knows_its_window_and_makes_no_request(
        self, failing_server: Server, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setenv("TOKENPORT_OFFLINE", "1")
        model = self.make_model()
        model.count_tokens(QUESTION)
        if model.limits.source == "default" and not self._has("limits"):
            self._fail("known_window", f"The window of {model.model_id!r} is unknown.")
        if failing_server.requests:
            self._fail("no_request_offline", "The model made a request with TOKENPORT_OFFLINE set.")

    def test_every_part_raises_the_offline_count(self) -> None:
        self._check_growth("offline_growth", self.make_model(counting=("local", "heuristic")).count_tokens)

    def test_every_part_is_sent_or_noted(self, failing_server: Server, run_async: Run) -> None:
        model = self.make_model(max_retries=0)
        if model.format is None:
            pytest.skip("the adapter has no format, so it sends nothing")
        written = self._parts_written(model)

        def received(call: Callable[[Request], object], request: Request) -> list[bytes]:
            failing_server.requests = []
            harness.outcome_of(call, request)
            return failing_server.requests

        for way, call in self._ways(model, run_async, "generate", "stream", "native_count").items():
            if way == "acount_tokens":  # another check compares it with count_tokens
                continue
            if received(call, PARTS["user_text"].one) == received(call, PARTS["user_text"].other):
                continue  # the adapter must first sign in or open a session, so the server sees no prompt
            # On many servers, no setting changes the prompt, so a counter need not send any.
            unread = {*prompts.SETTINGS, *model.native_omits} if way == "count_tokens" else set()
            for name, part in written.items():
                first = not part.fields <= unread and received(call, part.one)  # empty if it was refused
                if first and first == received(call, part.other):
                    self._fail("part_sent", f"{way} drops {name} from the body that it is given.", name)

    def test_it_can_be_pickled_after_use(self, failing_server: Server) -> None:
        model = self.make_model(max_retries=0)
        count = model.count_tokens(QUESTION)
        if self._has("generate"):
            failing_server.outcome("http_404", model.generate, QUESTION)
        copy = harness.outcome_of(lambda: pickle.loads(pickle.dumps(model)))
        if not isinstance(copy, Model):
            self._fail("pickled", f"The model cannot be pickled ({copy!r}).")
        elif copy.count_tokens(QUESTION) != count:
            self._fail("pickled", "A pickled model counts differently.")

    # With good answers

    @needs("native_count")
    def test_every_part_raises_the_native_count(self, answering_model: Model) -> None:
        self._check_growth("native_growth", lambda each: self._native(answering_model.count_tokens(each)))

    @needs("native_count")
    def test_the_async_count_is_the_same(self, answering_model: Model, run_async: Run) -> None:
        ways = self._ways(answering_model, run_async, "native_count")
        one, other = (self._native(count(QUESTION)) for count in ways.values())
        if one != other:
            self._fail("async_count", f"count_native gave {one} and acount_native {other}.")

    @needs("native_count", "generate or stream")
    def test_the_count_agrees_with_the_usage(self, answering_model: Model, run_async: Run) -> None:
        request = prompts.weighty_request(tools=self._has("tools"))
        count = self._native(answering_model.count_tokens(request))
        way, call = next(iter(self._ways(answering_model, run_async, "generate", "stream").items()))
        used = self._input_tokens(way, self._reply(way, call(request)))
        if used and abs(count - used) > _USAGE_TOLERANCE * used:
            self._fail("count_is_usage", f"The count is {count}, but generating used {used} input tokens.")

    @needs("limits")
    def test_limits_come_from_the_provider(self, answering_model: Model) -> None:
        if (source := answering_model.refresh_limits().source) != "provider":
            self._fail("limits", f"After refresh_limits, the limits' source is {source!r}.")

    @needs("generate or stream")
    def test_replies_have_text_and_usage(self, answering_model: Model, run_async: Run) -> None:
        inputs = {}
        for way, call in self._ways(answering_model, run_async, "generate", "stream").items():
            reply = self._reply(way, call(QUESTION))
            inputs[way] = self._input_tokens(way, reply)
            if not reply.text:
                self._fail("reply_text", f"{way} gave the text '', not an answer.")
            if reply.stop_reason != "end_turn":
                self._fail("stop_reason", f"{way} gave the stop reason {reply.stop_reason!r} for an answer.")
        if len(set(inputs.values()) - {None}) > 1:
            self._fail("same_usage", f"One request used different input tokens: {inputs}.")

    @needs("stream")
    def test_a_stream_that_is_cut_short_is_an_error(self, answering_model: Model, monkeypatch: Any) -> None:
        events = list(answering_model.send_stream(answering_model.render(QUESTION).body))
        opening = events[:1] if len(events) > 1 else []
        monkeypatch.setattr(answering_model, "send_stream", lambda body: iter(opening))
        outcome = harness.outcome_of(lambda: list(answering_model.stream(QUESTION)))
        if not isinstance(outcome, errors.UnavailableError):
            self._fail("cut_stream", f"A stream that ended early gave {outcome!r}.")

    @needs("tools", "generate or stream")
    def test_a_tool_is_called_and_answered(self, answering_model: Model, run_async: Run) -> None:
        request = prompts.weather_request()
        ways = self._ways(answering_model, run_async, "generate", "stream")
        for way in filter(self._has, ("generate", "stream")):
            reply = self._reply(way, ways[way](replace(request, tool_choice=ToolChoice("required"))))
            message, calls, stop = reply.message, reply.message.tool_calls, reply.stop_reason
            if not calls or any(call.name != WEATHER.name or "city" not in call.arguments for call in calls):
                self._fail("tool_is_called", f"{way} gave {message!r}, not a call to get_weather.")
            if calls and stop != "tool_use":
                self._fail("tool_stop_reason", f"{way} gave a tool call with the stop reason {stop!r}.")
        if not calls:
            return
        results = Message("user", [ToolResult(call.id, prompts.REPORT) for call in calls])
        answered = replace(request.append(message, results), max_output_tokens=_ENOUGH_FOR_USAGE)
        answer = self._reply(way, ways[way](answered))
        after, before = self._input_tokens(way, answer), self._input_tokens(way, reply)
        if after and before and (added := after - before) < len(prompts.REPORT.split()):
            self._fail("result_sent", f"A tool's call and result added only {added} tokens.", "tool_result")

    # With failures

    @needs("native_count")
    def test_a_failed_count_falls_back_with_a_note(self, failing_server: Server, run_async: Run) -> None:
        for failures, seconds in ((QUICK_FAILURES, 60), (["silence"], _SHORT_SECONDS)):
            model = self.make_model(max_retries=0, count_timeout=seconds)
            ways = self._ways(model, run_async, "native_count")
            for failure, (way, call) in product(failures, ways.items()):
                count = failing_server.outcome(failure, call, QUESTION)
                notes, expected = list(getattr(count, "notes", ())), FAILURES[failure]
                if not any(note.code in expected.notes for note in notes):
                    seen = f"After {expected.name}, {way} gave {count!r} with the notes {notes}"
                    self._fail("fallback", f"{seen}, not a fallback noted {expected.notes[0]!r}.", failure)

    @needs("generate or stream")
    def test_a_failed_generation_raises_the_right_error(self, failing_server: Server, run_async: Run) -> None:
        ways = self._ways(self.make_model(max_retries=0), run_async, "generate", "stream")
        self._check_errors(failing_server, ways, QUICK_FAILURES)

    @needs("generate or stream")
    def test_the_timeout_holds(self, failing_server: Server, run_async: Run) -> None:
        model = self.make_model(max_retries=0, timeout=_SHORT_SECONDS)
        self._check_errors(failing_server, self._ways(model, run_async, "generate", "stream"), ["silence"])

    @needs("limits")
    def test_failed_limits_raise_the_right_error(self, failing_server: Server) -> None:
        # There is no prompt to overflow, and the other two may only mean that the provider cannot say.
        failures = [name for name in QUICK_FAILURES if name not in ("overflow", "http_404", "web_page")]
        model = self.make_model(max_retries=0)
        self._check_errors(failing_server, {"refresh_limits": lambda _: model.refresh_limits()}, failures)

    def test_the_key_is_never_shown(self, failing_server: Server, run_async: Run, caplog: Any) -> None:
        if not self.key_variable:
            pytest.skip("key_variable is not set, so there is no key to look for")
        caplog.set_level(logging.DEBUG, "tokenport")
        model = self.make_model(max_retries=0)
        for way, call in self._ways(model, run_async, "generate", "stream", "native_count", "limits").items():
            outcome = failing_server.outcome("http_401", call, QUESTION)
            if KEY in f"{outcome} {outcome!r} {getattr(outcome, 'notes', '')}":
                self._fail("key_in_errors", f"The server repeated the key, and {way} showed it.")
        if any(KEY in each.getMessage() for each in caplog.records if each.name.startswith("tokenport")):
            self._fail("key_in_log", "The key was logged.")
        if KEY in f"{model} {model!r}":
            self._fail("key_in_repr", "The model's repr shows the key.")

    # What several checks share

    def _ways(self, model: Model, run: Run, *capabilities: str) -> _Ways:
        """Each way to call the provider, for those of the capabilities that are declared.

        A way to generate gives a list of its events, which ends with the reply.
        """

        def afresh() -> Model:
            counter_of(model).memory.forget()  # or a count or an outage that it remembers saves the call
            return model

        async def astream(request: Request) -> list[object]:
            return [event async for event in model.astream(request)]

        ways: list[tuple[str, str, Callable[[Request], object]]] = [
            ("generate", "generate", lambda request: [model.generate(request)]),
            ("generate", "agenerate", lambda request: [run(model.agenerate(request))]),
            ("stream", "stream", lambda request: list(model.stream(request))),
            ("stream", "astream", lambda request: run(astream(request))),
            ("native_count", "count_tokens", lambda request: afresh().count_tokens(request)),
            ("native_count", "acount_tokens", lambda request: run(afresh().acount_tokens(request))),
            ("limits", "refresh_limits", lambda request: model.refresh_limits()),
        ]
        return {way: call for need, way, call in ways if need in capabilities and self._has(need)}

    def _check_growth(self, assertion: str, count: Callable[[Request], int]) -> None:
        pairs = prompts.growing_requests(tools=self._has("tools"), images=self._has("images"))
        for part, (less, more) in pairs.items():
            if (before := count(less)) >= (after := count(more)):
                self._fail(assertion, f"More in {part} took the count from {before} to {after}.", part)

    def _check_errors(self, server: Server, ways: _Ways, failures: list[str]) -> None:
        for (way, call), failure in product(ways.items(), failures):
            outcome, expected = server.outcome(failure, call, QUESTION), FAILURES[failure]
            if not isinstance(outcome, getattr(errors, expected.error)):
                seen = f"After {expected.name}, {way} gave {outcome!r}, not {expected.error}."
                self._fail(expected.advice, seen, failure)
            elif isinstance(outcome, errors.RateLimitError) and outcome.retry_after != harness.RETRY_AFTER:
                self._fail("retry_after", f"{way} lost the Retry-After header of {expected.name}.")

    def _parts_written(self, model: Model) -> dict[str, Contrast]:
        """The parts that the model's format writes into a body. It must note the loss of any other."""
        usual_notes, written = set(model.render(prompts.PLAIN).notes), {}
        for name, part in PARTS.items():
            is_idle = part.fields <= prompts.REPLY_SETTINGS and not self._has("generate or stream")
            if is_idle or (part.within and part.within not in written):
                continue
            try:
                one, other = model.render(part.one), model.render(part.other)
            except errors.TokenportError:  # a refusal hides nothing
                continue
            if one.body != other.body:
                written[name] = part
                continue
            codes = {note.code for note in set(one.notes) - usual_notes}
            if counter_of(model).prepare(part.one)[0] != counter_of(model).prepare(part.other)[0]:
                # The part is still there after `prepare`, so notes about repairs do not excuse its loss.
                codes = {code for code in codes if not code.endswith(("_changed", "_moved", "_renamed"))}
            if not codes:
                self._fail("part_written", f"The format drops {name}, with no note.", name)
        return written

    def _native(self, count: Any) -> int:
        if count.method != "native":
            self._fail("native", f"The count is {count.method}, not native: {list(map(str, count.notes))}.")
        return int(count)

    def _input_tokens(self, way: str, reply: Reply) -> int | None:
        """The input that a reply reports. `None` only if its lack is waived."""
        if (usage := reply.usage) and usage.input_tokens and usage.output_tokens:
            return usage.input_tokens
        self._fail("stream_usage" if "stream" in way else "usage", f"{way} reported the usage {usage}.")
        return None

    def _reply(self, way: str, events: list[object]) -> Reply:
        """The reply, which a stream's deltas must add up to."""
        *deltas, reply = events
        if not isinstance(reply, Reply):
            pytest.fail(f"{way} ended with {reply!r}: have the format's reader give a Reply.", pytrace=False)
        if "stream" not in way:
            return reply
        if (text := "".join(delta.text for delta in deltas if isinstance(delta, TextDelta))) != reply.text:
            self._fail("text_deltas", f"{way} yielded {text!r}, but its reply says {reply.text!r}.")
        pieces = [delta for delta in deltas if isinstance(delta, ToolCallDelta)]
        for index, call in enumerate(reply.message.tool_calls):
            text = "".join(piece.arguments for piece in pieces if piece.index == index)
            if parse_json(text or "{}") != call.arguments:
                self._fail("call_deltas", f"{way} yielded the arguments {text!r}, but replied {call!r}.")
        return reply

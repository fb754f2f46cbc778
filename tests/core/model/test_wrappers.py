"""Models that wrap another, or that count in a way of their own."""

import asyncio
import copy
import pickle

import pytest

from tokenport import (
    ContextManager,
    InputError,
    Message,
    Model,
    Offload,
    Request,
    Usage,
    WrapperModel,
    get_model,
)
from tokenport.testing import FakeModel

RELEASED_METHODS = (
    "refresh_limits estimate_utilization fits count_tokens acount_tokens count_part attach_usage "
    "project_tokens aproject_tokens render generate agenerate stream astream"
)
HISTORY = [Message(("user", "assistant")[n % 2], f"turn {n}: " + "地图 word " * 40) for n in range(41)]


class Wrapper(Model):
    def __init__(self, inner):
        super().__init__(inner.model_id)
        self.inner = inner


for name in RELEASED_METHODS.split():
    setattr(Wrapper, name, lambda self, *args, _name=name, **kw: getattr(self.inner, _name)(*args, **kw))


@pytest.mark.parametrize("model_id", ["gpt-4o", "claude-haiku-4-5"])
def test_a_wrapper_fits_as_the_model_inside_does(model_id):
    inner = get_model(model_id, counting=["local"], context_window_limit=2_000)
    expected = ContextManager(inner).fit(HISTORY)
    assert expected.actions
    for wrapper in Wrapper(inner), WrapperModel(inner), WrapperModel(Wrapper(WrapperModel(inner))):
        manager = ContextManager(wrapper)
        for fit in manager.fit(HISTORY), asyncio.run(manager.afit(HISTORY)):
            assert (fit.request, fit.actions) == (expected.request, expected.actions)
            assert repr((fit.before, fit.after)) == repr((expected.before, expected.after))


@pytest.mark.parametrize("window", [2_000, 400_000])
def test_a_subclass_that_hides_its_model_is_fitted_through_its_public_methods(window):
    inner = get_model("gpt-4o", counting=["local"], context_window_limit=window)
    methods = {name: staticmethod(getattr(inner, name)) for name in RELEASED_METHODS.split()}
    fit = ContextManager(type("Hiding", (Model,), methods)("unknown")).fit(HISTORY)
    assert inner.fits(inner.count_tokens(fit.request))
    assert bool(fit.actions) == (window == 2_000)


def test_a_model_that_a_subclass_only_keeps_is_not_taken_for_the_one_it_wraps():
    class Careful(Model):
        def count_part(self, part):
            return super().count_part(part)

        def fits(self, count, output_tokens=0):
            return super().fits(count, output_tokens)

    model = Careful("gpt-4o")
    model.summarizer = get_model("gemini-2.5-flash")
    assert (model.context_window_limit, model.fits(500_000)) == (128_000, False)


def test_a_fit_keeps_to_an_override_of_fits_at_any_depth():
    class Capped(WrapperModel):
        def fits(self, count, output_tokens=0):
            return super().fits(count, output_tokens) and count <= 2_000

    inner = get_model("gpt-4o", counting=["local"])
    for model in Capped(inner), WrapperModel(Capped(inner)):
        fit = ContextManager(model).fit(HISTORY)
        assert fit.before > 2_000 >= fit.after
        assert (model.fits(fit.before), model.fits(fit.after)) == (False, True)


def test_a_wrapper_sees_only_the_callers_own_text():
    parts = []

    class Logged(WrapperModel):
        def count_part(self, part):
            parts.append(part)
            return super().count_part(part)

    ContextManager(Logged(FakeModel())).fit("hi")
    assert [part for part in parts if "hi" not in repr(part)] == []


def test_a_wrapper_passes_on_every_call_and_attribute():
    inner = FakeModel(["a", "b", "c", "d"], context_window_limit=100)
    wrapper = WrapperModel(inner)

    async def last(events):
        return [event async for event in events][-1]

    replies = [
        wrapper.generate("hi"),
        asyncio.run(wrapper.agenerate("hi")),
        list(wrapper.stream("hi"))[-1],
        asyncio.run(last(wrapper.astream("hi"))),
    ]
    assert [reply.text for reply in replies] == list("abcd")
    assert (wrapper.wrapped, wrapper.model_id, wrapper.platform) == (inner, "fake", "fake")
    assert wrapper.requests is inner.requests
    assert (wrapper.estimate_utilization(50), wrapper.truncate_text("a" * 9, 1)) == (0.5, "aaaa")
    assert repr(wrapper) == "WrapperModel(FakeModel('fake'))"
    with pytest.raises(InputError, match="wrapped: expected Model, got str"):
        WrapperModel("gpt-4o")


def test_a_wrappers_own_window_leaves_the_wrapped_model_as_it_was():
    wrapper = WrapperModel(get_model("gpt-4o"))
    wrapper.context_window_limit = 10
    for each in wrapper, copy.deepcopy(wrapper), pickle.loads(pickle.dumps(wrapper)):
        assert (each.fits(11), each.wrapped.context_window_limit) == (False, 128_000)


def test_a_wrappers_count_serves_async_counts_and_projections_and_each_is_reported_once():
    class Padded(WrapperModel):
        def count_tokens(self, messages, **fields):
            return super().count_tokens(messages, **fields) + 5

    seen = []
    model = WrapperModel(Padded(FakeModel(on_event=seen.append)))
    counts = [
        model.count_tokens("four"),
        model.project_tokens("four"),
        asyncio.run(model.acount_tokens("four")),
        asyncio.run(model.aproject_tokens("four")),
    ]
    assert (counts, len(seen)) == ([6] * 4, 4)


class Doubling(FakeModel):
    def count_tokens(self, messages, **fields):
        return 2 * super().count_tokens(messages, **fields)


def test_a_fit_goes_by_an_overridden_count():
    model = Doubling(context_window_limit=4_000)
    manager = ContextManager(model, [Offload.drop().when(utilization=0.9)])
    for fit in manager.fit(HISTORY), asyncio.run(manager.afit(HISTORY)):
        assert fit.before == model.count_tokens(HISTORY) > 4_000
        assert model.count_tokens(fit.request) <= 4_000


def test_a_projection_counts_what_was_added_by_the_override_and_is_reported_once():
    seen = []
    model = Doubling(on_event=seen.append)
    reply = model.attach_usage(Message("assistant", "four"), Usage(input_tokens=50, output_tokens=1), "four")
    count = model.project_tokens(Request("four").append(reply).append(Message("user", "four" * 10)))
    assert (count, count.method) == (50 + 1 + 20, "projected")
    assert [event.count for event in seen] == [count]


def test_an_override_may_itself_project():
    class Projecting(FakeModel):
        def count_tokens(self, messages, **fields):
            return self.project_tokens(messages, **fields)

    assert Projecting().count_tokens("four") == Projecting().project_tokens("four") == 1

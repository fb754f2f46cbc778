"""What holds for every fit, over random histories and pipelines in all five formats."""

import copy
import random
from collections import Counter

import pytest

from tests.core.context.histories import words
from tests.core.formats.validity import assert_valid
from tests.media import png
from tokenport import (
    ContextManager,
    ContextOverflowError,
    Image,
    Message,
    Offload,
    Reasoning,
    Request,
    Text,
    Tool,
    ToolCall,
    ToolResult,
    get_model,
)
from tokenport.catalog import lookup
from tokenport.context.selection import references_in
from tokenport.context.stores import walk
from tokenport.testing import FakeModel

MODELS = [
    "anthropic:claude-opus-5-5",
    "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "gemini:gemini-3-flash-preview",
    "openai-chat:gpt-4o",
    "openai:gpt-5",
]
TOOLS = [Tool(name, f"The {name} tool.", {"type": "object", "properties": {}}) for name in ("search", "read")]
TARGETS = ["everything", "tool_results", "failed_results", "user_text", "assistant_text", "media"]


def random_history(rng, model):
    labels = iter(range(10**6))
    messages = []

    def text():
        return words(rng.choice([8, 40, 150, 500]), f"text {next(labels)}")

    def add(role, content):
        messages.append(Message(role, content, pinned=rng.random() < 0.04))

    def reasoning():
        made_by = {"model": lookup(model.model_id).id, "format": model.format.name}
        return [Reasoning(f"Thought {next(labels)}.", signature="c2ln", **made_by)] * (rng.random() < 0.4)

    for _ in range(rng.randint(1, 5)):
        if messages:
            add("assistant", [*reasoning(), text()])
        add("user", [text(), *[Image(png(300, 200 + next(labels)))] * (rng.random() < 0.2)])
        for _ in range(rng.randint(0, 3)):
            calls = [
                ToolCall(f"call_{next(labels)}", rng.choice(TOOLS).name) for _ in range(rng.randint(1, 3))
            ]
            add("assistant", [*reasoning(), *calls])
            results = [ToolResult(call.id, text(), is_error=rng.random() < 0.2) for call in calls]
            for content in results if rng.random() < 0.3 else [results]:
                add("user", content)
    return Request(messages, system="Be exact.", tools=TOOLS)


def random_pipeline(rng):
    """Return strategies, how many newest messages they all preserve, and whether one aims at user text."""
    preserve_recent, aims = (
        rng.choice([0, 1, 3, 0.4]),
        [rng.choice(TARGETS) for _ in range(rng.randint(0, 3))],
    )
    strategies = []
    for what in [*aims, "everything"]:
        method = rng.choice([Offload.truncate, Offload.summarize, Offload.drop])
        threshold, utilization = (
            {"threshold": rng.choice([60, 300])},
            {"utilization": rng.choice([0, 0.3, 0.6, 0.9])},
        )
        conditions = rng.choice([threshold, utilization, utilization, threshold | utilization])
        strategies.append(method(what).when(**conditions, preserve_recent=preserve_recent))
    rng.shuffle(strategies)
    return strategies, int(preserve_recent), "user_text" in aims


def blocks(parts):
    return [block for part in parts for block in (part.content if isinstance(part, Message) else [part])]


def without_reasoning(message):
    return [block for block in message.content if not isinstance(block, Reasoning)]


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_fit_keeps_every_invariant(name):
    acted = 0
    for seed in range(40):
        rng = random.Random(f"{name} {seed}")
        model = get_model(name, counting=["local"], context_window_limit=rng.choice([4_000, 8_000]))
        request = random_history(rng, model)
        strategies, preserved, may_shrink_prompts = random_pipeline(rng)
        manager = ContextManager(model, strategies, summarizer=FakeModel(lambda request: "A summary."))
        untouched = copy.deepcopy(request)
        try:
            result = manager.fit(request)
        except ContextOverflowError:
            assert not model.fits(model.count_tokens(request)), seed
            continue
        finally:
            assert request == untouched, seed
        acted += bool(result.actions)
        fitted, traits = result.request, lookup(model.model_id).traits

        assert model.fits(model.count_tokens(fitted)), seed
        assert (fitted.system, fitted.tools) == (request.system, request.tools), seed
        assert_calls_keep_their_results(fitted)
        assert_protected_messages_stay(request, fitted, preserved, may_shrink_prompts)
        assert_nothing_is_lost(
            request, fitted, [action.reference for action in result.actions], manager.store
        )
        assert_valid(model.render(fitted).body, model.format.name, traits)
        if traits.reasoning_bound_to_prefix:
            assert_reasoning_follows_an_unchanged_prefix(request, fitted)
        assert manager.fit(fitted).request == fitted, seed
    assert acted >= 20


def assert_calls_keep_their_results(fitted):
    open_calls = set()
    for message in fitted.messages:
        assert message.tool_results or not open_calls
        for result in message.tool_results:
            open_calls.remove(result.call_id)
        open_calls |= {call.id for call in message.tool_calls}
    assert not open_calls


def assert_protected_messages_stay(request, fitted, preserved, may_shrink_prompts):
    prompts = [m for m in request.messages if m.role == "user" and isinstance(m.content[0], Text)]
    protected = [m for m in request.messages if m.pinned]
    protected += request.messages[len(request.messages) - preserved :]
    protected += [] if may_shrink_prompts else [prompts[0], prompts[-1]]
    kept = [without_reasoning(message) for message in fitted.messages]
    assert [message for message in protected if without_reasoning(message) not in kept] == []
    assert may_shrink_prompts or fitted.messages[0] == prompts[0]


def assert_nothing_is_lost(request, fitted, references, store):
    records = walk(store, references_in(fitted.messages))
    assert None not in records.values()
    reachable = blocks(fitted.messages) + blocks(part for each in records.values() for part in each.content)
    lost = Counter(blocks(request.messages)) - Counter(reachable)
    # Removed reasoning leaves no marker, so only its action leads to it.
    stored = blocks(part for record in walk(store, references).values() for part in record.content)
    assert all(isinstance(block, Reasoning) and block in stored for block in lost)


def assert_reasoning_follows_an_unchanged_prefix(request, fitted):
    for index, message in enumerate(fitted.messages):
        if without_reasoning(message) != list(message.content):
            assert fitted.messages[:index] == request.messages[:index]

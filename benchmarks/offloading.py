"""A tool-heavy agent's thousand turns in a small window: python -m benchmarks.offloading

No provider is called. The replies are scripted, and their usage is the model's own offline count, so this
measures the pipeline and not the accuracy of counts.
"""

import json
import random
import statistics
import sys
import time
from functools import partial
from itertools import product

from benchmarks.workload import seconds, tenfold_ratio, text, verdict
from tokenport import (
    ContextManager,
    MemoryStore,
    Message,
    Request,
    Tool,
    ToolCall,
    ToolResult,
    Usage,
    get_model,
)
from tokenport.context.selection import references_in
from tokenport.context.stores import walk
from tokenport.testing import FakeModel

TURNS = 1_000
WINDOW = 32_000
OUTPUT = 1_000
PROVIDERS = ("anthropic:claude-sonnet-5-5", "openai:gpt-6.1-sol")
TOOLS = [
    Tool(name, f"The {name} tool.", {"type": "object", "properties": {"query": {"type": "string"}}})
    for name in ("search", "read_file", "run_tests")
]
rng = random.Random(0)


def agent_turn(turn):
    """The model's reply and what answers it: mostly tool calls, with results from a line to 15,000 tokens."""
    if turn % 25 == 24:
        return Message("assistant", text(rng, 800)), Message("user", text(rng, 400))
    calls = [
        ToolCall(f"call_{turn}_{index}", rng.choice(TOOLS).name, {"query": text(rng, 40)})
        for index in range(rng.choice([1, 1, 1, 2, 3]))
    ]
    sizes = rng.choices([200, 1_000, 4_000, 20_000, 60_000], weights=[30, 35, 20, 12, 3], k=len(calls))
    results = [ToolResult(call.id, text(rng, size)) for call, size in zip(calls, sizes, strict=True)]
    return Message("assistant", [text(rng, 150), *calls]), Message("user", results)


def long_run():
    store = MemoryStore()
    models = [get_model(name, counting=("local",), context_window_limit=WINDOW) for name in PROVIDERS]
    managers = [ContextManager(model, store=store) for model in models]
    tools = [*TOOLS, managers[0].retrieval_tool]
    request = Request("Find the fault.", system=text(rng, 2_000), tools=tools, max_output_tokens=OUTPUT)
    written, sent = list(request.messages), ()
    overflows, unchanged, times = 0, 0, []
    for turn in range(TURNS):
        manager = managers[2 * turn // TURNS]
        start = time.process_time()
        request = manager.fit(request).request
        times.append(time.process_time() - start)

        count = manager.model.count_tokens(request)
        overflows += count + OUTPUT > WINDOW
        unchanged += request.messages[: len(sent)] == sent
        sent = request.messages
        reply, answer = agent_turn(turn)
        written += [reply, answer]
        usage = Usage(input_tokens=count, output_tokens=manager.model.count_part(reply))
        request = request.append(manager.model.attach_usage(reply, usage, request), answer)

    print(f"{TURNS:,} turns: a fit takes {statistics.median(times) * 1e3:.1f} ms at the median,", end=" ")
    print(f"{statistics.mean(times) * 1e3:.1f} ms on average")
    return [
        verdict("overflows", overflows, 0),
        verdict("blocks that cannot be retrieved", len(blocks(written) - reachable(request, store)), 0),
        # Results arrive whole, so the room that a cut frees here lasts for about six turns.
        verdict("share of turns with an unchanged prefix", unchanged / TURNS, 0.75, at_least=True),
    ]


def blocks(parts):
    return {block for part in parts for block in (part.content if isinstance(part, Message) else [part])}


def reachable(request, store):
    """What the final request holds, or leads to through its markers."""
    records = walk(store, references_in(request.messages)).values()
    return blocks(request.messages) | blocks(part for record in records if record for part in record.content)


def history(messages):
    turns = (agent_turn(turn) for turn in range(messages // 2))
    return Request(
        [Message("user", "Find the fault."), *(each for turn in turns for each in turn)], tools=TOOLS
    )


def idle_fit(name):
    model = get_model(name, counting=("local",), context_window_limit=10**7)
    manager = ContextManager(model)
    asked = manager.fit(history(1_000)).request
    reply = model.attach_usage(
        Message("assistant", "Done."), Usage(input_tokens=model.count_tokens(asked)), asked
    )
    request = asked.append(reply, Message("user", "Go on."))
    count, fit = (median_seconds(partial(call, request)) for call in (model.count_tokens, manager.fit))
    return verdict(f"{name}: a fit with nothing to do / a repeated count", fit / count, 3)


def scaling(name):
    manager = ContextManager(get_model(name, counting=("local",), context_window_limit=WINDOW))
    ratio = tenfold_ratio(lambda messages: seconds(partial(manager.fit, history(messages))))
    return verdict(f"{name}: a fit of 10,000 messages / of 1,000", ratio, 12)


class MeasuredStore(MemoryStore):
    def __init__(self):
        super().__init__()
        self.sizes = {}

    def put(self, reference, record):
        self.sizes[reference] = len(record.encode())
        super().put(reference, record)


def as_dicts(turn):
    """A turn as Chat Completions messages."""
    reply, answer = turn
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
        for c in reply.tool_calls
    ]
    results = [
        {"role": "tool", "tool_call_id": r.call_id, "content": r.content[0].text} for r in answer.tool_results
    ]
    said = {"role": "assistant", "content": reply.text, **({"tool_calls": calls} if calls else {})}
    return [said, *(results or [{"role": "user", "content": answer.text}])]


def dict_loop(name, turns, *, is_full):
    """Fit before each turn, given the full history or going on from the last result."""
    summarizer = FakeModel(lambda request: f"Summary {len(summarizer.requests)}. " * 100)
    model = get_model(name, counting=("local",), context_window_limit=16_000)
    manager = ContextManager(model, summarizer=summarizer, store=MeasuredStore())
    history, sent, changes = [{"role": "user", "content": "Find the fault."}], [], 0
    for turn in turns:
        history = [*history, *turn]
        fitted = manager.fit(history, tools=TOOLS).messages
        changes += fitted[: len(sent)] != sent
        history, sent = history if is_full else fitted, fitted
    stored = sum(manager.store.sizes.values())
    return (
        manager,
        history,
        {"summarizer calls": len(summarizer.requests), "prefix changes": changes, "stored bytes": stored},
    )


def full_history(name="openai-chat:gpt-5.4-mini"):
    turns = [as_dicts(agent_turn(turn)) for turn in range(200)]
    manager, history, full = dict_loop(name, turns, is_full=True)
    *_, going_on = dict_loop(name, turns, is_full=False)
    print(
        f"200 turns of dicts, {len(json.dumps(history)):,} bytes:", *(f"{v:,} {k};" for k, v in full.items())
    )
    verdicts = [
        verdict(f"full history / going on: {cost}", full[cost] / going_on[cost], 1.2) for cost in full
    ]

    # The same turns ten times over, so that the two runs differ in length and not in their mix of sizes.
    *_, short = dict_loop(name, turns[:100], is_full=True)
    longer = [relabelled(turn, round) for round in range(10) for turn in turns[:100]]
    long_manager, long_history, tenfold = dict_loop(name, longer, is_full=True)
    growth = tenfold["stored bytes"] / short["stored bytes"]
    verdicts.append(verdict("stored bytes of 1,000 turns / of 100", growth, 12))
    verdicts += [nothing_new(manager, history), nothing_new(long_manager, long_history)]
    for preset, window in product(("default", "economy"), (16_000, 1_000_000)):
        print(f"{preset}, in a window of {window:,}, first fitted in one go")
        manager = ContextManager(get_model(name, counting=("local",), context_window_limit=window), preset)
        verdicts.append(nothing_new(manager, history))
    return verdicts


def nothing_new(manager, history):
    calls = (
        lambda: manager.model.count_tokens(history, tools=TOOLS),
        lambda: manager.fit(history, tools=TOOLS).messages,
    )
    count, fit = map(median_seconds, calls)
    print(f"{len(history):,} dicts: a count takes {count * 1e3:.1f} ms, and a fit {fit * 1e3:.1f} ms")
    return verdict(f"{len(history):,} dicts: a fit with nothing new / a count", fit / count, 3)


def median_seconds(call):
    """Repeated on its own, and not in turns with another, so that a count has its caches at their warmest."""
    return statistics.median(seconds(call) for _ in range(21))


def relabelled(turn, round):
    """With other call ids, since equal results would be stored only once."""
    return json.loads(json.dumps(turn).replace('"call_', f'"call_{round}_'))


def main():
    sys.exit(not all([*long_run(), *map(idle_fit, PROVIDERS), *map(scaling, PROVIDERS), *full_history()]))


if __name__ == "__main__":
    main()

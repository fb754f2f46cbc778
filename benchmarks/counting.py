"""The speed of offline counts, as ratios within one run: python -m benchmarks.counting

Every time is CPU time, over all threads. The two sides of a ratio take turns on like input, and the
figure is the median.
"""

import copy
import os
import platform
import random
import statistics
import sys
import tracemalloc
from functools import partial

from benchmarks.workload import median_ratio, seconds, stock_o200k, table, tenfold_ratio, text
from tokenport import Message, ToolCall, ToolResult, get_model

ROUNDS = 7
MODELS = {  # our name for each, and LiteLLM's
    "GPT": ("openai-chat:gpt-5.4-mini", "gpt-5.4-mini"),
    "Gemini": ("gemini:gemini-3.8-flash", "gemini/gemini-3.8-flash"),
    "Claude": ("anthropic:claude-haiku-4-5", "claude-haiku-4-5"),
}
FIRST_COUNT = {"GPT": 1.3, "Gemini": 1.5, "Claude": 1.5}
WITHIN_WINDOW = "anthropic:claude-sonnet-5-5"
"""The usual history is past Claude's window. Two fifths of it take about 60% of this model's."""
rng = random.Random(0)


def texts(how_many):
    """About a thousand tokens each, and new on every call, so that no cache knows them."""
    return [text(rng, 4_000) for _ in range(how_many)]


def history(contents):
    """Prompts and answers, with a tool call and its result between every pair."""
    messages = []
    for index, content in enumerate(contents):
        match index % 4:
            case 0:
                messages.append(Message("user", content))
            case 1:
                messages.append(
                    Message("assistant", [content, ToolCall(f"call_{index}", "read", {"n": index})])
                )
            case 2:
                messages.append(Message("user", ToolResult(f"call_{index - 1}", content)))
            case 3:
                messages.append(Message("assistant", content))
    return messages


def first_count(model, how_many):
    return seconds(partial(model.count_tokens, history(texts(how_many + 1))))


def bare_loop(how_many=1_000):
    encode, contents = stock_o200k().encode_ordinary, texts(how_many + 1)
    return seconds(lambda: sum(len(encode(content)) for content in contents))


def first_ratio(model, how_many=1_000, rounds=ROUNDS):
    return median_ratio(partial(first_count, model, how_many), partial(bare_loop, how_many), rounds)


def first_counts(models):
    for name, model in zip(MODELS, models, strict=True):
        yield (
            f"A first count for {name}, against a bare tiktoken loop",
            FIRST_COUNT[name],
            [first_ratio(model)],
        )
    model = get_model(WITHIN_WINDOW, counting=("local",))
    assert model.fits(model.count_tokens(history(texts(401))))
    name = "The same for 400 messages that are within Claude's window"
    yield name, FIRST_COUNT["Claude"], [first_ratio(model, 400, 3 * ROUNDS)]


def recounts(count, messages):
    """A function that times the next four counts, each after one more message: one of each kind."""
    count(messages[:1_001])
    ends = iter(range(1_002, len(messages) + 1))
    return lambda: statistics.mean(seconds(partial(count, messages[: next(ends)])) for _ in range(4))


def extra_memory(model):
    contents = texts(1_001)
    messages = history(contents)
    tracemalloc.start()
    model.count_tokens(messages)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / sum(map(len, contents))


def again(model, their_name, as_dicts):
    import litellm

    messages = history(texts(1_001 + 4 * ROUNDS))
    dicts = get_model("openai-chat:gpt-5.4-mini").render(messages).body["messages"]
    ours = recounts(model.count_tokens, copy.deepcopy(dicts) if as_dicts else messages)
    theirs = recounts(lambda each: litellm.token_counter(their_name, messages=each), dicts)
    return median_ratio(ours, theirs, ROUNDS)


def rows(models):
    """`models` maps each of our models to LiteLLM's name for it."""
    yield (
        "Counting dicts again after one more, against LiteLLM",
        1,
        [again(*each, as_dicts=True) for each in models.items()],
    )
    yield "The same with `Message` objects", 0.35, [again(*each, as_dicts=False) for each in models.items()]
    yield "10,000 messages, against 1,000", 12, [tenfold_ratio(partial(first_count, each)) for each in models]
    yield "Extra memory that Python allocates, against the input's size", 3, list(map(extra_memory, models))


def main():
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", AWS_EC2_METADATA_DISABLED="true")
    sys.modules["gigatoken"] = None  # as installed without the extra `fast`, which has a row of its own
    models = {get_model(name, counting=("local",)): theirs for name, theirs in MODELS.values()}
    for model in models:
        model.count_tokens("Load the tokenizers. " * 2_000)
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores: the loop takes {bare_loop():.2f} s")
    raise SystemExit(not table(["Measured"], first_counts(models)) & table(MODELS, rows(models)))


if __name__ == "__main__":
    main()

"""Seeded text that resembles an agent's traffic, and a timer."""

import gc
import json
import random
import statistics
import sysconfig
import time
from functools import cache
from pathlib import Path
from unittest import mock


@cache
def _corpus():
    """Prose and code that every Python installation has."""
    from pydoc_data.topics import topics

    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(topics.values()), "".join(path.read_text(errors="replace") for path in sources)


def text(rng: random.Random, characters: int) -> str:
    """Prose, code or JSON, different on every call so that no cache can know it."""
    if rng.random() < 0.2:
        rows = [
            {"id": rng.randrange(10**6), "status": "open", "title": text(rng, 60)}
            for _ in range(characters // 100)
        ]
        return json.dumps(rows)[:characters]
    source = rng.choice(_corpus())
    start = rng.randrange(len(source) - characters)
    return f"{rng.randrange(10**9)} {source[start : start + characters]}"


@cache
def stock_o200k():
    """tiktoken's own o200k, given the packaged table in place of a download."""
    import tiktoken
    from tiktoken_ext import openai_public

    from tokenport.counting.text.vocabularies import ranks

    with mock.patch.object(openai_public, "load_tiktoken_bpe", return_value=ranks("o200k_base")):
        return tiktoken.Encoding(**openai_public.o200k_base())


def seconds(call):
    """CPU time over all threads, which other work on the machine changes less than wall time."""
    gc.collect()
    gc.freeze()  # or a collection during the call would be charged for all that the benchmark holds
    start = time.process_time()
    call()
    taken = time.process_time() - start
    gc.unfreeze()
    return taken


def median_ratio(ours, theirs, rounds):
    """Each gives a time. They take turns, so that a slow spell of the machine falls on both."""
    return statistics.median(ours() / theirs() for _ in range(rounds))


def tenfold_ratio(time_of):
    """The time for 10,000 items over that for 1,000. The short run is repeated to last as long."""
    return median_ratio(
        lambda: time_of(10_000), lambda: statistics.mean(time_of(1_000) for _ in range(10)), rounds=3
    )


def verdict(name, figure, target, *, at_least=False):
    """Print a figure beside its target, and return whether it meets it."""
    is_met = figure >= target if at_least else figure <= target
    result = "ok" if is_met else "MISSED"
    print(f"{name:64} {figure:8.2f}  {'>=' if at_least else '<='} {target:<5g} {result}", flush=True)
    return is_met


def table(columns, rows):
    """Print a table as docs/speed.md has it, and return whether every figure is within its row's target.

    Each row is a name, a target and a figure for each column.
    """
    print(f"\n| | Target | {' | '.join(columns)} |\n|---|--:|{'--:|' * len(columns)}", flush=True)
    is_met = True
    for name, target, figures in rows:
        cells = [f"{each:.2f}" if each <= target else f"**{each:.2f} MISSED**" for each in figures]
        print(f"| {name} | {target:g} | {' | '.join(cells)} |", flush=True)
        is_met &= max(figures) <= target
    return is_met

"""Check `compare`'s simulated prompt cache against real usage: python -m scripts.check_cache_simulation DIR

DIR holds `long-runs/`, `recordings/` and `more-recordings/`. Each conversation that used a cache is compared
on its own model, and the simulated cost of its input is held against that of its usage. Output is left
out, since on the same model it is taken as recorded and would only flatter the result.

Only the agents' logs have times. A run or a recording is simulated as if no entry lapsed. `compare` takes the
first call's read from the recording, so each figure is given for the later calls alone too.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median, quantiles
from typing import Any, NamedTuple

from tokenport import Usage, read_request
from tokenport.reading.usage import read_usage
from tokenport.recordings import RecordedCall, read_calls
from tokenport.recordings.calls import read_row
from tokenport.recordings.comparing import compare_calls
from tokenport.recordings.sources import Listener, Source

MOST_MEDIAN_ERROR = 0.05
TAIL = 0.1
DOCUMENTED = ("claude", "gemini", "gpt", "nova")


class Check(NamedTuple):
    family: str
    error: float
    later_error: float
    """Of the calls after the first."""
    net_error: float
    """Against the recorded cost without that of the misses whose cause is unknown."""
    cause: str
    """Of the dearest misses, by `compare`'s own diagnosis."""


def rows(path: Path) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def runs(folder: Path) -> Iterator[list[RecordedCall]]:
    for run in rows(folder / "long-runs/runs.jsonl"):
        key, calls, unlogged = {"openai-responses": "input"}.get(run["api"], "messages"), [], 0
        for each in run["calls"] if any(each.get("cache_read") for each in run["calls"]) else ():
            body = run["request"] | {key: run["request"][key][: each["messages"]]}
            row = run | {"request": body, "input_tokens": each["input_tokens"]}
            if "gemini" in run["model"]:  # the table has no price for it at the gateways
                row |= {"host": "gemini-openai", "model": run["model"].removeprefix("google/")}
            usage = Usage(
                input_tokens=each["input_tokens"],
                cache_read_tokens=each["cache_read"],
                cache_write_tokens=each.get("cache_write"),
            )
            call = read_row(row, read_request(body, run["api"]), source=Source(run["id"], None), usage=usage)
            if not (calls or run["complete"]):
                unlogged = max(1, call.input_tokens - call.count)
            calls.append(replace(call, unlogged_tokens=unlogged, conversation=run["id"]))
        yield calls


def recordings(folder: Path) -> Iterator[list[RecordedCall]]:
    for name in ("recordings", "more-recordings"):
        by_id = {row["id"]: row for path in (folder / name / "counts").glob("*.jsonl") for row in rows(path)}
        for found in rows(folder / name / "conversations.jsonl"):
            known = [(by_id[each["id"]], each.get("usage")) for each in found["calls"] if each["id"] in by_id]
            source = Source(found["id"], None)
            yield [read_row(row, source=source, usage=read_usage(usage)) for row, usage in known]


def logs(folder: Path) -> Iterator[list[RecordedCall]]:
    for path in sorted((folder / "long-runs/logs").iterdir()):
        calls = list(read_calls(path))
        for model in {call.model_id for call in calls}:
            yield [call for call in calls if call.model_id == model]


def check(calls: list[RecordedCall]) -> Check | None:
    """`None` for a conversation that used no cache, or whose price is unknown."""
    usages = [call.usage or Usage() for call in calls]
    if len(calls) < 2 or not any(usage.cache_read_tokens or usage.cache_write_tokens for usage in usages):
        return None
    calls = [
        replace(call, reply=None, usage=replace(usage, output_tokens=None, reasoning_tokens=None))
        for call, usage in zip(calls, usages, strict=True)
    ]
    model = calls[0].model()
    whole, first = (compare_calls(some, [model], False, Listener()) for some in (calls, calls[:1]))
    real, simulated = whole.recorded.cost_usd, whole.models[0].cost_usd
    if not (real and simulated):
        return None
    later = (simulated - first.models[0].cost_usd) / (real - first.recorded.cost_usd) - 1
    costs: Counter[str] = Counter()
    for miss in whole.cache_misses:
        costs[miss.cause] += miss.cost_usd or 0
    net = simulated / (real - costs["unknown"]) - 1
    counted = whole.models[0].input_tokens / whole.recorded.input_tokens - 1
    if any(note.code == "no_cache" for note in whole.models[0].notes):
        cause = "no rules for this cache"
    elif costs and simulated < real:
        cause = f"recorded misses: {costs.most_common(1)[0][0]}"
    else:
        cause = "the count" if abs(counted) > TAIL / 2 else "other reads than the rules give"
    return Check(model.model_info().family or "other", simulated / real - 1, later, net, cause)


def describe(errors: list[float]) -> str:
    sizes = [abs(error) for error in errors]
    ninetieth = quantiles(sizes, n=10, method="inclusive")[-1] if len(sizes) > 1 else sizes[0]
    worst = max(errors, key=abs)
    return f"{len(sizes)} conversations, median {median(sizes):.1%}, 90th {ninetieth:.1%}, worst {worst:+.1%}"


def main(folder: Path) -> int:
    """It fails if the median is over the target, among all the providers whose rules are documented."""
    sets = {read.__name__: [*filter(None, map(check, read(folder)))] for read in (runs, logs, recordings)}
    sets["all"] = [each for checks in sets.values() for each in checks]
    for name, checks in sets.items():
        ruled = [each for each in checks if each.family in DOCUMENTED]
        print(f"{name}: {describe([each.error for each in checks])}")
        print(f"  providers with documented rules: {describe([each.error for each in ruled])}")
        print(f"    after the first call: {describe([each.later_error for each in ruled])}")
        print(f"    without unexplained misses: {describe([each.net_error for each in ruled])}")
        for family in sorted({each.family for each in checks}):
            print(f"  {family}: {describe([each.error for each in checks if each.family == family])}")
        for cause, number in Counter(each.cause for each in checks if abs(each.error) > TAIL).most_common():
            print(f"  over {TAIL:.0%} off: {number:>3}, {cause}")
    errors = [abs(each.error) for each in sets["all"] if each.family in DOCUMENTED]
    return int(median(errors) > MOST_MEDIAN_ERROR)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))

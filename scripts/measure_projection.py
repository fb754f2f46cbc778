"""Measure `project_tokens` on recorded conversations, offline, beside the plain formula.

python -m scripts.measure_projection FOLDER...
"""

import argparse
import json
import statistics
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, pairwise
from pathlib import Path

from tokenport import Model, TokenCount, read_usage
from tokenport.formats import FORMATS
from tokenport.recordings.calls import OFFLINE, read_row


@dataclass(frozen=True)
class Step:
    """One call of a conversation, predicted from the call before it."""

    id: str
    format: str
    host: str
    truth: int
    projected: TokenCount
    plain: int

    def error(self, tokens):
        return 100 * abs(tokens - self.truth) / self.truth


def steps(folder):
    rows = {row["id"]: row for path in (folder / "counts").glob("*.jsonl") for row in _lines(path)}
    for conversation in _lines(folder / "conversations.jsonl"):
        for last_call, next_call in pairwise(conversation["calls"]):
            last, following = read_row(rows[last_call["id"]]), read_row(rows[next_call["id"]])
            yield _step(last, read_usage(last_call["usage"], last.format), following)


@cache
def _model(format_name, platform, model_id, base_model):
    model = Model(model_id, base_model=base_model, counting=OFFLINE)
    model.format, model.platform = FORMATS[format_name], platform
    return model


def _step(last, usage, following):
    def model_of(sample):
        return _model(sample.format, sample.platform, sample.model_id, sample.base_model)

    # The recordings hold requests only, so the reply is the first assistant message that the next one adds.
    messages, known = list(following.request.messages), len(last.request.messages)
    index = next((i for i in range(known, len(messages)) if messages[i].role == "assistant"), None)
    if index is not None:
        messages[index] = model_of(last).attach_usage(messages[index], usage, last.request)
    added = messages[known if index is None else index + 1 :]
    return Step(
        id=following.row["id"],
        format=following.format,
        host=following.host,
        truth=following.input_tokens,
        projected=model_of(following).project_tokens(replace(following.request, messages=messages)),
        plain=usage.input_tokens + (usage.output_tokens or 0) + Model("plain").count_tokens(added),
    )


def _lines(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "folders", nargs="+", type=Path, help="each holds conversations.jsonl and counts/*.jsonl"
    )
    parser.add_argument("--worst", type=int, default=0, metavar="N", help="list the N worst steps")
    options = parser.parse_args()

    groups = defaultdict(list)
    for step in chain.from_iterable(map(steps, options.folders)):
        for name in (
            "all",
            "other hosts" if step.host else "providers' own APIs",
            *([] if step.host else [step.format]),
            "from usage" if step.projected.method == "projected" else "recounted",
        ):
            groups[name].append(step)
    names = ("mean", "median", "p95", "in range", "above", "plain mean", "plain median")
    print(f"{'':20} steps", *(f"{name + '%':>13}" for name in names))
    for name, group in sorted(groups.items()):
        ours = sorted(each.error(each.projected) for each in group)
        plain = [each.error(each.plain) for each in group]
        figures = (
            statistics.mean(ours),
            statistics.median(ours),
            ours[int(len(ours) * 0.95)],
            100 * statistics.mean(each.projected.low <= each.truth <= each.projected.high for each in group),
            100 * statistics.mean(each.truth > each.projected.high for each in group),
            statistics.mean(plain),
            statistics.median(plain),
        )
        print(f"{name:20} {len(group):5}", *(f"{each:13.2f}" for each in figures))
    for step in sorted(groups["all"], key=lambda each: -each.error(each.projected))[: options.worst]:
        print(f"{step.error(step.projected):6.1f}% {step.id} {step.format} {step.truth} {step.projected!r}")


if __name__ == "__main__":
    main()

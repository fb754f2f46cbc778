"""Replay real coding agents' runs through context managers: python -m benchmarks.replay [NAME...]

Before each recorded reply, a manager says what it would have sent. The score is what that costs under a
prompt cache, and whether it still shows the text that the reply went on to use. The agent cannot react to a
cut, so this is a proxy for the quality of its work. docs/offloading.md defines the figures.

The runs are in `long-runs/runs.jsonl`, beside the folder of recordings. Without them this does nothing.
"""

import argparse
import json
import os
import re
import sys
from collections import Counter
from functools import cache
from itertools import takewhile
from pathlib import Path

from benchmarks.replay_peers import CONTENDERS, OUTPUT, pieces_of
from benchmarks.workload import verdict
from tokenport import Message, Text, ToolCall, ToolResult, get_model, read_request
from tokenport.context.selection import as_ordinary

RECORDINGS = Path(os.environ.get("TOKENPORT_RECORDINGS", Path(__file__).parents[2] / "shared" / "recordings"))
RUNS = RECORDINGS.with_name("long-runs") / "runs.jsonl"

CACHE_READ, CACHE_WRITE = 0.1, 1.25
LEAST_GROWTH = 20_000
FRAMING = 12
"""The tokens around a block's text."""
PAGE = 2_000
"""What a call reads back when it needs text that was hidden."""
SHORT_MESSAGE = 2_000
OURS = ("default", "economy", "0.2's list")
COLUMNS = ("cost", "worst run", "fresh", "recall", "user", "overflows")


def coding_runs():
    """The runs of agents that call tools, and grow enough to need managing."""
    with RUNS.open(encoding="utf-8") as lines:
        for run in map(json.loads, lines):
            growth = run["calls"][-1]["input_tokens"] - run["calls"][0]["input_tokens"]
            if growth >= LEAST_GROWTH and not run["complete"] and run["api"] != "openai-chat":
                adapter = "openai" if run["api"] == "openai-responses" else "anthropic"
                yield f"{adapter}:{run['model']}", list(portable(read_request(run["request"], run["api"])))


def portable(request):
    """The messages, with only the blocks that every peer has a form for: texts, calls and results."""
    for message in request.messages:
        blocks = [b for b in map(as_ordinary, message.content) if isinstance(b, Text | ToolCall | ToolResult)]
        if blocks and message.role != "system":
            yield Message(message.role, blocks)


@cache
def quotable(text):
    """What a model can write only by having seen it: lines of 30 characters or more, paths and ids."""
    lines = {re.sub(r"^(\s*\d+[\t→]|[+-])", "", line).strip() for line in text.splitlines()}
    names = {name.strip(".") for name in re.findall(r"[\w./-]{8,}", text) if re.search(r"[\d/_]", name)}
    return frozenset(line for line in lines if len(line) >= 30) | names


@cache
def size_of(name, text):
    return ruler(name).count_text(text) + FRAMING


@cache
def ruler(name):
    return get_model(name, counting=("local",))


def replay(name, history, make, is_tight):
    """One run's totals."""

    def count(pieces):
        return sum(size_of(name, piece.text) for piece in pieces)

    def bill(pieces, earlier):
        cached = count(
            new for new, _ in takewhile(lambda pair: pair[0] == pair[1], zip(pieces, earlier, strict=False))
        )
        return CACHE_READ * cached + CACHE_WRITE * (count(pieces) - cached)

    peak = count(pieces_of(history))
    window = int(0.6 * peak) + OUTPUT if is_tight else max(1_000_000, 2 * peak)
    send = make(get_model(name, counting=("local",), context_window_limit=window), count)
    totals, whole, sent, returned, start = Counter(), [], [], set(), 0
    for end in range(1, len(history)):
        if history[end].role != "assistant" or history[end - 1].role == "assistant":
            continue
        arrived = list(pieces_of(history[start:end]))
        earlier, sent = sent, send(history[start:end])
        totals.update(calls=1, cost=bill(sent, earlier), whole=bill(whole + arrived, whole))
        totals["overflows"] += count(sent) > window
        whole, start = whole + arrived, end

        results = [piece for piece in arrived if piece.kind == "result"]
        totals.update(results=len(results), fresh=sum(piece in sent for piece in results))
        returned.update(*(quotable(piece.text) for piece in results))
        calls = [piece for piece in pieces_of([history[end]]) if piece.kind == "call"]
        if needed := returned & quotable("\n".join(piece.text.partition("\n")[2] for piece in calls)):
            is_hidden = bool(needed.difference(*(needed & quotable(piece.text) for piece in sent)))
            totals.update(uses=1, recalled=not is_hidden)
            totals["cost"] += is_hidden * (CACHE_READ * count(sent) + CACHE_WRITE * PAGE)

    said = [piece.text for piece in whole if piece.kind == "user" and len(piece.text) < SHORT_MESSAGE]
    shown = "\n".join(piece.text for piece in sent if piece.kind == "user")
    totals.update(said=len(said), kept=sum(text in shown for text in said))
    return totals


def figures(scores):
    totals = sum(scores, Counter())
    return {
        "cost": totals["cost"] / totals["whole"],
        "worst run": max(score["cost"] / score["whole"] for score in scores),
        "fresh": totals["fresh"] / totals["results"],
        "recall": totals["recalled"] / totals["uses"],
        "user": totals["kept"] / totals["said"],
        "overflows": totals["overflows"] / totals["calls"],
    }


def draw(table, path):
    """Cost against recall, for each window. A hollow point did not always keep to the window."""
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tokenport", "font.size": 9})
    figure, panels = plt.subplots(1, 2, figsize=(8.5, 3.6), sharey=True, layout="constrained")
    for panel, window in zip(panels, ("roomy", "tight"), strict=True):
        for name, row in ((name, row) for (name, each), row in table.items() if each == window):
            point = row["cost"], row["recall"]
            colour = "#0b62d6" if name in ("default", "economy") else "#666666"
            panel.plot(*point, "o", color=colour, markerfacecolor="white" if row["overflows"] else colour)
            side = {"xytext": (-6, -3), "ha": "right"} if name in OURS else {"xytext": (6, -3)}
            panel.annotate(name, point, textcoords="offset points", color=colour, **side)
        panel.set(title=f"A {window} window", xlabel="Cost, against the run left whole")
        panel.margins(x=0.35, y=0.1)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Recall")
    figure.savefig(path, metadata={"Date": None})


# By contender and window, the most cost and the least of each other figure.
TARGETS = {
    ("default", "roomy"): {"cost": 1, "fresh": 0.99, "recall": 0.99, "user": 1},
    # This replay leaves reasoning out, as the peers have no form for it, and so the gain from removing it.
    ("default", "tight"): {"cost": 0.76, "fresh": 0.97, "recall": 0.925, "user": 0.99},
    ("economy", "roomy"): {"cost": 0.7, "worst run": 1.1, "fresh": 0.99, "recall": 0.93, "user": 1},
}


def main():
    parser = argparse.ArgumentParser(description="Replay real agents' runs through context managers.")
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(CONTENDERS)}")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth run")
    parser.add_argument("--chart", metavar="FILE", help="draw cost against recall, as SVG")
    options = parser.parse_args()
    if not RUNS.is_file():
        return print("replay skipped: no long-runs folder beside the one that TOKENPORT_RECORDINGS names")

    runs, table = list(coding_runs())[:: options.every], {}
    print(f"{f'{len(runs)} runs':20}", *(f"{column:>9}" for column in COLUMNS))
    for name in options.names or CONTENDERS:
        for window in ("roomy", "tight"):
            row = figures([replay(*run, CONTENDERS[name], window == "tight") for run in runs])
            print(f"{name:13} {window:6}", *(f"{row[column]:9.3f}" for column in COLUMNS), flush=True)
            table[name, window] = row
    if options.chart:
        draw(table, options.chart)
    verdicts = []
    for key in filter(table.get, TARGETS):
        for name, target in TARGETS[key].items():
            label, figure = f"{', '.join(key)}: {name}", table[key][name]
            verdicts.append(verdict(label, figure, target, at_least=name not in COLUMNS[:2]))
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()

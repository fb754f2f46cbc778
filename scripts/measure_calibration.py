"""Calibrate each well-recorded model from 20 of its requests, under an unknown name, and judge the rest.

python -m scripts.measure_calibration FOLDER [--knowing all|documents|strangers]

The built-in families were learned and written with these same rows in view, so --knowing limits their help:
  all        as shipped
  documents  without any constant that was learned from recordings
  strangers  without any framing of the model's own family, and without its vocabulary
"""

import argparse
import json
import random
import statistics
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from scripts.constants.observations import rows_in
from tokenport import InputError, Model
from tokenport.catalog import lookup
from tokenport.counting import families, regression
from tokenport.counting.calibration import FRAMINGS, VOCABULARIES
from tokenport.counting.families.generations import figures_of
from tokenport.counting.regression import ADVISED_ROWS, CalibrationSearch, Row
from tokenport.formats import FORMATS
from tokenport.model import counter_of
from tokenport.recordings.auditing import content_kinds
from tokenport.recordings.calls import OFFLINE, read_row, unseen_prompt

FEWEST_JUDGED = 10
RELATIVES = [{"gpt", "gpt-oss"}, {"gemini", "gemma"}]


def models_in(folder):
    """The distinct requests of each model on each host, where there are enough."""
    by_model = defaultdict(dict)
    for row in rows_in([folder]):
        model = row.get("served_model") or row["model"]
        name = f"{model}, {row.get('host') or row.get('backend') or row['api']}"
        by_model[name, row["api"]].setdefault(json.dumps(row["request"]), row)
    for (name, _), rows in sorted(by_model.items()):
        if len(rows) >= ADVISED_ROWS + FEWEST_JUDGED:
            samples = list(_readable(rows.values()))
            if len(samples) >= ADVISED_ROWS + FEWEST_JUDGED:
                yield name, samples


def _readable(rows):
    """One sample for each prompt: two requests may differ only in a setting that costs nothing."""
    seen = []
    for row in rows:
        try:
            sample = read_row(row)
        except InputError:
            continue
        request = sample.request
        prompt = sample.input_tokens, request.messages, request.system, request.tools
        if sample.input_tokens and not unseen_prompt(sample) and prompt not in seen:
            seen.append(prompt)
            yield sample


def split(samples, seed):
    """Draws from each kind of request in turn, at random, without looking at any count."""
    order = random.Random(seed).sample(range(len(samples)), len(samples))
    drawn, turn = Counter(), {}
    for index in order:
        kind = tuple(content_kinds(samples[index].request))
        turn[index], drawn[kind] = drawn[kind], drawn[kind] + 1
    chosen = set(sorted(order, key=turn.get)[:ADVISED_ROWS])
    return [
        [each for index, each in enumerate(samples) if (index in chosen) == side] for side in (True, False)
    ]


def unknown_model(format, **options):
    model = Model("house-model", counting=OFFLINE, **options)
    model.format = FORMATS[format]
    return model


def strangers_to(sample):
    """All but the vocabularies of the model's family, and every framing that has one of them."""
    family = lookup(sample.base_model, sample.platform).family
    kin = next((each for each in RELATIVES if family in each), {family})
    own = {each.vocabulary for each in FRAMINGS.values() if lookup(each.model).family in kin}
    among = {name: each for name, each in FRAMINGS.items() if each.vocabulary not in own}
    return {"FRAMINGS": among, "VOCABULARIES": [name for name in VOCABULARIES if name not in own]}


def forget_learned_constants():
    for path in Path(families.__file__).parent.glob("*.json"):
        figures_of(path.stem)["learned"].clear()


def judge(samples, *, seed=0, strangers=False):
    """The calibration from 20 samples, and the count of each other sample with its reported size."""
    given, rest = split(samples, seed)
    format = samples[0].format
    prepare = counter_of(unknown_model(format)).prepare
    rows = [Row(prepare(each.request)[0], each.input_tokens) for each in given]
    with mock.patch.dict(vars(regression), strangers_to(samples[0]) if strangers else {}):
        calibration = CalibrationSearch(rows, format).calibrate()
    with TemporaryDirectory() as folder:
        (path := Path(folder, "calibration.json")).write_text(json.dumps(calibration.document()))
        model = unknown_model(format, calibration=path)
    return calibration, [(model.count_tokens(each.request), each.input_tokens) for each in rest]


def figures(counts):
    """In percent: the median and the mean error, the counts in range, and the range's median width."""
    errors = [100 * abs(count / reported - 1) for count, reported in counts]
    return (
        statistics.median(errors),
        statistics.fmean(errors),
        100 * statistics.fmean(count.low <= reported <= count.high for count, reported in counts),
        100 * statistics.median((count.high - count.low) / reported for count, reported in counts),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="it holds counts/*.jsonl")
    parser.add_argument("--knowing", choices=("all", "documents", "strangers"), default="all")
    parser.add_argument("--seed", type=int, default=0, help="for the choice of the 20 requests")
    options = parser.parse_args()
    if options.knowing == "documents":
        forget_learned_constants()

    print(f"{'':56} rows  median%    mean% in range%   width% said%  nearest")
    everything, medians = [], []
    for name, samples in models_in(options.folder):
        calibration, counts = judge(samples, seed=options.seed, strangers=options.knowing == "strangers")
        everything += counts
        medians.append(figures(counts)[0])
        said = 100 * calibration.about["left_out_error"]["median"]
        cells = (f"{each:8.2f}" for each in figures(counts))
        nearest = f"{calibration.framing}, {calibration.vocabulary}"
        print(f"{name:56} {len(counts):4}", *cells, f"{said:6.2f} ", nearest, flush=True)
    if not medians:
        parser.error(f"no model there has {ADVISED_ROWS + FEWEST_JUDGED} different requests")
    print(f"{'all':56} {len(everything):4}", *(f"{each:8.2f}" for each in figures(everything)))
    within = sum(each <= 3 for each in medians)
    print(f"{within} of {len(medians)} models have a median error of at most 3%.", end=" ")
    print(f"The median model has {statistics.median(medians):.2f}%, and the worst {max(medians):.2f}%.")


if __name__ == "__main__":
    main()

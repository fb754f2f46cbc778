"""Relearn the families' constants from folders of recordings, and report the error on left-out projects.

python -m scripts.learn_constants FOLDER... [--family claude] [--write]
"""

import argparse
import json
import sys
from pathlib import Path

from scripts.constants import report
from scripts.constants.learning import learn, predict, predict_left_out
from scripts.constants.observations import observe
from tokenport.counting import families
from tokenport.counting.families.generations import figures_of


def write(family, observations):
    constants, spreads = learn(observations)
    projects = sorted({each.project for each in observations})
    origin = f"scripts/learn_constants.py, on {len(observations)} requests recorded by {', '.join(projects)}"
    data = {**figures_of(family), "learned_origin": origin, "learned": constants, "spreads": spreads}
    Path(families.__file__).with_name(f"{family}.json").write_text(
        json.dumps(data, indent=1) + "\n", encoding="utf-8"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, help="each holds counts/*.jsonl")
    parser.add_argument("--family", action="append", help="a family, or its data file; default: all")
    parser.add_argument("--write", action="store_true", help="store the constants in the package")
    parser.add_argument("--shipped", action="store_true", help="report the stored constants, and learn none")
    parser.add_argument("--quick", action="store_true", help="leave the spreads out of the report's ranges")
    parser.add_argument(
        "--without-ctok", action="store_true", help="report Python 3.11's counts, learned with ctok"
    )
    parser.add_argument("--details", action="store_true", help="also report by model, tag and project")
    parser.add_argument("--worst", type=int, default=0, metavar="N", help="list the N worst rows")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw each row's error; needs matplotlib")
    options = parser.parse_args()
    if (
        (options.write or options.without_ctok)
        and sys.version_info < (3, 12)
        and "claude" in (options.family or ["claude"])
    ):
        parser.error("learn Claude's constants on Python 3.12 or later, where ctok counts the text")

    observations = list(observe(options.folders, options.family))
    if not observations:
        parser.error("the folders hold no rows of counts for these families")
    predictions = []
    for family in sorted({each.data_name for each in observations}):
        rows = [each for each in observations if each.data_name == family]
        judged = list(observe(options.folders, [family], precise=False)) if options.without_ctok else None
        if options.shipped:
            predictions += [
                predict(o, figures_of(family)["learned"], figures_of(family)["spreads"])
                for o in judged or rows
            ]
        else:
            predictions += predict_left_out(rows, ranges=not options.quick, judged=judged)
        if options.write:
            write(family, rows)

    report.print_table(
        "As shipped" if options.shipped else "Each project left out in turn",
        report.grouped(predictions, report.with_totals),
    )
    report.print_table("By host", report.grouped(predictions, report.by_host))
    if options.details:
        report.print_table(
            "By model",
            report.grouped(predictions, lambda o: [f"{o.resolved_id} {o.sample.platform} {o.sample.format}"]),
        )
        report.print_table("By tag", report.grouped(predictions, lambda o: o.tags))
        report.print_table("By project", report.grouped(predictions, lambda o: [o.project]))
    report.print_worst(predictions, options.worst)
    if options.plot:
        report.plot(predictions, options.plot)


if __name__ == "__main__":
    main()

"""The open families' targets on real traffic. docs/accuracy.md has the figures and their method."""

from dataclasses import replace
from functools import cache

import pytest

from scripts.constants import report
from scripts.constants.learning import predict, predict_left_out
from scripts.constants.observations import counted_rows, observation, observe
from tests import recordings
from tokenport.counting.families.generations import figures_of

pytestmark = [recordings.needs_more_recordings, pytest.mark.slow]

FOLDERS = [recordings.FOLDER, recordings.MORE]


def assert_meets_the_targets(predictions):
    report.print_table("", {"all": predictions})
    figures = report.summary(predictions)
    assert figures["rows"] > 1_500
    assert figures["median"] <= 3
    assert figures["in range"] >= 95
    assert report.summary([each for each in predictions if "text" in each.observation.tags])["close"] >= 75


@cache
def on_unknown_host(counter):
    return counter.changed(target=replace(counter.target, platform="acme"))


def test_counts_on_projects_left_out():
    assert_meets_the_targets(predict_left_out(list(observe(FOLDERS, ["open"]))))


def test_counts_as_if_the_host_were_unknown():
    """But for Grok, whose hidden prompt is xAI's doing and not its template's."""
    data = figures_of("open")
    observations = [
        observation(sample, on_unknown_host(counter), row["tags"])
        for row, sample, counter in counted_rows(FOLDERS, ["open"])
        if counter.family.name != "grok"
    ]
    assert_meets_the_targets([predict(each, data["learned"], data["spreads"]) for each in observations])

"""Fails if accuracy on real traffic falls back. docs/accuracy.md has the figures and their method."""

import statistics
import sys

import pytest

from scripts import measure_long_runs, measure_projection
from scripts.constants import report
from scripts.constants.learning import predict, predict_left_out
from scripts.constants.observations import counted_rows, observe
from tests import recordings
from tokenport.counting.families.generations import figures_of
from tokenport.recordings.calls import read_row

pytestmark = [recordings.needs_recordings, recordings.needs_more_recordings, pytest.mark.slow]

HAS_CTOK = sys.version_info >= (3, 12)
FOLDERS = [recordings.FOLDER, recordings.MORE]
FAMILIES = ("claude", "gemini", "gpt", "gpt-oss", "nova")
# The most mean error in percent, as (each project left out, shipped constants): just above what is measured.
CEILINGS = {
    "anthropic-messages": (1.1, 0.2 if HAS_CTOK else 0.8),
    "bedrock-converse": (13.5, 2.1 if HAS_CTOK else 2.7),
    "gemini": (2.3, 2.0),
    "openai-chat": (0.2, 0.2),
    "openai-responses": (2.4, 2.1),
    "hosted claude": (0.6, 0.2 if HAS_CTOK else 0.6),
    "hosted gemini": (9.5, 9.5),
    "hosted gpt": (0.8, 0.5),
    "hosted gpt-oss": (7.1, 4.0),
}


@pytest.fixture(scope="module")
def observations():
    return list(observe(FOLDERS, FAMILIES))


def by_group(predictions):
    return {
        name: report.summary(each) for name, each in report.grouped(predictions, report.with_totals).items()
    }


def test_the_shipped_constants(observations):
    figures = by_group(
        predict(each, figures_of(each.data_name)["learned"], figures_of(each.data_name)["spreads"])
        for each in observations
    )
    for name, (_, ceiling) in CEILINGS.items():
        assert figures[name]["mean"] <= ceiling, name
        assert figures[name]["in range"] >= 97, name
    total = figures["all of the providers' own APIs"]
    assert total["above"] <= 1.1
    assert total["width"] <= (4.6 if HAS_CTOK else 6.9)


@pytest.mark.skipif(not HAS_CTOK, reason="constants are learned with ctok")
def test_each_project_left_out(observations):
    figures = by_group(
        prediction
        for family in FAMILIES
        for prediction in predict_left_out([o for o in observations if o.family == family], ranges=False)
    )
    for name, (ceiling, _) in CEILINGS.items():
        assert figures[name]["mean"] <= ceiling, name


def test_gemini_on_openrouter_when_the_request_names_its_upstream():
    slugs, errors = {"Google": "google-vertex", "Google AI Studio": "google-ai-studio"}, []
    for row, sample, counter in counted_rows([recordings.MORE], ["gemini"]):
        if slug := slugs.get(row.get("upstream")):
            named = read_row({**row, "request": {**row["request"], "provider": {"only": [slug]}}})
            errors.append(100 * abs(round(counter.estimate(named.request).tokens) / sample.input_tokens - 1))
    print(f"{len(errors)} requests, mean error {statistics.mean(errors):.1f}%")
    assert statistics.mean(errors) < 3.5


def test_long_agent_runs():
    if not (path := recordings.FOLDER.with_name("long-runs") / "runs.jsonl").is_file():
        pytest.skip("no folder long-runs beside the recordings")
    found = measure_long_runs.errors_by_group(path, {"ours": measure_long_runs.our_count})
    for group, ceiling in {"GPT": 0.1, "Gemini": 1, "Claude from 4.7": 1, "Claude to 4.6": 1.7}.items():
        assert statistics.mean(map(abs, found[group][1]["ours"])) <= ceiling, group


def test_projection_on_recorded_conversations():
    every = [step for folder in FOLDERS for step in measure_projection.steps(folder)]
    steps = [step for step in every if not step.host]
    assert statistics.mean(step.error(step.projected) for step in steps) < 2
    assert statistics.mean(step.projected.low <= step.truth <= step.projected.high for step in steps) > 0.97
    assert statistics.mean(step.error(step.projected) for step in every if step.host) < 3

"""A stored calibration opens, and keeps its meaning."""

import copy
import json
import pickle
import re
from pathlib import Path

import pytest

from tests.media import png
from tokenport import Image, InputError, Message, Request, Text, Tool, ToolCall, ToolResult, get_model
from tokenport.catalog.rulebook import load
from tokenport.counting.calibration import FRAMINGS, PARTS, REFERENCES, VOCABULARIES
from tokenport.counting.families import generations
from tokenport.counting.families.open import layout_of
from tokenport.counting.tally import Tally
from tokenport_openai import OpenAIChatModel

STORED = Path(__file__).with_name("version-1.json")
DOCUMENT = json.loads(STORED.read_text())
USER, REPLY = Message("user", "a"), Message("assistant", "a")
TOOLS = [Tool(name, "a", {"type": "object", "properties": {"a": {"type": "string"}}}) for name in "fg"]
CALL = [Message("assistant", ToolCall("1", "f", {"a": "a"})), Message("user", ToolResult("1", "a"))]
MEANING = [
    (Request("a"), 31),
    (Request("a" + " word" * 100), 31 + 110),
    (Request("a", system="a"), 31 + 9),
    (Request([USER, REPLY, USER, REPLY, USER]), 31 + 2 * 16),
    (Request("a", tools=TOOLS), 31 + 240 + 33),
    (Request([USER, *CALL], tools=TOOLS[:1]), 31 + 16 + 240 + 27),
]


def calibrated(path=STORED, name="openai-chat:house-model"):
    return get_model(name, calibration=path, counting=["local"])


def saved(tmp_path, **changes):
    (path := tmp_path / "changed.json").write_text(json.dumps(DOCUMENT | changes))
    return path


def assert_means_the_same():
    model = calibrated()
    assert [model.count_tokens(request) for request, _ in MEANING] == [tokens for _, tokens in MEANING]


def test_a_file_of_version_1_gives_its_own_figures():
    assert_means_the_same()
    count = calibrated().count_tokens("a" + " word" * 100)
    assert (count.method, count.low, count.high, count.notes) == ("local", 137, 145, ())


def test_relearning_the_built_in_constants_changes_nothing(monkeypatch):
    before = get_model("openai-chat:gpt-5.4").count_tokens(MEANING[-1][0])
    data = copy.deepcopy(generations.figures_of("gpt"))
    data["learned"]["gpt"] |= {"request": 40, "message": 3, "tool_guide": 5, "chat_call": 20}
    monkeypatch.setattr(generations, "figures_of", lambda name: data)
    assert get_model("openai-chat:gpt-5.4").count_tokens(MEANING[-1][0]) != before
    assert_means_the_same()


def test_nor_do_new_names_for_them(monkeypatch):
    frame, renamed = Tally.frame, {"request": "opening", "message": "turn"}
    text = re.sub(
        '"(request|message)"',
        lambda found: f'"{renamed[found[1]]}"',
        json.dumps(generations.figures_of("gpt")),
    )
    monkeypatch.setattr(generations, "figures_of", lambda name: json.loads(text))
    monkeypatch.setattr(
        Tally, "frame", lambda tally, name, times=1: frame(tally, renamed.get(name, name), times)
    )
    assert_means_the_same()


def test_every_name_of_version_1_is_still_known():
    names = json.loads(STORED.with_name("version-1-names.json").read_text())
    assert set(names["framings"]) <= FRAMINGS.keys()
    assert set(names["vocabularies"]) <= set(VOCABULARIES)
    assert set(names["parts"]) <= PARTS.keys()


def test_every_open_layout_is_among_the_framings():
    targets = [framing.target("openai-chat") for framing in FRAMINGS.values()]
    assert all(target.info.family for target in targets)
    rules = load("open.toml", "tokenport.counting.families")["rules"]
    assert {rule["set"].get("name") for rule in rules} - {None} <= {layout_of(each).name for each in targets}


@pytest.mark.slow
def test_every_framing_gives_the_figures_of_a_file(tmp_path):
    constants = {name: 100 + 7 * number for number, name in enumerate(REFERENCES)}
    for name, framing in FRAMINGS.items():
        changes = {"framing": name, "vocabulary": "o200k", "constants": constants, "shown": list(PARTS)}
        estimate = calibrated(saved(tmp_path, **changes))._own_counter.estimator.estimate
        assert framing.vocabulary in VOCABULARIES
        for part, (held, without) in REFERENCES.items():
            added = estimate(held).tokens - (estimate(without).tokens if without else 0)
            assert added == pytest.approx(constants[part]), (name, part)


@pytest.mark.parametrize(
    ("request_", "phrase"),
    [
        (Request("a", tools=TOOLS, tool_choice="required"), "a forced tool call"),
        (Request("a", response_schema={"type": "object"}), "a response schema"),
        (Request("Где находится ближайшая пристань?"), "non-Latin text"),
        (Request("word " * 300), "long texts"),
    ],
)
def test_what_the_rows_never_showed_gets_a_note_and_a_wider_range(tmp_path, request_, phrase):
    unseen = calibrated().count_tokens(request_)
    seen = calibrated(saved(tmp_path, shown=list(PARTS))).count_tokens(request_)
    assert [note.message for note in unseen.notes if note.code == "not_calibrated"] == [
        f"the calibration never saw {phrase}, so the range is wider"
    ]
    assert not seen.notes
    assert unseen.low < seen.low <= unseen == seen <= seen.high < unseen.high


@pytest.mark.parametrize("adapter", ["anthropic", "bedrock", "gemini", "openai", "groq"])
def test_it_works_on_any_adapter_and_says_if_the_api_is_another(adapter):
    count = calibrated(name=f"{adapter}:house-model").count_tokens("a", system="a")
    assert (count, count.method) == (40, "local")
    assert any("another API" in note.message for note in count.notes) == (adapter != "groq")


def test_texts_and_parts_are_scaled_too():
    model = pickle.loads(pickle.dumps(calibrated()))
    assert model.count_text(" word" * 100) == model.count_part(Text(" word" * 100)) == 110


def test_a_users_own_kind_of_image_is_scaled_as_an_image(tmp_path):
    class Photo(Image):
        pass

    model, data = calibrated(saved(tmp_path, scales={"image": 2})), png(900, 900)
    assert (
        model.count_part(Photo(data))
        == model.count_part(Image(data))
        > 1.9 * calibrated().count_part(Image(data))
    )


def test_an_adapter_ships_files_and_the_user_may_replace_them(tmp_path):
    class House(OpenAIChatModel):
        calibrations = {"house-*": STORED}  # noqa: RUF012

    assert House("house-large").count_tokens("a") == 31
    assert House("a-deployment", base_model="house-large").count_tokens("a") == 31
    assert House("other").count_tokens("a").method == "heuristic"
    assert House("house-large", calibration=saved(tmp_path, constants={"request": 5})).count_tokens("a") == 5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_reads_the_same(tmp_path, encoding):
    (path := tmp_path / "saved.json").write_text(STORED.read_text(), encoding, newline="\r\n")
    assert calibrated(path).count_tokens("a") == 31


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "other"}, "not a calibration"),
        ({"version": 2}, "version 2.*upgrade"),
        ({"framing": "qwen3"}, "framing: 'qwen3' is unknown. Did you mean 'qwen 3'"),
        ({"vocabulary": None}, "vocabulary: missing"),
        ({"constants": {"sytsem": 1}}, "Did you mean 'system'"),
        ({"constants": {"system": "4"}}, "constants.system: expected a number"),
        ({"scales": {"text": float("nan")}}, "scales.text: expected a number"),
        ({"range": {"share": -1}}, "range.share: expected a number from 0"),
        ({"shown": [[]]}, "shown: .* is unknown"),
        ({"scale": {}}, "Did you mean 'scales'"),
        ({"about": {"": "a" * 200_000}}, "larger than"),
    ],
)
def test_a_damaged_file_is_refused_at_once(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"calibration: .*changed.json: .*{message}"):
        calibrated(saved(tmp_path, **changes))


def test_other_bad_options(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        calibrated(tmp_path / "missing.json")
    with pytest.raises(InputError, match="not valid JSON"):
        calibrated(__file__)
    with pytest.raises(InputError, match="expected the path of a file"):
        calibrated(DOCUMENT)
    with pytest.raises(InputError, match="not both"):
        get_model("openai-chat:house-model", calibration=STORED, tokenizer=tmp_path)

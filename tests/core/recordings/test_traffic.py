import gzip
import json
from datetime import UTC, datetime

import pytest

from tests.core.cli.tapes import BODY, cassette, har, interaction
from tokenport import InputError
from tokenport.recordings import Listener, audit, read_calls, sources

ROW = json.dumps({"api": "openai-chat", "model": "gpt-4o", "request": BODY, "input_tokens": 37})
HAR, TAPE = har(interaction()), cassette(interaction())


class Lenient(Listener):
    def report(self, error):
        self.notes.append(str(error))


def positions(path, listener=None):
    return [call.position for call in read_calls(path, listener=listener)]


def test_every_call_comes_as_data_and_other_traffic_is_counted(tmp_path):
    page = interaction("https://example.com/app.js", method="GET")
    (tmp_path / "a.har").write_text(har(page, interaction(), interaction(status=429)))
    (tmp_path / "package.json").write_text('{"name": "app"}')
    calls = list(read_calls(tmp_path, listener=(listener := Listener())))
    assert [(call.position, call.input_tokens, call.flaw) for call in calls] == [
        ("#2", 37, None),
        ("#3", 0, "error"),
    ]
    assert (calls[0].count, calls[0].exchange.status) == (100, 200)
    assert listener.skipped == {"other_call": 1, "other_file": 1}


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.har", HAR + HAR, ["#1", "#2"]),
        ("a.har", f"{json.dumps(json.loads(HAR))}\n{HAR}", ["#1", "#2"]),
        ("a.har", f"{json.dumps(json.loads(HAR))}\n" * 2, ["#1", "#2"]),
        ("a.yaml", f"{TAPE}---\n{TAPE}", ["#1", "#2"]),
        ("a.json", f"[{ROW}]\n[{ROW}]", [":1", ":2"]),
        ("a.jsonl", f"{ROW}\n{json.dumps(json.loads(HAR))}", [":1", "#1"]),
        ("a.json", f"[{ROW},\n{ROW}]", [":1[0]", ":1[1]"]),
    ],
    ids=range(7),
)
def test_every_document_of_a_file_is_read(tmp_path, name, text, expected, is_named):
    (tmp_path / name).write_text(text)
    assert positions(tmp_path / name if is_named else tmp_path) == expected


def test_rows_after_a_heading_are_found_in_a_folder(tmp_path):
    (tmp_path / "a.jsonl").write_text(f'{{"started": 1}}\n{ROW}')
    assert positions(tmp_path) == [":2"]


@pytest.mark.parametrize("tail", ["{broken", '{"name": "app"}'])
def test_what_follows_a_recording_is_never_ignored(tmp_path, tail):
    (tmp_path / "a.har").write_text(f"{HAR}\n{tail}\n")
    with pytest.raises(InputError, match=r"a\.har"):
        positions(tmp_path)


def test_a_listener_may_go_on_past_a_bad_line(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(f"{ROW}\n{{broken\n{ROW}")
    assert positions(path, listener := Lenient()) == [":1", ":3"]
    assert ["line 2" in note for note in listener.notes] == [True]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_json_lines_may_be_longer_than_what_is_held(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(sources, "MAX_TEXT_BYTES", 101)
    monkeypatch.setattr(sources, "MEGABYTE", 7)
    line = ROW.replace(" word", "語") + "\r\n"
    (path := tmp_path / "a.jsonl").write_bytes(pack(line.encode() * 9))
    calls = list(read_calls(path))
    assert [call.position for call in calls] == [f":{number}" for number in range(1, 10)]
    assert {call.request.messages[0].text for call in calls} == {"語" * 93}


def test_rows_of_which_none_can_be_read_get_one_error(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(f"{ROW.replace('input_tokens', 'tokens')}\n" * 3)
    assert positions(path, listener := Lenient()) == []
    assert listener.notes == [
        f"{path}:1: not a row of counts: it lacks input_tokens (nor can the next 2 lines be read)"
    ]


@pytest.mark.parametrize(
    "time",
    ["2026-03-14T10:00:00Z", "Sat, 14 Mar 2026 10:00:00 GMT", "1773482400"]
    + [1_773_482_400 * per_second for per_second in (1, 10**3, 10**6, 10**9)],
)
def test_a_time_may_be_in_any_usual_spelling_or_unit(tmp_path, time):
    (path := tmp_path / "a.jsonl").write_text(json.dumps(json.loads(ROW) | {"time": time}))
    assert [call.time for call in read_calls(path)] == [datetime(2026, 3, 14, 10, tzinfo=UTC)]


def test_a_list_of_rows_can_be_exported(tmp_path):
    (path := tmp_path / "a.json").write_text(f"[{ROW}, {ROW.replace('37', '38')}]")
    audit(path, export=tmp_path / "rows.jsonl")
    assert [call.input_tokens for call in read_calls(tmp_path / "rows.jsonl")] == [37, 38]

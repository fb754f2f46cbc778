import base64
import gzip
import json
import subprocess
import sys
import tracemalloc
import zlib
from contextlib import suppress

import pytest
import vcr
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from scripts.stand_in import Answer
from tests import recordings
from tests.core.testing.clients import frame, gzipped, post
from tokenport.errors import InputError
from tokenport.recordings import http
from tokenport.recordings.cassettes import Exchange, read_exchanges, write_cassette
from tokenport.recordings.scrub import scrub_exchange
from tokenport.recordings.scrub_files import find_secrets
from tokenport.testing import use_cassette

URL = "https://models.invalid:443/v1/chat"
ASKED, ANSWER = '{"q": "é"}', '{"usage": 7}'
TYPE = "Application/JSON; charset=utf-8"


def b64(data):
    return base64.b64encode(data).decode()


def vcrpy(response, **request):
    request = request or {"body": ASKED}
    response = {"status": {"code": 200, "message": "OK"}, "headers": {"Content-Type": [TYPE]}, **response}
    return {"interactions": [{"request": {"method": "POST", "uri": URL, **request}, "response": response}]}


LAYOUTS = {
    "vcrpy": yaml.dump(vcrpy({"body": {"string": ANSWER}})),
    "vcrpy in JSON": json.dumps(vcrpy({"body": {"string": ANSWER}}), indent="\t"),
    "gzipped body": yaml.dump(vcrpy({"body": {"string": gzip.compress(ANSWER.encode())}})),
    **{
        name: yaml.dump(
            vcrpy({"body": {"string": body}, "headers": {"content-type": TYPE, "Content-Encoding": [coding]}})
        )
        for name, body, coding in [
            ("deflated body", zlib.compress(ANSWER.encode()), "deflate"),
            ("decoded body with a stale header", ANSWER, "br"),
        ]
    },
    "parsed bodies": yaml.dump(vcrpy({"parsed_body": {"usage": 7}}, parsed_body={"q": "é"})),
    "vcrpy's old httpx layout": f"""
        interactions:
        - request: {{method: POST, uri: "{URL}", body: !!python/unicode '{ASKED}'}}
          response: {{content: '{ANSWER}', status_code: 200, headers: {{content-type: ["{TYPE}"]}}}}
    """,
    "cassetter": f"""
        version: 1
        interactions:
        - request: {{method: POST, uri: "{URL}", body: {{type: json, content: {ASKED}}}}}
          response:
            {{status: 200, headers: {{content-type: ["{TYPE}"]}},
             body: {{type: binary, content: {ANSWER.encode().hex()}}}}}
    """,
    "two lists, and a file as the body": f"""
        requests:
        - method: POST
          uri: {URL}
          body: !!python/object/new:_io.BytesIO
            {{state: !!python/tuple [!!binary {b64(ASKED.encode())}, 0, null]}}
        responses:
        - {{body: {{string: '{ANSWER}'}}, status: {{code: 200}},
           headers: {{Content-Type: [!!binary {b64(TYPE.encode())}]}}}}
    """,
    "Ruby VCR": f"""
        http_interactions:
        - request: {{method: post, uri: "{URL}",
            body: {{encoding: UTF-8, base64_string: {b64(ASKED.encode())}}}}}
          response:
            status: {{code: 200, message: OK}}
            headers: {{Content-Type: ["{TYPE}"]}}
            body: {{encoding: ASCII-8BIT, string: !binary {b64(ANSWER.encode())}}}
          recorded_at: 2026-01-01 00:00:00 GMT
    """,
    **{
        name: json.dumps(
            {
                "log": {
                    "entries": [
                        {
                            "request": {
                                "method": "POST",
                                "url": URL,
                                "headers": [],
                                "postData": {"text": ASKED},
                            },
                            "response": {
                                "status": 200.0,
                                "headers": [{"name": "Content-Type", "value": TYPE}],
                                "content": content,
                            },
                        }
                    ]
                }
            }
        )
        for name, content in {
            "HAR": {"text": ANSWER},
            "HAR in base64": {"text": b64(ANSWER.encode()), "encoding": "base64"},
            "Polly.js": {
                "text": json.dumps([b64(gzip.compress(ANSWER.encode(), mtime=0))]),
                "encoding": "base64",
            },
        }.items()
    },
    "req_llm": json.dumps(
        {
            "request": {
                "method": "post",
                "url": URL,
                "canonical_json": {},
                "body": {"b64": b64(ASKED.encode())},
            },
            "response": {"status": 200, "headers": {"content-type": TYPE}, "body": None},
            "chunks": [{"b64": b64(piece.encode())} for piece in (ANSWER[:4], ANSWER[4:])],
        }
    ),
    "seinfeld": json.dumps(
        {
            "entries": [
                {
                    "request": {"method": "POST", "url": URL, "body": {"kind": "json", "value": {"q": "é"}}},
                    "response": {
                        "status": 200,
                        "headers": {"content-type": TYPE},
                        "body": {"kind": "text", "value": ANSWER},
                    },
                }
            ]
        }
    ),
    "go-vcr": f"""
        version: 2
        interactions:
        - request: {{method: POST, url: "{URL}", body: '{ASKED}', form: {{}}}}
          response: {{body: '{ANSWER}', status: 200 OK, code: 200, headers: {{Content-Type: ["{TYPE}"]}}}}
    """,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reads_other_recorders_layouts(layout, tmp_path):
    text = LAYOUTS[layout]
    files = {
        "plain": text.encode(),
        "gzipped": gzip.compress(text.encode()),
        "deflated.zz": zlib.compress(text.encode()),
        "from-windows": text.replace("\n", "\r\n").encode("utf-16"),
    }
    for name, data in files.items():
        (path := tmp_path / name).write_bytes(data)
        (exchange,) = read_exchanges(path)
        assert (exchange.method, exchange.url, exchange.status) == ("POST", URL, 200)
        assert exchange.response_headers["content-type"] == TYPE
        assert (exchange.request_json(), exchange.response_json()) == ({"q": "é"}, {"usage": 7})


@pytest.mark.parametrize(
    ("spelled", "body"),
    [
        ("null", b""),
        ("{json: {b: [1, é], a: null}}", '{"b":[1,"é"],"a":null}'.encode()),
        ('{sse: ["event: a\\ndata: 1", "data: 2"]}', b"event: a\ndata: 1\n\ndata: 2\n\n"),
        ('{crlf: true, sse: ["data: 1"]}', b"data: 1\r\n\r\n"),
        ("{text: hi}", b"hi"),
        ("{binary: !!binary /wA=}", b"\xff\0"),
        (
            '{frames: [{headers: {":event-type": a, ":content-type": application/json, '
            '":message-type": event}, text: "7"}]}',
            frame("a", 7),
        ),
    ],
)
def test_version_1_of_our_format_replays_for_ever(spelled, body, tmp_path):
    """Users have committed these spellings. Add to them, and change none."""
    path = tmp_path / "cassette.yaml"
    text = f"""
        tokenport_cassette: 1
        recorded_against: stand-in
        interactions:
        - request: {{method: POST, uri: "{URL}", headers: {{}}, body: {spelled}}}
          response: {{status: 200, headers: {{}}, body: {spelled}}}
    """
    path.write_text(text, encoding="utf-8")
    with use_cassette(path):
        assert post(URL, body) == body


def test_replays_a_cassette_that_plain_vcrpy_recorded(server, path):
    import requests

    server.script(gzipped(Answer.json({"input_tokens": 8})))
    with vcr.use_cassette(str(path)):
        post(server.url, {"a": 1})
    with use_cassette(path):
        assert requests.post(server.url, json={"a": 1}).json()["input_tokens"] == 8


@pytest.mark.parametrize(
    ("body", "events"),
    [
        (
            b': ping\r\n\r\nevent: a\r\ndata: {"a":\r\ndata: 1}\r\n\r\ndata:[2]\n\ndata: [DONE]\n\n',
            [{"a": 1}, [2]],
        ),
        ('data: {"a": "x\u2028y"}'.encode(), [{"a": "x\u2028y"}]),
        (b'[{"a": 1}\n,\r\n{"b": 2}]', [{"a": 1}, {"b": 2}]),
        (
            frame("metadata", {"a": 1}) + frame("throttlingException", {}, exception=True),
            [{"metadata": {"a": 1}}, {"throttlingException": {}}],
        ),
        (frame("metadata", {"a": 1}).replace(b"1}", b"2}"), None),
        (b'{"a": 1}', None),
        (b"<html>", None),
    ],
)
def test_gives_a_streams_events(body, events):
    assert Exchange(method="POST", url=URL, status=200, response_body=body).response_events() == events


LAUGHS = "a0: &a0 [ha]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("interactions:\n- a: [1\n- b", r"line \d: not valid YAML", id="syntax"),
        pytest.param(
            "interactions: [{response: {}}]", "interaction 1: 'request' is missing", id="no request"
        ),
        pytest.param("interactions: [7]", "interaction 1: it must be a mapping", id="wrong type"),
        pytest.param("[" * 100_000, "recursion|nest", id="deep JSON"),
        pytest.param("a: " + "[" * 100_000, "nested more than|nesting depth", id="deep YAML"),
        pytest.param(LAUGHS, "expand beyond", id="aliases"),
        pytest.param("&a [*a]", "circular", id="cycle"),
    ],
)
def test_a_bad_file_is_a_one_line_error_that_names_it(content, message, tmp_path):
    path = tmp_path / "bad.yaml"
    path.write_text(content)
    with pytest.raises(InputError, match=rf"\A.*bad\.yaml: .*({message}).*\Z"):
        list(read_exchanges(path))


def test_stops_unpacking_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(http, "MAX_BYTES", 2**20)
    (tmp_path / "big.gz").write_bytes(gzip.compress(b" " * 2**22))
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        list(read_exchanges(tmp_path / "big.gz"))


def test_a_few_bytes_of_brotli_do_not_fill_the_memory_before_the_limit_is_seen(monkeypatch):
    packer = pytest.importorskip("brotli").Compressor(quality=5, lgwin=24)
    packed = b"".join(packer.process(bytes(10**7)) for _ in range(40)) + packer.finish()
    monkeypatch.setattr(http, "MAX_BYTES", 10**6)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="unpacks to more than"):
            http.decompress(packed, "br")
        assert tracemalloc.get_traced_memory()[1] < 200 * 10**6
    finally:
        tracemalloc.stop()


def test_a_tag_runs_no_code(tmp_path):
    path = tmp_path / "cassette.yaml"
    path.write_text(f"!!python/object/apply:os.mkdir ['{tmp_path / 'made'}']")
    with pytest.raises(InputError, match="not a cassette"):
        list(read_exchanges(path))
    assert not (tmp_path / "made").exists()


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("traffic") / "cassette.yaml"


@pytest.mark.slow
@given(
    st.sampled_from(sorted(LAYOUTS)),
    st.integers(0, 400),
    st.integers(0, 30),
    st.text("[]{}:-&*!, \n1a", max_size=4),
)
def test_damage_to_a_file_raises_nothing_but_input_errors(scratch, layout, start, length, patch):
    scratch.write_bytes((LAYOUTS[layout][:start] + patch + LAYOUTS[layout][start + length :]).encode())
    with suppress(InputError):
        assert find_secrets(scratch) == []
        assert all(isinstance(exchange.response_body, bytes) for exchange in read_exchanges(scratch))


TEXT = st.text(st.characters() | st.sampled_from(" \t\r\n\x85\u2028\ufeff#:-'\"")) | st.sampled_from(
    ["no", "1e3", "1_000", "2026-01-01", "~", "<<", "=", "1:30", "\ud83c"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
STREAMS = st.builds("data: {}{}".format, TEXT, st.sampled_from(["\n\n", "\r\n\r\n", "\n\n\n", "\n"]))


@pytest.mark.slow
@given(JSON, STREAMS.map(lambda text: text.encode(errors="ignore")) | st.binary().map(b"#".__add__))
@example({"<<": {"a": 1}, "=": [1e22, "a \nb\n\n"]}, frame("chunk", {"a": "é"}) * 2)
def test_our_format_keeps_every_document_and_every_other_byte(scratch, document, body):
    request = json.dumps([document]).encode()
    write_cassette(
        scratch,
        [Exchange(method="POST", url=URL, request_body=request, status=200, response_body=body)],
        "stand-in",
    )
    (exchange,) = read_exchanges(scratch)
    assert json.dumps(exchange.request_json()).encode() == request
    assert exchange.response_body == body


@recordings.needs_exchanges
@pytest.mark.parametrize("format_name", recordings.FORMATS)
def test_real_streams_come_through_scrubbing_and_storage_unchanged(format_name, scratch):
    streams = [
        Exchange(method="POST", url=row["url"], status=200, response_body=body)
        for row in recordings.exchanges(format_name)
        if row["status"] == 200 and "stream" in (row["content_type"] or "")
        for body in [base64.b64decode(row.get("response_body_base64", "")) or row["response_body"].encode()]
    ]
    write_cassette(scratch, [scrub_exchange(stream) for stream in streams], "provider")
    assert [stream.response_body for stream in read_exchanges(scratch)] == [s.response_body for s in streams]
    assert streams
    assert all(stream.response_events() for stream in streams)


@pytest.mark.slow
def test_the_readers_need_neither_pytest_nor_vcrpy_nor_an_sdk():
    code = (
        "import sys, tokenport.recordings.scrub_files;"
        "print(sorted({'pytest', 'vcr', 'botocore', 'urllib3'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"

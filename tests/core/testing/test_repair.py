"""Severities, the allow-list, and removing secrets from a file. Every secret here is made up."""

import base64
import gzip
import json
import os
import zlib

import httpx2
import pytest
import vcr
import yaml

from scripts.stand_in import Answer
from tests.core.testing.clients import frame
from tokenport import InputError
from tokenport.recordings.cassettes import read_exchanges
from tokenport.recordings.scrub_files import find_secrets, remove_secrets
from tokenport.testing import use_cassette

RANDOM = "Zq7Lm2Xv9Bt4Kd8Rw1Hs6Np3Jf5Gc0Ya"
KEY = f"sk-ant-api03-{RANDOM}"
SIGNED = "AWS4-HMAC-SHA256 Credential={}/20260101/us-east-1/bedrock/aws4_request, Signature=" + "5d" * 32


def cassette(headers=None, body="", sent=""):
    request = {"method": "POST", "uri": "https://models.invalid/", "headers": headers or {}, "body": sent}
    response = {"status": {"code": 200}, "headers": {}, "body": {"string": body}}
    return {"interactions": [{"request": request, "response": response}]}


@pytest.fixture
def save(tmp_path):
    def save(content, name="cassette.yaml"):
        content = yaml.safe_dump(content) if isinstance(content, dict) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("header", "value", "severities"),
    [
        ("Authorization", SIGNED.format("AKIA" + RANDOM[:16].upper()), ["high"]),
        ("Authorization", SIGNED.format("<AWS_ACCESS_KEY_ID>"), []),
        ("Authorization", SIGNED.format("AKIAIOSFODNN7EXAMPLE"), []),
        ("Authorization", "Bearer test_openai_api_key", []),
        ("Authorization", f"Bearer test_{RANDOM}", ["high"]),
        ("X-Ratelimit-Key", "gpt-5-nano", []),
        ("Cookie", f"a=REDACTED; session={RANDOM}", ["medium"]),
        ("Set-Cookie", f"__cf_bm={RANDOM}; expires=Tue, 29-Dec-26 03:00:00 GMT; path=/", ["low"]),
        ("Cookie", "__cf_bm=4711; _cfuvid=4712", ["low", "low"]),
        ("OpenAI-Organization", "acme-inc", ["low"]),
        ("Location", "arn:aws:iam::493817265049:root", ["low"]),
        ("Location", "arn:aws:iam::123456789012:root", []),
        ("Location", "/a?X-Amz-Credential=%3CAWS_ACCESS_KEY_ID%3E%2F20260101%2Fus-east-1", []),
    ],
)
def test_severities_and_what_is_no_secret(save, header, value, severities):
    assert [each.severity for each in find_secrets(save(cassette({header: [value]})))] == severities


@pytest.mark.parametrize("entry", ["acme-inc", "acme-*", "OpenAI-Organization", "account header"])
def test_what_is_allowed_is_neither_found_nor_removed(save, entry):
    path = save(cassette({"openai-organization": ["acme-inc"], "x-api-key": [RANDOM]}))
    assert [each.header for each in find_secrets(path, [entry])] == ["x-api-key"]
    remove_secrets(path, [entry])
    assert yaml.safe_load(path.read_text()) == cassette(
        {"openai-organization": ["acme-inc"], "x-api-key": ["SCRUBBED"]}
    )


@pytest.mark.parametrize(
    ("encoding", "pack", "serializer"),
    [
        ("identity", bytes, "yaml"),
        ("identity", bytes, "json"),
        ("gzip", gzip.compress, "yaml"),
        ("deflate", zlib.compress, "yaml"),
    ],
)
def test_a_fixed_cassette_replays_in_vcrpy_and_here(server, tmp_path, encoding, pack, serializer):
    path = tmp_path / f"cassette.{serializer}"
    body = pack(json.dumps({"text": f"🌍 {RANDOM[::-1]} and {KEY}"}, ensure_ascii=False).encode())
    server.script(
        Answer([body], headers={"Content-Encoding": encoding, "Set-Cookie": f"id={RANDOM}; Path=/"})
    )

    def with_length(response):
        del response["headers"]["transfer-encoding"]
        return {**response, "headers": {**response["headers"], "Content-Length": [str(len(body))]}}

    def ask():
        return httpx2.post(server.url, json={"text": KEY}, headers={"X-Acme-Key": RANDOM[::-1]}).json()

    with vcr.use_cassette(path, serializer=serializer, before_record_response=with_length):
        ask()
    assert remove_secrets(path)
    (exchange,) = read_exchanges(path)
    assert RANDOM not in path.read_text(encoding="utf-8")
    assert exchange.response_headers["content-length"] != str(len(body))
    for player in (vcr.use_cassette(path, serializer=serializer, record_mode="none"), use_cassette(path)):
        with player:
            assert ask() == {"text": "🌍 SCRUBBED and SCRUBBED"}


HAND_WRITTEN = """\
# Für Zoë 🌍, recorded with {0}
interactions:
- request:
    method: POST   # a note
    uri: 'https://models.invalid/?key={0}'
    headers: {{x-api-key: &key ["{0}"], api-key: *key}}
  response:
    status: {{code: 200}}
    body:
      string: |
        # A heading
        {0}
"""


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.yaml", str.encode),
        ("a.yaml", lambda text: text.rstrip().replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.yaml", lambda text: text.encode("utf-16")),
        ("a.yaml", lambda text: f"\ufeff{text}".encode("utf-16-be")),
        ("a.yaml.gz", lambda text: gzip.compress(text.encode(), mtime=0)),
        ("a.zz", lambda text: zlib.compress(text.encode())),
    ],
)
def test_nothing_but_the_secrets_changes(save, name, write):
    path = save(write(HAND_WRITTEN.format(KEY)), name)
    remove_secrets(path)
    assert path.read_bytes() == write(HAND_WRITTEN.format("SCRUBBED"))


@pytest.mark.parametrize("secret", [47114711, f"'{RANDOM}", f'"{RANDOM}', f"{RANDOM}\\"])
@pytest.mark.parametrize(("dump", "load"), [(json.dumps, json.loads), (yaml.safe_dump, yaml.safe_load)])
def test_a_secret_that_cannot_be_swapped_as_it_stands_is_written_anew(save, secret, dump, load):
    remove_secrets(path := save(dump(cassette({"x-api-key": [secret]}))))
    assert load(path.read_text()) == cassette({"x-api-key": ["SCRUBBED"]})


def test_a_binary_stream_gets_new_checksums_and_a_split_key_is_found(save):
    stream = b"".join(frame("delta", {"delta": {"text": text}}) for text in (KEY[:20], KEY[20:]))
    path = save(cassette({"authorization": [b"Bearer " + RANDOM.encode()]}, stream))
    assert not remove_secrets(path)
    (exchange,) = read_exchanges(path)
    assert [event["delta"]["delta"]["text"] for event in exchange.response_events()] == ["SCRUBBED", ""]
    assert exchange.request_headers == {"authorization": "Bearer SCRUBBED"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"api_key": KEY}, "not a cassette"),
        (cassette(sent={"type": "json", "content": [f"key={RANDOM}"]}), "would no longer replay"),
        (cassette(body=KEY), "No space left"),
    ],
)
def test_a_file_that_cannot_be_fixed_stays_whole(save, monkeypatch, content, message):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    path = save(content)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match=f"was not changed: .*{message}"):
        remove_secrets(path)
    assert yaml.safe_load(path.read_text()) == content
    assert list(path.parent.iterdir()) == [path]


def test_the_headers_cookies_and_packed_bodies_of_a_har_file_are_found_and_removed(save):
    def har(key, cookie, body):
        request = {"method": "GET", "url": "https://models.invalid"}
        request |= {
            "headers": [{"name": "X-Api-Key", "value": key}],
            "cookies": [{"name": "a", "value": cookie}],
        }
        response = {
            "status": 200,
            "content": {"encoding": "base64", "text": base64.b64encode(body.encode()).decode()},
        }
        return json.dumps({"log": {"entries": [{"request": request, "response": response}]}})

    path = save(har(RANDOM, "4711", KEY), "a.har")
    assert [each.kind for each in find_secrets(path)] == ["Anthropic key", "cookie", "credential header"]
    remove_secrets(path)
    assert path.read_text() == har("SCRUBBED", "SCRUBBED", "SCRUBBED")

import asyncio
import contextlib
import json
import os
import socket
import time
from importlib.metadata import version
from pathlib import Path

import httpx2
import pytest
import requests
import yaml

from scripts.stand_in import DIALECTS, Answer
from tests.core.testing.clients import anthropic_client, bedrock_client, gzipped, plain, post
from tokenport import AuthenticationError, InputError, Model, get_model
from tokenport.adapter import ANTHROPIC_MESSAGES
from tokenport.testing import CassetteMiss, use_cassette
from tokenport.testing.cassettes.playback import derive_label


@pytest.fixture
def recorded(server, recording):
    """A cassette of one request, {"a": 1, "b": 2}."""
    server.script(Answer.json({"answer": 3}))
    with recording():
        return post(f"{server.url}/v1/count?x=1&y=2", {"a": 1, "b": 2})


def test_host_and_the_order_of_keys_and_parameters_do_not_matter(recorded, path):
    with use_cassette(path):
        assert post("https://elsewhere.invalid/v1/count?y=2&x=1", {"b": 2, "a": 1}) == b"".join(
            recorded.split()
        )


@pytest.mark.parametrize(
    ("target", "body", "shown"),
    [
        ("/v2/count?x=1&y=2", {"a": 1, "b": 2}, "+POST /v2/count"),
        ("/v1/count?x=1", {"a": 1, "b": 2}, "-POST /v1/count?x=1&y=2"),
        ("/v1/count?x=1&y=2", {"a": True, "b": 2}, '+  "a": true'),
        ("/v1/count?x=1&y=2", b"\x1b[31m\xff", r"+\x1b[31m"),
    ],
)
def test_any_other_difference_is_a_miss_with_a_diff(recorded, server, path, target, body, shown):
    with pytest.raises(CassetteMiss) as miss, use_cassette(path):
        post(server.url + target, body)
    assert shown in str(miss.value)
    assert "record=True" in str(miss.value)
    assert len(server.requests) == 1


def test_the_diff_finds_one_word_in_a_long_prompt_of_the_nearest_request(server, path, recording):
    prompt = " ".join(f"This is sentence {number}." for number in range(2000))
    with recording():
        for text in ("Another prompt", prompt, prompt[:500]):
            post(server.url, {"text": text})
    with pytest.raises(CassetteMiss) as miss, use_cassette(path):
        post(server.url, {"text": prompt.replace("sentence 1234.", "phrase 1234.")})
    assert "request 2 of 3" in str(miss.value)
    assert "\n-This is sentence 1234. \n+This is phrase 1234. \n" in str(miss.value)
    assert len(str(miss.value)) < 1000


def test_equal_requests_play_in_order_and_once_each(server, path, recording):
    server.script(plain(b"answer 1"), plain(b"answer 2"))
    with recording():
        post(server.url), post(server.url)
    answers = []
    with pytest.raises(CassetteMiss, match=r"more often than it was recorded \(2x\)"), use_cassette(path):
        answers.extend(post(server.url) for _ in range(3))
    assert answers == [b"answer 1", b"answer 2"]


def swallow_a_miss(url, then):
    with contextlib.suppress(BaseException):
        post(url)
    if then:
        raise then


@pytest.mark.parametrize(
    "then", [None, KeyError("late"), SystemExit(1), pytest.fail.Exception("no"), pytest.skip.Exception("no")]
)
def test_a_swallowed_miss_is_raised_at_the_end_with_any_later_error(server, path, then):
    with pytest.raises(CassetteMiss, match="does not exist") as miss, use_cassette(path):
        swallow_a_miss(server.url, then)
    assert miss.value.__context__ is then


def test_a_swallowed_miss_does_not_hold_up_an_interrupt(server, path):
    with pytest.raises(KeyboardInterrupt), use_cassette(path):
        swallow_a_miss(server.url, KeyboardInterrupt())


class Counter(Model):
    format = ANTHROPIC_MESSAGES

    def count_native(self, body):
        return self.client.messages.count_tokens(model="m", messages=body["messages"]).input_tokens


@pytest.mark.slow
def test_counting_starts_afresh_in_each_cassette_and_never_falls_back_on_a_miss(server, path, recording):
    model = Counter(model_id="m", client=anthropic_client(server.url))
    live = model.count_tokens("hi")
    with recording():
        assert model.count_tokens("hi") == live
        model.count_tokens("recorded")
    assert model.count_tokens("recorded").method == "native"
    assert len(server.requests) == 4

    for count in (model.count_tokens, lambda text: asyncio.run(model.acount_tokens(text))):
        counts = []
        with pytest.raises(CassetteMiss), use_cassette(path):
            counts.extend(map(count, ["hi", "other"]))
        assert counts == [live]


class Keyless(Counter):
    def create_client(self):
        raise AuthenticationError("no key: set ACME_API_KEY")


def test_a_replay_whose_count_lacks_its_key_does_not_pass_on_an_estimate(recorded, path):
    with pytest.raises(CassetteMiss, match=r"fell back .*: no key: set ACME_API_KEY"), use_cassette(path):
        Keyless("m").count_tokens("hi")
    with use_cassette(path.with_name("none.yaml")):  # nothing was recorded, so nothing is hidden
        assert Keyless("m").count_tokens("hi").method == "heuristic"


@pytest.mark.slow
def test_recording_a_refused_key_warns_and_the_fallback_replays(server, path, recording):
    server.script(DIALECTS["anthropic"].error(401, "expired"))
    model = get_model("anthropic:claude-haiku-4-5", client=anthropic_client(server.url))
    with pytest.warns(UserWarning, match=r"a count that fell back \(AuthenticationError\)"), recording():
        model.count_tokens("hi")
    with use_cassette(path):
        assert model.count_tokens("hi").notes[0].code == "native_denied"


@pytest.mark.parametrize(
    "connect",
    [
        socket.create_connection,
        lambda address: socket.socket().connect_ex(address),
        lambda address: asyncio.run(asyncio.open_connection(*address)),
    ],
)
def test_a_replay_opens_no_connection(server, path, connect):
    with pytest.raises(CassetteMiss, match=r"connection to '127\.0\.0\.1' was blocked"), use_cassette(path):
        connect(server.server_address)
    socket.create_connection(server.server_address).close()


def test_dummy_credentials_last_only_for_the_replay(path, monkeypatch):
    import boto3
    import google.auth

    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
    monkeypatch.setenv("OPENAI_API_KEY", "")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-3")
    before = dict(os.environ), google.auth.default
    with use_cassette(path):
        assert os.environ["OPENAI_API_KEY"]
        assert bedrock_client(None).meta.region_name == "eu-west-3"
    assert (dict(os.environ), google.auth.default) == before
    assert boto3.DEFAULT_SESSION is None


def test_in_process_transports_are_left_alone(path):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, text="mine"))
    with use_cassette(path), httpx2.Client(transport=transport) as client:
        assert client.get("https://app.invalid/").text == "mine"


def test_replays_uploads_whatever_their_boundary(server, path, recording):
    server.script(gzipped(Answer.json({"id": 7})))
    for cassette in (recording(), use_cassette(path)):
        with cassette:
            assert requests.post(server.url, files={"file": b"\xff\x00"}).json() == {"id": 7}
    assert len(server.requests) == 1


class TestFailedRecording:
    @pytest.fixture(autouse=True)
    def old_cassette_stays_whole(self, recorded, path):
        before = path.read_bytes()
        yield
        assert path.read_bytes() == before
        assert list(path.parent.iterdir()) == [path]

    def test_the_block_raises(self, server, recording):
        with pytest.raises(ZeroDivisionError), recording():
            len(post(server.url)) / 0

    def test_a_request_gets_no_response(self, server, recording):
        server.script(plain(b"whole"), Answer(then="drop"))
        with (
            pytest.raises(InputError, match="POST /b got no complete"),
            recording(),
            contextlib.suppress(OSError),
        ):
            post(f"{server.url}/a"), post(f"{server.url}/b")

    def test_a_count_falls_back_for_lack_of_a_key(self, server, recording):
        with pytest.raises(InputError, match=r"not written: a count fell back .* ACME_API_KEY"), recording():
            post(server.url), Keyless("m").count_tokens("hi")

    def test_the_disk_is_full(self, server, recording, monkeypatch):
        def fail(descriptor):
            raise OSError(28, "No space left on device")

        monkeypatch.setattr(os, "fsync", fail)
        with pytest.raises(InputError, match="was not written: No space left"), recording():
            post(server.url)

    def test_no_request_is_made(self, recording):
        with pytest.warns(UserWarning, match="no request was made"), recording():
            pass

    @pytest.mark.parametrize("label", [None, "provider"])
    def test_loopback_is_not_said_to_be_a_local_server_or_a_stand_in(self, server, path, label):
        cassette = use_cassette(path, record=True, recorded_against=label)
        with pytest.raises(InputError, match=r"127\.0\.0\.1 is not a provider's host"), cassette:
            post(server.url)


@pytest.mark.parametrize(
    ("hosts", "stated", "label"),
    [
        (["api.openai.com"], None, "provider"),
        (["api.openai.com"], "stand-in", "provider"),
        (["api.openai.com", "localhost"], "stand-in", "stand-in"),
        *(
            ([host], "local-server: vLLM", "local-server: vLLM")
            for host in ("::1", "127.1", "10.0.0.7", "gpu-box", "host.docker.internal")
        ),
    ],
)
def test_the_label_follows_the_hosts(hosts, stated, label):
    assert derive_label(hosts, [], stated) == label


def test_a_public_name_that_a_local_proxy_answers_is_not_taken_for_the_provider(server, path, recording):
    def ask():
        with httpx2.Client(proxy=server.url, trust_env=False) as client:
            client.post("http://models.example.com/v1")

    with pytest.raises(InputError, match=r"went to 127\.0\.0\.1"), use_cassette(path, record=True):
        ask()
    with recording():
        ask()
    assert yaml.safe_load(path.read_text())["recorded_against"] == "stand-in"


def test_the_heading_has_the_version_and_the_label_and_a_newer_version_is_refused(recorded, path):
    text = path.read_text()
    assert text.startswith("tokenport_cassette: 1\nrecorded_against: stand-in\n")
    assert yaml.safe_load(text)["interactions"][0]["request"]["body"] == {"json": {"a": 1, "b": 2}}
    path.write_text(text.replace("tokenport_cassette: 1", "tokenport_cassette: 2"))
    with pytest.raises(InputError, match=r"format version 2.*upgrade"), use_cassette(path):
        pass


@pytest.mark.parametrize("is_older", [False, True])
def test_a_miss_says_if_another_release_recorded_the_cassette(recorded, path, is_older):
    if is_older:
        path.write_text(path.read_text().replace(version("tokenport"), "0.0.1"))
    with pytest.raises(CassetteMiss) as miss, use_cassette(path):
        post("http://models.invalid/other")
    assert ("It was recorded with tokenport" in str(miss.value)) == is_older


def test_a_relative_path_survives_a_change_of_directory(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other").mkdir()
    with use_cassette("tape.yaml", record=True, recorded_against="stand-in"):
        os.chdir("other")
        post(server.url)
    assert (tmp_path / "tape.yaml").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"record": "none"}, "record must be True or False"), ({"recorded_against": "mock"}, "not 'mock'")],
)
def test_bad_options_are_named(path, options, message):
    with pytest.raises(InputError, match=message), use_cassette(path, **options):
        pass


def test_cassettes_do_not_nest(path):
    with use_cassette(path), pytest.raises(InputError, match="another cassette"), use_cassette(path):
        pass


def test_a_replay_on_a_slow_machine_still_counts_natively(server, recording, path, monkeypatch):
    class Slow(Model):
        format = ANTHROPIC_MESSAGES

        def create_client(self):
            time.sleep(0.02)  # as an SDK's import does
            return object()

        def count_native(self, body):
            time.sleep(0.02)
            return json.loads(post(f"{server.url}/count", body))["tokens"]

    server.script(Answer.json({"tokens": 41}), Answer.json({"tokens": 42}))
    with recording():
        assert [Slow("m", count_timeout=60).count_tokens(text) for text in "ab"] == [41, 42]
    monkeypatch.setattr("tokenport.model.base._CONNECT_SECONDS", 0.001)
    with use_cassette(path):
        assert Slow("m", count_timeout=0.001).count_tokens("a") == 41
        assert asyncio.run(Slow("m", count_timeout=0.001).acount_tokens("b")) == 42

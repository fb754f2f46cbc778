"""Scrubbing while recording, and finding what other recorders left in. Every secret here is made up."""

import base64
import gzip
import io
import json
import zipfile
from urllib.parse import quote_plus, urlencode

import pytest
import vcr
import yaml
from typer.testing import CliRunner

from scripts.stand_in import Answer
from tests.core.testing.clients import bedrock_client, bedrock_count, bedrock_stream, frame, plain, post
from tests.media import pdf
from tokenport.cli import app
from tokenport.errors import InputError
from tokenport.recordings import sources
from tokenport.recordings.cassettes import read_exchanges
from tokenport.recordings.scrub import scrub_json
from tokenport.recordings.scrub_files import FoundSecret, find_secrets, remove_secrets
from tokenport.secrets import hide_credentials
from tokenport.testing import use_cassette

pytestmark = pytest.mark.filterwarnings("ignore:.*a reply that scrubbing changed")

RANDOM = "Zq7Lm2Xv9Bt4Kd8Rw1Hs6Np3Jf5Gc0YaUe2Wi9Ox4Tb7Vk"
ACCOUNT = "493817265049"
KEY = f"sk-ant-api03-{RANDOM}"

# What holds a secret, the part that must go, and what it is called.
LEAKS = [
    (f"Bad key:\n{KEY}", RANDOM, "Anthropic key"),
    (f"sk-proj-{RANDOM}", RANDOM, "OpenAI key"),
    (f"AIza{RANDOM[:35]}", RANDOM[:35], "Google key"),
    (f"ya29.{RANDOM}", RANDOM, "Google token"),
    (f"ASIA{RANDOM[:16].upper()}", RANDOM[:16].upper(), "AWS key id"),
    (f"Bearer {RANDOM}", RANDOM, "bearer token"),
    (f"eyJhbGciOiJ9.eyJzdWIiOiIxIn0.{RANDOM}", RANDOM, "JSON web token"),
    (f"-----BEGIN {'PRIVATE'} KEY-----\n{RANDOM}\n-----END PRIVATE KEY-----", RANDOM, "private key"),
    (json.dumps({"refresh_token": RANDOM}), RANDOM, "credential"),
    (json.dumps({"authorization_token": RANDOM}), RANDOM, "credential"),  # an MCP server's, in a request
    (json.dumps({"headers": {"X-API-Key": RANDOM}}), RANDOM, "credential"),
    (json.dumps({"Authorization": f"Basic {RANDOM}"}), RANDOM, "credential"),
    (f"AWS_SECRET_ACCESS_KEY={RANDOM[:40]}", RANDOM[:40], "AWS secret key"),
    (f"ghp_{RANDOM[:36]}", RANDOM[:36], "API token"),
    (f"<SecretAccessKey>{RANDOM}</SecretAccessKey>", RANDOM, "credential"),
    (f"https://files.invalid/a?v=1&X-Amz-Signature={RANDOM}", RANDOM, "credential"),
    (f"postgres://app:{RANDOM}@db/main", RANDOM, "password"),
    (f"arn:aws:iam::{ACCOUNT}:user/dev", ACCOUNT, "AWS account id"),
    (f"arn%3Aaws%3Abedrock%3Aus-east-1%3A{ACCOUNT}%3Aprofile", ACCOUNT, "AWS account id"),
    (f"denied for account {ACCOUNT}, sorry", ACCOUNT, "AWS account id"),
    ("projects/acme-prod/locations/global", "acme-prod", "Google project"),
    (f"in organization org-{RANDOM[:24]} on tokens", RANDOM[:24], "OpenAI organization"),
]


def everything_in(path):
    bodies = b"".join(exchange.request_body + exchange.response_body for exchange in read_exchanges(path))
    return path.read_text() + bodies.decode(errors="replace")


def test_what_plain_vcrpy_leaks_is_found_and_we_save_none_of_it(server, path, recording):
    def still_shown(text):
        return [kind for _, secret, kind in LEAKS if secret in text]

    def echoes():
        return " ".join(json.loads(post(server.url, {"text": text}))["text"] for text, _, _ in LEAKS)

    server.answer = lambda request: Answer([request.body])
    with vcr.use_cassette(str(path), record_mode="all"):
        echoes()
    findings = find_secrets(path)
    assert [finding.kind for finding in findings] == [kind for _, _, kind in LEAKS for _ in range(2)]
    assert still_shown(repr(findings)) == []

    with recording():
        assert len(still_shown(echoes())) == len(LEAKS)
    assert still_shown(everything_in(path)) == []
    assert find_secrets(path) == []
    with use_cassette(path):
        assert still_shown(echoes()) == []


def test_headers_are_allow_listed_and_a_key_that_an_error_repeats_goes_too(server, path, recording):
    headers = {"sEt-CooKie": f"id={RANDOM[::-1]}", "X-New": "odd", "Retry-After": "3"}
    server.script(plain(f"no such key: {RANDOM}".encode(), 401, headers))
    with recording():
        post(f"{server.url}/v1?key=abc&alt=sse", {}, {"Authorization": f"Bearer {RANDOM}", "X-Other": "odd"})
    (exchange,) = read_exchanges(path)
    assert exchange.url == "http://127.0.0.1/v1?alt=sse"
    assert exchange.request_headers == {"content-type": "application/json"}
    assert exchange.response_headers == {"content-type": "text/plain", "retry-after": "3"}
    with use_cassette(path):
        assert post(f"{server.url}/v1?alt=sse", {}) == b"no such key: SCRUBBED"


@pytest.mark.parametrize(
    ("query", "sent", "received"),
    [
        (f"?key={RANDOM}", {}, {}),
        ("", {"X-Acme-Key": RANDOM}, {}),
        ("", {"Private-Token": RANDOM}, {}),
        ("", {}, {"OpenAI-Organization": RANDOM}),
    ],
)
def test_a_secret_of_no_shape_is_known_by_where_it_travelled(server, path, recording, query, sent, received):
    server.script(plain(f"{RANDOM} is refused".encode(), 403, received))
    with recording():
        post(f"{server.url}/v1{query}", headers=sent)
    assert next(read_exchanges(path)).response_body == b"SCRUBBED is refused"


@pytest.mark.parametrize("spell", [str, json.dumps, quote_plus])
def test_a_variables_value_goes_however_it_is_escaped(server, path, recording, monkeypatch, spell):
    monkeypatch.setenv("PGPASSWORD", secret := f'grün "und" {RANDOM}')
    with recording():
        post(server.url, [spell(secret)])
    assert RANDOM not in everything_in(path)


def test_values_of_key_like_variables_go_and_other_values_replay(server, path, recording, monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", 'plain "words" / no shape')
    monkeypatch.setenv("SEARCH_TOKEN_URL", "https://login.invalid")
    with recording():
        post(server.url, ['plain "words" / no shape', "https://login.invalid"])
    assert next(read_exchanges(path)).request_json() == ["SCRUBBED", "https://login.invalid"]
    monkeypatch.setenv("SEARCH_API_KEY", "another value in CI")
    with use_cassette(path):
        post(server.url, ["another value in CI", "https://login.invalid"])


def test_an_arn_in_the_path_replays_for_another_account(server, path, recording):
    arn = "arn:aws:bedrock:us-east-1:{}:application-inference-profile/abc"
    with recording():
        count = bedrock_count(bedrock_client(server.url), "hi", arn.format(ACCOUNT))
    assert ACCOUNT not in path.read_text()
    with use_cassette(path):
        assert bedrock_count(bedrock_client(None), "hi", arn.format("1" * 12)) == count


def test_a_scrubbed_binary_stream_still_passes_botocores_checksums(server, path, recording):
    delta = frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": f"Use {KEY}."}})
    wrapped = frame("chunk", {"bytes": base64.b64encode(json.dumps({"text": KEY}).encode()).decode()})
    server.script(
        *(Answer([body], content_type="application/vnd.amazon.eventstream") for body in (delta, wrapped))
    )
    client = bedrock_client(server.url)
    for cassette, expected in ((recording(), KEY), (use_cassette(path), "SCRUBBED")):
        with cassette:
            assert bedrock_stream(client, "hi") == [f"Use {expected}."]
            (event,) = client.invoke_model_with_response_stream(modelId="m", body=b"{}")["body"]
            assert json.loads(event["chunk"]["bytes"]) == {"text": expected}


def test_an_oauth_refresh_is_scrubbed_and_replays_with_other_credentials(server, path, recording):
    from google.auth.transport.requests import Request
    from google.oauth2.credentials import Credentials

    def refresh(secret):
        fields = dict.fromkeys(["refresh_token", "client_id", "client_secret"], secret)
        credentials = Credentials(None, token_uri=f"{server.url}/token", **fields)
        credentials.refresh(Request())
        return credentials.token

    server.script(Answer.json({"access_token": "granted-4711", "expires_in": 3599}))
    with recording():
        assert refresh(f"1//{RANDOM}") == "granted-4711"
    assert RANDOM not in everything_in(path)
    with use_cassette(path):
        assert refresh("x") == "SCRUBBED"


def test_a_vertex_project_goes_from_the_path_and_from_an_errors_prose(server, path, recording):
    server.script(plain(b"Not enabled in project acme-prod.", 403))
    with recording():
        post(f"{server.url}/v1/projects/acme-prod/locations/us-central1/models/m")
    assert "acme-prod" not in path.read_text()


def test_what_only_looks_like_a_secret_is_kept(server, path, recording):
    document = {
        "prose": f"A risk-{RANDOM} and projects/roadmap/notes; call f(api_key=settings.key) at {ACCOUNT}.",
        "data": f"QUJD-sk-{RANDOM}_{'AKIA'}{RANDOM[:16].upper()}",
        "account": int(ACCOUNT),
        "max_tokens": 100_000_000,
        "invalid_token": "not-a-credential",
        "args": {"password": "open-sesame"},
    }
    server.script(Answer([json.dumps(document, indent=1).encode()]))
    with recording():
        post(server.url, document)
    (exchange,) = read_exchanges(path)
    assert exchange.request_json() == exchange.response_json() == document
    assert find_secrets(path) == []


def test_findings_have_lines_and_skip_placeholders(tmp_path):
    def binary(data):
        return base64.b64encode(data).decode()

    text = f"""\
        # recorded with {KEY}
        interactions:
        - request:
            uri: https://models.invalid/v1?key={RANDOM}
            body: {urlencode({"client_secret": RANDOM})}
            headers:
              Authorization:
              - Bearer opaque-value
              x-api-key: [REDACTED, "<API_KEY>", DUMMY_KEY, XXXX, sk-xxxxxxxxxxxxxxxxxxxxxxxx]
              Idempotency-Key: [stainless-python-retry-4000000]
          response:
            headers: {{SET-COOKIE: ["__cf_bm=abcdef"], OpenAI-Organization: [acme-inc]}}
            body: {{string: !!binary {binary(gzip.compress(KEY.encode()))}}}
        - response:
            body: {{string: !binary {binary(frame("metadata", {"arn": f"arn:aws:iam::{ACCOUNT}:root"}))}}}
            parsed_body:
              access_token: {RANDOM}
              text: |
                First line
                {KEY}
        - response: {{body: {{type: binary, content: {KEY.encode().hex()}}}}}
    """
    path = tmp_path / "cassette.yaml.gz"
    path.write_bytes(gzip.compress(text.encode()))
    assert [(finding.line, finding.kind) for finding in find_secrets(path)] == [
        (1, "Anthropic key"),
        (4, "credential"),
        (5, "credential"),
        (8, "credential header"),
        (12, "account header"),
        (12, "cookie"),
        (13, "Anthropic key"),
        (15, "AWS account id"),
        (17, "credential"),
        (20, "Anthropic key"),
        (21, "Anthropic key"),
    ]


def test_finds_secrets_in_json_that_is_not_yaml(tmp_path):
    path = tmp_path / "cassette.json"
    body = {"string": "🌍\x7f", "base64_string": base64.b64encode(KEY.encode()).decode()}
    path.write_text(json.dumps({"body": body}, indent="\t"))
    assert find_secrets(path) == [FoundSecret(4, "Anthropic key", "sk-ant-********")]


def test_a_body_that_cannot_be_searched_is_an_error_not_a_pass(tmp_path):
    path = tmp_path / "cassette.yaml"
    path.write_text(yaml.safe_dump({"a": 1, "body": gzip.compress(KEY.encode())[:-20]}))
    with pytest.raises(InputError, match="line 2: cannot decode gzip"):
        find_secrets(path)


ENV_FILE = f"# Grüße???>>>\nKEY={KEY}\n".encode()
ENCODED = base64.b64encode(ENV_FILE).decode()


@pytest.mark.parametrize(
    "body",
    [
        {"inlineData": {"data": ENCODED}},
        {"inlineData": {"data": base64.urlsafe_b64encode(ENV_FILE).decode().rstrip("=")}},
        {"source": {"bytes": base64.b64encode(ENV_FILE.decode().encode("cp1252")).decode()}},
        {"file_data": f"data:text/plain;base64,{ENCODED}"},
        {"output": json.dumps({"blob": ENCODED})},
        json.dumps({"data": ENCODED}).replace("/", "\\/").replace("+", "\\u002B").encode(),
    ],
)
def test_a_key_in_a_text_attachment_is_found_removed_and_never_saved(server, path, recording, body):
    with vcr.use_cassette(str(path)):
        post(server.url, body)
    assert [finding.kind for finding in find_secrets(path)] == ["Anthropic key"]
    remove_secrets(path)
    with use_cassette(path):
        post(server.url, body)
    with recording():
        post(server.url, body)
    assert find_secrets(path) == []
    with use_cassette(path):
        post(server.url, body)


def har(body, content=None):
    request = {"method": "POST", "url": "https://models.invalid", "postData": {"text": json.dumps(body)}}
    return json.dumps({"log": {"entries": [{"request": request, "response": {"content": content}}]}})


def word_file(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        markup = f'<w:document xmlns:w="{namespace}"><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:document>'
        file.writestr("word/document.xml", markup)
    return data.getvalue()


def encoded(data):
    return base64.b64encode(data).decode()


def trace(header):
    request = f"POST https://models.invalid HTTP/1.1\r\n{header}\r\n\r\n{{}}"
    return f"httprr trace v1\n{len(request)} 19\n{request}HTTP/1.1 200 OK\r\n\r\n"


CHUNKS = json.dumps([encoded(KEY[:10].encode()), encoded(KEY[10:].encode())])


@pytest.mark.parametrize(
    ("name", "text", "line", "can_be_fixed"),
    [
        ("joined.har", har("") + "\n" + har(KEY), 2, True),
        ("two.yaml", f"interactions: []\n---\ninteractions: []\nnote: {KEY}\n", 4, True),
        ("as-a-name.json", json.dumps({"interactions": [], KEY: 1}), 1, True),
        ("repeated.json", f'{{"interactions": [], "a": "{KEY}", "a": 1}}', 1, True),
        ("decoded.har", har("", {"encoding": "base64", "text": f"Use {KEY}."}), 1, True),
        ("rows.jsonl", '{"api": 1}\n' + json.dumps({"request": KEY}), 2, False),
        ("a.httprr", trace(f"X-Api-Key: {RANDOM}"), 4, False),
        ("polly.har", har("", {"encoding": "base64", "text": CHUNKS}), 1, False),
    ],
    ids=lambda value: str(value)[:14],
)
def test_all_that_audit_reads_is_searched(tmp_path, name, text, line, can_be_fixed):
    (path := tmp_path / name).write_bytes(text.encode())
    assert [(finding.line, finding.severity) for finding in find_secrets(path)] == [(line, "high")]
    if can_be_fixed:
        remove_secrets(path)
    else:
        with pytest.raises(InputError, match="was not changed"):
            remove_secrets(path)
    assert path.read_bytes().decode() == (text.replace(KEY, "SCRUBBED") if can_be_fixed else text)


@pytest.mark.parametrize(
    "pack", [lambda text: pdf(["Hello", text]), word_file, lambda text: text.encode("utf-16")]
)
def test_a_key_in_a_document_is_found_removed_and_never_saved(server, path, recording, pack):
    harmless, body = encoded(pack("Nothing to hide here")), {"data": encoded(pack(f"Use {KEY}"))}
    with vcr.use_cassette(str(path)):
        post(server.url, body)
    assert [finding.severity for finding in find_secrets(path)] == ["high"]
    remove_secrets(path)
    assert find_secrets(path) == []
    with recording():
        post(server.url, body)
    assert find_secrets(path) == []
    with use_cassette(path):
        post(server.url, body)
    assert scrub_json({"data": harmless}) == {"data": harmless}


def test_the_check_names_the_hidden_files_that_it_passes_over(tmp_path):
    (tmp_path / "a.har").write_text(har("Hello"))
    (tmp_path / ".b.har").write_text(har(KEY))
    output = CliRunner().invoke(app, ["cassettes", "check", str(tmp_path)]).output
    assert ".b.har: hidden" in output
    assert "Not searched: 1 other file." in output


def test_an_image_keeps_bytes_that_look_like_a_secret():
    image = {"data": encoded(b"\x89PNG\0\0://a:b@")}
    assert scrub_json([image, KEY]) == [image, "SCRUBBED"]


def test_a_file_is_not_rewritten_in_a_guessed_encoding(tmp_path):
    (path := tmp_path / "a.yaml").write_bytes(
        data := f"# 25°C, café\ninteractions: []\na: {KEY}".encode("cp1252")
    )
    assert len(find_secrets(path)) == 1
    with pytest.raises(InputError, match="not UTF-8"):
        remove_secrets(path)
    assert path.read_bytes() == data


@pytest.mark.parametrize(
    ("text", "message"),
    [(har("") + "\n{broken", "line 2: not valid JSON"), (str([0] * 200), "100 JSON values")],
    ids=["tail", "values"],
)
def test_a_file_that_is_not_searched_whole_is_an_error(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(sources, "MAX_VALUES", 100)
    (path := tmp_path / "a.har").write_text(text)
    with pytest.raises(InputError, match=message):
        find_secrets(path)


def test_long_json_lines_are_searched_line_by_line(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(f'{{"a": 1}}{" " * 10**6}\n\n{{"a": "{KEY}"}}\n')
    assert [finding.line for finding in find_secrets(path)] == [3]


@pytest.mark.parametrize(
    "key", [f"{prefix}{RANDOM}" for prefix in ("gsk_", "hf_", "xai-", "AQ.", "sk-proj-")]
)
def test_errors_and_cassettes_know_the_same_keys(key):
    assert (hide_credentials(f"bad {key}"), scrub_json(f"bad {key}")) == ("bad [redacted]", "bad SCRUBBED")

import inspect
from dataclasses import replace

import pytest
from google.auth.exceptions import TransportError

from scripts.stand_in import DIALECTS, KEY, TEXT, Answer
from tests.adapters.support import QUESTION, codes, count, generate, stream, sync_and_async, users_client
from tokenport import AuthenticationError, InputError, Request, UnavailableError
from tokenport_gemini import GeminiModel, VertexModel

FLASH = "gemini-2.5-flash"
FORCED = replace(QUESTION, tool_choice="required")


def test_the_developer_api_counts_the_whole_request(server, client_for):
    model = GeminiModel(FLASH, base_model=FLASH, client=client_for("gemini"))

    tokens = model.count_tokens(FORCED)

    (sent,) = server.requests
    assert sent.path == f"/v1beta/models/{FLASH}:countTokens"
    assert sent.json == {"generateContentRequest": model.render(FORCED).body | {"model": f"models/{FLASH}"}}
    assert (tokens.method, tokens.notes) == ("native", ())


def test_vertex_counts_all_but_the_tool_choice_and_says_so(server):
    tokens = VertexModel(FLASH).count_tokens(FORCED)

    (sent,) = server.requests
    assert (
        sent.path
        == f"/v1beta1/projects/test-project/locations/global/publishers/google/models/{FLASH}:countTokens"
    )
    assert sent.json.keys() == {"contents", "systemInstruction", "tools"}
    assert (tokens.method, "partly_estimated" in codes(tokens)) == ("native", True)


def test_vertex_does_not_pass_off_a_count_without_the_cached_content(server):
    request = Request("Hi.", extras={"gemini": {"cachedContent": "cachedContents/abc"}})

    assert "native_rejected" in codes(VertexModel(FLASH).count_tokens(request))


def test_a_users_client_decides_the_backend(client_for):
    assert GeminiModel(FLASH, client=client_for("vertex")).platform == "vertex"
    assert VertexModel(FLASH, client=client_for("gemini")).platform == "gemini"


def test_a_users_async_client_is_used(server):
    client = users_client("gemini", server.url, key="for-async-calls")

    assert generate(GeminiModel(FLASH, async_client=client.aio), "Hi.", "async").text == TEXT
    assert server.requests[0].headers["x-goog-api-key"] == "for-async-calls"


@pytest.mark.parametrize(("chosen", "used"), [("", "v1beta"), ("v1", "v1"), ("v1alpha", "v1alpha")])
def test_generation_keeps_to_a_chosen_api_version(server, monkeypatch, chosen, used):
    monkeypatch.setenv("GOOGLE_GENAI_API_VERSION", chosen)

    GeminiModel(f"models/{FLASH}").generate("Hi.")

    assert server.requests[0].path == f"/{used}/models/{FLASH}:generateContent"


def test_an_id_cannot_leave_the_models_path(server):
    with pytest.raises(InputError, match="model_id"):
        GeminiModel("../files").generate("Hi.")


@sync_and_async
def test_vertex_with_a_key_and_no_project_is_in_express_mode(server, monkeypatch, mode):
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")
    monkeypatch.delenv("GOOGLE_CLOUD_LOCATION")

    generate(VertexModel(FLASH), "Hi.", mode)

    (sent,) = server.requests
    assert sent.path == f"/v1beta1/publishers/google/models/{FLASH}:generateContent"
    assert sent.headers["x-goog-api-key"] == KEY


def test_a_missing_project_is_named(server, monkeypatch):
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")

    with pytest.raises(AuthenticationError, match="set GOOGLE_CLOUD_PROJECT"):
        VertexModel(FLASH).generate("Hi.")


def test_an_absent_metadata_server_is_tried_once_and_briefly(monkeypatch):
    timeouts = []

    def unreachable(self, url, timeout, **_):
        timeouts.append(timeout)
        raise TransportError("unreachable")

    monkeypatch.setattr("google.auth.transport.requests.Request.__call__", unreachable)
    monkeypatch.setattr("google.auth.compute_engine._metadata._NO_GCE_CHECK", False)
    model = VertexModel(FLASH)

    assert all("native_denied" in codes(model.count_tokens(text)) for text in ("One.", "Two."))
    assert timeouts == [1]


def test_an_error_without_a_status_in_mid_stream_is_raised(server):
    server.script(DIALECTS["gemini"].stream([{"error": {"message": "It broke."}}]))

    with pytest.raises(UnavailableError, match="It broke"):
        list(GeminiModel("gemini-2.5-flash").stream("Hi."))


def piece(text, reason, token=None):
    candidate = {"content": {"parts": [{"text": text}]}, "finishReason": reason, "continuationToken": token}
    return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 3}}


@sync_and_async
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("last", "reason"), [(("STOP",), "end_turn"), (("CONTINUATION", "t1"), "paused")])
def test_a_reply_is_continued_until_it_is_whole_or_its_token_repeats(server, mode, streamed, last, reason):
    pieces = [
        piece("One, ", "CONTINUATION", "t1"),
        piece("two, ", "CONTINUATION", "t2"),
        piece("three.", *last),
    ]
    server.script(*(DIALECTS["gemini"].stream([each]) if streamed else Answer.json(each) for each in pieces))
    model = GeminiModel("gemini-3.8-flash")

    reply = stream(model, "Count.", mode)[-1] if streamed else generate(model, "Count.", mode)

    assert (reply.text, reply.stop_reason) == ("One, two, three.", reason)
    assert [request.json.get("continuationToken") for request in server.requests] == [None, "t1", "t2"]
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.summed) == (30, 9, True)


@sync_and_async
@pytest.mark.parametrize("model_class", [GeminiModel, VertexModel])
@pytest.mark.parametrize(("seconds", "deadline"), [(5, "10"), (25, "25")])
def test_the_server_is_sent_no_deadline_that_it_would_refuse(server, mode, model_class, seconds, deadline):
    model = model_class(FLASH, count_timeout=seconds, timeout=seconds)

    for call in (count, generate, stream):
        call(model, "Hi.", mode)

    assert [request.headers["x-server-timeout"] for request in server.requests] == [deadline] * 3


def test_the_sdk_still_has_the_private_members_that_we_use(client_for):
    from google.genai import _api_client, _transformers

    api = client_for("gemini")._api_client
    used = ["_build_request", "_request", "_async_request", "_http_options", "_httpx_client"]
    used += ["_async_httpx_client"]
    used += ["_retry", "_async_retry", "_credentials", "api_key", "project", "location", "vertexai"]
    missing = [name for name in [*used, "is_default_api_version"] if not hasattr(api, name)]
    readers = ["_iter_response_stream", "_aiter_response_stream"]
    missing += [name for name in readers if not hasattr(_api_client.HttpResponse, name)]
    # The guard against redirects replaces this one, which a client has only where aiohttp is installed.
    if "self._async_client_session_request_args" not in inspect.getsource(_api_client.BaseApiClient):
        missing.append("_async_client_session_request_args")

    assert not missing, f"google-genai has moved {missing}: update tokenport_gemini/wire.py"
    assert hasattr(_transformers, "t_model"), (
        "google-genai has moved t_model: update tokenport_gemini/wire.py"
    )

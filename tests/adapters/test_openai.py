import json
import pickle

import openai
import pytest

from scripts.stand_in import DIALECTS, KEY, TEXT, Answer
from scripts.stand_in.dialects import Turn
from tests.adapters.support import NEW_CONNECTIONS, QUESTION, codes, count, generate, stream, sync_and_async
from tokenport import (
    AuthenticationError,
    ContextOverflowError,
    InvalidRequestError,
    Limits,
    Message,
    Request,
    ToolResult,
    UnavailableError,
    get_model,
    read_request,
)
from tokenport_openai import OpenAIChatModel, OpenAIModel


class AcmeModel(OpenAIChatModel):
    api_key_variable = "ACME_API_KEY"
    catalog = {"acme-large": Limits(64_000, total=64_000)}  # noqa: RUF012


@pytest.fixture
def acme(server, monkeypatch):
    """Another provider, in a shell that is full of OpenAI's secrets."""
    monkeypatch.setattr(AcmeModel, "base_url", f"{server.url}/acme/v1")
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai-only")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: for-openai-only\nauthorization: for-openai-only")
    monkeypatch.setenv("ACME_API_KEY", "acme-key")
    return AcmeModel("acme-large")


def test_the_counter_is_sent_the_fields_that_the_sdk_says_it_takes(server):
    body = {"input": "Hi.", "truncation": "auto", "temperature": 0.5, "max_output_tokens": 99, "store": False}

    assert OpenAIModel("gpt-4o").count_tokens(read_request(body, "openai-responses")).method == "native"
    assert set(json.loads(server.requests[-1].body)) == {"model", "input", "truncation"}


def test_chat_counts_locally_and_sends_nothing(server):
    tokens = OpenAIChatModel("gpt-4o").count_tokens(QUESTION)

    assert (tokens.method, "no_native_counter" in codes(tokens), server.requests) == ("local", True, [])


def test_a_sync_count_without_a_sync_client_leaves_async_counts_native(server):
    model = OpenAIModel("gpt-4o", async_client=openai.AsyncOpenAI())

    assert "only async_client was given" in model.count_tokens("Hi.").notes[0].message
    assert count(model, "Hi.", "async").method == "native"


def test_a_chat_stream_asks_for_usage_unless_told_not_to(server):
    model = OpenAIChatModel("gpt-4o")

    list(model.stream("Hi."))
    list(model.stream("Hi.", options={"stream_options": None}))

    asking, silent = (request.json for request in server.requests)
    assert (asking["stream_options"], "stream_options" in silent) == ({"include_usage": True}, False)


def test_a_stored_prompt_is_not_left_out_of_a_native_count(server):
    tokens = OpenAIModel("gpt-4o").count_tokens({"prompt": {"id": "pmpt_1"}, "input": "Hi."})

    assert (tokens.method, server.requests) == ("local", [])


def test_a_failed_response_raises_though_the_sdk_does_not(server):
    failed = {"status": "failed", "error": {"code": "server_error", "message": "It failed."}, "output": []}
    server.script(DIALECTS["openai"].stream([{"type": "response.failed", "response": failed}]))

    with pytest.raises(UnavailableError, match="It failed"):
        stream(OpenAIModel("gpt-4o"), "Hi.")


def test_a_missing_stored_response_is_not_a_missing_model(server):
    error = {"message": "Previous response with id 'resp_1' not found.", "type": "invalid_request_error"}
    server.script(Answer.json({"error": error}, 404))

    with pytest.raises(InvalidRequestError):
        OpenAIModel("gpt-4o").generate("Hi.", options={"previous_response_id": "resp_1"})


@sync_and_async
def test_azure_is_reached_through_its_client(server, mode):
    options = {"azure_endpoint": server.url, "api_key": KEY, "api_version": "2025-04-01-preview"}
    options["default_headers"] = NEW_CONNECTIONS
    clients = {"client": openai.AzureOpenAI(**options), "async_client": openai.AsyncAzureOpenAI(**options)}
    model = OpenAIChatModel("my-deployment", base_model="gpt-4o", **clients)

    assert generate(model, "Hi.", mode).text == stream(model, "Hi.", mode)[-1].text == TEXT
    assert {(request.path, request.headers["api-key"]) for request in server.requests} == {
        ("/openai/deployments/my-deployment/chat/completions?api-version=2025-04-01-preview", KEY)
    }
    assert (model.platform, model.count_tokens("Hi.").method) == ("openai", "local")


@pytest.mark.parametrize(
    ("url", "platform"),
    [
        ("", "openai"),
        ("https://eu.api.openai.com/v1", "openai"),
        ("https://mine.openai.azure.com/openai/v1/", "openai"),
        ("http://localhost:11434/v1", "other"),
        ("https://notopenai.com/v1", "other"),
    ],
)
def test_the_host_decides_the_platform(monkeypatch, url, platform):
    monkeypatch.setenv("OPENAI_BASE_URL", url)

    assert get_model("openai-chat:any").platform == platform


@sync_and_async
def test_a_subclass_sends_its_own_key_and_nothing_of_openais(acme, server, mode):
    assert generate(acme, "Hi.", mode).text == TEXT

    (sent,) = server.requests
    assert (sent.path, sent.headers["authorization"]) == ("/acme/v1/chat/completions", "Bearer acme-key")
    assert "for-openai-only" not in str(sent.headers)


def test_a_subclass_without_its_key_does_not_borrow_openais(acme, server, monkeypatch):
    monkeypatch.delenv("ACME_API_KEY")

    with pytest.raises(AuthenticationError, match="set ACME_API_KEY"):
        acme.generate("Hi.")
    assert server.requests == []


def test_a_subclass_that_names_no_key_sends_none(acme, server, monkeypatch):
    monkeypatch.setattr(AcmeModel, "api_key_variable", None)

    assert acme.generate("Hi.").text == TEXT
    assert "for-openai-only" not in str(server.requests[0].headers)


def test_a_subclass_has_its_own_catalog_and_pickles(acme):
    acme.generate("Hi.")

    assert pickle.loads(pickle.dumps(acme)).context_window_limit == 64_000


@sync_and_async
def test_one_json_body_in_place_of_a_stream_is_read(server, mode):
    overflow = {"error": {"message": "Prompt exceeds max length", "code": "1261"}}
    server.script(Answer.json(DIALECTS["openai-chat"].reply(Turn())), Answer.json(overflow))
    model = OpenAIChatModel("glm-4.7")

    assert stream(model, "Hi.", mode)[-1].text == TEXT
    with pytest.raises(ContextOverflowError):
        stream(model, "Hi.", mode)


def test_a_tool_loop_is_continued_by_the_responses_id(server):
    server.script(Answer.json(DIALECTS["openai"].reply(Turn(tool="get_weather")) | {"id": "resp_1"}))
    model = OpenAIModel("gpt-6.1-sol")
    reply = model.generate(QUESTION)

    result = Message("user", ToolResult(reply.message.tool_calls[0].id, "Sunny"))
    model.generate(Request(result, extras={"openai-responses": {"previous_response_id": reply.id}}))

    sent = server.requests[1].json
    assert (sent["previous_response_id"], sent["input"][0]["type"]) == ("resp_1", "function_call_output")

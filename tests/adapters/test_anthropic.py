import base64
import json

import anthropic
import httpx2
import pytest

from scripts.stand_in import DIALECTS, KEY, TEXT, Answer
from scripts.stand_in.dialects import Turn
from tests.adapters.support import NEW_CONNECTIONS, QUESTION, codes, count, generate, stream, sync_and_async
from tokenport import AuthenticationError, Request, Thinking, read_request
from tokenport_anthropic import _COUNTED_FIELDS, AnthropicModel

PROFILE = "eu.anthropic.claude-opus-4-7"


def model_on(client_name, model_id, mode, server, **options):
    name = f"Async{client_name}" if mode == "async" else client_name
    client = getattr(anthropic, name)(base_url=server.url, default_headers=NEW_CONNECTIONS, **options)
    return AnthropicModel(model_id, **{"async_client" if mode == "async" else "client": client})


def test_the_counter_is_sent_every_field_that_the_sdk_says_it_takes():
    takes = set(anthropic.types.beta.MessageCountTokensParams.__annotations__)
    assert takes - _COUNTED_FIELDS == {"mcp_servers"}  # which the counter refuses all the same


def test_a_count_leaves_out_what_only_generation_takes(server):
    body = {"messages": [{"role": "user", "content": "Hi."}], "max_tokens": 5, "metadata": {"user_id": "u"}}

    AnthropicModel("claude-haiku-4-5").count_tokens(read_request(body, "anthropic-messages"))

    assert server.requests[0].json.keys() == {"model", "messages"}


def test_betas_become_a_header_beside_the_clients_own(server):
    client = anthropic.Anthropic(default_headers={"anthropic-beta": "mine"})
    edits = {"edits": [{"type": "clear_tool_uses_20250919"}]}
    extras = {"betas": ["context-management-2025-06-27"], "context_management": edits}
    model = AnthropicModel("claude-haiku-4-5", client=client)

    for call in (count, generate, stream):
        call(model, Request("Hi.", extras={"anthropic-messages": extras}))

        sent = server.requests[-1]
        assert sent.path.endswith("?beta=true")
        assert sent.headers["anthropic-beta"] == "mine,context-management-2025-06-27"
        assert (sent.json["context_management"], "betas" in sent.json) == (edits, False)


def test_the_output_limit_guard_does_not_bite_on_a_users_client(server):
    model = AnthropicModel("claude-haiku-4-5", client=anthropic.Anthropic())

    assert model.generate("Hi.", max_output_tokens=64_000).text == TEXT


@sync_and_async
def test_claude_on_vertex(server, mode):
    account = {"region": "global", "project_id": "test-project", "access_token": KEY}
    model = model_on("AnthropicVertex", "claude-haiku-4-5@20251001", mode, server, **account)

    tokens, reply = count(model, QUESTION, mode), stream(model, QUESTION, mode)[-1]

    assert (model.platform, tokens.method, tokens) == ("vertex", "native", reply.usage.input_tokens)
    assert [request.path.rpartition("/")[2] for request in server.requests] == [
        "count-tokens:rawPredict",
        "claude-haiku-4-5@20251001:streamRawPredict",
    ]


@sync_and_async
def test_claude_on_bedrock_counts_by_the_bare_id_and_generates_by_the_profile(server, mode):
    model = model_on("AnthropicBedrock", PROFILE, mode, server)
    events = DIALECTS["anthropic"].events(Turn())
    chunks = [{"chunk": {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}} for event in events]
    server.script(Answer.json({"inputTokens": 77}), DIALECTS["bedrock"].stream(chunks))

    tokens, reply = count(model, QUESTION, mode), stream(model, "Hi.", mode)[-1]

    assert (model.platform, tokens, tokens.method, reply.text) == ("bedrock", 77, "native", TEXT)
    counted, streamed = server.requests
    assert counted.path == "/model/anthropic.claude-opus-4-7/count-tokens"
    assert b"get_weather" in base64.b64decode(counted.json["input"]["invokeModel"]["body"])
    assert streamed.path == f"/model/{PROFILE}/invoke-with-response-stream"


def test_bedrock_refusing_to_count_a_model_is_remembered(server):
    model = model_on("AnthropicBedrock", PROFILE, "sync", server)
    server.script(DIALECTS["bedrock"].error(400, "The provided model doesn't support counting tokens."))

    assert all("native_unsupported" in codes(model.count_tokens(text)) for text in ("One.", "Two."))
    assert len(server.requests) == 1


@sync_and_async
def test_claude_on_mantle(server, mode):
    model = model_on("AnthropicBedrockMantle", "anthropic.claude-opus-4-7", mode, server)

    assert count(model, QUESTION, mode) == generate(model, QUESTION, mode).usage.input_tokens
    assert (model.platform, server.requests[0].json["model"]) == ("bedrock", "anthropic.claude-opus-4-7")


def test_a_cloud_is_not_asked_for_limits(server):
    assert model_on("AnthropicBedrock", PROFILE, "sync", server).refresh_limits().source == "catalog"
    assert server.requests == []


@pytest.mark.parametrize(
    ("client_name", "options"),
    [("AnthropicBedrock", {"aws_region": "eu-north-1"}), ("AnthropicVertex", {"region": "global"})],
)
def test_a_cloud_client_without_credentials_says_so(running_stand_in, client_name, options):
    model = model_on(client_name, PROFILE, "sync", running_stand_in, **options)

    with pytest.raises(AuthenticationError):
        model.generate("Hi.")


def test_a_workspace_and_a_user_profile_become_headers(server):
    request = Request("Hi.", extras={"anthropic-messages": {"workspace_id": "w", "user_profile_id": "u"}})

    for call in (count, generate, stream):
        call(AnthropicModel("claude-haiku-4-5"), request)

        sent = server.requests[-1]
        assert (sent.headers["anthropic-workspace-id"], sent.headers["anthropic-user-profile-id"]) == (
            "w",
            "u",
        )
        assert not sent.json.keys() & {"workspace_id", "user_profile_id"}


def test_mcp_servers_are_kept_from_the_counter_with_a_note(server):
    body = {
        "messages": [{"role": "user", "content": "Hi."}],
        "mcp_servers": [{"type": "url", "name": "docs", "url": "https://mcp.example"}],
        "tools": [{"type": "mcp_toolset", "mcp_server_name": "docs"}],
    }

    tokens = AnthropicModel("claude-haiku-4-5").count_tokens(read_request(body, "anthropic-messages"))

    assert "mcp" not in server.requests[0].body.decode()
    assert (tokens.method, "server_state" in codes(tokens)) == ("native", True)


def supported(**flags):
    return {name: {"supported": flag} for name, flag in flags.items()}


@pytest.mark.parametrize(("lifecycle", "is_retired"), [("deprecated", False), ("retired", True)])
def test_a_refresh_takes_a_new_models_capabilities_and_lifecycle(server, lifecycle, is_retired):
    capabilities = {
        "thinking": {"supported": True, "types": supported(adaptive=True, enabled=False, disabled=False)},
        "effort": {"supported": True, "xhigh": None, **supported(low=False, medium=True, high=True)},
    }
    life = {"lifecycle": lifecycle, "retires_at": "2020-01-02T00:00:00Z"}
    server.script(Answer.json({"max_input_tokens": 500_000, "capabilities": capabilities, **life}))
    model = AnthropicModel("claude-haiku-4-5")

    assert model.refresh_limits().input == 500_000

    body = model.render("Hi.", thinking=Thinking(enabled=False)).body
    assert (body["thinking"]["type"], body["output_config"]["effort"]) == ("adaptive", "medium")
    retirement = model.model_info().retirement
    assert (retirement.date.isoformat(), retirement.retired) == ("2020-01-02", is_retired)


def asking_about(block):
    call = {"type": "tool_use", "id": "a", "name": "look", "input": {"type": "container_upload"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": [block]}
    turns = [("user", "Look."), ("assistant", [call]), ("user", [result])]
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


HELLO = asking_about({"type": "text", "text": "Hello."})
WEB_SEARCH = {**HELLO, "tools": [{"type": "web_search_20250305", "name": "web_search"}]}


@pytest.mark.parametrize(
    ("body", "is_sent"),
    [
        (WEB_SEARCH, False),
        (asking_about({"type": "image", "source": {"type": "url", "url": "https://a.example/a.png"}}), False),
        (asking_about({"type": "document", "source": {"type": "file", "file_id": "file_1"}}), False),
        ({**HELLO, "tools": [{"type": "memory_20250818", "name": "memory"}]}, True),
    ],
)
def test_the_counter_is_not_sent_what_it_refuses(server, client_for, body, is_sent):
    model = AnthropicModel("claude-haiku-4-5", client=client_for("anthropic"))

    tokens = model.count_tokens(read_request(body, "anthropic-messages"))

    assert (bool(server.requests), "native_rejected" in codes(tokens)) == (is_sent, not is_sent)


def test_anthropics_own_host_counts_server_tools():
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json={"input_tokens": 2_000}))
    client = anthropic.Anthropic(api_key=KEY, http_client=httpx2.Client(transport=transport))

    tokens = AnthropicModel("claude-haiku-4-5", client=client).count_tokens(WEB_SEARCH)

    assert (tokens, tokens.method) == (2_000, "native")

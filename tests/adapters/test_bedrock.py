import base64
from dataclasses import replace

import pytest
from botocore.stub import Stubber

from scripts.stand_in import DIALECTS, TEXT, Answer
from tests.adapters.support import QUESTION, WEATHER, codes, stream, users_client
from tokenport import AuthenticationError, InvalidRequestError, Message, ProviderError, Request, get_model
from tokenport_bedrock import BedrockModel

HAIKU = "anthropic.claude-haiku-4-5-20251001-v1:0"
ARN = "arn:aws:bedrock:us-east-1:123456789012"
OPAQUE = f"{ARN}:application-inference-profile/a1b2c3d4e5f6"


@pytest.mark.parametrize(
    ("model_id", "base_model", "bare"),
    [
        *(
            (f"{place}.{HAIKU}", None, HAIKU)
            for place in ("us", "eu", "apac", "jp", "au", "global", "us-gov")
        ),
        (HAIKU, "claude-haiku-4-5", HAIKU),
        (f"{HAIKU}:200k", None, HAIKU),
        (f"arn:aws:bedrock:us-east-1::foundation-model/{HAIKU}", None, HAIKU),
        (f"{ARN}:inference-profile/eu.{HAIKU}", None, HAIKU),
        (OPAQUE, f"us.{HAIKU}", HAIKU),
        ("zai.glm-4.7", None, "zai.glm-4.7"),
    ],
)
def test_it_counts_by_the_bare_id_and_generates_by_the_given_one(
    server, client_for, model_id, base_model, bare
):
    model = BedrockModel(model_id, base_model=base_model, client=client_for("bedrock"))

    assert model.count_tokens(QUESTION) == model.generate(QUESTION).usage.input_tokens
    paths = [request.path for request in server.requests]
    assert paths == [f"/model/{bare}/count-tokens", f"/model/{model_id}/converse"]


@pytest.mark.parametrize("base_model", [None, "claude-haiku-4-5"])
def test_an_opaque_arn_is_not_sent_to_the_counter(server, base_model):
    tokens = BedrockModel(OPAQUE, base_model=base_model).count_tokens(QUESTION)

    assert ("native_unsupported" in codes(tokens), server.requests) == (True, [])
    assert "base_model=" in tokens.notes[0].message


def test_a_response_schema_is_estimated_on_top_and_labelled(server):
    model = BedrockModel(HAIKU)
    plain = model.count_tokens(QUESTION)

    tokens = model.count_tokens(replace(QUESTION, response_schema=WEATHER.parameters, max_output_tokens=9))

    assert server.requests[0].json == server.requests[1].json
    assert (tokens.method, "partly_estimated" in codes(tokens)) == ("native", True)
    assert tokens > plain


def test_binary_reasoning_goes_back_as_it_came(server):
    redacted = {"reasoningContent": {"redactedContent": base64.b64encode(b"\xff\x00secret").decode()}}
    message = {"role": "assistant", "content": [redacted, {"text": "Hm."}]}
    deltas = [
        {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}
        for index, delta in enumerate(message["content"])
    ]
    server.script(
        Answer.json({"output": {"message": message}, "stopReason": "end_turn"}),
        DIALECTS["bedrock"].stream([*deltas, {"messageStop": {"stopReason": "end_turn"}}]),
    )
    model = BedrockModel(HAIKU)

    for reply in (model.generate("Hi."), stream(model, "Hi.")[-1]):
        model.generate(Request("Hi.").append(reply.message, Message("user", "Go on.")))
        assert server.requests[-1].json["messages"][1] == message


def test_a_users_hooks_and_stubs_see_ordinary_calls(server):
    client = users_client("bedrock", server.url)
    expected = {
        "modelId": HAIKU,
        "input": {"converse": {"messages": [{"role": "user", "content": [{"text": "Hi."}]}]}},
    }

    with Stubber(client) as stubber:
        stubber.add_response("count_tokens", {"inputTokens": 8}, expected)
        assert BedrockModel(f"us.{HAIKU}", client=client).count_tokens("Hi.") == 8


def test_options_for_one_call_do_not_stay_on_the_client(server, client_for):
    model = BedrockModel(HAIKU, client=client_for("bedrock"))

    model.generate("Hi.", options={"onlyOnce": True})
    model.generate("Hi.")

    assert ["onlyOnce" in request.json for request in server.requests] == [True, False]


def test_what_boto3_refuses_is_an_invalid_request(server):
    with pytest.raises(InvalidRequestError, match=r"inferenceConfig\.temperature"):
        BedrockModel(HAIKU).generate("Hi.", options={"inferenceConfig": {"temperature": "hot"}})


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "set AWS_REGION"),
        ({"AWS_DEFAULT_REGION": "us-east-1"}, "no AWS credentials"),
        ({"AWS_PROFILE": "absent"}, "absent"),
    ],
)
def test_what_the_account_lacks_is_named(running_stand_in, monkeypatch, variables, message):
    for name, value in {"AWS_ENDPOINT_URL": running_stand_in.url, **variables}.items():
        monkeypatch.setenv(name, value)

    with pytest.raises(AuthenticationError, match=message):
        BedrockModel(HAIKU, counting=["native"]).count_tokens("Hi.")


def test_botocore_still_decides_on_retries_where_we_turn_them_off(client_for):
    endpoint = getattr(client_for("bedrock"), "_endpoint", None)

    assert hasattr(endpoint, "_needs_retry"), "botocore has moved it: update _call in tokenport_bedrock"


@pytest.mark.parametrize(
    ("name", "is_advised"), [("gpt-5.4", True), ("gpt-5.6-cyber", True), ("gpt-5.6-sol", False)]
)
def test_a_refused_model_that_only_mantle_serves_names_the_way_there(server, client_for, name, is_advised):
    server.script(DIALECTS["bedrock"].error(400, "The provided model identifier is invalid."))

    with pytest.raises(ProviderError) as raised:
        BedrockModel(f"openai.{name}", client=client_for("bedrock")).generate("Hi.")

    assert ("BedrockOpenAI" in str(raised.value)) == is_advised


def test_mantle_is_reached_through_openais_client(server):
    from openai import BedrockOpenAI

    client = BedrockOpenAI(base_url=f"{server.url}/v1", api_key="its-key", aws_region="us-east-1")

    assert get_model("openai:openai.gpt-5.4", client=client).generate("Hi.").text == TEXT
    assert server.requests[0].headers["authorization"] == "Bearer its-key"

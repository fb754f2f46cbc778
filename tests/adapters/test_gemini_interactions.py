"""What is particular to the Interactions adapter. The tests that take `every_adapter` cover the rest."""

import json

import pytest

from scripts.stand_in import DIALECTS, TEXT, Answer
from scripts.stand_in.dialects import Turn
from tests.adapters.support import QUESTION, codes, generate, stream, sync_and_async
from tokenport import Request, get_model, read_usage
from tokenport.recordings import read_calls
from tokenport.testing import use_cassette

NAME = "gemini-interactions"
DIALECT = DIALECTS[NAME]
PAUSED = {"status": "requires_continuation", "continuation_token": "more"}

pytestmark = pytest.mark.parametrize("adapter", [NAME])


def test_it_counts_by_the_older_apis_counter(model, server):
    tokens = model.count_tokens(QUESTION)
    get_model(f"gemini:{model.model_id}").count_tokens(QUESTION)

    ours, older = server.requests
    assert (ours.path, ours.json) == (older.path, older.json)
    assert tokens.method == "native"
    assert tokens.low < tokens < tokens.high


@pytest.mark.parametrize(
    "fields", [{"previous_interaction_id": "v1_1"}, {"tools": [{"type": "url_context"}]}]
)
def test_what_that_counter_cannot_see_is_counted_offline(model, server, fields):
    tokens = model.count_tokens({"input": "Hi", **fields})

    assert (tokens.method, server.requests) == ("local", [])
    assert "native_rejected" in codes(tokens)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["gemini", "vertex"])
def test_it_sends_what_the_sdks_own_method_does(make_model, server, client_for, backend):
    model = make_model(client=client_for(backend))

    model.generate(QUESTION)
    client_for(backend).interactions.create(**model.render(QUESTION).body)

    ours, theirs = server.requests
    assert (ours.path.split("/")[2:], ours.json) == (
        theirs.path.split("/")[2:],
        theirs.json,
    )  # but the version
    assert ours.headers.get("api-revision") == theirs.headers.get("api-revision")


@sync_and_async
@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("store", [True, False])
def test_a_long_reply_is_resumed_until_it_is_whole(model, server, mode, is_stream, store):
    whole, events = DIALECT.reply(Turn(10)), DIALECT.events(Turn(10))
    pausing = [*events[:-1], {**events[-1], "interaction": events[-1]["interaction"] | PAUSED}]
    server.script(
        *map(DIALECT.stream, (pausing, events)) if is_stream else map(Answer.json, (whole | PAUSED, whole))
    )
    request = Request("Hi", extras={NAME: {"store": store}})

    reply = stream(model, request, mode)[-1] if is_stream else generate(model, request, mode)

    assert (reply.text, reply.stop_reason) == (TEXT * 2, "end_turn")
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.summed) == (20, 10, True)
    resumed = server.requests[1].json
    assert resumed["continuation_token"] == "more"
    assert ("previous_interaction_id" in resumed, "input" in resumed) == (store, not store)


def test_a_token_that_comes_again_ends_the_reply(model, server):
    server.script(*[Answer.json(DIALECT.reply(Turn()) | PAUSED)] * 2)

    assert (model.generate("Hi").stop_reason, len(server.requests)) == ("paused", 2)


@pytest.mark.slow
def test_the_sdks_own_traffic_is_replayed_and_read_as_one_conversation(model, server, client_for, tmp_path):
    def converse():
        create = client_for(NAME).interactions.create
        *_, ending = create(model=model.model_id, input="Hi", stream=True)
        create(model=model.model_id, input="Go on.", previous_interaction_id=ending.interaction.id)
        return json.dumps(vars(read_usage(ending)))

    with use_cassette(tmp_path / "chain.yaml", record=True, recorded_against="stand-in"):
        recorded = converse()
    with use_cassette(tmp_path / "chain.yaml"):
        assert (converse(), len(server.requests)) == (recorded, 2)

    first, second = read_calls(tmp_path / "chain.yaml")
    assert (first.format, first.reply_id, first.reply.text) == (NAME, "v1_1", TEXT)
    assert [message.text for message in second.request.messages] == ["Hi", TEXT, "Go on."]

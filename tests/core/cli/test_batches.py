import pytest

from tokenport import get_model

TEXT, OTHER = " word" * 30, " word" * 50
BODY = {"model": "gpt-4o", "messages": [{"role": "user", "content": TEXT}]}
LINE = {"custom_id": "a-1", "method": "POST", "url": "/v1/chat/completions", "body": BODY}
EMBED = "text-embedding-3-small"


@pytest.fixture
def count(cli):
    return lambda *arguments: cli("count", "--offline", "--json", *arguments)


def codes(line):
    return [note["code"] for note in line["notes"]]


def test_a_batch_is_priced_at_batch_rates(count, save):
    pytest.importorskip("genai_prices")
    alone, batched = count(save("in.jsonl", BODY, LINE), "-m", "claude-haiku-4-5").lines
    assert batched["input_cost_usd"] == pytest.approx(alone["input_cost_usd"] / 2)
    assert (batched["custom_id"], codes(batched), codes(alone)) == ("a-1", ["batch_rate"], [])


def test_a_batch_without_a_known_rate_says_so(count, save, monkeypatch):
    monkeypatch.setattr("tokenport.Model.estimate_cost", lambda *_, **__: 1.0)
    assert codes(count(save("in.jsonl", LINE)).lines[0]) == ["no_batch_rate"]


@pytest.mark.parametrize(
    ("value", "tokens"),
    [
        ({"model": EMBED, "input": TEXT}, [30]),
        ({"custom_id": "1", "url": "/v1/embeddings", "body": {"model": EMBED, "input": [TEXT, OTHER]}}, [80]),
        ({"model": EMBED, "input": [7, 8, 9]}, [3]),
        ({"model": EMBED, "input": [[7, 8], [9]]}, [3]),
        ({"custom_id": "1", "body": {"input": TEXT}}, [30]),
        ({"custom_id": "1", "body": {"input": [TEXT, OTHER]}}, [80]),
        ({"key": "1", "request": {"content": {"parts": [{"text": TEXT}]}}}, [30]),
        (
            {
                "requests": [{"model": "models/gemini-embedding-001", "content": {"parts": [{"text": TEXT}]}}]
                * 2
            },
            [30, 30],
        ),
        ({"recordId": "1", "modelInput": {"inputText": TEXT}}, [30]),
        ({"texts": [TEXT, OTHER], "input_type": "search_document"}, [80]),
        (TEXT, [30]),
    ],
    ids=range(11),
)
def test_texts_to_embed_are_counted_without_framing(count, save, value, tokens):
    assert count(save("in", value), "-m", EMBED).tokens == tokens


def test_each_text_to_embed_has_the_window_to_itself(count, save):
    save("in", {"model": EMBED, "input": [TEXT, OTHER]})
    (line,) = count("in", "--context-window-limit", 50).lines
    assert (line["model"], line["input_tokens"], line["utilization"], line["fits"]) == (EMBED, 80, 1, True)
    assert "does not fit: 50 tokens, with room for 49" in count("in", "--context-window-limit", 49).err


def test_what_is_no_text_to_embed_is_refused(cli, count, save):
    assert "input[1]: only text" in count(save("in", {"model": EMBED, "input": [TEXT, {"image": "a"}]})).error
    assert "embeddings" in cli("convert", save("in", {"model": EMBED, "input": TEXT}), "--to", "gpt-4o").error


@pytest.mark.parametrize(
    ("model", "envelope", "body_key"),
    [
        (
            "openai-chat:gpt-5.4-mini",
            {"custom_id": "a-1", "method": "POST", "url": "/v1/chat/completions"},
            "body",
        ),
        ("gpt-5.4-mini", {"custom_id": "a-1", "method": "POST", "url": "/v1/responses"}, "body"),
        ("claude-haiku-4-5", {"custom_id": "a-1"}, "params"),
        ("vertex:claude-haiku-4-5", {"custom_id": "a-1"}, "request"),
        ("gemini-3.8-flash", {"key": "a-1"}, "request"),
        ("bedrock:global.anthropic.claude-sonnet-5-5", {"recordId": "a-1"}, "modelInput"),
    ],
)
def test_a_converted_batch_has_the_new_model_s_envelope_and_the_same_ids(
    cli, save, model, envelope, body_key
):
    body = get_model(model).render(BODY).body
    run = cli("convert", save("in.jsonl", LINE), "--to", model)
    assert run.lines == [envelope | {body_key: body}]
    assert cli("convert", "in.jsonl", "--to", model, "--unwrap").lines == [body]
    (back,) = cli("convert", save("out.jsonl", run.out), "--to", "openai-chat:gpt-4o").lines
    assert (back["custom_id"], back["body"]["messages"]) == ("a-1", BODY["messages"])


def test_what_the_new_envelope_cannot_keep_gets_a_note(cli, save):
    save("in.jsonl", LINE | {"custom_id": "a/1", "team": "search"})
    run = cli("convert", "in.jsonl", "--to", "claude-haiku-4-5")
    assert [line.split(":")[0] for line in run.err.splitlines()][-2:] == ["batch_id", "batch_field_dropped"]
    assert run.lines[0]["custom_id"] == "a/1"
    assert cli("convert", "in.jsonl", "--to", "gpt-5.4-mini").lines[0]["team"] == "search"
    assert "batch_envelope" in cli("convert", "in.jsonl", "--to", "gemini-interactions:gemini-3.8-flash").err


def test_a_line_for_moderation_is_not_taken_for_a_prompt(cli, count, save):
    save("in.jsonl", LINE | {"url": "/v1/moderations", "body": {"model": "omni-moderation", "input": TEXT}})
    assert "a request to /v1/moderations" in count("in.jsonl").error
    assert "a request to /v1/moderations" in cli("convert", "in.jsonl", "--to", "claude-haiku-4-5").error


def test_the_limit_on_nesting_holds_for_a_line_s_own_fields(count, save):
    nested = "a"
    for _ in range(200):
        nested = [nested]
    assert "nested more than 128" in count(save("in.jsonl", LINE | {"custom_id": nested})).error

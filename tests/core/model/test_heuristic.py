import asyncio
import json
import math

import pytest

from tests import recordings
from tests.media import pdf, png, wav
from tokenport import (
    Audio,
    Document,
    Image,
    InputError,
    Message,
    Model,
    Opaque,
    Reasoning,
    Tool,
    ToolCall,
    ToolResult,
    Video,
    get_model,
    read_request,
)

MODEL = Model("custom")


def count(*blocks, role="user"):
    return MODEL.count_tokens([Message(role, blocks)])


def test_text_is_four_characters_a_token_with_each_block_rounded_up_and_no_framing():
    assert count("abcd") == 1
    assert count("a", "b", "abcde") == 4
    assert MODEL.count_tokens("abcdefgh", system="abcde").breakdown == {
        "system": 2,
        "tools": 0,
        "messages": 2,
        "framing": 0,
    }
    assert MODEL.count_tokens([]) == 0


def test_json_is_two_characters_a_token_compact_and_not_escaped():
    assert count(ToolResult("a", {"city": "Zürich", "n": [1, 2]})) == math.ceil(
        len('{"city":"Zürich","n":[1,2]}') / 2
    )
    assert count(ToolCall("a", "look", {"q": "語"}), role="assistant") == 1 + math.ceil(len('{"q":"語"}') / 2)
    tool = Tool("look", "Looks.", {"type": "object"})
    definition = '{"name":"look","description":"Looks.","parameters":{"type":"object"}}'
    assert MODEL.count_tokens([], tools=[tool]) == math.ceil(len(definition) / 2)


def test_the_base_class_gives_the_heuristic_even_for_a_known_id_and_async_alike():
    model = Model("gpt-4o")
    assert model.count_tokens("abcd").method == "heuristic"
    assert asyncio.run(model.acount_tokens("abcd" * 9)) == 9


def test_an_image_costs_the_same_whatever_its_bytes():
    assert count(Image(png(1_000, 1_000))) == count(Image(png(1_000, 1_000, noise=True))) == 1_334


@pytest.mark.parametrize(
    ("media", "code"),
    [
        (Image(png(10, 10)), "media_estimated"),
        (Document(pdf(["One.", "Two."])), "media_estimated"),
        (Audio(wav(2)), "media_estimated"),
        (Image(url="https://example.com/a.png"), "media_remote"),
        (Video(file_id="file-1"), "media_remote"),
        (Image(b"\x00broken"), "media_unreadable"),
        (Document(b"%PDF-\x00broken"), "media_unreadable"),
        (Opaque("gemini", {"type": "hologram"}), "unknown_content"),
    ],
)
def test_media_and_unknown_blocks_are_never_silently_free(media, code):
    counted = count(media)
    assert counted.low < counted < counted.high
    assert code in [note.code for note in counted.notes]


def test_a_signature_is_not_text_and_reported_reasoning_wins():
    assert count(Reasoning("abcd" * 10, signature="x" * 6_000), role="assistant") == 10
    assert count(Reasoning("abcd", signature="x" * 6_000, tokens=900), role="assistant") == 900


@pytest.mark.parametrize(
    "name",
    [
        "anthropic:claude-sonnet-4-5",
        "bedrock:us.amazon.nova-2-lite-v1:0",
        "openai:gpt-5",
        "openai-chat:gpt-4o",
        "gemini:gemini-2.5-flash",
        "vertex:gemini-2.5-flash",
        "openai-chat:custom",
    ],
)
class TestEveryFamily:
    def test_each_part_raises_the_count_and_the_breakdown_sums(self, name):
        model = get_model(name, counting=("local", "heuristic"))
        tools = [
            Tool(f"tool_{n}", "Does a thing.", {"type": "object", "properties": {"q": {"type": "string"}}})
            for n in range(12)
        ]

        def conversation(arguments, result):
            call = Message("assistant", ToolCall("a", "tool_0", arguments))
            return [Message("user", "hi"), call, Message("user", ToolResult("a", result))]

        large = {"rows": [{"id": n, "name": f"row {n}"} for n in range(1_500)]}
        counts = [
            model.count_tokens("hi"),
            model.count_tokens("hi", system="Be brief."),
            model.count_tokens("hi", system="Be brief.", tools=tools),
            model.count_tokens(conversation({}, "ok"), system="Be brief.", tools=tools),
            model.count_tokens(conversation({"q": "all the rows"}, "ok"), system="Be brief.", tools=tools),
            model.count_tokens(conversation({"q": "all the rows"}, large), system="Be brief.", tools=tools),
        ]
        assert counts == sorted(set(counts))
        assert counts[-1] > 10_000
        assert all(sum(each.breakdown.values()) == each and each.low <= each <= each.high for each in counts)

    @pytest.mark.parametrize(
        "text", ["<|endoftext|>", "a\ud83d", "=" * 100_000], ids=["special", "surrogate", "run"]
    )
    def test_awkward_text_counts_and_goes_out_as_valid_utf8(self, name, text):
        model = get_model(name, counting=("local", "heuristic"))
        assert model.count_tokens(text) > 0
        assert json.dumps(model.render(text).body, ensure_ascii=False).encode()


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: MODEL.count_tokens(3), "messages.*int"),
        (lambda: MODEL.count_tokens("hi", sytem="x"), "unknown argument 'sytem'"),
        (lambda: MODEL.count_part("hi"), "part: expected a Message"),
        (lambda: Model(""), "model_id: must not be empty"),
        (lambda: Model("m", context_window_limit=0), "context_window_limit: must be at least 1"),
        (lambda: Model("m", context_window_limit="128k"), "context_window_limit: expected a whole number"),
        (lambda: Model("m", counting=("exact",)), "counting: expected one of native, local, heuristic"),
        (lambda: Model("m", counting=()), "counting: name at least one"),
        (lambda: Model("m", counting={"native", "local"}), "counting: rungs are tried in order"),
        (lambda: Model("m", client="a-key"), "client: expected an SDK's client object, got str"),
        (lambda: Model("m", async_client=dict), "async_client: expected an SDK's client object, got type"),
        (lambda: setattr(Model("m"), "context_window_limit", 0), "context_window_limit: must be at least 1"),
        (lambda: Model("m", count_timeout=0), "count_timeout: must be a positive"),
    ],
)
def test_bad_arguments_name_the_place_and_the_cause(call, complaint):
    with pytest.raises(InputError, match=complaint):
        call()


@recordings.needs_recordings
@pytest.mark.parametrize("format_name", recordings.FORMATS)
def test_the_range_holds_real_counts(format_name):
    rows = recordings.counts(format_name)[::3]
    counts = [MODEL.count_tokens(read_request(row["request"], format_name)) for row in rows]
    inside = sum(each.low <= row["input_tokens"] <= each.high for each, row in zip(counts, rows, strict=True))
    assert inside / len(rows) >= 0.95

"""What a model can read, and the ids and roles that it takes, whichever host serves it."""

import json

import pytest

from tests.core.handover.sending import assistant, tool_turn, user
from tests.media import pdf, png, wav
from tokenport import Audio, Document, Image, ToolCall, ToolResult, Video, get_model


def is_dropped(name, file):
    return "media_dropped" in [note.code for note in get_model(name).render([user("Look.", file)]).notes]


@pytest.mark.parametrize(
    "name",
    [
        "bedrock:minimax.minimax-m2",
        "bedrock:qwen.qwen3-32b-v1:0",
        "bedrock:us.amazon.nova-micro-v1:0",
        "bedrock:us.meta.llama3-2-3b-instruct-v1:0",
        "dashscope:qwen3-32b",
        "fireworks:accounts/fireworks/models/deepseek-v3p1",
        "mistral:codestral-latest",
        "mistral:devstral-small-2507",
        "ollama:devstral",
        "ollama:mistral",
        "ollama:qwen3:8b",
        "openai:o3-mini",
        "openai-chat:gpt-3.5-turbo",
        "openrouter:z-ai/glm-5.2",
        "together:MiniMaxAI/MiniMax-M2.5",
        "vllm:moonshotai/Kimi-K2-Instruct",
    ],
)
def test_a_text_only_model_gets_a_placeholder(name):
    assert is_dropped(name, Image(png(8, 8)))


@pytest.mark.parametrize(
    "name",
    [
        "azure:gpt-4",
        "bedrock:us.meta.llama3-2-11b-instruct-v1:0",
        "bedrock:us.mistral.pixtral-large-2502-v1:0",
        "deepseek:deepseek-v4-flash",  # answered by a later model that sees
        "moonshot:kimi-k2.5",
        "ollama:gemma3:4b",
        "ollama:llama3.2-vision",
        "ollama:qwen2.5vl:7b",
        "openai-chat:gpt-4-turbo",
        "vllm:Qwen/Qwen3-VL-8B-Instruct",
        "vllm:Qwen/Qwen3.5-9B",
        "vllm:me/my-model",
        "vllm:me/Qwen3-8B-llava",
        "zai:glm-4.5v",
        "zai:glm-5.3-flash",
    ],
)
def test_a_model_that_may_see_gets_the_image(name):
    assert not is_dropped(name, Image(png(8, 8)))


def test_a_text_only_model_reads_a_pdf_only_where_the_host_extracts_it():
    file = Document(pdf(["a"]))
    assert is_dropped("openai:o3-mini", file)
    assert not is_dropped("openrouter:openai/gpt-oss-120b", file)
    assert not is_dropped("bedrock:us.meta.llama3-3-70b-instruct-v1:0", file)


def test_sound_goes_only_to_a_model_that_hears():
    sound = Audio(b"RIFF", media_type="audio/wav")
    assert is_dropped("vllm:Qwen/Qwen3-VL-8B-Instruct", sound)
    assert not is_dropped("vllm:Qwen/Qwen3-Omni-30B-A3B-Instruct", sound)
    assert not is_dropped("mistral:voxtral-small-latest", sound)


def sent_ids(name, *turns):
    messages = get_model(name).render([user("Go."), *turns]).body["messages"]
    calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    assert calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    return calls


def test_kimi_k2_gets_ids_of_its_own_form_and_keeps_its_own():
    long = "a_tool_with_a_name_of_more_than_forty_letters"
    own = f"functions.{long}:1"
    turns = [*tool_turn("toolu_1"), *tool_turn(own, name=long), *tool_turn("call_2")]
    assert sent_ids("vllm:moonshotai/Kimi-K2-Thinking", *turns) == [
        "functions.lookup:0",
        own,
        "functions.lookup:2",
    ]
    assert sent_ids("moonshot:kimi-k2.5", *turns) == ["toolu_1", own, "call_2"]
    assert sent_ids("vllm:moonshotai/Kimi-K3", *turns) == ["toolu_1", own, "call_2"]


def test_kimis_ids_stay_distinct():
    ids = ["functions.lookup:1", "other", "functions.lookup:1"]
    turns = (
        assistant(*(ToolCall(each, "lookup") for each in ids)),
        user(*(ToolResult(each, "") for each in ids)),
    )
    assert len(set(sent_ids("together:moonshotai/Kimi-K2.5", *turns))) == 3


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [("openai-chat:gpt-5.4", True), ("moonshot:kimi-k3", False), ("vllm:Qwen/Qwen3.5-9B", False)],
)
def test_an_open_model_gets_no_developer_role(name, is_kept):
    messages = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    assert ("developer" in json.dumps(get_model(name).render(messages).body)) == is_kept


@pytest.mark.parametrize(
    "adapter", ["anthropic", "bedrock", "openai", "openai-chat", "gemini", "gemini-interactions"]
)
@pytest.mark.parametrize(
    ("kind", "source"),
    [
        (Image, {"data": png(40, 40)}),
        (Image, {"url": "https://example.com/photo"}),
        (Document, {"data": pdf(["Hello."])}),
        (Audio, {"data": wav(1)}),
        (Video, {"url": "https://example.com/clip.webm"}),
    ],
)
def test_a_users_subclass_of_a_file_is_sent_and_counted_as_that_file(adapter, kind, source):
    model = get_model(f"{adapter}:some-model", counting=("local", "heuristic"))

    def outcome(file):
        history = [user("Look.", file), *tool_turn("call_1", [file])]
        return model.render(history), model.count_tokens(history)

    assert outcome(type("Attachment", (kind,), {})(**source)) == outcome(kind(**source))

"""What the Ollama adapter sends and reads. tests/live/test_ollama.py runs it against the real server."""

import json
import pickle

import pytest

from scripts.stand_in import Answer
from tests.adapters.support import QUESTION, codes, generate, stream, sync_and_async
from tokenport import (
    ContextOverflowError,
    Document,
    Image,
    InputError,
    Message,
    Reasoning,
    Thinking,
    ToolCall,
    ToolResult,
    UnavailableError,
    get_model,
)

DONE = {"model": "m", "done": True, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 3}
RUNNING = Answer.json({"models": [{"name": "m:latest", "digest": "d", "context_length": 4096}]})
RENDERED = Answer.json({"_debug_info": {"rendered_template": "<user>Hi"}})


def answer(**fields):
    return Answer.json({"message": {"content": "Hi"}, **DONE, **fields})


def lines(*events, then="end"):
    text = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events).encode()
    return Answer([text[:40], text[40:]], content_type="application/x-ndjson", then=then)


@pytest.fixture
def model(server):
    return get_model("ollama:m", base_url=server.url, num_ctx=4096, max_retries=0)


def test_a_request_is_spelled_for_ollamas_own_api_and_forbids_cutting(model, server):
    server.script(answer())
    call = Message("assistant", ToolCall("c", "get_weather", {"city": "Paris"}))
    picture = Image(b"hi", media_type="image/png")
    request = QUESTION.append(call, Message("user", [ToolResult("c", "Sunny"), "And here?", picture]))

    model.generate(
        request,
        max_output_tokens=7,
        thinking=Thinking(effort="high"),
        response_schema={"type": "object"},
        options={"temperature": 0, "stop": "END", "keep_alive": "1h", "options": {"top_k": 3}},
    )

    (sent,) = server.requests
    body = sent.json
    assert (sent.path, body["truncate"], body["shift"], body["keep_alive"]) == (
        "/api/chat",
        False,
        False,
        "1h",
    )
    assert body["options"] == {
        "num_predict": 7,
        "temperature": 0,
        "stop": ["END"],
        "num_ctx": 4096,
        "top_k": 3,
    }
    assert (body["think"], body["format"]["type"], len(body["tools"])) == ("high", "object", 1)
    assert body["messages"][2:] == [
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "c", "function": {"name": "get_weather", "arguments": {"city": "Paris"}}}],
        },
        {"role": "tool", "content": "Sunny", "tool_call_id": "c", "tool_name": "get_weather"},
        {"role": "user", "content": "And here?", "images": ["aGk="]},
    ]


def test_what_ollama_cannot_take_is_left_out_with_a_note(model, server):
    server.script(answer())
    files = [Image(url="https://example.com/a.png"), Document(b"%PDF-1.4")]

    reply = model.generate([Message("user", files)], tools=QUESTION.tools, parallel_tool_calls=False)

    assert [note.code for note in reply.notes] == ["media_dropped", "media_dropped", "field_dropped"]
    assert server.requests[0].json["messages"][0].keys() == {"role", "content"}


def test_forbidden_tools_are_left_out(model, server):
    server.script(answer())

    model.generate(QUESTION, tool_choice="none")

    assert "tools" not in server.requests[0].json


@sync_and_async
def test_a_stream_gives_reasoning_text_and_each_call(model, server, mode):
    calls = [{"function": {"name": "get_weather", "arguments": {"city": city}}} for city in ("Oslo", "Rome")]
    messages = [{"thinking": "Hm"}, {"content": "A\x85B"}, *({"tool_calls": [call]} for call in calls)]
    server.script(lines(*({"message": each} for each in messages), {"message": {}, **DONE}))

    reply = stream(model, QUESTION, mode)[-1]

    thought = reply.message.content[0]
    assert (type(thought), thought.text, reply.text, reply.stop_reason) == (
        Reasoning,
        "Hm",
        "A\x85B",
        "tool_use",
    )
    assert [call.arguments["city"] for call in reply.message.tool_calls] == ["Oslo", "Rome"]
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.model) == (9, 3, "m")


@sync_and_async
@pytest.mark.parametrize(
    ("last", "then"), [([{"error": "the runner died"}], "end"), ([], "end"), ([], "drop")]
)
def test_a_stream_that_breaks_off_is_an_error(model, server, mode, last, then):
    server.script(lines({"message": {"content": "Hi"}}, *last, then=then))

    with pytest.raises(UnavailableError):
        stream(model, "Hi.", mode)


@pytest.mark.parametrize(
    ("limit", "reason"), [(3, "max_tokens"), (50, "context_overflow"), (None, "context_overflow")]
)
def test_a_reply_that_stops_before_its_limit_has_filled_the_window(model, server, limit, reason):
    server.script(answer(done_reason="length"))

    assert model.generate("Hi.", max_output_tokens=limit).stop_reason == reason


def test_an_unknown_vocabulary_is_counted_by_generating_one_token(model, server):
    server.script(RENDERED, RUNNING, Answer.json({"model_info": {}}), answer(), answer(), RUNNING)

    count = model.count_tokens("Hi")

    assert (count, count.method, model.context_window_limit) == (9, "native", 4096)
    assert server.requests[3].json["options"] == {"num_ctx": 4096, "num_predict": 1}
    assert pickle.loads(pickle.dumps(model)).model_id == "m"


@sync_and_async
def test_an_overflow_names_the_window_once_that_is_known(model, server, mode):
    server.script(
        answer(), RUNNING, Answer.json({"error": "the input length exceeds the context length"}, 400)
    )
    model.refresh_limits()

    with pytest.raises(ContextOverflowError) as raised:
        generate(model, "Hi.", mode)

    assert raised.value.limit == 4096


def test_a_cloud_model_is_not_asked_to_count(server):
    model = get_model("ollama:gpt-oss:120b-cloud", base_url=server.url)

    assert "native_unsupported" in codes(model.count_tokens("Hi."))
    assert (model.refresh_limits().source != "provider", server.requests) == (True, [])


@pytest.mark.parametrize("window", [0, "8k", 1.5, True])
def test_a_window_that_is_no_count_is_refused(window):
    with pytest.raises(InputError, match="num_ctx: expected"):
        get_model("ollama:m", num_ctx=window)


@pytest.mark.filterwarnings("error::tokenport.UnknownModelWarning")
@pytest.mark.parametrize(
    ("name", "window"),
    [("qwen3", 4_096), ("unheard-of", 4_096), ("unheard-of", 300_000), ("llama4", 300_000)],
)
def test_the_users_window_holds_offline(name, window):
    model = get_model(f"ollama:{name}", num_ctx=window)

    assert (model.context_window_limit, model.fits(window), model.fits(window + 1)) == (window, True, False)


def test_no_model_gets_more_than_its_own_window():
    assert (
        get_model("ollama:llama3.3", num_ctx=1_000_000).limits.input
        == get_model("ollama:llama3.3").limits.input
    )


def test_the_server_has_the_last_word_on_the_window(server):
    server.script(answer(), RUNNING)

    assert get_model("ollama:m", base_url=server.url, num_ctx=8_192).refresh_limits().input == 4_096


def test_the_highest_effort_is_passed_on(model, server):
    server.script(answer())

    model.generate("Hi.", options={"reasoning_effort": "max"})

    assert server.requests[0].json["think"] == "max"


@sync_and_async
def test_a_prompt_that_its_compatible_api_cut_is_an_overflow(server, mode):
    def answer(read):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hm."}}
        usage = {"prompt_tokens": read, "completion_tokens": 2}
        return Answer.json({"system_fingerprint": "fp_ollama", "choices": [choice], "usage": usage})

    model, prompt = get_model("openai-chat:qwen3"), "word " * 6_000
    server.script(answer(6_010), answer(4_096))

    assert generate(model, prompt, mode).text == "Hm."
    with pytest.raises(ContextOverflowError, match="read only 4,096"):
        generate(model, prompt, mode)

    server.script(answer(4_096))  # a gateway's one body, in answer to a request for a stream
    with pytest.raises(ContextOverflowError, match="read only 4,096"):
        stream(model, prompt, mode)

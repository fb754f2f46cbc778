"""What a reply keeps for going on, and the replies that are easy to misread."""

import json

import pytest

from tests.core.formats.helpers import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES
from tests.core.formats.test_replies import EXCHANGES, read, streamed
from tokenport import InvalidRequestError, RateLimitError, UnavailableError
from tokenport.messages import ReasoningDelta, ToolCallDelta


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def start(index, **block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def stop(reason, usage=None, **fields):
    return {"type": "message_delta", "delta": {"stop_reason": reason, **fields}, "usage": usage or {}}


@pytest.mark.parametrize("name", EXCHANGES)
def test_a_streams_raw_body_is_json_that_reads_as_the_same_reply(name):
    _, reply = streamed(name, EXCHANGES[name][1])

    assert read(name, json.loads(json.dumps(reply.raw))) == reply


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        *((name, {"id": "r1", "model": "served"}) for name in (ANTHROPIC, CHAT, RESPONSES)),
        (GEMINI, {"responseId": "r1", "modelVersion": "served"}),
    ],
)
def test_a_reply_keeps_its_id_its_model_and_its_body(name, labels):
    body = EXCHANGES[name][0] | labels

    reply = read(name, body)

    assert (reply.id, reply.model, reply.raw) == ("r1", "served", json.loads(json.dumps(body)))
    assert reply == read(name, EXCHANGES[name][0])
    assert "raw=" not in repr(reply)


def test_bedrock_names_the_model_that_a_router_chose_and_what_a_guardrail_found():
    trace = {"promptRouter": {"invokedModelId": "served"}, "guardrail": {"actionReason": "Blocked."}}
    ending = [{"messageStop": {"stopReason": "guardrail_intervened"}}, {"metadata": {"trace": trace}}]

    _, reply = streamed(BEDROCK, ending)

    assert (reply.id, reply.model) == (None, "served")
    assert reply.stop_details == {"reason": "guardrail_intervened", "guardrail": trace["guardrail"]}


def test_a_claude_stream_keeps_its_container_and_why_it_stopped():
    opening = {"type": "message_start", "message": {"id": "msg_1", "model": "served", "container": None}}
    ending = stop("refusal", container={"id": "box"}, stop_details={"type": "refusal", "category": "cyber"})

    _, reply = streamed(ANTHROPIC, [opening, ending])

    assert (reply.id, reply.model, reply.raw["container"]) == ("msg_1", "served", {"id": "box"})
    assert reply.stop_details == {"reason": "refusal", "type": "refusal", "category": "cyber"}


def test_a_block_that_claude_left_incomplete_is_discarded_and_a_fallback_takes_its_place():
    call = {"type": "tool_use", "name": "f", "input": {}}
    events = [
        start(0, **call, id="half"),
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": '{"path": "mana'}},
        {"type": "content_block_stop", "index": 0, "incomplete": True},
        start(0, type="fallback", to={"model": "other"}),
        start(1, **call, id="whole"),
        stop("tool_use"),
    ]

    deltas, reply = streamed(ANTHROPIC, events)

    assert [call.id for call in reply.message.tool_calls] == ["whole"]
    assert (reply.model, reply.raw["content"][0]) == ("other", {"type": "fallback", "to": {"model": "other"}})
    assert deltas[-1] == ToolCallDelta(0, "whole", "f", "")


def test_calls_that_broke_their_schema_are_not_handed_over():
    reply = read(ANTHROPIC, EXCHANGES[ANTHROPIC][0] | {"stop_reason": "schema_enforcement_failed"})

    assert (reply.message.tool_calls, reply.stop_reason, reply.text) == ((), "other", "Hello")


@pytest.mark.parametrize(
    ("name", "last"),
    [
        (ANTHROPIC, stop("tool_use", {"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 7})),
        (BEDROCK, {"metadata": {"usage": {"inputTokens": 0, "outputTokens": 7}}}),
        (CHAT, {"choices": [], "usage": {"prompt_tokens": 0, "completion_tokens": 7, "total_tokens": 7}}),
        (GEMINI, {"usageMetadata": {"promptTokenCount": 0, "candidatesTokenCount": 7}}),
    ],
)
def test_a_last_event_with_no_input_does_not_erase_the_usage(name, last):
    usage = streamed(name, [*EXCHANGES[name][1], last])[1].usage

    assert (usage.input_tokens, usage.output_tokens) == (9, 7)


def test_groqs_usage_and_error_are_found_under_its_own_key():
    ending = chunk("stop") | {"x_groq": {"usage": {"prompt_tokens": 9, "completion_tokens": 7}}}
    assert streamed(CHAT, [ending])[1].usage.input_tokens == 9

    with pytest.raises(UnavailableError, match="over_capacity"):
        streamed(CHAT, [chunk("stop") | {"x_groq": {"error": "over_capacity"}}])


@pytest.mark.parametrize(
    ("choice", "kind"),
    [
        ({"finish_reason": "error", "error": {"code": 429, "message": "Slow down"}}, RateLimitError),
        ({"finish_reason": "error"}, UnavailableError),
        ({"finish_reason": "insufficient_system_resource"}, UnavailableError),
    ],
)
def test_a_choice_that_failed_raises_whole_or_streamed(choice, kind):
    with pytest.raises(kind):
        read(CHAT, {"choices": [{"message": {"content": "Half"}, **choice}]})
    with pytest.raises(kind):
        streamed(CHAT, [chunk(content="Half"), {"choices": [choice]}])


@pytest.mark.parametrize(
    "body",
    [
        {"object": "error", "code": 400, "message": "No good"},
        {"success": False, "code": 400, "msg": "No good"},
        {"choices": None, "base_resp": {"status_code": 400, "status_msg": "No good"}},
    ],
)
def test_other_servers_errors_inside_a_200_raise(body):
    with pytest.raises(InvalidRequestError, match="No good"):
        read(CHAT, body)


def test_reasoning_details_in_fragments_become_one_signed_detail():
    def fragment(**fields):
        return chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **fields}])

    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "abc"}
    events = [fragment(text="Let me "), fragment(text="see", signature=""), fragment(signature="c2ln")]

    deltas, reply = streamed(
        CHAT, [*events, *[chunk(reasoning_details=[sealed])] * 2, chunk("stop", content="Hi")]
    )

    signed = {"type": "reasoning.text", "index": 0, "text": "Let me see", "signature": "c2ln"}
    assert reply.raw["choices"][0]["message"]["reasoning_details"] == [signed, sealed, sealed]
    assert deltas[:2] == [ReasoningDelta("Let me "), ReasoningDelta("see")]


def test_mistrals_thinking_parts_are_streamed_as_reasoning():
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    pieces = ["", [thinking("Let me ")], [thinking("see"), {"type": "text", "text": "H"}], "i"]

    deltas, reply = streamed(CHAT, [*(chunk(content=piece) for piece in pieces), chunk("stop")])

    assert deltas[:2] == [ReasoningDelta("Let me "), ReasoningDelta("see")]
    assert reply.raw["choices"][0]["message"]["content"] == [
        thinking("Let me see"),
        {"type": "text", "text": "Hi"},
    ]
    assert reply.text == "Hi"


def piece(name=None, arguments=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([piece("ab", '{"n":1}'), piece("ab", '{"n":2}')], id="no index and no id"),
        pytest.param(
            [piece("ab", {"n": n}, index=0, id=f"c{n}") for n in (1, 2)], id="objects, all numbered 0"
        ),
        pytest.param(
            [piece("ab", text, index=n, id=f"c{n}") for n in (1, 2) for text in ('{"n":', f"{n}}}")],
            id="the name repeated",
        ),
        pytest.param(
            [
                *(piece(None, '{"n":', index=1, id="c1"), piece("ab", "1}", index=1)),
                *(piece("a", index=2, id="c2"), piece("b", '{"n":2}', index=2)),
            ],
            id="the name late, or in pieces",
        ),
    ],
)
def test_calls_are_put_together_however_a_server_streams_them(pieces):
    deltas, reply = streamed(CHAT, [*(chunk(tool_calls=[each]) for each in pieces), chunk("stop")])

    assert [(call.name, call.arguments) for call in reply.message.tool_calls] == [
        ("ab", {"n": 1}),
        ("ab", {"n": 2}),
    ]
    assert ["".join(each.arguments for each in deltas if each.index == n) for n in (0, 1)] == [
        '{"n":1}',
        '{"n":2}',
    ]


def test_a_streamed_custom_call_and_an_old_function_call_are_read():
    custom = [
        {"index": 0, "id": "c", "custom": {"name": "sql", "input": "SELECT"}},
        {"index": 0, "custom": {"input": " 1"}},
    ]
    (call,) = streamed(CHAT, [chunk("tool_calls", tool_calls=custom)])[1].message.tool_calls
    assert (call.name, call.arguments) == ("sql", {"input": "SELECT 1"})

    events = [
        chunk(function_call={"name": "f", "arguments": '{"n":'}),
        chunk("function_call", function_call={"arguments": "1}"}),
    ]
    (call,) = streamed(CHAT, events)[1].message.tool_calls
    assert (call.name, call.arguments) == ("f", {"n": 1})


SHELL = {"type": "shell_call", "call_id": "c"}


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        (
            [
                {
                    "type": "message",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": "I will look."}],
                },
                SHELL,
            ],
            "tool_use",
        ),
        ([SHELL, {"type": "shell_call_output", "call_id": "c"}], "end_turn"),
        ([{"type": "tool_search_call", "execution": "server"}], "end_turn"),
        (
            [
                {"type": "custom_tool_call"},
                {
                    "type": "message",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": "Found."}],
                },
            ],
            "end_turn",
        ),
    ],
)
def test_a_response_waits_only_for_calls_that_the_server_did_not_run(output, reason):
    assert read(RESPONSES, {"status": "completed", "output": output}).stop_reason == reason


def test_arguments_that_come_only_with_the_finished_item_are_streamed_too():
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"n":1}'}
    events = [
        {"type": "response.output_item.added", "output_index": 0, "item": call | {"arguments": ""}},
        {"type": "response.output_item.done", "output_index": 0, "item": call},
        {"type": "response.completed", "response": {"status": "completed", "output": [call]}},
    ]

    assert "".join(delta.arguments for delta in streamed(RESPONSES, events)[0]) == '{"n":1}'


def answered(finish_reason="stop", usage=None, **message):
    choice = {"message": message or {"content": "Yes."}, "finish_reason": finish_reason}
    return read(CHAT, {"choices": [choice], "usage": usage})


@pytest.mark.parametrize("name", EXCHANGES)
@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ({"code": "Throttling", "message": "Slow down", "request_id": "r"}, RateLimitError),
        ({"code": 400, "msg": "Slow down"}, InvalidRequestError),
        ({"success": False, "errors": [{"code": 429, "message": "Slow down"}]}, RateLimitError),
        ([{"error": {"code": 429, "message": "Slow down"}}], RateLimitError),
    ],
)
def test_an_error_inside_a_200_is_read_in_any_wrapper_or_none(name, body, kind):
    with pytest.raises(kind, match="Slow down"):
        read(name, body)
    with pytest.raises(kind, match="Slow down"):
        streamed(name, [body])


@pytest.mark.parametrize("choices", [[], None])
def test_a_chat_reply_without_a_choice_is_no_empty_answer(choices):
    with pytest.raises(UnavailableError, match="no choice"):
        read(CHAT, {"choices": choices})


def test_a_gateways_words_for_the_end_are_understood():
    call = {"id": "a", "function": {"name": "f", "arguments": "{}"}}

    assert [answered(each).stop_reason for each in ("STOP", "MAX_TOKENS")] == ["end_turn", "max_tokens"]
    assert {answered(each, tool_calls=[call]).stop_reason for each in (None, "tool_call")} == {"tool_use"}


def test_usage_that_cannot_be_read_does_not_cost_the_answer():
    reply = answered(usage={"prompt_tokens": -1, "completion_tokens": -1})

    assert (reply.text, reply.usage) == ("Yes.", None)


def test_a_replys_usage_has_one_meaning_whatever_a_gateway_put_there():
    claude = {"input_tokens": 1000, "cache_read_input_tokens": 900, "output_tokens": 5, "total_tokens": 1005}
    converse = {"inputTokens": 1000, "cacheReadInputTokens": 900, "outputTokens": 5, "totalTokens": 1005}

    for name, usage in ((ANTHROPIC, claude), (BEDROCK, converse), (CHAT, claude)):
        assert read(name, EXCHANGES[name][0] | {"usage": usage}).usage.input_tokens == 1000


def test_a_last_event_of_zeros_leaves_the_usage():
    def usage(prompt, output, cached):
        details = {"cached_tokens": cached}
        return {"prompt_tokens": prompt, "completion_tokens": output, "prompt_tokens_details": details}

    events = [chunk("stop", content="Yes.") | {"usage": usage(10, 3, 4)}, {"usage": usage(0, 0, 0)}]
    got = streamed(CHAT, events)[1].usage

    assert (got.input_tokens, got.output_tokens, got.cache_read_tokens) == (10, 3, 4)


def test_a_gateways_streamed_call_is_whole():
    first = {"index": -1, "id": "a", "function": {"name": "f", "arguments": "{}"}}
    second = {"index": -1, "function": {"arguments": '{"q":1}'}}

    _, reply = streamed(CHAT, [chunk(tool_calls=[first]), chunk("tool_calls", tool_calls=[second])])

    assert [call.arguments for call in reply.message.tool_calls] == [{"q": 1}]


@pytest.mark.parametrize("label", [[], ["AUDIO"], {"name": "AUDIO"}])
def test_a_detail_of_usage_with_a_strange_label_does_not_cost_the_answer(label):
    details = [{"modality": label, "tokenCount": 2}, {"modality": "AUDIO", "tokenCount": 3}]
    usage = {"promptTokenCount": 5, "promptTokensDetails": details}

    reply = read(GEMINI, EXCHANGES[GEMINI][0] | {"usageMetadata": usage})

    assert (reply.usage.input_tokens, reply.usage.input_audio_tokens) == (5, 3)


def test_bytes_in_a_streamed_calls_arguments_are_read_as_base64():
    call = {"index": 0, "id": "c", "function": {"name": "f", "arguments": {"data": b"\xff"}}}

    _, reply = streamed(CHAT, [chunk(tool_calls=[call]), chunk("tool_calls")])

    assert reply.message.tool_calls[0].arguments == {"data": "/w=="}

import json
import os
from pathlib import Path

import pytest

from tests import recordings
from tests.core.context.histories import chat, chat_step, markers, step, tool_loop
from tokenport import (
    Audio,
    CachePoint,
    ContextManager,
    DirectoryStore,
    Document,
    Image,
    InputError,
    Json,
    MemoryStore,
    Message,
    Offload,
    Opaque,
    Reasoning,
    Request,
    ResponseSchema,
    Text,
    Thinking,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
    Usage,
    Video,
    dumps_conversation,
    get_model,
    load_conversation,
    loads_conversation,
    read_request,
    save_conversation,
)
from tokenport.testing import FakeModel

VERSION_1 = Path(__file__).parent / "stored" / "conversation-v1.json"
TRUNCATE = Offload.truncate("tool_results").when(threshold=100)
LONG_RESULT = ToolResult("b", "A long result. " * 40, name="look")


def every_kind_of_content():
    model = FakeModel()
    media = [
        Image(b"\x00\xff", media_type="image/png", detail="low"),
        Document(url="https://example.com/a.pdf"),
        Audio(file_id="f1"),
        Video(b"v", name="clip"),
    ]
    calls = [ToolCall("a", "look", {"type": "text"}, raw_arguments='{"type": "text"}'), ToolCall("b", "look")]
    request = Request(
        [
            Message("user", ["Hé \ud83d", *media], pinned=True),
            Message(
                "assistant",
                [Reasoning("Hm.", signature="c2ln", model="m", format="gemini", tokens=9), *calls],
            ),
            Message(
                "user", [ToolResult("a", [Json(None), Json([{"type": "image"}])], is_error=True), LONG_RESULT]
            ),
            Message("system", Opaque("gemini", {"type": "request"}), extras={"gemini": {"x": 1}}),
        ],
        system=[Text("Be brief.", cache=CachePoint("1h"))],
        tools=[
            Tool("look", "Looks.", {"type": "object"}, strict=True),
            Opaque("gemini", {"googleSearch": {}}),
        ],
        tool_choice=ToolChoice("required", ("look",)),
        parallel_tool_calls=False,
        response_schema=ResponseSchema({"type": "object"}, name="answer"),
        thinking=Thinking(budget_tokens=1_024),
        max_output_tokens=99,
        cache=CachePoint(),
    )
    manager = ContextManager(model, [Offload.drop("tool_results").when(threshold=50)])
    request = manager.fit(request).request
    reply = model.attach_usage(
        Message("assistant", "Seen."), Usage(input_tokens=500, output_tokens=2), request
    )
    return request.append(reply, Message("user", "More.")), manager.store


def test_a_conversation_comes_back_whole(tmp_path):
    request, store = every_kind_of_content()
    save_conversation(request, tmp_path / "c.json", store=store)
    assert load_conversation(tmp_path / "c.json").request == request


def test_version_1_opens_whole_with_its_usage_and_its_offloaded_content():
    request, store = load_conversation(VERSION_1)
    assert request.messages[:2] == every_kind_of_content()[0].messages[:2]
    assert FakeModel().project_tokens(request).method == "projected"
    (marker,) = markers(request)
    assert ContextManager(FakeModel(), store=store).original(marker.offloaded.reference) == (LONG_RESULT,)


def test_only_what_a_conversation_refers_to_is_saved_with_it_through_every_level(tmp_path):
    manager, history = ContextManager(FakeModel(context_window_limit=2_000)), chat(61, 100)
    stranger = manager.fit(chat(31, 100, start=100)).actions[0].reference
    request, references = Request(history[:1]), []
    for turn in range(1, 61, 2):
        result = manager.fit(request.append(*history[turn : turn + 2]))
        request, references = result.request, references + [action.reference for action in result.actions]

    save_conversation(request, tmp_path / "c.json", store=manager.store)

    loaded, store = load_conversation(tmp_path / "c.json")
    assert loaded == request
    assert len(references) > 2
    assert all(store.get(reference) for reference in references)
    assert store.get(stranger) is None


def test_saving_refuses_to_lose_offloaded_content(tmp_path):
    request, _ = every_kind_of_content()
    with pytest.raises(InputError, match=r"store=manager\.store"):
        save_conversation(request, tmp_path / "c.json")
    with pytest.raises(InputError, match="lacks"):
        save_conversation(request, tmp_path / "c.json", store=MemoryStore())
    with pytest.raises(InputError, match="lacks"):
        save_conversation(request, tmp_path / "c.json", store=DirectoryStore(tmp_path / "store"))
    assert not list(tmp_path.iterdir())


def test_markers_in_plain_dicts_are_not_saved_without_their_content():
    history = [{"role": "user", "content": "Go."}, *chat_step(0, 20_000)]
    request = read_request({"messages": ContextManager(FakeModel()).fit(history).messages}, "openai-chat")
    with pytest.raises(InputError, match="lacks"):
        dumps_conversation(request, store=MemoryStore())


@pytest.mark.parametrize("id", [None, "ann"])
def test_removed_reasoning_is_saved_and_saved_again(id):
    manager = ContextManager(get_model("claude-sonnet-5-5", counting=["local"]), [TRUNCATE]).conversation(id)
    plan = Message("assistant", [Reasoning("The plan.", signature="c2ln"), ToolCall("b", "look")])
    fit = manager.fit([Message("user", "Go."), *step(0, 500), plan, Message("user", ToolResult("b", "ok"))])
    assert "The plan." not in repr(fit.request)

    request, store = loads_conversation(dumps_conversation(fit.request, store=manager.store))

    assert "The plan." in dumps_conversation(request, store=store)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_stored_and_saved_files_are_private(tmp_path):
    manager = ContextManager(FakeModel(), [TRUNCATE], store=DirectoryStore(tmp_path / "store"))
    save_conversation(manager.fit(tool_loop(1, 500)).request, tmp_path / "c.json", store=manager.store)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o600, 0o700}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_opens(tmp_path, encoding):
    (tmp_path / "c.json").write_text(VERSION_1.read_text("utf-8"), encoding, newline="\r\n")
    assert load_conversation(tmp_path / "c.json").request == load_conversation(VERSION_1).request


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda text: text[:200], r"c\.json:\d+:\d+: not valid JSON"),
        (lambda text: json.dumps({"messages": []}), "not a tokenport-conversation file"),
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "version 2 .* upgrade"),
        (lambda text: text.replace('"role": "user"', '"role": "robot"', 1), r"messages\[0\].*robot"),
        (lambda text: text.replace('"type": "audio"', '"type": "smell"'), "unknown type 'smell'"),
        (
            lambda text: text.replace('"messages": []', '"messages": [3]'),
            r"\]\.offloaded: Offloaded\.messages: expected pairs",
        ),
        (
            lambda text: text.replace('"summed": false', '"summed": "false"'),
            r"\]\.usage: Usage\.summed: expected bool, got str",
        ),
        (lambda text: text.replace('"messages": []', f'"messages": {"[" * 600}{"]" * 600}'), "too deeply"),
        (lambda text: text.replace('"version": 1', '"version": "1"', 1), "version: expected a whole"),
        (lambda text: text.replace("A long result", "A lost result"), "does not match its hash"),
    ],
)
def test_a_damaged_file_names_the_place_and_the_cause(tmp_path, damage, complaint):
    (tmp_path / "c.json").write_text(damage(VERSION_1.read_text("utf-8")), "utf-8")
    with pytest.raises(InputError, match=complaint):
        load_conversation(tmp_path / "c.json")


@pytest.mark.slow
@recordings.needs_recordings
@pytest.mark.parametrize("format_name", recordings.FORMATS)
def test_real_requests_come_back_whole(tmp_path, format_name):
    for row in recordings.counts(format_name)[::10]:
        request = read_request(row["request"], format_name)
        save_conversation(request, tmp_path / "c.json")
        assert load_conversation(tmp_path / "c.json").request == request


def test_a_conversation_goes_to_a_string_and_back():
    request, store = every_kind_of_content()
    text = dumps_conversation(request, store=store)
    for saved in text, text.encode(), VERSION_1.read_text("utf-8"):
        loaded, kept = loads_conversation(saved)
        assert loaded.messages[:2] == request.messages[:2]
        assert ContextManager(FakeModel(), store=kept).original(markers(loaded)[0].offloaded.reference)
    assert loads_conversation(text).request == request


@pytest.mark.parametrize(("text", "complaint"), [("c.json", "not valid JSON"), (None, "got NoneType")])
def test_a_string_that_is_no_conversation_is_refused(text, complaint):
    with pytest.raises(InputError, match=complaint):
        loads_conversation(text)

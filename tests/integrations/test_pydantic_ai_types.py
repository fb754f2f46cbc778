"""Each of Pydantic AI's types of part, tool and setting, sent through its real models to a loopback server.

Our count of the framework's request is held against our count of the body that arrived. Each sample is also
sent without tokenport, which must give the same body but for the retrieval tool.
"""

import dataclasses
import json
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import Agent, NativeOutput, PromptedOutput, Tool, ToolOutput, native_tools
from pydantic_ai import messages as m
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.computer_use import COMPUTER_KIND
from pydantic_ai.settings import ModelSettings

from scripts.stand_in import serve
from scripts.stand_in.server import KEY
from tests.core.formats.helpers import PNG
from tests.integrations.bodies import LONG, check_count, members, without_retrieval
from tokenport import FitEvent, get_model
from tokenport.integrations.pydantic_ai import ContextCapability

pytestmark = pytest.mark.slow

pytestmark = pytest.mark.filterwarnings("ignore")  # of settings that a provider does not take

NAMES = {
    "openai": "gpt-5.4-mini",
    "openai-chat": "gpt-5.4",
    "anthropic": "claude-sonnet-5-5",
    "gemini": "gemini-3.8-flash",
    "bedrock": "global.anthropic.claude-sonnet-5-5",
}


def real_model(api, url, name=None):
    """Pydantic AI's own model for an API, on a client for this address."""
    from pydantic_ai.models import anthropic, bedrock, google, openai
    from pydantic_ai.providers import infer_provider_class

    aws = {"aws_access_key_id": KEY, "aws_secret_access_key": KEY, "region_name": "us-east-1"}
    kind, provider, path = {
        "openai": (openai.OpenAIResponsesModel, "openai", "/v1"),
        "openai-chat": (openai.OpenAIChatModel, "openai", "/v1"),
        "anthropic": (anthropic.AnthropicModel, "anthropic", ""),
        "gemini": (google.GoogleModel, "google", ""),
        "bedrock": (bedrock.BedrockConverseModel, "bedrock", ""),
    }[api]
    keys = aws if api == "bedrock" else {"api_key": KEY}
    return kind(name or NAMES[api], provider=infer_provider_class(provider)(base_url=url + path, **keys))


class Report(BaseModel):
    text: str = Field(description=LONG)


@dataclass(kw_only=True, repr=False)
class Reading(m.DataCapabilityPart[str], namespace="tokenport_tests"):
    pass


@dataclass(kw_only=True, repr=False)
class Gauges(m.DataCapabilityPart[dict], namespace="tokenport_tests"):
    """A capability may keep anything, and render it as it likes."""

    def model_content(self):
        return json.dumps(self.content)


def look(shed: str) -> Report:
    """Look at a shed."""


def computer(actions: list[dict]) -> list[str | m.BinaryImage]:
    """Use the computer."""


def asked(*parts):
    return lambda own: {"history": [m.ModelRequest(list(parts))]}


def prompt(*content):
    return asked(m.UserPromptPart(["Look.", *content]))


def replied(make, *answers):
    """`make` is given the fields with which a provider marks a part as its own."""
    return lambda own: {"history": [m.ModelResponse(make(own), **own), m.ModelRequest(list(answers))]}


def answered(*answers, call=m.ToolCallPart("look", {"shed": "north"}, "c1")):  # noqa: B008
    return replied(lambda own: [call], *answers)


def given(**options):
    return lambda own: options


def linked(kind, name, **fields):
    return lambda own: prompt(kind(f"{own['provider_url']}/{name}", **fields))(own)


def searched(own):
    found = [
        {
            "type": "web_search_result",
            "url": "https://example.com",
            "title": LONG,
            "encrypted_content": "QQ==",
        }
    ]
    mark = {"tool_call_id": "srvtoolu_1", "provider_name": own["provider_name"]}
    return [
        m.NativeToolCallPart("web_search", {"query": "pumps"}, **mark),
        m.NativeToolReturnPart("web_search", found, **mark),
        m.TextPart("Found."),
    ]


def searched_for_tools(own):
    mark = {"tool_call_id": "srvtoolu_1", "provider_name": own["provider_name"]}
    return [
        m.NativeToolSearchCallPart(args={"queries": ["pumps"]}, **mark),
        m.NativeToolSearchReturnPart(content={"discovered_tools": []}, **mark),
        m.TextPart("None."),
    ]


def compacted(own):
    held = {"content": "A summary."} if own["provider_name"] == "anthropic" else {"encrypted_content": "gAAA"}
    part = m.CompactionPart(id="cmp_1", provider_name=own["provider_name"], **held)
    before = [m.ModelResponse([m.TextPart(LONG)], **own), m.ModelRequest([m.UserPromptPart("And?")])]
    return {"history": [*before, m.ModelResponse([part, m.TextPart("So.")], **own)]}


def thought(own):
    fields = (
        {"id": "reasoning_content"}
        if own["model_name"] == NAMES["openai-chat"]
        else {"id": "rs_1", "signature": "c2ln"}
    )
    part = m.ThinkingPart(LONG, provider_name=own["provider_name"], **fields)
    return [part, m.ToolCallPart("look", {"shed": "north"}, "c1")]


DONE = m.ToolReturnPart("look", "Fine.", "c1")
ERRORS = [{"type": "missing", "loc": ("shed",), "msg": LONG, "input": {}}]
IMAGE = m.BinaryContent(PNG, media_type="image/png")
COMPUTER = Tool(computer, prepare=lambda _, tool: dataclasses.replace(tool, tool_kind=COMPUTER_KIND.id))
SOURCE = m.OperatorSource()

PARTS = {
    "SystemPromptPart": asked(m.SystemPromptPart(LONG)),
    "UserPromptPart": asked(m.UserPromptPart(LONG)),
    "SpeechPart": asked(m.SpeechPart(speaker="user", transcript=LONG)),
    "ToolReturnPart": answered(m.ToolReturnPart("look", LONG, "c1")),
    "ToolReturnPart of JSON": answered(m.ToolReturnPart("look", {"rows": LONG.split(". ")}, "c1")),
    "ToolReturnPart of a file": answered(m.ToolReturnPart("look", [LONG, IMAGE], "c1")),
    "ToolReturnPart with metadata": answered(m.ToolReturnPart("look", "Fine.", "c1", metadata={"a": LONG})),
    "RetryPromptPart": lambda own: answered(m.RetryPromptPart(ERRORS, tool_name="look", tool_call_id="c1"))(
        own
    ),
    "RetryFeedbackPart": lambda own: replied(
        lambda own: [m.TextPart("No.")], m.RetryFeedbackPart(LONG, retry=m.RetryInfo(cause="model_retry"))
    )(own),
    "ToolAvailabilityDeltaPart": answered(DONE, m.ToolAvailabilityDeltaPart(tools_added=["look"])),
    "CapabilityLoadDeltaPart": answered(DONE, m.CapabilityLoadDeltaPart(loaded=["pumps"])),
    "ModelSettingsDeltaPart": asked(m.ModelSettingsDeltaPart(settings={"thinking": "low"})),
    "InstructionDeltaPart": lambda own: asked(
        m.InstructionDeltaPart(id=m.InstructionId(m.AgentInstructionSource()), content=LONG)
    )(own),
    "InstructionBaselinePart": asked(m.InstructionBaselinePart(instructions={})),
    "CompactionPart": compacted,
    "CompactionPart of a request": asked(m.CompactionPart(LONG)),
    "CapabilityPart": asked(Reading(content=LONG, source=SOURCE)),
    "CapabilityPart of its own rendering": asked(Gauges(content={"north": LONG}, source=SOURCE)),
    "CapabilityPart of state": asked(m.StatePart(key="todos", content=LONG, source=SOURCE)),
    "TextPart": replied(lambda own: [m.TextPart(LONG)]),
    "ToolCallPart": answered(DONE, call=m.ToolCallPart("look", {"shed": LONG}, "c1")),
    "ToolSearchCallPart ToolSearchReturnPart": answered(
        m.ToolSearchReturnPart(content={"discovered_tools": [], "message": LONG}, tool_call_id="c1"),
        call=m.ToolSearchCallPart(args={"queries": ["pumps"]}, tool_call_id="c1"),
    ),
    "LoadCapabilityCallPart LoadCapabilityReturnPart": answered(
        m.LoadCapabilityReturnPart(content={"instructions": LONG}, tool_call_id="c1"),
        call=m.LoadCapabilityCallPart(args={"id": "pumps"}, tool_call_id="c1"),
    ),
    "NativeToolCallPart NativeToolReturnPart": replied(searched),
    "NativeToolSearchCallPart NativeToolSearchReturnPart": replied(searched_for_tools),
    "ThinkingPart": replied(thought, DONE),
    "FilePart": replied(lambda own: [m.FilePart(IMAGE), m.TextPart("Drawn.")]),
    "str": prompt(LONG),
    "TextContent": prompt(m.TextContent(LONG, metadata={"unsent": LONG})),
    "StructuredContent": lambda own: prompt(m.StructuredContent({"rows": LONG}))(own),
    "CachePoint": prompt(LONG, m.CachePoint()),
    "BinaryContent": prompt(IMAGE),
    "BinaryContent of text": prompt(m.BinaryContent(LONG.encode(), media_type="text/plain")),
    "BinaryContent in low detail": prompt(dataclasses.replace(IMAGE, vendor_metadata={"detail": "low"})),
    "BinaryContent in high resolution": prompt(
        dataclasses.replace(
            IMAGE, vendor_metadata={"media_resolution": {"level": "MEDIA_RESOLUTION_ULTRA_HIGH"}}
        )
    ),
    "ImageUrl": linked(m.ImageUrl, "a.png"),
    "DocumentUrl": linked(m.DocumentUrl, "a.pdf"),
    "AudioUrl": linked(m.AudioUrl, "a.mp3"),
    "VideoUrl": linked(m.VideoUrl, "a.mp4", vendor_metadata={"end_offset": "30s", "fps": 2}),
    "UploadedFile": lambda own: prompt(
        m.UploadedFile("file-1", own["provider_name"], media_type="image/png")
    )(own),
}
NATIVE_ARGUMENTS = {
    "mcp_server": {"id": "pumps", "url": "https://example.com/mcp"},
    "file_search": {"file_store_ids": ["vs_1"]},
    "advisor": {"model": "claude-opus-5-5"},
}
TOOLS = {
    "function": given(tools=[Tool(look, description=LONG)]),
    "function with its return schema": given(tools=[Tool(look, include_return_schema=True)]),
    "function that is deferred": given(tools=[Tool(look, description=LONG, defer_loading=True)]),
    "output tool": given(output_type=[str, ToolOutput(Report)]),
    "native output": given(output_type=NativeOutput(Report)),
    "prompted output": given(output_type=PromptedOutput(Report)),
    "instructions": given(instructions=LONG),
    **{
        kind: lambda own, kind=kind, tool=tool: {
            "capabilities": [NativeTool(tool(**NATIVE_ARGUMENTS.get(kind, {})))]
        }
        for kind, tool in native_tools.NATIVE_TOOL_TYPES.items()
        if kind not in ("x_search", "tool_search")  # xAI's alone, and what a deferred function adds
    },
    "computer": given(
        tools=[COMPUTER, look], capabilities=[NativeTool(native_tools.ComputerTool(display_size=(800, 600)))]
    ),
    "memory": given(tools=[Tool(look, name="memory")], capabilities=[NativeTool(native_tools.MemoryTool())]),
}
SETTINGS = {
    "max_tokens": 500,
    "thinking": "high",
    "thinking_summary": "auto",
    "tool_choice": "none",
    "parallel_tool_calls": False,
    "framing_announcement": "always",
    "citations": True,
    "cache": True,
    "extra_body": {"user": "ann"},
}
NOT_IN_THE_PROMPT = {
    *("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty", "logit_bias"),
    *("timeout", "request_timeout", "first_event_timeout", "max_retries", "stop_sequences"),
    *("extra_headers", "service_tier"),
}
SAMPLES = PARTS | TOOLS | {name: given(model_settings={name: value}) for name, value in SETTINGS.items()}


def test_every_type_of_part_and_setting_has_a_sample():
    sampled = {word for name in PARTS for word in name.split()}
    parts = members(m.ModelRequestPart) | members(m.ModelResponsePart) | members(m.UserContent)

    assert {part.__name__ for part in parts} - sampled == set(), (
        "Pydantic AI has a new part: read it in reading/pydantic_ai.py"
    )
    assert ModelSettings.__annotations__.keys() - SETTINGS.keys() - NOT_IN_THE_PROMPT == set()


@pytest.fixture(scope="module")
def server():
    async def download(item, **_):
        return {"data": b"ID3" + bytes(16_000), "data_type": item.media_type}

    # For Gemini, Pydantic AI downloads a linked sound or video, and sends its bytes.
    with serve() as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr("pydantic_ai.models.google._download_item", download)
        server.real_models = {api: real_model(api, server.url) for api in NAMES}
        yield server


def send(server, model, options, *capabilities):
    """The first body that an agent sends, or else the error with which Pydantic AI refused to."""
    options = {"tools": [Tool(look, name="rest"), look], **options}
    history = [m.ModelRequest([m.UserPromptPart("Hello.")]), *options.pop("history", ())]
    capabilities = [*options.pop("capabilities", ()), *capabilities]
    server.reset()
    try:
        Agent(model, capabilities=capabilities, retries=0, **options).run_sync(
            "Go on.", message_history=history
        )
    except Exception as error:  # the stand-in's reply need not suit the agent
        if not server.requests:
            return error
    return server.requests[0].json


@pytest.mark.parametrize("name", SAMPLES)
def test_what_we_count_is_what_is_sent(server, name):
    refusals = []
    for api, model in server.real_models.items():
        own = {"provider_name": model.system, "model_name": model.model_name, "provider_url": server.url}
        options, events = SAMPLES[name](own), []
        if isinstance(plain := send(server, model, options), Exception):
            refusals.append(plain)
            continue

        body = send(server, model, options, ContextCapability(counting=["local"], on_event=events.append))

        assert without_retrieval(body) == without_retrieval(plain), api
        (fit,) = [event.result for event in events if isinstance(event, FitEvent)][:1]
        check_count(fit.before, get_model(f"{api}:{NAMES[api]}", counting=["local"]).count_tokens(body), api)
    assert len(refusals) < (1 if name == "str" else len(NAMES)), refusals  # every provider takes a text


def test_a_part_that_is_newer_than_our_reader_widens_the_range():
    model = get_model("gemini:gemini-3.8-flash", counting=["local"])
    parts = [{"part_kind": "user-prompt", "content": "Hi."}, {"part_kind": "hologram", "frames": LONG}]

    count = model.count_tokens([{"kind": "request", "parts": parts}])

    assert count.low < 100 < model.count_text(LONG) < count.high
    assert "unknown_content" in [note.code for note in count.notes]

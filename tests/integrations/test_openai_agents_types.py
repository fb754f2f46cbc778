"""Each type of item, tool and setting in the Agents SDK, sent through its real models to a loopback server.

Our count of the SDK's request is held against our count of the body that arrived. Each sample is also sent
without tokenport, which must give the same body but for the retrieval tool.
"""

import base64
import dataclasses
import typing
from unittest.mock import create_autospec

import agents
import pytest
from agents import Agent, ModelSettings, OpenAIProvider, RunConfig, Runner, function_tool
from pydantic import BaseModel, Field

from scripts.stand_in import serve
from scripts.stand_in.server import KEY
from tests.core.formats.helpers import PNG
from tests.integrations.bodies import LONG, check_count, members, without_retrieval
from tokenport import FitEvent, get_model
from tokenport.integrations.openai_agents import with_context

pytestmark = pytest.mark.slow

MODEL_ID = "gpt-5.4-mini"
IMAGE_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


class Report(BaseModel):
    text: str = Field(description=LONG)


def look(**options):
    return function_tool(lambda shed: "", name_override="look", description_override=LONG, **options)


def items(*given):
    return {"items": list(given)}


def exchange(kind, call, output, output_kind=None):
    ids = {"call_id": "c1"}
    return items({"type": kind, **ids, **call}, {"type": output_kind or f"{kind}_output", **ids, **output})


def tools(*given):
    return {"tools": list(given)}


def settings(**given):
    return {"model_settings": ModelSettings(**given)}


DONE = {"status": "completed"}
FUNCTION = {"name": "look", "arguments": "{}"}
DEFINITION = {"type": "function", "name": "open", "description": LONG, "parameters": {"type": "object"}}
MCP = {"id": "mcp_1", "server_label": "pumps"}
COMPUTER = create_autospec(agents.Computer, instance=True, environment="browser", dimensions=(800, 600))
EXIT = {"stdout": LONG, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}

ITEMS = {
    "message": items({"role": "developer", "content": LONG}, {"role": "assistant", "content": LONG}),
    "message with an image": items(
        {"role": "user", "content": [{"type": "input_image", "image_url": IMAGE_URL, "detail": "low"}]}
    ),
    "function_call function_call_output": exchange("function_call", FUNCTION, {"output": LONG}),
    "function_call_output of parts": exchange(
        "function_call",
        FUNCTION,
        {"output": [{"type": "input_text", "text": LONG}, {"type": "input_image", "image_url": IMAGE_URL}]},
    ),
    "custom_tool_call custom_tool_call_output": exchange(
        "custom_tool_call", {"name": "run", "input": LONG}, {"output": LONG}
    ),
    "shell_call shell_call_output": exchange(
        "shell_call", {"action": {"commands": ["ls"]}}, {"output": [EXIT]}
    ),
    "local_shell_call local_shell_call_output": exchange(
        "local_shell_call", {"action": {"type": "exec", "command": ["ls"], "env": {}}}, {"output": LONG}
    ),
    "apply_patch_call apply_patch_call_output": exchange(
        "apply_patch_call", {**DONE, "operation": {"type": "create_file", "path": "a", "diff": LONG}}, DONE
    ),
    "computer_call computer_call_output": exchange(
        "computer_call",
        {**DONE, "action": {"type": "screenshot"}},
        {"output": {"type": "computer_screenshot", "image_url": IMAGE_URL}},
    ),
    "tool_search_call tool_search_output": exchange(
        "tool_search_call", {"arguments": {}}, {"tools": [DEFINITION]}, "tool_search_output"
    ),
    "program program_output": exchange(
        "program", {"code": LONG, "fingerprint": "f"}, {**DONE, "result": LONG}
    ),
    "clock_call clock_call_output": exchange("clock_call", {}, {"output": "noon"}),
    "video_metadata_call video_metadata_call_output": exchange("video_metadata_call", {}, {"output": LONG}),
    "video_read_call video_read_call_output": exchange("video_read_call", {}, {"output": LONG}),
    "reasoning": items(
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA" * 500},
        *exchange("function_call", FUNCTION, {"output": "Fine."})["items"],
    ),
    **{
        kind: items({"type": kind, **fields})
        for kind, fields in {
            "file_search_call": {"id": "fs_1", **DONE, "queries": ["a"], "results": [{"text": LONG}]},
            "web_search_call": {"id": "ws_1", **DONE, "action": {"type": "search", "query": "pumps"}},
            "image_generation_call": {"id": "ig_1", **DONE, "result": IMAGE_URL.partition(",")[2]},
            "code_interpreter_call": {"id": "ci_1", **DONE, "code": LONG, "container_id": "c"},
            "mcp_list_tools": {**MCP, "tools": [{"name": "a", "description": LONG, "input_schema": {}}]},
            "mcp_approval_request": {**MCP, **FUNCTION},
            "mcp_approval_response": {"approval_request_id": "mcp_1", "approve": True},
            "mcp_call": {**MCP, **FUNCTION, "output": LONG},
            "additional_tools": {"role": "developer", "tools": [DEFINITION]},
            "configuration_update": {"reasoning": {"effort": "low"}},
            "reasoning_deadline": {},
            "current_time_reminder": {},
            "compaction": {"id": "cmp_1", "encrypted_content": "gAAA" * 500},
            "compaction_trigger": {},
            "item_reference": {"id": "msg_1"},
        }.items()
    },
}
TOOLS = {
    "FunctionTool": tools(look()),
    "FunctionTool in a namespace": tools(
        *agents.tool_namespace(name="sheds", description=LONG, tools=[look()])
    ),
    "ToolSearchTool": tools(look(defer_loading=True), agents.ToolSearchTool()),
    "ProgrammaticToolCallingTool": tools(
        look(allowed_callers=["programmatic"]), agents.ProgrammaticToolCallingTool()
    ),
    "FileSearchTool": tools(agents.FileSearchTool(["vs_1"])),
    "WebSearchTool": tools(agents.WebSearchTool()),
    "ComputerTool": tools(agents.ComputerTool(COMPUTER)),
    "HostedMCPTool": tools(agents.HostedMCPTool({"type": "mcp", "server_label": "a", "connector_id": "b"})),
    "CustomTool": tools(agents.CustomTool("run", LONG, lambda *_: "")),
    "ShellTool": tools(agents.ShellTool(executor=lambda _: "")),
    "LocalShellTool": tools(agents.LocalShellTool(lambda _: "")),
    "ApplyPatchTool": tools(agents.ApplyPatchTool(create_autospec(agents.ApplyPatchEditor, instance=True))),
    "ImageGenerationTool": tools(agents.ImageGenerationTool({"type": "image_generation"})),
    "CodeInterpreterTool": tools(agents.CodeInterpreterTool({"type": "code_interpreter", "container": "c"})),
    "a handoff": {"handoffs": [Agent("expert", handoff_description=LONG)]},
    "an output type": {"output_type": Report},
    "instructions": {"instructions": LONG},
}
SETTINGS = {
    "tool_choice": "required",
    "parallel_tool_calls": False,
    "max_tokens": 500,
    "reasoning": {"effort": "high"},
    "verbosity": "low",
    "truncation": "auto",
    "context_management": [{"type": "compaction", "compact_threshold": 100_000}],
    "extra_body": {"max_output_tokens": 500},
    "extra_args": {"user": "ann"},
}
NOT_IN_THE_PROMPT = {
    *("temperature", "top_p", "frequency_penalty", "presence_penalty", "top_logprobs", "metadata", "store"),
    *("prompt_cache_retention", "prompt_cache_options", "include_usage", "preserve_raw_usage"),
    *("response_include", "extra_query", "extra_headers", "retry", "timeout"),
}
SAMPLES = ITEMS | TOOLS | {name: settings(**{name: value}) for name, value in SETTINGS.items()}


def test_every_type_of_item_tool_and_setting_has_a_sample():
    sampled = {word for name in SAMPLES for word in name.split()}
    hints = (typing.get_type_hints(each)["type"] for each in members(agents.TResponseInputItem))
    kinds = {kind for hint in hints for kind in members(hint) if isinstance(kind, str)}

    assert kinds - sampled == set(), "the SDK has a new item: see that formats/openai reads it"
    assert {tool.__name__ for tool in members(agents.Tool)} - sampled == set()
    assert {each.name for each in dataclasses.fields(ModelSettings)} - sampled - NOT_IN_THE_PROMPT == set()


@pytest.fixture(scope="module")
def server():
    with serve() as server:
        yield server


def send(server, api, agent, given):
    """The first body that an agent sends, or else the error with which the SDK refused to."""
    provider = OpenAIProvider(api_key=KEY, base_url=f"{server.url}/v1", use_responses=api == "openai")
    config = RunConfig(tracing_disabled=True, model_provider=provider)
    history = [{"role": "user", "content": "Hello."}, *given, {"role": "user", "content": "Go on."}]
    server.reset()
    try:
        Runner.run_sync(agent, history, run_config=config, max_turns=1)
    except Exception as error:  # the stand-in's reply need not suit the agent
        if not server.requests:
            return error
    return server.requests[0].json


@pytest.mark.parametrize("api", ["openai", "openai-chat"])
@pytest.mark.parametrize("name", SAMPLES)
def test_what_we_count_is_what_is_sent(server, name, api):
    options, events = {"tools": [function_tool(lambda: "", name_override="rest")], **SAMPLES[name]}, []
    given = options.pop("items", ())
    agent = Agent("reader", model=MODEL_ID, **options)
    plain = send(server, api, agent, given)
    if api == "openai-chat" and isinstance(plain, agents.UserError):
        return  # Chat Completions has no such thing

    body = send(server, api, with_context(agent, counting=["local"], on_event=events.append), given)

    assert without_retrieval(body) == plain
    (fit,) = [event.result for event in events if isinstance(event, FitEvent)]
    if (name, api) == ("file_search_call", "openai-chat"):
        pytest.xfail("we count the search's results, which the SDK leaves out for Chat Completions")
    check_count(fit.before, get_model(f"{api}:{MODEL_ID}", counting=["local"]).count_tokens(body), api)

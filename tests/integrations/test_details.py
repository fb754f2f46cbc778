"""What is particular to one framework."""

import asyncio
import json
import sys
from dataclasses import replace
from importlib import import_module
from operator import attrgetter

import pytest
from pydantic import BaseModel

from tests import agents as runners
from tests.core.formats import callers
from tests.scripted_provider import ANSWER, MODEL_ID, scripted_provider
from tokenport import ContextManager, FitEvent, MissingDependencyError, get_model, read_request

pytestmark = pytest.mark.slow


class Verdict(BaseModel):
    """Whether every job finished."""

    finished: bool


@pytest.fixture
def provider():
    with scripted_provider() as provider:
        yield provider


@pytest.fixture
def events():
    return []


@pytest.fixture
def manager(events):
    return ContextManager(
        get_model(f"openai-chat:{MODEL_ID}", context_window_limit=8_000, on_event=events.append)
    )


def fitted_sizes(events):
    return [event.result.after for event in events if isinstance(event, FitEvent)]


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("langchain", "langchain", "langchain"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("strands", "strands", "strands"),
        ("openai_agents", "agents", "openai-agents"),
        ("opentelemetry", "opentelemetry.trace", "opentelemetry"),
    ],
)
def test_a_missing_framework_names_its_extra(module, package, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"tokenport.integrations.{module}", raising=False)

    with pytest.raises(MissingDependencyError, match=f"the extra {extra}"):
        __import__(f"tokenport.integrations.{module}")


def test_langchains_structured_output_is_counted(provider, manager, events):
    from langchain.agents.structured_output import ToolStrategy

    provider.calls.append(("Verdict", {"finished": True}))
    agent = runners.LangChain(provider.url, MODEL_ID, manager).agent(response_format=ToolStrategy(Verdict))

    assert agent.invoke({"messages": ["Well?"]})["structured_response"] == Verdict(finished=True)
    assert fitted_sizes(events) == pytest.approx(provider.sizes, abs=15)


def test_count_part_serves_langchains_trim_messages_whatever_the_order(manager):
    from langchain_core.messages import trim_messages

    history, count = callers.langchain()[1:] * 20, manager.model.count_part

    kept = trim_messages(history, token_counter=count, max_tokens=9_000, strategy="last", start_on="human")

    assert count(history[::-1]) == pytest.approx(count(history), rel=0.01)
    assert count(kept) <= 9_000 < count(history[-len(kept) - 6 :])


def test_pydantic_ais_output_tool_is_counted(provider, manager, events):
    provider.calls.append(("final_result", {"finished": True}))
    agent = runners.PydanticAI(provider.url, MODEL_ID, manager).agent(output_type=Verdict)

    assert agent.run_sync("Well?").output == Verdict(finished=True)
    assert fitted_sizes(events) == pytest.approx(provider.sizes, abs=5)


def test_one_pydantic_ai_agent_serves_runs_at_once(provider, manager, events):
    agent = runners.PydanticAI(provider.url, MODEL_ID, manager).agent()

    async def two_turns(words):
        first = await agent.run("word " * words)
        await agent.run("And?", message_history=first.all_messages())

    async def main():
        await asyncio.gather(*map(two_turns, (10, 500, 2_000)))

    asyncio.run(main())

    assert [size.method for size in fitted_sizes(events)].count("projected") == 3
    assert sorted(fitted_sizes(events)) == pytest.approx(sorted(provider.sizes), abs=10)


def test_strands_takes_our_window_and_counts():
    from strands.models.openai import OpenAIModel

    from tokenport.integrations.strands import use_counts

    ours = get_model(
        "bedrock:us.anthropic.claude-sonnet-4-6", context_window_limit=1_234, counting=("local",)
    )
    model, history = use_counts(OpenAIModel(model_id="unused"), ours), callers.strands()

    assert model.estimate_utilization(617) == 0.5
    assert asyncio.run(model.count_tokens(history, system_prompt="s")) == ours.count_tokens(
        history, system="s"
    )
    # As a request, a lone call would carry the whole preamble for tools.
    assert 0 < asyncio.run(model.count_tokens(history[1:2])) < 200


def test_an_openai_agent_keeps_its_named_model_its_settings_and_its_own_tools(provider, manager, events):
    from agents import Agent, OpenAIProvider, RunConfig, Runner

    from tokenport.integrations.openai_agents import with_context

    client = runners.Runner(provider.url, MODEL_ID, None).client()
    given = Agent("reader", model="gpt-5", handoffs=[Agent("expert")])
    agent = with_context(given, manager, provider=OpenAIProvider(openai_client=client, use_responses=False))

    assert Runner.run_sync(agent, "Well?", run_config=RunConfig(tracing_disabled=True)).final_output == ANSWER
    assert (provider.bodies[0]["model"], given.tools) == ("gpt-5", [])
    assert provider.bodies[0]["reasoning_effort"] == given.model_settings.reasoning.effort
    assert fitted_sizes(events) == pytest.approx(provider.sizes, abs=5)


def test_a_clone_of_a_fitted_agent_can_be_given_another_manager(provider, manager, events):
    from agents import RunConfig, Runner

    from tokenport.integrations.openai_agents import with_context

    fitted = runners.OpenAIAgents(provider.url, MODEL_ID, manager).agent()
    agent = with_context(fitted.clone(name="other"), ContextManager(get_model(f"openai-chat:{MODEL_ID}")))

    Runner.run_sync(agent, "Well?", run_config=RunConfig(tracing_disabled=True))

    assert [tool["function"]["name"] for tool in provider.bodies[0]["tools"]] == [
        "read_log",
        "retrieve_offloaded",
    ]
    assert events == []


def in_a_langgraph_thread(url, manager, folder):
    from langgraph.checkpoint.memory import InMemorySaver

    saver, config = InMemorySaver(), {"configurable": {"thread_id": "1"}, "recursion_limit": 200}

    def turn(prompt):
        agent = runners.LangChain(url, MODEL_ID, manager()).agent(checkpointer=saver)
        list(agent.stream({"messages": [prompt]}, config, stream_mode="messages"))
        return read_request(saver.get(config))

    return turn


def in_a_strands_session(url, manager, folder):
    from strands.session import SnapshotSessionManager
    from strands.storage import LocalFileStorage

    def turn(prompt):
        session = SnapshotSessionManager("1", storage=LocalFileStorage(str(folder)))
        runners.Strands(url, MODEL_ID, manager()).agent(session_manager=session, agent_id="a")(prompt)
        (latest,) = folder.rglob("snapshot_latest.json")
        return read_request(json.loads(latest.read_text("utf-8")))

    return turn


def in_an_agents_sdk_session(url, manager, folder):
    from agents import RunConfig, Runner, SQLiteSession

    def turn(prompt):
        agent, session = (
            runners.OpenAIAgents(url, MODEL_ID, manager()).agent(),
            SQLiteSession("1", folder / "db"),
        )
        Runner.run_sync(
            agent, prompt, session=session, max_turns=50, run_config=RunConfig(tracing_disabled=True)
        )
        items = asyncio.run(session.get_items())
        session.close()
        return read_request(items)

    return turn


@pytest.mark.parametrize("session", [in_a_langgraph_thread, in_a_strands_session, in_an_agents_sdk_session])
def test_a_frameworks_own_session_stays_whole_and_resumes_with_the_same_cuts(
    session, provider, manager, tmp_path
):
    turn = session(provider.url, lambda: ContextManager(manager.model, store=manager.store), tmp_path)
    provider.read_days(range(1, 25))

    turn("Read the days.")
    saved = turn("Anything else?")

    before, after = (body["messages"] for body in provider.bodies[-2:])
    assert "offloaded" in json.dumps(before)
    assert (after[: len(before)], provider.refusals) == (before, 0)
    results = [result.content[0].text for message in saved.messages for result in message.tool_results]
    assert results == [runners.read_log(day) for day in range(1, 25)]


def test_langchain_retrieves_what_was_cut_after_other_middleware_changed_the_request(provider, manager):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_model_call
    from langchain_core.messages import HumanMessage
    from langchain_openai import ChatOpenAI

    from tokenport.integrations.langchain import ContextMiddleware

    @wrap_model_call
    def remind(request, handler):
        return handler(request.override(messages=[HumanMessage("Be brief."), *request.messages]))

    model = ChatOpenAI(model=MODEL_ID, base_url=f"{provider.url}/v1", api_key="none")
    agent = create_agent(model, [runners.read_log], middleware=[remind, ContextMiddleware(manager)])
    provider.read_days(range(25))
    provider.calls.append(("retrieve_offloaded", {"search": "the code of day 1 is"}))

    assert "the code of day 1 is 7919" in agent.invoke({"messages": ["Read."]})["messages"][-2].text


@pytest.mark.parametrize("mode", ["sync", "streamed"])
def test_the_agents_sdks_session_is_found_when_each_attempt_has_a_task_of_its_own(provider, manager, mode):
    class WithTimeout(runners.OpenAIAgents):
        def agent(self):
            agent = super().agent()
            return agent.clone(model_settings=replace(agent.model_settings, timeout=60))

    manager = ContextManager(manager.model, runners.EAGER)
    provider.read_days([0])
    provider.calls.append(runners.retrieve_newest_marker)
    WithTimeout(provider.url, MODEL_ID, manager, thread="ann").run("Read.", mode)

    reference = runners.retrieve_newest_marker(provider.bodies[1])[1]["reference"]
    assert "job 1 finished" in provider.bodies[2]["messages"][-1]["content"]
    assert manager.conversation("ann").original(reference), "the SDK has moved it: see _runners_session_id"


def test_strands_still_has_the_members_that_we_replace_or_read(provider):
    agent = runners.Strands(provider.url, MODEL_ID, None).agent()
    from strands.agent.conversation_manager import SlidingWindowConversationManager

    used = [(agent, "_session_manager"), (agent.model, "count_tokens")]
    used.append((SlidingWindowConversationManager, "reduce_context"))

    assert [name for owner, name in used if not hasattr(owner, name)] == [], "update integrations/strands.py"


@pytest.mark.parametrize(
    ("module", "members"),
    [
        ("langchain.agents.factory", "_supports_provider_strategy"),
        ("langchain.chat_models.base", "_ConfigurableModel._model_params _ConfigurableModel._model"),
        (
            "langchain_core.language_models",
            "BaseChatModel._get_ls_params BaseChatModel._resolve_model_profile",
        ),
        ("langchain_openai", "ChatOpenAI._get_request_payload"),
        (
            "langchain_anthropic",
            "ChatAnthropic._get_request_payload ChatAnthropic._client ChatAnthropic._async_client",
        ),
        ("langchain_aws", "ChatBedrockConverse._converse_params"),
        ("langchain_google_genai", "ChatGoogleGenerativeAI._prepare_request"),
        ("agents", "Handoff._agent_ref Model._reports_dispatch run_internal.run_loop.get_model"),
        (
            "pydantic_ai.models.openai",
            "OpenAIResponsesModel._trim_before_compaction OpenAIResponsesModel._honors_compaction_boundaries",
        ),
        ("strands.models.gemini", "GeminiModel._format_request"),
    ],
)
def test_the_frameworks_still_have_the_private_members_that_we_use(module, members):
    try:
        attrgetter(*members.split())(import_module(module))
    except AttributeError as error:
        pytest.fail(f"{module} has changed, so mend its integration: {error}")


def test_the_frameworks_models_still_keep_their_clients_where_we_look():
    from agents import OpenAIChatCompletionsModel, OpenAIResponsesModel
    from langchain_ollama import ChatOllama
    from openai import AsyncOpenAI
    from strands.models import gemini, openai, openai_responses

    client = AsyncOpenAI(api_key="none", base_url="http://127.0.0.1:9/v1")
    used = [
        (OpenAIChatCompletionsModel("m", client), "_client"),
        (OpenAIResponsesModel("m", client), "_client"),
        (ChatOllama(model="m"), "_client._client.base_url"),
        (gemini.GeminiModel(model_id="m", client_args={"api_key": "none"}), "_custom_client"),
        (openai.OpenAIModel(model_id="m", client=client), "_custom_client _bedrock_mantle_config"),
        (openai_responses.OpenAIResponsesModel(model_id="m"), "_custom_client _bedrock_mantle_config"),
    ]

    for model, members in used:
        try:
            attrgetter(*members.split())(model)
        except AttributeError as error:
            pytest.fail(f"{type(model).__module__} has changed, so mend its integration: {error}")


def test_pydantic_ais_test_model_gives_the_same_output():
    from pydantic_ai import Agent

    from tokenport.integrations.pydantic_ai import ContextCapability

    plain, fitted = (
        Agent("test", tools=[runners.read_log], capabilities=capabilities).run_sync("Hi.").output
        for capabilities in ([], [ContextCapability(context_window_limit=100_000)])
    )

    assert fitted == plain

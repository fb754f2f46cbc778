"""Hosts by name: their addresses, keys and windows. No usual address is ever called."""

import asyncio
import pickle
from importlib.metadata import EntryPoint

import openai
import pytest

from scripts.stand_in import KEY, TEXT, Answer
from tests.adapters.support import HOSTED_IDS, QUESTION, codes, generate, stream, sync_and_async
from tests.core.context.histories import tool_loop
from tokenport import (
    AuthenticationError,
    ContextManager,
    ContextOverflowError,
    InputError,
    Limits,
    Message,
    Request,
    Thinking,
    get_model,
    registry,
)
from tokenport.adapter import host_at
from tokenport.model.listings import default_limit_advice
from tokenport.testing import FakeModel
from tokenport_hosts.model import ENDPOINTS

USUAL = {
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "dashscope": ("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    "deepseek": ("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "fireworks": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "huggingface": ("https://router.huggingface.co/v1", "HF_TOKEN"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "moonshot": ("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"),
    "ollama": ("http://127.0.0.1:11434/v1", "OLLAMA_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "together": ("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "vllm": ("http://127.0.0.1:8000/v1", "VLLM_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
    "zai": ("https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
}


@pytest.fixture
def every_key(server, monkeypatch):
    """A shell in which each variable holds a secret that names its owner."""
    for name in HOSTED_IDS:
        monkeypatch.setenv(ENDPOINTS[name]["key_variables"][0], f"secret-of-{name}")
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret-of-openai")
    for name in ("API_KEY", "AUTH_TOKEN"):
        monkeypatch.setenv(f"ANTHROPIC_{name}", "secret-of-anthropic")
    for name in ("OPENAI", "ANTHROPIC"):
        headers = ("X-Gateway", "Authorization", "x-api-key")
        monkeypatch.setenv(
            f"{name}_CUSTOM_HEADERS", "\n".join(f"{each}: secret-of-gateway" for each in headers)
        )


def secrets_sent(server):
    values = (value for request in server.requests for value in request.headers.values())
    return {value.partition("secret-of-")[2] for value in values} - {""}


@pytest.mark.parametrize("name", USUAL)
def test_a_host_has_its_usual_address_and_key(name, monkeypatch):
    url, variable = USUAL[name]
    monkeypatch.setenv(variable, "its-key")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/for-openai")

    with get_model(f"{name}:{HOSTED_IDS[name]}") as model:
        assert (str(model.client.base_url).rstrip("/"), model.client.api_key) == (url, "its-key")
        assert (model.platform, model.model_id) == (name, HOSTED_IDS[name])
        assert pickle.loads(pickle.dumps(model)).base_url == url


@pytest.mark.parametrize(
    "name", [name if name == "groq" else pytest.param(name, marks=pytest.mark.slow) for name in HOSTED_IDS]
)
@pytest.mark.usefixtures("every_key")
def test_a_host_is_sent_its_own_key_and_no_other(name, server):
    model = get_model(f"{name}:{HOSTED_IDS[name]}", base_url=server.url)
    if name == "ollama":
        server.script(*[Answer.json({"message": {"content": TEXT}, "done": True})] * 3)

    assert generate(model, "Hi.").text == stream(model, "Hi.", "async")[-1].text == TEXT
    model.count_tokens("Hi.")

    assert secrets_sent(server) == {name}


@pytest.mark.parametrize("name", sorted(HOSTED_IDS.keys() - {"ollama", "vllm"}))
@pytest.mark.usefixtures("every_key")
def test_a_host_without_its_key_borrows_none(name, server, monkeypatch):
    monkeypatch.delenv(variable := ENDPOINTS[name]["key_variables"][0])

    with pytest.raises(AuthenticationError, match=f"set {variable}"):
        get_model(f"{name}:{HOSTED_IDS[name]}", base_url=server.url).generate("Hi.")
    assert server.requests == []


@sync_and_async
@pytest.mark.usefixtures("every_key")
def test_azure_without_an_address_counts_and_never_falls_back_to_openais(server, mode):
    model = get_model("azure:my-deployment", base_model="gpt-5.4-mini")

    assert model.count_tokens("Hi.").method == "local"
    with pytest.raises(AuthenticationError, match="set AZURE_OPENAI_ENDPOINT"):
        generate(model, "Hi.", mode)
    assert server.requests == []


@pytest.mark.parametrize("name", ["groq:any", "ollama:any", "azure:claude-haiku-4-5"])
@pytest.mark.parametrize("url", ["https://api.together.xyz/v1", "https://API.openai.com./v1"])
def test_another_hosts_address_is_refused(name, url):
    with pytest.raises(InputError, match="base_url: "):
        get_model(name, base_url=url)


@pytest.mark.parametrize(
    ("name", "variable", "given", "url"),
    [
        ("groq", "GROQ_BASE_URL", "https://api.groq.com", "https://api.groq.com/openai/v1"),
        ("groq", "GROQ_BASE_URL", " http://proxy.example:4000/\n", "http://proxy.example:4000"),
        ("zai", "ZAI_BASE_URL", "https://api.z.ai/api/coding/paas/v4", "https://api.z.ai/api/coding/paas/v4"),
        (
            "azure",
            "AZURE_OPENAI_ENDPOINT",
            "https://a.openai.azure.com/",
            "https://a.openai.azure.com/openai/v1",
        ),
        ("vllm", "VLLM_BASE_URL", "http://gpu.example/llm", "http://gpu.example/llm/v1"),
        ("ollama", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("ollama", "OLLAMA_HOST", ":8080", "http://127.0.0.1:8080/v1"),
        ("ollama", "OLLAMA_HOST", "gpu.example:1234", "http://gpu.example:1234/v1"),
        ("ollama", "OLLAMA_BASE_URL", "https://ollama.com/api", "https://ollama.com/v1"),
    ],
)
def test_an_address_is_read_as_the_hosts_own_tools_write_it(monkeypatch, name, variable, given, url):
    monkeypatch.setenv(variable, given)

    assert get_model(f"{name}:any").base_url == url


@pytest.mark.parametrize(
    ("url", "name"),
    [
        *((url, name) for name, (url, _) in USUAL.items() if url.startswith("https")),
        ("api.groq.com", "groq"),
        ("https://example.services.ai.azure.com/models", "azure"),
        ("https://bedrock-mantle.us-west-2.api.aws/v1", "bedrock"),
        ("https://us-east5-aiplatform.googleapis.com/v1", "vertex"),
        ("https://api.groq.com.example.org/v1", None),
        ("https://api.groq.com@example.org/v1", None),
        ("http://localhost:11434", None),
        ("http://[", None),
    ],
)
def test_a_url_shows_its_host(url, name):
    assert host_at(url) == name


@pytest.mark.parametrize(("adapter", "variable"), [("openai", "OPENAI"), ("anthropic", "ANTHROPIC")])
def test_a_providers_adapter_knows_the_host_that_it_is_pointed_at(monkeypatch, adapter, variable):
    monkeypatch.setenv(f"{variable}_BASE_URL", "https://api.deepseek.com/any")

    assert get_model(f"{adapter}:deepseek-v4-pro").platform == "deepseek"


@pytest.mark.parametrize(("name", "asks"), [("groq", True), ("mistral", False)])
@pytest.mark.usefixtures("every_key")
def test_a_stream_asks_for_usage_only_where_the_host_takes_that(server, name, asks):
    stream(get_model(f"{name}:any", base_url=server.url), "Hi.")

    assert ("stream_options" in server.requests[0].json) == asks


@pytest.mark.parametrize("name", ["groq:any", "ollama:any", "azure:claude-haiku-4-5"])
def test_an_installed_plug_in_replaces_a_hosts_adapter(monkeypatch, name):
    host = name.partition(":")[0]
    assert not registry.is_taken(host)
    plug_in = EntryPoint(host, f"{__name__}:PlugIn", registry.GROUP)
    monkeypatch.setitem(registry._entry_points(), host, [*registry._entry_points()[host], plug_in])

    assert type(get_model(name)).__name__ == "PlugIn"
    assert registry.is_taken(host)


class PlugIn(FakeModel):
    pass


def test_an_ollama_tag_as_base_model_is_not_read_as_a_prefix():
    assert get_model("openai-chat:mine", base_model="mistral:7b").base_model == "mistral:7b"
    assert get_model("openai-chat:mine", base_model="groq:qwen/qwen3-32b").base_model == "qwen/qwen3-32b"


# Windows

OPENROUTER = [
    {"id": "acme/m", "context_length": 9000, "top_provider": {"max_completion_tokens": 500}},
    {"id": "acme/m:free", "context_length": 4000, "top_provider": {"max_completion_tokens": None}},
]


@pytest.mark.parametrize(
    ("name", "listing", "window", "output"),
    [
        ("openrouter:acme/m:nitro", {"data": OPENROUTER}, 9000, 500),
        ("openrouter:acme/m:free", {"data": OPENROUTER}, 4000, None),
        ("groq:m", {"data": [{"id": "m", "context_window": 9000, "max_completion_tokens": 500}]}, 9000, 500),
        (
            "mistral:m-latest",
            {"data": [{"id": "m", "aliases": ["m-latest"], "max_context_length": 9}]},
            9,
            None,
        ),
        ("together:acme/m", [None, {"id": "acme/m", "context_length": 9000}], 9000, None),
        ("moonshot:m", {"data": [{"id": "m", "context_length": 9000}]}, 9000, None),
        ("xai:m", {"data": [{"id": "m", "context_length": 9000}]}, 9000, None),
        ("vllm:m", {"data": [{"id": "m", "max_model_len": 9000}]}, 9000, None),
    ],
)
@pytest.mark.usefixtures("every_key")
def test_a_host_is_asked_for_its_window(server, name, listing, window, output):
    server.script(Answer.json(listing))

    limits = get_model(name, base_url=f"{server.url}/v1").refresh_limits()

    assert limits == Limits(window, total=window, output=output, source="provider")
    assert [request.path for request in server.requests] == ["/v1/models"]


@pytest.mark.usefixtures("every_key")
def test_a_listed_window_keeps_a_lower_cap_on_input(server):
    server.models = [{"id": "openai/gpt-5.4-mini", "context_length": 400_000}]

    limits = get_model("openrouter:openai/gpt-5.4-mini", base_url=server.url).refresh_limits()

    assert (limits.input, limits.total, limits.source) == (272_000, 400_000, "provider")


@pytest.mark.usefixtures("every_key")
@pytest.mark.parametrize(
    ("name", "window"),
    [
        ("mistral:ft:open-mistral-7b:587a6b29:20240514:7e773925", 32_768),
        ("moonshot:llama-3.3-70b-instruct", 131_072),
        ("moonshot:llama-4-scout", 200_000),
        ("llamacpp:llama-3.3-70b-instruct", 131_072),
    ],
)
def test_an_unlisted_model_is_assumed_no_more_than_another_host_gives_it(name, window):
    model = get_model(name)

    assert model.limits == Limits(window, total=window, source="default")
    assert f"so {window:,} tokens are assumed" in default_limit_advice(model.model_id, model.platform)


def test_a_host_that_lists_no_windows_is_not_asked(server):
    limits = get_model("deepseek:deepseek-v4-pro", base_url=server.url).refresh_limits()

    assert (limits.source, server.requests) == ("catalog", [])


# vLLM


def test_vllm_counts_what_its_template_is_given_and_learns_its_window(server):
    server.models = [{"id": "Qwen/Qwen3-8B", "max_model_len": 4096}]
    model = get_model("vllm:Qwen/Qwen3-8B", client=openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY))
    fields = {"thinking": Thinking(effort="high"), "max_output_tokens": 9}

    count = model.count_tokens(QUESTION, **fields)

    body, sent = model.render(QUESTION, **fields).body, server.requests[0]
    settings = {"chat_template_kwargs": {"reasoning_effort": "high", "enable_thinking": True}}
    assert (sent.path, sent.json) == (
        "/tokenize",
        {key: body[key] for key in ("model", "messages", "tools")} | settings,
    )
    assert (count.method, model.context_window_limit) == ("native", 4096)


@pytest.mark.filterwarnings("error::tokenport.UnknownModelWarning")
@pytest.mark.parametrize("name", ["Qwen/Qwen3-8B", "unheard-of"])
def test_the_first_fit_goes_by_the_servers_window_and_counts_once(server, name):
    server.models = [{"id": name, "max_model_len": 512}]

    def new_manager():
        return ContextManager(get_model(f"vllm:{name}", base_url=server.url))

    new_manager().fit("Hi.")
    assert [request.path for request in server.requests] == ["/tokenize", "/v1/models"]
    with pytest.raises(ContextOverflowError, match="room for 2"):
        new_manager().fit("Hi.", max_output_tokens=510)
    with pytest.raises(ContextOverflowError, match="room for 2"):
        asyncio.run(new_manager().afit("Hi.", max_output_tokens=510))


@pytest.mark.filterwarnings("ignore::tokenport.UnknownModelWarning")
@pytest.mark.parametrize(("host", "path"), [("vllm", "/tokenize"), ("llamacpp", "/apply-template")])
def test_a_first_fit_asks_the_server_even_with_usage_to_go_by(server, host, path):
    model, question = get_model(f"{host}:mine", base_url=server.url), Message("user", "Hi.")
    history = [question, model.generate([question]).message]

    ContextManager(model).fit(history)

    assert server.requests[1].path == path


def test_a_new_process_deletes_what_was_cut_for_the_servers_window(server):
    server.models = [{"id": "Qwen/Qwen3-8B", "max_model_len": 4_096}]
    first = ContextManager(get_model("vllm:Qwen/Qwen3-8B", base_url=server.url))
    history = tool_loop(1, 5_000)
    (action,) = first.fit(history).actions

    ContextManager(get_model("vllm:Qwen/Qwen3-8B", base_url=server.url), store=first.store).delete(history)

    assert first.store.get(action.reference) is None


def test_vllm_counts_a_video_with_the_requests_own_settings(server):
    settings = {"media_io_kwargs": {"video": {"num_frames": 4}}}

    get_model("vllm:m", base_url=server.url).count_tokens(Request("Hi.", extras={"openai-chat": settings}))

    assert server.requests[0].json.items() >= settings.items()


def test_gpt_oss_is_counted_offline_and_still_meets_vllms_window(server):
    server.models = [{"id": "openai/gpt-oss-20b", "max_model_len": 4096}]
    model = get_model("vllm:openai/gpt-oss-20b", base_url=server.url)

    count = model.count_tokens("Hi.")

    assert (count.method, "native_rejected" in codes(count), model.limits.input) == ("local", True, 4096)


def test_another_kind_of_server_is_not_taken_for_vllm(server):
    server.script(Answer.json({"tokens": []}))

    assert "native_unsupported" in codes(get_model("vllm:m", base_url=server.url).count_tokens("Hi."))


# Claude on the clouds


@sync_and_async
@pytest.mark.usefixtures("every_key")
def test_claude_on_vertex_needs_only_its_name(server, mode):
    model = get_model("vertex:claude-haiku-4-5@20251001")

    assert generate(model, "Hi.", mode).text == TEXT

    path = "/projects/test-project/locations/global/publishers/anthropic/models/claude-haiku-4-5@20251001"
    assert [request.path for request in server.requests] == [f"{path}:rawPredict"]
    assert (model.platform, secrets_sent(server)) == ("vertex", set())


@sync_and_async
@pytest.mark.usefixtures("every_key")
def test_claude_on_foundry_needs_only_its_name(server, mode, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.url}/openai/v1/")
    model = get_model("azure:my-deployment", base_model="claude-haiku-4-5")

    assert generate(model, "Hi.", mode).text == TEXT

    assert [request.path for request in server.requests] == ["/anthropic/v1/messages"]
    assert (model.platform, secrets_sent(server)) == ("azure", {"azure"})


def test_foundrys_own_variables_name_its_resource(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_API_KEY", "its-key")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://another.openai.azure.com")
    with pytest.raises(AuthenticationError, match="set ANTHROPIC_FOUNDRY_BASE_URL"):
        get_model("azure:claude-haiku-4-5").client  # noqa: B018

    monkeypatch.setenv("ANTHROPIC_FOUNDRY_RESOURCE", "mine")
    with get_model("azure:claude-haiku-4-5") as model:
        assert model.client.base_url == "https://mine.services.ai.azure.com/anthropic/"

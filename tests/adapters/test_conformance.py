"""The adapters pass the suite, with good answers from the stand-in. Ollama's come from the real server."""

import pytest

from scripts.stand_in import KEY, WINDOW, environment
from tests.adapters.support import HOSTED_IDS, MODEL_IDS
from tokenport import get_model
from tokenport.catalog.ids import is_self_hosted
from tokenport.testing import AdapterConformance
from tokenport_hosts.model import ENDPOINTS

pytestmark = pytest.mark.slow

EVERYTHING = frozenset({"native_count", "limits", "generate", "stream", "tools", "images"})


@pytest.mark.usefixtures("server")
class BuiltIn(AdapterConformance):
    adapter: str
    capabilities = EVERYTHING
    cassettes = False

    def make_model(self, **options):
        return get_model(f"{self.adapter}:{MODEL_IDS[self.adapter]}", **options)

    def point_at(self, url, monkeypatch):
        for name, value in environment(url).items():
            if name != self.key_variable:
                monkeypatch.setenv(name, value)


class TestAnthropic(BuiltIn):
    adapter, key_variable = "anthropic", "ANTHROPIC_API_KEY"


class TestBedrock(BuiltIn):
    adapter, key_variable = "bedrock", "AWS_SECRET_ACCESS_KEY"
    capabilities = EVERYTHING - {"limits"}


class TestGemini(BuiltIn):
    adapter, key_variable = "gemini", "GEMINI_API_KEY"


class TestGeminiInteractions(BuiltIn):
    adapter, key_variable = "gemini-interactions", "GEMINI_API_KEY"


class TestVertex(BuiltIn):
    adapter = "vertex"
    capabilities = EVERYTHING - {"limits"}


class TestOpenAI(BuiltIn):
    adapter, key_variable = "openai", "OPENAI_API_KEY"
    capabilities = EVERYTHING - {"limits"}


class TestOpenAIChat(BuiltIn):
    adapter, key_variable = "openai-chat", "OPENAI_API_KEY"
    capabilities = EVERYTHING - {"limits", "native_count"}


class TestClaudeOnVertex(BuiltIn):
    capabilities = EVERYTHING - {"limits"}

    def make_model(self, **options):
        return get_model("vertex:claude-haiku-4-5@20251001", **options)


class TestClaudeOnFoundry(BuiltIn):
    capabilities = EVERYTHING - {"limits"}
    key_variable = "ANTHROPIC_FOUNDRY_API_KEY"

    @pytest.fixture(autouse=True)
    def address(self, server, monkeypatch):
        self.point_at(server.url, monkeypatch)

    def make_model(self, **options):
        return get_model("azure:claude-haiku-4-5", **options)

    def point_at(self, url, monkeypatch):
        monkeypatch.setenv("ANTHROPIC_FOUNDRY_BASE_URL", url)


class Hosted(BuiltIn):
    @pytest.fixture(autouse=True)
    def address(self, server, monkeypatch, no_hosts_variables):
        monkeypatch.setenv(self.key_variable, KEY)
        server.models = [{"id": HOSTED_IDS[self.adapter], "context_length": WINDOW}]
        self.point_at(server.url, monkeypatch)

    def make_model(self, **options):
        return get_model(f"{self.adapter}:{HOSTED_IDS[self.adapter]}", **options)

    def point_at(self, url, monkeypatch):
        monkeypatch.setenv(ENDPOINTS[self.adapter]["url_variables"][0], url)


def suite_for(name):
    host = ENDPOINTS[name]
    lacking = {
        "images",
        *["native_count"] * (not is_self_hosted(name)),
        *["limits"] * (not host.get("lists_limits")),
    }
    declared = {
        "adapter": name,
        "key_variable": host["key_variables"][0],
        "capabilities": EVERYTHING - lacking,
    }
    return type(f"Test{name.title()}", (Hosted,), declared)


globals().update({f"Test{name.title()}": suite_for(name) for name in HOSTED_IDS if name != "ollama"})

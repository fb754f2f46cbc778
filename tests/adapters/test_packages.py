"""What holds for the adapters as packages: what they import, and when."""

import ast
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import tokenport
from tests.adapters.support import MODEL_IDS, codes, every_adapter
from tokenport import AuthenticationError, InputTypeError, MissingDependencyError, get_model

ADAPTERS = Path(__file__).parents[2] / "adapters"
PACKAGES = [path.parent.name for path in ADAPTERS.glob("*/__init__.py")]
PUBLIC = {name: import_module(name).__all__ for name in ("tokenport", "tokenport.adapter", *PACKAGES)}
PUBLIC["tokenport"] = [*PUBLIC["tokenport"], "adapter"]
MODULES = {"tokenport": "tokenport", "adapter": "tokenport.adapter"}
SDKS = {"anthropic": "anthropic", "bedrock": "boto3", "gemini": "google.genai", "openai": "openai"}


def private_uses(source, package):
    """The imports, and the attributes of `Model`, that an outsider's adapter could not rely on."""
    internals = {name for name in dir(tokenport.Model("any")) if name[0] == "_" and name[-1] != "_"}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (
                alias.name for alias in node.names if alias.name.startswith(("tokenport.", "tokenport_"))
            )
        elif isinstance(node, ast.ImportFrom) and (module := node.module or "").startswith("tokenport"):
            if module.partition(".")[0] != package:
                yield from (alias.name for alias in node.names if alias.name not in PUBLIC.get(module, ()))
        elif isinstance(node, ast.Attribute) and (module := MODULES.get(ast.unparse(node.value))):
            yield from [] if node.attr in PUBLIC[module] else [node.attr]
        elif isinstance(node, ast.Attribute) and node.attr in internals:
            yield from [node.attr] if ast.unparse(node.value) in ("self", "model") else []


def test_adapters_use_only_public_names():
    files = list(ADAPTERS.glob("*/*.py"))
    assert files
    assert [(path, use) for path in files for use in private_uses(path.read_text(), path.parent.name)] == []


@pytest.mark.parametrize(
    "source",
    [
        "from tokenport.model.counter import Body",
        "from tokenport import registry",
        "from tokenport_openai import _COUNTED_FIELDS",
        "import tokenport.catalog",
        "tokenport.registry.GROUP",
        "adapter.connections",
        "self._own_counter",
    ],
)
def test_a_private_use_would_be_noticed(source):
    assert list(private_uses(source, "tokenport_mine"))


@pytest.mark.slow
def test_counting_without_credentials_opens_no_socket_and_imports_no_slow_sdk():
    program = f"""
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print(event)
        raise OSError(event)
sys.addaudithook(refuse)
import tokenport
names = {[f"{adapter}:{model_id}" for adapter, model_id in MODEL_IDS.items()]}
loaded = lambda: [name for name in {list(SDKS.values())} if name in sys.modules]
for rungs in (["local"], ["native", "local"]):
    counts = [tokenport.get_model(name, counting=rungs).count_tokens("Hi.") for name in names]
    print({{tokens.method for tokens in counts}}, loaded())
"""
    output = subprocess.run([sys.executable, "-c", program], env=os.environ, capture_output=True, text=True)

    # Only boto3 can tell whether an AWS profile applies.
    assert output.stdout.splitlines() == ["{'local'} []", "{'local'} ['boto3']"], output.stderr


@every_adapter
def test_a_missing_sdk_names_its_extra(adapter, monkeypatch):
    extra = "gemini" if adapter == "vertex" else adapter.partition("-")[0]
    monkeypatch.setitem(sys.modules, SDKS[extra], None)
    model = get_model(f"{adapter}:{MODEL_IDS[adapter]}")

    with pytest.raises(MissingDependencyError, match=rf"tokenport\[{extra}\]"):
        model.generate("Hello.")
    assert codes(model.count_tokens("Hello.")) & {"native_sdk_missing", "no_native_counter"}


def test_clients_given_the_wrong_way_round_are_refused(server):
    import openai

    with pytest.raises(InputTypeError, match="give it as async_client"):
        get_model("gpt-4o", client=openai.AsyncOpenAI())
    with pytest.raises(InputTypeError, match="give it as client"):
        get_model("gpt-4o", async_client=openai.OpenAI())


@pytest.mark.parametrize("damage", ["\nmore", "\u200b"])
@pytest.mark.parametrize("adapter", ["anthropic", "openai", "gemini"])
def test_a_badly_pasted_key_is_named_and_not_quoted(adapter, damage, make_model, monkeypatch):
    variable = f"{adapter.upper()}_API_KEY"
    monkeypatch.setenv(variable, f"the-secret{damage}")

    with pytest.raises(AuthenticationError, match=variable) as raised:
        make_model().generate("Hi.")

    assert ("the-secret" in str(raised.value), raised.value.__cause__) == (False, None)

"""A format is one folder and one entry in a list. Shared code learns all else from the format itself."""

import ast
import re
from pathlib import Path

import pytest

import tokenport
from tokenport import InputError, ToolCall
from tokenport.formats import FORMATS
from tokenport.reading.sdks import read_call

PACKAGE = Path(tokenport.__file__).parent
SHARED = [
    *(path for path in sorted(PACKAGE.glob("formats/*.py")) if path.name != "__init__.py"),
    *(PACKAGE / f"reading/{name}.py" for name in ("classify", "detection", "editing", "sdks", "usage")),
]
FOLDERS = "|".join(path.parent.name for path in PACKAGE.glob("formats/*/wire.toml"))
CONSTANTS = r"\b(ANTHROPIC|BEDROCK|GEMINI|OPENAI|CHAT|RESPONSES)(_[A-Z]+)?\b"


def code_of(path):
    """A module without its comments and docstrings, which may give a format as an example."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)


@pytest.mark.parametrize("path", SHARED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_shared_code_names_no_format(path):
    names = "|".join(FORMATS)
    # A message may suggest one.
    code = code_of(path).replace("such as OPENAI_CHAT", "")

    assert not re.findall(rf"'(?:{names})'|formats\.(?:{FOLDERS})\b", code) + re.findall(CONSTANTS, code)


def test_the_newest_format_is_named_only_where_it_is_listed_and_made_public():
    words = re.compile(r"gemini.interactions|'interaction(\.\w+)?'|user_input|total_input_tokens", re.I)
    outside = (path for path in PACKAGE.rglob("*.py") if path.parent.name != "interactions")
    suspects = [path for path in outside if words.search(path.read_text(encoding="utf-8").replace('"', "'"))]
    naming = {path.relative_to(PACKAGE).as_posix() for path in suspects if words.search(code_of(path))}

    assert naming == {"formats/__init__.py", "adapter.py"}


CITY, CITY_TEXT = {"city": "Oslo"}, '{"city":"Oslo"}'


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("anthropic-messages", {"type": "tool_use", "id": "c", "name": "f", "input": CITY}),
        ("bedrock-converse", {"toolUse": {"toolUseId": "c", "name": "f", "input": CITY}}),
        ("bedrock-converse", {"toolUseId": "c", "name": "f", "input": CITY, "type": "tool_use"}),
        ("gemini", {"function_call": {"id": "c", "name": "f", "args": CITY}}),
        ("gemini", {"id": "c", "name": "f", "args": CITY}),
        ("gemini-interactions", {"type": "function_call", "id": "c", "name": "f", "arguments": CITY}),
        ("openai-chat", {"id": "c", "function": {"name": "f", "arguments": CITY_TEXT}}),
        ("openai-responses", {"type": "function_call", "call_id": "c", "name": "f", "arguments": CITY_TEXT}),
    ],
)
def test_each_format_knows_its_own_sdks_calls(name, call):
    assert read_call(call) == (ToolCall("c", "f", CITY), FORMATS[name])


@pytest.mark.parametrize("call", ["f", {}, {"type": "tool_call", "id": "c", "name": "f", "args": CITY}])
def test_what_is_no_sdks_call_is_refused(call):
    with pytest.raises(InputError, match="expected a ToolCall"):
        read_call(call)

"""A new model is an edit to data files alone, and code that would undo this is caught."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from datetime import date
from pathlib import Path

import pytest

import tokenport
from tokenport.catalog import hosted_models, lookup
from tokenport.catalog.rulebook import load

PACKAGE = Path(tokenport.__file__).parent
FAMILIES = {rule["family"] for rule in load("families.toml")["versions"]}

INVENTED = {
    "corrections.toml": """
[[corrections]]
reason = "Invented."
platform = "anthropic"
models = ["sonata-1"]
limits = { input = 300_000, total = 300_000, output = 9_000 }
""",
    "traits.toml": """
[[rules]]
name = '^sonata'
set = { forced_tool_choice = true }
""",
    "rules.toml": """
[[rules]]
name = '^sonata'
set = { efforts = ["low", "high"] }
""",
}
USE = """
import json, sys
from tokenport import Thinking, Tool, get_model

model = get_model(sys.argv[1], counting=["local"])
tools = [Tool("look", "Looks.", {"type": "object"})]
body = model.render("Hello", tools=tools, tool_choice="required", thinking=Thinking(effort="max")).body
count = model.count_tokens("Hello, how long is this? " * 20)
print(json.dumps([model.limits.input, body["tool_choice"], body["output_config"], count.method, count]))
"""


@pytest.mark.slow
def test_a_model_is_invented_by_data_alone(tmp_path):
    data = shutil.copytree(PACKAGE, tmp_path / "tokenport") / "catalog" / "data"
    for name, addition in INVENTED.items():
        (data / name).write_text((data / name).read_text() + addition)
    rule = """versions = [\n{ family = "claude", name = 'sonata', version = [5, 5] },"""
    (data / "families.toml").write_text((data / "families.toml").read_text().replace("versions = [", rule, 1))

    def use(name):
        env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
        return json.loads(subprocess.check_output([sys.executable, "-c", USE, name], env=env))

    *relative, tokens = use("claude-opus-5-5")
    assert relative == [1_000_000, {"type": "auto"}, {"effort": "max"}, "local"]
    assert use("sonata-1") == [300_000, {"type": "any"}, {"effort": "high"}, "local", tokens]


def test_a_host_that_only_the_corrections_name_is_listed(monkeypatch):
    added = {"platform": "acme", "models": ["llama-3.3-70b"], "limits": {"input": 32_000}}
    monkeypatch.setitem(
        load("corrections.toml"), "corrections", [*load("corrections.toml")["corrections"], added]
    )
    listed = [(each, lookup(each, host).limits.input) for host, each in hosted_models() if host == "acme"]
    assert listed == [("llama-3.3-70b", 32_000)]


RULE_FILES = [path for path in sorted(PACKAGE.rglob("*.toml")) if "\n[[rules]]" in path.read_text()]
CONDITIONS = {
    "family",
    "platform",
    "format",
    "thinking",
    "listed",
    "rerouted_from",
    "since",
    "before",
    "name",
}


@pytest.mark.parametrize("path", RULE_FILES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_no_rule_has_a_misspelt_condition(path):
    for rule in tomllib.loads(path.read_text())["rules"]:
        assert rule.keys() <= CONDITIONS | {"set", "source", "seen"}, rule
        re.compile(rule.get("name", ""))


@pytest.mark.parametrize(
    "path", [path for path in RULE_FILES if "catalog" in path.parent.parts[-2:]], ids=lambda path: path.name
)
def test_each_of_the_catalog_s_rules_has_a_source_and_a_date(path):
    for rule in tomllib.loads(path.read_text())["rules"]:
        assert rule.get("source"), rule
        assert isinstance(rule.get("seen"), date), rule


FAMILY_FOLDERS = {"families", "text"}  # text/ holds the families' vocabularies, which bear their names


def knowledge_of_models(source, *, in_family):
    """The expressions that tell models apart. A family's own code may know its name and its models' ids."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            operands = [node.left, *node.comparators]
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("startswith", "endswith"):
            operands = [node.func.value, *node.args]
        elif isinstance(node, ast.Match):
            operands = [node.subject, *(case.pattern for case in node.cases)]
        else:
            continue
        texts = [ast.unparse(operand) for operand in operands]
        constants = [each.value for part in operands for each in ast.walk(part) if type(each) is ast.Constant]
        words = {re.sub(r"-\d.*|-$", "", each) for each in constants if isinstance(each, str)}
        is_version = any(re.search(r"\b(info|model|setting)\.version\b", text) for text in texts) or (
            re.search(r"\bversion [<>=!]+ \(", ast.unparse(node))
        )
        about_platform = any("platform" in text or "adapter" in text for text in texts)
        is_name = bool(words & FAMILIES) and not about_platform
        is_id = bool(words) and any(re.fullmatch(r"(.*\.)?(info|model)\.id", text) for text in texts)
        if is_version or (not in_family and (is_name or is_id)):
            yield f"{node.lineno}: {ast.unparse(node).splitlines()[0]}"


@pytest.mark.parametrize(
    "code",
    [
        "target.info.version >= (4, 7)",
        "(5, 1) <= self.model.version < NEWEST",
        "version == (5, 0)",
        "info.family != 'claude'",
        "family in ('gpt', 'nova')",
        "name.startswith('claude-')",
        "'pro' in self.model.id",
        "model.id.endswith('-max')",
        "match family:\n case 'gemini': pass",
    ],
)
def test_the_check_sees_each_way_to_tell_models_apart(code):
    assert list(knowledge_of_models(code, in_family=False))


@pytest.mark.slow
def test_code_compares_no_versions_and_generic_code_names_no_family():
    found = [
        f"{path.relative_to(PACKAGE)}:{place}"
        for path in sorted(PACKAGE.rglob("*.py"))
        if path != PACKAGE / "catalog" / "rulebook.py"
        and re.search("version|family|\\.id\\b|" + "|".join(FAMILIES), source := path.read_text())
        for place in knowledge_of_models(
            source, in_family=not FAMILY_FOLDERS.isdisjoint(path.relative_to(PACKAGE).parts)
        )
    ]
    assert not found, "say this with a rule in a data file (docs/limits.md)"

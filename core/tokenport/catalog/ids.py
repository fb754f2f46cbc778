"""Reads a model's id and a host's URL, from the text alone.

`parse` turns each spelling of an id into one name, and `family_and_version` places that name, so a
model that is newer than the catalog has them too. Only what a platform is known to add is removed from an id:
`gpt-4o-mine` is not `gpt-4o`. The facts are in `families.toml`, `spellings.toml` and `hosts.toml`.
"""

import re
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tokenport.catalog.rulebook import load

MAX_ID_LENGTH = 2048  # Bedrock's limit, the longest of any provider

GEO_PREFIX = r"(?:us|us-gov|eu|apac|jp|au|ca|in|global)\."  # of Bedrock's inference profiles


class Spelling(NamedTuple):
    name: str
    """The same for every way to write the model's id."""
    snapshot: str = ""
    platform: str | None = None
    """`bedrock`, `vertex` or `gemini`, where the spelling belongs to one."""
    window: int | None = None
    """The window that the id itself states, as Bedrock's provisioned ones do (`...-v1:0:48k`)."""


def _spelled(name: str) -> Any:
    return load("spellings.toml")[name]


def parse(model_id: str) -> Spelling:
    """Take an id apart: `us.anthropic.claude-haiku-4-5-20251001-v1:0` is `claude-haiku-4-5` on Bedrock."""
    spelling = _parse_platform_id(without_route(model_id.strip().lower()))
    open_families = _spelled("open_families")
    if family_and_version(spelling.name)[0] not in (None, *open_families):
        return spelling
    # An open model may be behind any path, as in `meta-llama/Llama-3.3-70B`, and in any host's style.
    name, snapshot = _split_snapshot(_rewritten(re.split(r"[/\\]", spelling.name.rstrip("/\\"))[-1]))
    if family_and_version(name)[0] in open_families:
        return spelling._replace(name=name, snapshot=snapshot or spelling.snapshot)
    return spelling


def without_route(text: str) -> str:
    """The id without the endings, such as `:nitro`, that tell a gateway how to route it."""
    model, colon, ending = text.rpartition(":")
    if colon and ending in _spelled("routes") and ("/" in model or home_of(family_and_version(model)[0])):
        return without_route(model)  # after a bare open model's name, it is one of Ollama's tags
    return text


def _rewritten(name: str) -> str:
    for pattern, replacement in _spelled("rewrites"):
        name = re.sub(pattern, replacement, name)
    return name


def _parse_platform_id(text: str) -> Spelling:
    if prefix := re.match(_spelled("gateway_prefix"), text):
        text = re.sub(r"^(nova-.*)-v1$", r"\1", text[prefix.end() :])
        text = re.sub(r"^(claude-.*\d)\.(?=\d)", r"\1-", text)  # OpenRouter's claude-sonnet-4.5
    elif prefix := re.match(_spelled("databricks"), text):
        text = re.sub(r"^((?:gpt|gemini)-\d)-(?=\d\b)", r"\1.", text[prefix.end() :])
    if bedrock := re.fullmatch(_spelled("bedrock_id").replace("<geo>", GEO_PREFIX), text):
        window = int(bedrock["window"]) * 1000 if bedrock["window"] else None
        name = re.sub(_spelled("bedrock_revision"), "", _unalias(bedrock["name"]))
        if re.match(r"[a-z]\d", name):  # deepseek.r1 is not just "r1"
            name = f"{bedrock['vendor']}-{name}"
        return Spelling(*_split_snapshot(name), "bedrock", window)
    marks = _spelled("platforms").items()
    platform = next((name for name, mark in marks if re.match(mark.replace("<geo>", GEO_PREFIX), text)), None)
    if path := re.match(_spelled("google_path"), text):
        text = text[path.end() :]
    elif tuned := re.fullmatch(_spelled("fine_tune"), text):
        text = tuned[1] or tuned[2]
    if platform == "vertex":
        text = re.sub(r"-v\d(?=@)", "", text)  # claude-3-5-sonnet-v2@20241022
    return Spelling(*_split_snapshot(text), platform)


def through_gateway(model_id: str) -> bool:
    """Whether the id is spelled for a gateway such as OpenRouter or LiteLLM, which no provider accepts."""
    return re.match(_spelled("gateway_prefix"), model_id.strip().lower()) is not None


def names_its_model_first(model_id: str) -> bool:
    """Whether the id starts with its model's name, as the maker's own do, and not with a path or a prefix."""
    text = model_id.strip().lower()
    if re.match(_spelled("databricks"), text):
        return False
    return bool(family_and_version(_parse_platform_id(text).name)[0])


def _split_snapshot(text: str) -> tuple[str, str]:
    for pattern in _spelled("snapshots"):
        if dated := re.fullmatch(pattern, text):
            return _unalias(dated[1]), "" if dated[2] in ("default", "latest") else dated[2]
    return _unalias(text), ""


def _unalias(name: str) -> str:
    return str(load("families.toml")["aliases"].get(name, name))


def family_and_version(name: str, platform: str | None = None) -> tuple[str | None, tuple[int, ...]]:
    """The family and the version. `data/families.toml` explains how versions are numbered."""
    for rule in load("families.toml")["versions"]:
        found = re.match(rf"(?:{rule['name']})(?![^-:._[])", name, re.ASCII)
        if found and rule.get("platform", platform) == platform:
            return rule["family"], (*rule.get("version", ()), *map(int, found.groups(default="0")))
    return None, ()


def home_of(family: str | None) -> str | None:
    """The platform of the family's maker, if a bare id of the family belongs there."""
    homes: dict[str | None, str] = load("families.toml")["homes"]
    return homes.get(family)


def host_at(url: str) -> str | None:
    """Tell who serves a URL, from its host name alone.

    Args:
        url: A whole URL, or only its host name.

    Returns:
        The name to use as a model's `platform`, such as `groq`. `None` for an address that shows no known
        host, such as a gateway's or a local server's.
    """
    try:
        domain = (urlsplit(url if "//" in url else f"//{url}").hostname or "").rstrip(".")
    except ValueError:
        return None
    for name, facts in load("hosts.toml").items():
        if any(fnmatchcase(domain, pattern) for pattern in facts.get("domains", ())):
            return name
    return None


def is_self_hosted(name: str) -> bool | None:
    """Whether users run this kind of server themselves. `None` if the name is unknown."""
    facts = load("hosts.toml").get(name)
    return None if facts is None else bool(facts.get("self_hosted"))

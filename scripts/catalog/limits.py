"""The limits on Anthropic's, Amazon's, Google's and OpenAI's own platforms, from LiteLLM's table."""

import re
from collections import defaultdict
from typing import Any

from tokenport.catalog.ids import GEO_PREFIX, family_and_version, home_of, parse

PLATFORMS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "gemini",
    "bedrock": "bedrock",
    "bedrock_converse": "bedrock",
    "vertex_ai": "vertex",
    "vertex_ai-anthropic_models": "vertex",
    "vertex_ai-language-models": "vertex",
}
TEXT_MODES = {"chat", "embedding", "responses"}
GEMINI_MODES = TEXT_MODES | {"audio_speech", "audio_transcription", "image_generation"}
# Where litellm's input and output add up to one of these, its input is a cap within that window.
SPLIT_WINDOWS = {400_000, 1_000_000, 1_050_000}

Row = dict[str, int]


def wanted(platform: str, model_id: str, mode: str | None) -> bool:
    """Whether one of our adapters can count for it. Prices by region and fine-tunes only repeat a model."""
    spelling = parse(model_id)
    if "/" in model_id or model_id.startswith(("ft:", "gemini-gemma")):
        return False
    if platform == "bedrock":
        # The limits of Titan's text models are listed in characters.
        is_converse_id = spelling.platform == "bedrock" and "@" not in model_id
        return mode in TEXT_MODES and is_converse_id and not spelling.name.startswith("titan-t")
    family, _ = family_and_version(spelling.name)
    if family == "gemini":
        return mode in GEMINI_MODES
    return mode in TEXT_MODES and (home_of(family) is not None or model_id.startswith("gemma"))


def has_limits(listed: dict[str, Any]) -> bool:
    """An alias is LiteLLM's own invention, which the platform would refuse."""
    return bool(listed.get("max_input_tokens")) and "alias_of" not in listed


def limits_of(platform: str, name: str, listed: dict[str, Any]) -> Row:
    """litellm has one figure for input. Work out what window goes with it."""
    most_input, output = int(listed["max_input_tokens"]), int(listed.get("max_output_tokens") or 0)
    family, version = family_and_version(name)
    if listed.get("mode") == "embedding" and family != "gemini":
        return {"input": most_input}
    if (
        platform in ("gemini", "vertex")
        and family != "claude"
        and not (family == "gemini" and version >= (4,))
    ):
        total = 0  # Google limits input and output apart, until Gemini 4
    elif most_input + output in SPLIT_WINDOWS and most_input > output:
        total = most_input + output
    else:
        total = most_input
    return {
        key: value for key, value in (("input", most_input), ("total", total), ("output", output)) if value
    }


def convert(source: dict[str, Any]) -> dict[str, dict[str, Row]]:
    """For each platform, a row for each model and then one for each of its snapshots that differs."""
    models: dict[str, dict[str, dict[str, Row]]] = {name: defaultdict(dict) for name in PLATFORMS.values()}
    for key, listed in source.items():
        platform = PLATFORMS.get(listed.get("litellm_provider"))
        model_id = re.sub("^(gemini|vertex_ai)/", "", key)
        if platform and has_limits(listed) and wanted(platform, model_id, listed.get("mode")):
            name = parse(model_id).name
            models[platform][name][model_id] = limits_of(platform, name, listed)
    return {
        platform: dict(row for name in sorted(by_name) for row in distinct(by_name[name]))
        for platform, by_name in models.items()
    }


def with_dropped(new: dict[str, dict[str, Row]], old: dict[str, dict[str, Row]]) -> dict[str, dict[str, Row]]:
    """The new rows, and the old ones of the models that the source no longer lists."""
    merged = {}
    for platform, rows in new.items():
        names = {parse(model_id).name for model_id in rows}
        dropped = {key: row for key, row in old.get(platform, {}).items() if parse(key).name not in names}
        merged[platform] = dict(sorted((rows | dropped).items(), key=lambda item: parse(item[0]).name))
    return merged


def distinct(spellings: dict[str, Row]) -> list[tuple[str, Row]]:
    """The undated id, or else the newest, and then the snapshots with other limits."""
    by_snapshot: dict[str, str] = {}
    for model_id in sorted(spellings, key=preference):
        by_snapshot.setdefault(parse(model_id).snapshot, model_id)
    general = by_snapshot.pop("" if "" in by_snapshot else max(by_snapshot))
    different = sorted(other for other in by_snapshot.values() if spellings[other] != spellings[general])
    return [(model_id, spellings[model_id]) for model_id in (general, *different)]


def preference(model_id: str) -> tuple[int, bool, str]:
    # Bedrock serves most models that have an inference profile only through it.
    geo = re.match(GEO_PREFIX, model_id)
    rank = {"global.": 0, "us.": 1, "": 2}.get(geo[0] if geo else "", 3)
    return rank, model_id != parse(model_id).name, model_id

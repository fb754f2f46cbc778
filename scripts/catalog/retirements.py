"""Retirement dates and replacements by platform, from LiteLLM's table and Pydantic AI's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.metadata import distribution
from itertools import chain
from typing import Any

from scripts.catalog.hosted import host_and_id
from scripts.catalog.limits import GEMINI_MODES, PLATFORMS, TEXT_MODES, preference
from tokenport.catalog import lookup
from tokenport.catalog.models import keys_of

Listing = Iterator[tuple[str, str, str | None, str | None]]
"""Platforms, their own ids, the day on which each retires (`None` if it stays) and its replacement."""
Rows = dict[str, dict[str, dict[str, str]]]


def from_litellm(source: dict[str, Any]) -> Listing:
    # Of a model's regional spellings on Bedrock, the one that the catalog lists comes first.
    for key in sorted(source, key=preference):
        listed = source[key]
        modes = GEMINI_MODES if "gemini" in key else TEXT_MODES
        if listed.get("mode") not in modes or "alias_of" in listed or key.startswith("ft:"):
            continue
        provider = listed.get("litellm_provider")
        platform, model_id = PLATFORMS.get(provider), re.sub("^(gemini|vertex_ai)/", "", key)
        if found := (platform, model_id) if platform and "/" not in model_id else host_and_id(key, listed):
            yield *found, listed.get("deprecation_date"), _successor(*found, listed)


def _successor(platform: str, model_id: str, listed: dict[str, Any]) -> str | None:
    """LiteLLM's choice, unless that is on another platform or of an earlier generation."""
    prefix = f"^({listed['litellm_provider']}|azure|azure_ai|gemini|vertex_ai)/"
    successor = re.sub(prefix, "", listed.get("successor_model", ""))
    old, new = lookup(model_id), lookup(successor)
    is_elsewhere = "/" in successor and platform in (*PLATFORMS.values(), "azure")
    is_earlier = old.family and new.id.startswith(old.family) and new.version < old.version
    return None if is_elsewhere or is_earlier else successor or None


def pydantic_ai_schedules() -> dict[str, dict[str, Any]]:
    from pydantic_ai.providers import _model_deprecations as schedules

    return {
        "anthropic": schedules.ANTHROPIC_MODEL_DEPRECATIONS,
        "gemini": schedules.GEMINI_API_MODEL_DEPRECATIONS,
        "openai": schedules.OPENAI_MODEL_DEPRECATIONS,
        "vertex": schedules.GOOGLE_CLOUD_MODEL_DEPRECATIONS,
    }


def from_pydantic_ai() -> Listing:
    for platform, schedule in pydantic_ai_schedules().items():
        for model_id, entry in schedule.items():
            if entry.retirement_date and not model_id.startswith("ft"):
                yield platform, model_id, str(entry.retirement_date), entry.replacement


def from_openai_sdk() -> Listing:
    """The SDK dates its retired ids in the docstring of `ChatModel`."""
    text = distribution("openai").locate_file("openai/types/shared/chat_model.py").read_text(encoding="utf-8")
    for names, day in re.findall(
        r'- ((?:"[^"]+",?\s*)+):\s+Announced\s+shutdown\s+date:\s+([\d-]{10})', text
    ):
        yield from (("openai", name, day, None) for name in re.findall(r'"([^"]+)"', names))


def merge(today: str, current: Iterable[Listing], *earlier: Rows) -> Rows:
    """The earlier rows serve only for ids that no current listing has, so a retirement can be withdrawn."""
    platforms = collect(current)
    for platform, rows in (item for table in earlier for item in table.items()):
        names = {key.partition("@")[0] for key in platforms[platform]}
        platforms[platform] |= {
            key: row for key, row in rows.items() if "date" in row and key.partition("@")[0] not in names
        }
    merged = {platform: _settle(platform, rows, today) for platform, rows in sorted(platforms.items())}
    return {platform: rows for platform, rows in merged.items() if rows}


def collect(listings: Iterable[Listing]) -> Rows:
    """The first listing that dates an id gives its date, and the first that names one its replacement."""
    platforms: Rows = defaultdict(dict)
    for platform, model_id, day, successor in chain(*listings):
        row = platforms[platform].setdefault(keys_of(model_id, platform)[0], {})
        for key, value in (("date", day), ("use", successor)):
            if value:
                row.setdefault(key, value)
    return platforms


def _settle(platform: str, rows: dict[str, dict[str, str]], today: str) -> dict[str, dict[str, str]]:
    # A model that is listed only by its snapshots lasts as long as the last of them.
    for key in sorted(rows, key=lambda key: rows[key].get("date", "9999"), reverse=True):
        rows.setdefault(key.partition("@")[0], rows[key])
    settled = {}
    for key, row in sorted(rows.items()):
        general = rows[key.partition("@")[0]]
        if "date" in row and ("@" not in key or row["date"] != general.get("date")):
            successor = _in_service(row.get("use") or general.get("use"), platform, rows, today)
            settled[key] = {"date": row["date"]} | ({"use": successor} if successor else {})
    return settled


def _in_service(model_id: str | None, platform: str, rows: dict[str, Any], today: str) -> str | None:
    """The replacement or, where that has itself been retired, the first after it that has not."""
    for _ in rows:  # bounded, since a source may hold a cycle
        if model_id is None:
            break
        listed = [rows[key] for key in keys_of(model_id, platform) if key in rows]
        if next((row["date"] for row in listed if "date" in row), "9999") > today:
            return model_id
        model_id = next((row["use"] for row in listed if "use" in row), None)
    return None

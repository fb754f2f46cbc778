"""What an id stands for: its limits, its traits and the end of its service, and which adapter serves it.

The generated JSON tables come first, and `corrections.toml` is laid over them. Dates are compared with the
day on which the catalog was made, so no result depends on the clock. `suggest`, at the end, finds the known
id that a mistyped one was meant to be.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import cache, lru_cache
from typing import NamedTuple

from tokenport.catalog import ids
from tokenport.catalog.ids import (
    GEO_PREFIX,
    MAX_ID_LENGTH,
    Spelling,
    family_and_version,
    home_of,
    parse,
    without_route,
)
from tokenport.catalog.rulebook import CATALOG, RuleBook, load
from tokenport.messages import Limits, ModelInfo, Note, Retirement, Traits

_TRAITS = RuleBook(Traits, CATALOG, "traits.toml")
_WINDOWS: RuleBook[dict[str, int]] = RuleBook(dict, CATALOG, "windows.toml")

_LONGEST_TYPED_ID = 200
_LEAST_SIMILARITY = 0.85


def lookup(model_id: str, platform: str | None = None, *, reroute: bool = False) -> ModelInfo:
    """What is known about a model. `platform` says who serves it, for an id that does not show it.

    With `reroute`, an id that the platform answers with another model gives that other model.
    """
    if len(model_id) > MAX_ID_LENGTH:
        return ModelInfo(model_id)
    return _lookup(model_id, platform, reroute)


@lru_cache(maxsize=1024)  # a look-up takes 50 µs, and each block of reasoning in a history asks for one
def _lookup(model_id: str, platform: str | None, reroute: bool) -> ModelInfo:
    spelling = parse(model_id)
    platform = spelling.platform or platform
    family, version = family_and_version(spelling.name, platform)
    server = load("hosts.toml").get(platform or "", {}).get("run_by") or platform or home_of(family)
    if reroute and (other := rerouted_to(spelling, server)):
        return replace(_lookup(other, platform, False), rerouted_from=spelling.name)
    limits = _limits(model_id, spelling, family, platform)
    by_maker = _WINDOWS.apply(ModelInfo(spelling.name, family=family, version=version), platform)
    if limits and (most := max(by_maker.values(), default=0)) and most < limits.input:
        limits = replace(limits, input=most, total=limits.total and most)  # the host's list overstates it
    info = ModelInfo(spelling.name, limits=limits, family=family, version=version)
    # An id that means nothing to us may be case-sensitive, and what looks like a date may tell two apart.
    is_understood = family or (limits and (not platform or platform in own_platforms()))
    traits, retirement = _TRAITS.apply(info, platform), retirement_of(model_id, server)
    return replace(info, id=info.id if is_understood else model_id, traits=traits, retirement=retirement)


def _limits(model_id: str, spelling: Spelling, family: str | None, platform: str | None) -> Limits | None:
    home = home_of(family)
    is_in_table = home and platform in own_platforms()
    if platform and not is_in_table and (entry := hosted_entry(model_id, platform)):
        return entry.limits
    # A closed model falls back on its maker's limits. Any other bare id is looked for at Gemini, as Gemma is.
    for place in (platform, home, "bedrock", "vertex") if home else (platform or "gemini",):
        if place and (snapshots := table(place).get(spelling.name)):
            limits = snapshots.get(spelling.snapshot, snapshots[""]).limits
            stated = spelling.window
            return replace(limits, input=stated, total=stated) if stated else limits
    return None


def makers_window(name: str, platform: str | None = None) -> int | None:
    """The most to assume for an open model whose limits on this platform are unknown.

    `name` is a resolved id. The figure is the maker's own window, or the most that any host gives
    the model, whichever is less.
    """
    family, version = family_and_version(name, platform)
    by_maker = _WINDOWS.apply(ModelInfo(name, family=family, version=version), platform).get("window")
    by_hosts = largest_hosted_window(name) if family and not home_of(family) else None
    return min(filter(None, (by_maker, by_hosts)), default=None)


# The tables


class Listing(NamedTuple):
    model_id: str
    """As the platform spells it."""
    limits: Limits


def own_platforms() -> list[str]:
    """Anthropic's, Amazon's, Google's and OpenAI's, whose ids `parse` takes apart."""
    return list(load("limits.json")["platforms"])


def hosts() -> list[str]:
    """The platforms whose models are listed under the host's own ids, if only in `corrections.toml`."""
    corrected = {each["platform"] for each in load("corrections.toml")["corrections"]} - {*own_platforms()}
    return list(dict.fromkeys([*load("hosted_limits.json")["platforms"], *sorted(corrected)]))


@cache  # parsing a platform's ids takes up to 15 ms
def table(platform: str) -> dict[str, dict[str, Listing]]:
    """The models of one of `own_platforms`, by name and then snapshot.

    The snapshot `""` is the model in general. Another is listed only if it differs.
    """
    models: dict[str, dict[str, Listing]] = {}
    for listing in _listings("limits.json", platform) if platform in own_platforms() else ():
        spelling = parse(listing.model_id)
        snapshots = models.setdefault(spelling.name, {})
        # The first id under a name stands for the model in general, and a correction may replace it.
        is_general = not snapshots or snapshots[""].model_id == listing.model_id
        snapshots["" if is_general else spelling.snapshot] = listing
    return models


def _listings(name: str, platform: str) -> Iterator[Listing]:
    yield from (Listing(key, Limits(**row)) for key, row in load(name)["platforms"].get(platform, {}).items())
    for correction in load("corrections.toml")["corrections"]:
        if correction["platform"] == platform:
            yield from (Listing(key, Limits(**correction["limits"])) for key in correction["models"])


@cache  # up to 4 ms for a host, on each look-up of an id that is new
def hosted(platform: str) -> dict[str, Listing]:
    """Another host's models, by their ids in lower case. Two spellings of a model may differ in window."""
    return {listing.model_id.lower(): listing for listing in _listings("hosted_limits.json", platform)}


def hosted_entry(model_id: str, platform: str) -> Listing | None:
    """A host's entry for an id. Behind a proxy, a prefix such as `groq/` names the host."""
    text = model_id.strip().lower()
    prefix, _, rest = text.partition("/")
    if platform == "vertex":
        text = text.rpartition("/")[2]
    elif prefix in (proxied := load("spellings.toml")["proxy_prefixes"]) and platform not in hosts():
        platform, text = proxied[prefix], rest
    elif platform in own_platforms():
        return None
    return hosted(platform).get(text) or hosted(platform).get(without_route(text))


@lru_cache(maxsize=256)  # searching every host's list takes 30 ms
def largest_hosted_window(name: str) -> int | None:
    """The largest window that any host lists for the model with this resolved id."""
    # Only the ids that hold the name's first letters are worth parsing.
    near = (entry for host in hosts() for key, entry in hosted(host).items() if name[:3] in key)
    return max((each.limits.input for each in near if parse(each.model_id).name == name), default=None)


def provenance() -> str:
    """Where the limits and retirements come from, and when."""
    data = load("limits.json")
    sources = ", ".join("{name} {version} ({licence})".format(**source) for source in data["sources"])
    return f"{sources}, read on {data['date']}, with corrections"


# The end of a model's service


def keys_of(model_id: str, platform: str | None) -> tuple[str, ...]:
    """What `data/retirements.json` may list the id under, the most exact first."""
    if platform not in own_platforms() and platform != "azure":
        return (model_id.strip().lower(),)  # such a host may retire one spelling of a model and keep another
    spelling = parse(model_id)
    return (f"{spelling.name}@{spelling.snapshot}", spelling.name) if spelling.snapshot else (spelling.name,)


def retirement_of(model_id: str, platform: str | None) -> Retirement | None:
    data = load("retirements.json")
    rows = data["platforms"].get(platform, {})
    if row := next(filter(None, map(rows.get, keys_of(model_id, platform))), None):
        retired = row["date"] <= data["date"]
        return Retirement(date.fromisoformat(row["date"]), retired=retired, replacement=row.get("use"))
    return None


def rerouted_to(spelling: Spelling, platform: str | None) -> str | None:
    """The id of the model that answers in this one's place. A dated snapshot is never rerouted."""
    today = date.fromisoformat(load("retirements.json")["date"])
    for reroute in load("corrections.toml")["reroutes"]:
        if (reroute["platform"], reroute["model"], "") == (platform, spelling.name, spelling.snapshot):
            return reroute["served_by"] if reroute["since"] <= today else None
    return None


def first_rerouted(name: str) -> date | None:
    """The day from which some platform answers this id with another model."""
    reroutes = load("corrections.toml")["reroutes"]
    return min((reroute["since"] for reroute in reroutes if reroute["model"] == name), default=None)


def life_notes(info: ModelInfo, model_id: str) -> tuple[Note, ...]:
    """What a count says about a model that is gone, or that stands in for one.

    `model_id` is the user's spelling: a host retires its own id, while the model may live on elsewhere.
    """
    notes = []
    if info.rerouted_from:
        text = f"{info.id} now answers for {info.rerouted_from}, so the request was counted for it"
        notes.append(Note("model_rerouted", text))
    if (end := info.retirement) and end.retired:
        when = f" on {end.date}" if end.date else ""
        advice = f"; its replacement is {end.replacement}" if end.replacement else ""
        gone = info.id if info.rerouted_from else model_id
        notes.append(Note("model_retired", f"{gone} was retired{when}{advice}"))
    return tuple(notes)


# Adapters, lists and suggestions


def adapter_for(model_id: str) -> str | None:
    """The name of the adapter that a bare id belongs to, if the id shows it."""
    if len(model_id) > MAX_ID_LENGTH or ids.through_gateway(model_id):
        return None
    platform, info = parse(model_id).platform, lookup(model_id)
    if platform == "vertex" and home_of(info.family) == "anthropic":
        return "anthropic"  # for use with an AnthropicVertex client; `vertex:` makes one itself
    if platform:
        return platform
    if info.family and not ids.names_its_model_first(model_id):
        return None
    if home_of(info.family) == "openai" and re.search(load("families.toml")["chat_only"], info.id):
        return "openai-chat"
    is_on_gemini = info.limits and model_id.strip().lower().startswith(info.id)  # as Gemma is
    return home_of(info.family) or ("gemini" if is_on_gemini else None)


def known_models() -> Iterator[tuple[str, ModelInfo]]:
    """Each model once for each adapter, and each snapshot whose limits differ.

    Each is a pair of the adapter's name and the model. Its `id` is the one to give to that adapter, which may
    be longer than the resolved id.
    """
    for platform in own_platforms():
        for snapshots in table(platform).values():
            for model_id, _ in snapshots.values():
                info = replace(lookup(model_id, platform), id=model_id)
                yield (platform == "openai" and adapter_for(model_id)) or platform, info


def hosted_models() -> Iterator[tuple[str, str]]:
    """The other hosts' models: the host, and its own id. Looking them all up would take seconds."""
    for platform in hosts():
        if platform not in own_platforms():  # our adapter for Vertex does not speak to its open models
            yield from ((platform, model_id) for model_id, _ in hosted(platform).values())


def suggest(model_id: str, platform: str | None = None) -> str | None:
    """The nearest known id. `None` for a known id, a far one, and what looks like another version."""
    if len(model_id) > _LONGEST_TYPED_ID or lookup(model_id, platform).limits:
        return None
    spelling = parse(model_id)
    typed = re.sub(f"^{GEO_PREFIX}", "", spelling.name)
    on_bedrock = spelling.platform == "bedrock"
    if platform and platform not in own_platforms() and hosted(platform):
        # Compare bare model names, since what people get wrong is the host's prefix and spelling.
        candidates = [(parse(known).name, known) for known, _ in hosted(platform).values()]
    else:
        candidates = list(_candidates(on_bedrock))
    scores = [(_similarity(typed, known), answer) for known, answer in candidates]
    score, nearest = max(scores, key=lambda pair: pair[0])
    if on_bedrock and (geo := re.match(GEO_PREFIX, model_id)):
        nearest = geo[0] + re.sub(f"^{GEO_PREFIX}", "", nearest)
    return nearest if score >= _LEAST_SIMILARITY else None


def _candidates(on_bedrock: bool) -> Iterator[tuple[str, str]]:
    """Pairs of what the user may have aimed at and the id to offer for it."""
    for platform in ("bedrock",) if on_bedrock else own_platforms():
        for name, snapshots in table(platform).items():
            listed = snapshots[""].model_id
            if on_bedrock or lookup(name).limits:
                answer = name if platform in ("bedrock", "vertex") and not on_bedrock else listed
                yield from ((name, answer), (name.removeprefix("claude-"), answer))
            if platform == "bedrock":  # the mistake may be in the vendor's name
                yield re.sub(f"^{GEO_PREFIX}", "", listed), listed


def _similarity(typed: str, known: str) -> float:
    """From 0 to 1. Other digits mean another version, which is no typing mistake."""
    from difflib import SequenceMatcher

    typed_words, known_words = _words(typed), _words(known)
    typed_text, known_text = "".join(typed_words), "".join(known_words)
    if typed_text.replace("0", "o") == known_text.replace("0", "o"):
        return 1.0 if typed_text == known_text else 0.99
    if re.findall(r"\d", typed_text) != re.findall(r"\d", known_text):
        return 0.0
    if sorted(typed_words) == sorted(known_words) or sorted(typed_text) == sorted(known_text):
        return 0.98  # words or letters changed places
    return SequenceMatcher(None, typed_text, known_text).ratio()


def _words(name: str) -> list[str]:
    """Without punctuation, and without the endings that people forget or get wrong."""
    return re.findall(r"[a-z]+|\d+", re.sub(r"-(?:preview|latest|20\d{3,}|20\d\d-[\d-]+)\b", "", name))

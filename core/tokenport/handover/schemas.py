"""JSON Schema in each provider's dialect. A schema that needs no change is returned as the same object.

What the strict modes refuse is in `catalog/data/schemas.toml`. Gemini's keywords are those of
google-genai 3.12, as read up to 2026-12-29.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeAlias, TypeVar

from tokenport.catalog import Alphabet, Rules, load
from tokenport.json_values import as_list, camel_case, compact_json, dict_or_empty, pointed_at, without
from tokenport.messages import JsonObject

T = TypeVar("T")
Change: TypeAlias = Callable[[JsonObject], JsonObject]

NO_PARAMETERS = {"type": "object", "properties": {}}
DEFINITIONS = ("$defs", "definitions")

_BY_NAME = ("properties", "patternProperties", *DEFINITIONS, "defs")
_NESTED = ("items", "prefixItems", "additionalProperties", "anyOf", "any_of", "oneOf", "allOf", "not")
_TYPED_BY = ("type", "$ref", "anyOf", "enum", "const")
_MAX_STRICT_DEPTH = 10
_COUNT = re.compile("(min|max)(Items|Length|Properties)")
_LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")
_NUMBERED_TYPES = dict(enumerate(("string", "number", "integer", "boolean", "array", "object", "null"), 1))
"""Google's older clients send a type as its number in the protobuf enum."""
_NOT_IN_OPENAPI = ("const", "allOf", "oneOf", "prefixItems", "exclusiveMinimum", "exclusiveMaximum")
_PARAMETER_NAMES = Alphabet("a-zA-Z0-9_.-", 64)
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_MAX_INLINED = 1000
"""References that refer to others multiply, so a small schema could grow without bound."""


def rewrite(schema: T, change: Change) -> T:
    """Apply a change to a schema and to every schema within it."""
    new: Any = schema
    if isinstance(schema, list):
        new = [rewrite(item, change) for item in schema]
    elif isinstance(schema, dict):
        new = dict(change(schema))
        for key, value in new.items():
            if key in _NESTED:
                new[key] = rewrite(value, change)
            elif key in _BY_NAME and isinstance(value, dict):
                new[key] = {name: rewrite(part, change) for name, part in value.items()}
    return schema if new == schema else new


def nodes(schema: Any) -> Iterator[JsonObject]:
    """A schema, and every schema within it."""
    if isinstance(schema, dict):
        yield schema
        named = [list(schema[key].values()) for key in _BY_NAME if isinstance(schema.get(key), dict)]
        for group in (*named, *(as_list(schema.get(key)) for key in _NESTED)):
            for inner in group:
                yield from nodes(inner)


def from_openapi(node: JsonObject) -> JsonObject:
    """Gemini's older dialect, as JSON Schema."""
    plain = {camel_case(key): value for key, value in node.items() if value is not None}
    plain.pop("propertyOrdering", None)
    if isinstance(plain.get("type"), int):
        plain["type"] = _NUMBERED_TYPES.get(plain["type"], plain["type"])
    if isinstance(plain.get("type"), str):
        plain["type"] = plain["type"].lower()
        if plain.pop("nullable", False):
            plain["type"] = [plain["type"], "null"]
    if isinstance(plain.get("ref"), str):
        plain["$ref"] = plain.pop("ref").replace("#/defs/", "#/$defs/")
    if "defs" in plain:
        plain["$defs"] = plain.pop("defs")
    # Protobuf writes a count, such as `minItems`, as a string.
    counts = {key: text for key, text in plain.items() if _COUNT.fullmatch(key) and isinstance(text, str)}
    return plain | {key: int(text) for key, text in counts.items() if text.isdecimal() and len(text) < 20}


def is_openapi(schema: JsonObject | None) -> bool:
    """Whether Gemini's older dialect can say all that the schema says."""
    return not any(
        isinstance(node.get("type"), list)
        or any(key.startswith("$") or key in _NOT_IN_OPENAPI for key in node)
        for node in nodes(schema)
    )


def as_object(schema: JsonObject | None) -> JsonObject:
    """A tool's parameters with the `type` at the root that providers ask for."""
    if not schema:
        return NO_PARAMETERS
    if isinstance(schema.get("type"), list) and "object" in schema["type"]:
        return {**schema, "type": "object"}
    return schema if "type" in schema else {"type": "object", **schema}


def with_items(node: JsonObject) -> JsonObject:
    """`items` on every array, which OpenAI demands."""
    missing = "array" in as_list(node.get("type")) and "items" not in node and "prefixItems" not in node
    return {**node, "items": {}} if missing else node


def strict_form(schema: JsonObject, mode: str | None) -> JsonObject | None:
    """The schema as this `Rules.strict_mode` can enforce it, or `None` if that would change its meaning."""
    if mode == "anthropic":
        closed = rewrite(schema, _strict_for_claude)
        return None if is_recursive(closed) or any(map(_is_open, nodes(closed))) else closed
    if mode not in ("closed", "openai"):
        return schema if mode == "as_given" else None
    if mode == "openai":
        schema = rewrite(schema, lambda node: _with_unenforced_described(node, "openai"))
    closed = rewrite(schema, lambda node: _with_lone_reference(_closed(node)))
    if closed.get("type") != "object" or not all(map(_is_closed, nodes(closed))):
        return None
    is_plain = "anyOf" not in closed and _depth(closed) <= _MAX_STRICT_DEPTH
    return closed if mode == "closed" or (is_plain and all(map(_is_typed, nodes(closed)))) else None


def _is_closed(node: JsonObject) -> bool:
    """Whether all that it may hold is listed and required. A mapping with typed values will do too."""
    is_free = _is_open(node) and not dict_or_empty(node.get("additionalProperties"))
    is_required = all(name in as_list(node.get("required")) for name in properties_of(node))
    return is_required and not is_free and node.keys().isdisjoint(("allOf", "oneOf"))


def _is_typed(node: JsonObject) -> bool:
    """Whether it states its type in one of the ways that OpenAI's own strict mode takes."""
    is_local = re.fullmatch(r"#(/(\$defs|definitions)/[^/]+)?", str(node.get("$ref", "#")))
    return bool(is_local and node.keys() & _TYPED_BY) and node.keys().isdisjoint(("not", "prefixItems"))


def _depth(node: Any) -> int:
    """How many objects are nested, without following references."""
    if not isinstance(node, dict):
        return 0
    inner = (*properties_of(node).values(), node.get("items"), *as_list(node.get("anyOf")))
    return ("properties" in node) + max(map(_depth, inner))


def _strict_for_claude(node: JsonObject) -> JsonObject:
    if "oneOf" in node and "anyOf" not in node:
        node = {**without(node, "oneOf"), "anyOf": node["oneOf"]}
    long_list = () if node.get("minItems") in (None, 0, 1) else ("minItems",)
    return _with_unenforced_described(_closed(node), "anthropic", *long_list)


def complexity(schema: JsonObject) -> tuple[int, int]:
    """How many parameters are optional, and how many are of a union type. Definitions do not count."""
    optional = unions = 0
    for node in nodes(without(schema, *DEFINITIONS)):
        for name, part in properties_of(node).items():
            optional += name not in as_list(node.get("required"))
            unions += isinstance(part, dict) and ("anyOf" in part or isinstance(part.get("type"), list))
    return optional, unions


def for_gemini_reply(node: JsonObject) -> JsonObject:
    """Gemini ignores `const` and `allOf` in a response schema, and honours these forms of them."""
    if isinstance(node.get("const"), str):
        node = {**without(node, "const"), "enum": [node["const"]]}
    match node.get("allOf"):
        case [dict(only)]:
            return for_gemini_reply({**only, **without(node, "allOf")})
    return node


def properties_of(node: JsonObject) -> JsonObject:
    return dict_or_empty(node.get("properties"))


def _closed(node: JsonObject) -> JsonObject:
    # An object that lists no properties is a free mapping, which closing would empty.
    if "additionalProperties" in node or not isinstance(node.get("properties"), dict):
        return node
    return {**node, "additionalProperties": False}


def _with_lone_reference(node: JsonObject) -> JsonObject:
    """OpenAI refuses a keyword beside `$ref`, which is where Pydantic puts a nested model's description."""
    if "$ref" not in node or len(node) == 1:
        return node
    return {"anyOf": [{"$ref": node["$ref"]}], **without(node, "$ref")}


def _is_open(node: JsonObject) -> bool:
    return "object" in as_list(node.get("type")) and node.get("additionalProperties") is not False


def _with_unenforced_described(node: JsonObject, mode: str, *more: str) -> JsonObject:
    """Move what this strict mode refuses, and any `more` keywords, into the description."""
    refused = load("schemas.toml")["strict"][mode]
    if node.get("type") == "string" and node.get("format") not in refused["formats"]:
        more += ("format",)
    return described(node, *refused["keywords"], *more, *_refused_pattern(node, refused["patterns"]))


def _refused_pattern(node: JsonObject, syntax: Iterable[str]) -> list[str]:
    """`["pattern"]` if the node's pattern uses any of this syntax, and otherwise no keyword."""
    return ["pattern"] if any(re.search(each, str(node.get("pattern", ""))) for each in syntax) else []


def described(node: JsonObject, *keys: str) -> JsonObject:
    """Move keywords that the provider refuses into the description, where the model still reads them."""
    if not (moved := {key: node[key] for key in keys if key in node}):
        return node
    description = f"{node.get('description') or ''} {compact_json(moved)}".strip()
    return {**without(node, *moved), "description": description}


def references_in(schema: Any) -> list[str]:
    return list(dict.fromkeys(str(node["$ref"]) for node in nodes(schema) if "$ref" in node))


def is_recursive(schema: JsonObject) -> bool:
    """Whether a part of the schema refers to itself, directly or through others."""
    graph = {each: references_in(pointed_at(schema, each)) for each in references_in(schema)}
    graph["#"] = references_in(without(schema, *DEFINITIONS))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False


# Repairs that some models need of any tool's schema, strict or not. `Rules.schema_repairs` names them.


def flat_root(schema: JsonObject) -> JsonObject:
    """One object in place of alternatives at the root. Constraints that it cannot hold are described."""
    if schema.keys().isdisjoint((*_COMBINATORS, "not", "enum")):
        return schema
    properties, required = _flattened(schema, schema, frozenset())
    flat = {**without(schema, *_COMBINATORS, "required"), "type": "object", "properties": properties}
    if required:
        flat["required"] = required
    for key in ("anyOf", "oneOf"):
        groups = [_flattened(option, schema, frozenset())[1] for option in as_list(schema.get(key))]
        if groups and all(set(group) - set(required) for group in groups):
            hint = f"Give all the properties in one of these lists: {compact_json(groups)}"
            flat["description"] = f"{flat.get('description') or ''} {hint}".strip()
    conditions = [part for part in as_list(schema.get("allOf")) if isinstance(part, dict) and "if" in part]
    return described({**flat, "allOf": conditions} if conditions else flat, "not", "enum", "allOf")


def _flattened(node: Any, root: JsonObject, seen: frozenset[str]) -> tuple[dict[str, Any], list[str]]:
    """Every property that an object may have, and those that it needs whichever alternative is taken."""
    if not isinstance(node, dict):
        return {}, []
    properties = dict(properties_of(node))
    required = [name for name in as_list(node.get("required")) if isinstance(name, str)]
    parts = list(as_list(node.get("allOf")))
    if isinstance(reference := node.get("$ref"), str) and reference not in seen and len(seen) < 4:
        parts, seen = [*parts, pointed_at(root, reference)], seen | {reference}
    for more, needed in (_flattened(part, root, seen) for part in parts):
        properties, required = properties | without(more, *properties), required + needed
    for key in ("anyOf", "oneOf"):
        options = [_flattened(option, root, seen) for option in as_list(node.get(key))]
        for name in dict.fromkeys(name for more, _ in options for name in more if name not in properties):
            by_text = {compact_json(more[name]): more[name] for more, _ in options if name in more}
            first, *others = by_text.values()
            properties[name] = {"anyOf": [first, *others]} if others else first
        if options:
            required += [name for name in options[0][1] if all(name in needed for _, needed in options)]
    return properties, list(dict.fromkeys(required))


def root_properties(schema: JsonObject) -> JsonObject:
    """`properties` at the root, if only empty ones. Pydantic makes a recursive model's root a reference."""
    if "properties" in schema:
        return schema
    target = pointed_at(schema, str(schema.get("$ref")))
    return {"properties": {}, **dict_or_empty(target), **without(schema, "$ref")}


def tuple_items(node: JsonObject) -> JsonObject:
    """`items` on a tuple too."""
    return {**node, "items": {}} if "prefixItems" in node and "items" not in node else node


def current_draft(given: JsonObject) -> JsonObject:
    """Draft 2020-12 in place of the older drafts' forms, and the common slips, that it forbids."""
    node = {key: value for key, value in given.items() if value is not None or key in ("default", "const")}
    if isinstance(kind := node.get("type"), str):
        node["type"] = load("schemas.toml")["types"].get(kind.lower(), kind.lower())
    if node.get("type") == "any":
        del node["type"]
    # PHP and Lua write an empty object as an empty array, or the reverse.
    if node.get("properties") == []:
        node["properties"] = {}
    if node.get("required") == {}:
        node["required"] = []
    if parts := properties_of(node):
        node["properties"] = {key: {"type": v} if isinstance(v, str) else v for key, v in parts.items()}
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    # Draft 3 marks a property as required in the property's own schema.
    if isinstance(node.get("required"), bool):
        del node["required"]
    if marked := [name for name, part in parts.items() if dict_or_empty(part).get("required") is True]:
        node["required"] = [*as_list(node.get("required")), *marked]
    if isinstance(names := node.get("required"), list) and all(isinstance(name, str) for name in names):
        node["required"] = list(dict.fromkeys(names))
    return node


def plain_keys(schema: JsonObject) -> JsonObject:
    """Parameter names that Claude takes, in place of such as `$filter` and `page[size]`."""
    if all(map(_PARAMETER_NAMES.allows, properties := properties_of(schema))):
        return schema
    spell = _PARAMETER_NAMES.spell
    renamed = {**schema, "properties": {spell(name): part for name, part in properties.items()}}
    if "required" in schema:
        renamed["required"] = [spell(str(name)) for name in as_list(schema["required"])]
    return renamed


def renamed_parameters(schema: JsonObject | None) -> dict[str, str]:
    """The caller's name for each that `plain_keys` changes."""
    names = properties_of(flat_root(schema or {}))
    return {_PARAMETER_NAMES.spell(name): name for name in names if not _PARAMETER_NAMES.allows(name)}


def inline_refs(schema: JsonObject) -> JsonObject:
    """In place of each reference, what it refers to, unless some part refers to itself."""
    left = _MAX_INLINED

    def change(node: JsonObject) -> JsonObject:
        nonlocal left
        while left and isinstance(target := pointed_at(schema, str(node.get("$ref"))), dict):
            node, left = {**target, **without(node, "$ref")}, left - 1
        return node

    if not references_in(schema) or is_recursive(schema):
        return schema
    inlined = rewrite(without(schema, *DEFINITIONS), change)
    return schema if references_in(inlined) else inlined


def references_to_defs(schema: JsonObject) -> JsonObject:
    """References into `$defs` only. Zod's point at a type's first use, and draft 7's at `definitions`."""
    definitions, moved = dict(dict_or_empty(schema.get("$defs"))), {}
    for reference in references_in(schema):
        target = None if re.match(r"#(/\$defs/|$)", reference) else pointed_at(schema, reference)
        if target is not None:
            name = re.sub(r"\W", "_", reference.rpartition("/")[2])
            while name in definitions:
                name += "_"
            definitions[name], moved[reference] = target, f"#/$defs/{name}"

    def change(node: JsonObject) -> JsonObject:
        return {**node, "$ref": moved[old]} if (old := str(node.get("$ref"))) in moved else node

    return rewrite({**without(schema, "definitions"), "$defs": definitions}, change) if moved else schema


def no_true_schemas(node: JsonObject) -> JsonObject:
    """`{}` for a property or an item that may be anything, which some generators write as `true`."""
    if parts := properties_of(node):
        node = {**node, "properties": {name: {} if part is True else part for name, part in parts.items()}}
    return {**node, "items": {}} if node.get("items") is True else node


def typed_alternatives(node: JsonObject) -> JsonObject:
    """`type` in each alternative of an `anyOf`, and not beside it."""
    if "type" not in node or not isinstance(node.get("anyOf"), list):
        return node
    kind = {"type": node["type"]}
    options = [kind | one if isinstance(one, dict) and "$ref" not in one else one for one in node["anyOf"]]
    return {**without(node, "type"), "anyOf": options}


def with_unread_described(schema: JsonObject, rules: Rules) -> JsonObject:
    """The constraints that the model's server cannot compile, moved into the descriptions."""

    def change(node: JsonObject) -> JsonObject:
        long = (key for key in _LENGTHS if isinstance(node.get(key), int) and node[key] > rules.max_repeats)
        return described(node, *rules.unread_keywords, *_refused_pattern(node, rules.unread_patterns), *long)

    is_fussy = rules.unread_keywords or rules.unread_patterns or rules.max_repeats < math.inf
    return rewrite(schema, change) if is_fussy else schema


REPAIRS: dict[str, Change] = {
    "current_draft": partial(rewrite, change=current_draft),
    "flat_root": flat_root,
    "inline_refs": inline_refs,
    "no_true_schemas": partial(rewrite, change=no_true_schemas),
    "plain_keys": plain_keys,
    "references_to_defs": references_to_defs,
    "root_properties": root_properties,
    "tuple_items": partial(rewrite, change=tuple_items),
    "typed_alternatives": partial(rewrite, change=typed_alternatives),
}
"""What each name in `Rules.schema_repairs` does to a whole schema."""

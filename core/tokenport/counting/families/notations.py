"""How a prompt spells JSON values and tools' schemas, in each notation that a family needs.

A user's schema may have any shape, so nothing here trusts a keyword to hold what it should.
"""

import json
from collections.abc import Callable, Container, Iterable
from itertools import groupby
from typing import Any, NamedTuple

from tokenport.catalog.rulebook import load
from tokenport.json_values import compact_json, dict_or_empty, list_or_empty, pointed_at, spaced_json, without
from tokenport.messages.blocks import Block, Json, JsonObject, Text, text_of
from tokenport.messages.request import Tool

# --- Texts and values ---

MARKER = "\udfff"
"""Stands for one special token in a rendered text. It is a lone surrogate, which no real prompt holds."""


def joined(blocks: Iterable[Block | Json]) -> list[Block]:
    """The blocks, with each run of texts and JSON made into one text, with nothing between them."""
    runs: list[Block] = []
    for is_text, run in groupby(blocks, lambda block: isinstance(block, Text | Json)):
        group: list[Any] = list(run)
        is_joined = not is_text or (len(group) == 1 and isinstance(group[0], Text))
        runs += group if is_joined else [Text("".join(map(text_of, group)))]
    return runs


def definition_of(tool: Tool, **more: object) -> JsonObject:
    """A tool's name, description and parameters, and `more`, without any that is empty."""
    fields = {"name": tool.name, "description": tool.description, "parameters": tool.parameters, **more}
    return {key: value for key, value in fields.items() if value}


def argument_text(value: object) -> str:
    """A value between XML tags, where a string needs no quotes."""
    return value if isinstance(value, str) else spaced_json(value)


def tagged_json(value: object, quote: str, order: Callable[[str], str] = str) -> str:
    """Gemini's and Gemma's notation: JSON with bare, sorted keys, and a control token for each quote."""
    if isinstance(value, dict):
        pairs = [f"{key}:{tagged_json(value[key], quote, order)}" for key in sorted(value, key=order)]
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ",".join([tagged_json(item, quote, order) for item in value]) + "]"
    return f"{quote}{value}{quote}" if isinstance(value, str) else json.dumps(value)


def _properties(schema: JsonObject) -> dict[str, Any]:
    return dict_or_empty(schema.get("properties"))


def _fields(schema: JsonObject) -> list[tuple[str, Any]]:
    """Each property's schema after its label in TypeScript, which ends in `?` unless it is required."""
    required = {name for name in list_or_empty(schema.get("required")) if isinstance(name, str)}
    return [(name if name in required else f"{name}?", each) for name, each in _properties(schema).items()]


# --- Keywords that no recording shows ---


def unrecorded_size(schema: object, shown_to: str) -> int:
    """The characters of JSON under the keywords of a schema that no recording has shown a model.

    `shown_to` names a list in `recorded_keywords.toml`.
    """
    recorded = load("recorded_keywords.toml", "tokenport.counting.families")[shown_to]
    size, pending = 0, [schema]
    while pending:
        for keyword, value in dict_or_empty(pending.pop()).items():
            if _form_of(keyword, value) not in recorded:
                size += len(spaced_json({keyword: value}))
            elif keyword in ("properties", "$defs"):
                pending += dict_or_empty(value).values()
            elif keyword in ("items", "anyOf", "prefixItems", "additionalProperties"):
                pending += list_or_empty(value) or [value]
    return size


def _form_of(keyword: str, value: object) -> str:
    """The keyword or, if its value is of a rarer kind, a name for that."""
    match keyword, value:
        case "additionalProperties", dict() if value:
            return "additionalProperties with a schema"
        case "items", list():
            return "items as a tuple"  # as drafts before 2020 spell it
        case "type", list(kinds) if sum(kind != "null" for kind in kinds) > 1:
            return "type with a choice"
        case "enum", list(members) if any(isinstance(member, dict | list) for member in members):
            return "enum of structures"
        case "$ref", str(reference) if not reference.startswith("#"):
            return "$ref to another document"
    return keyword


# --- GPT: TypeScript for a tool, and pruned JSON for a reply ---

_MAX_DEPTH = 24
_MIN_EXPANSION_CHARACTERS = 50_000
_CONSTRAINTS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems"),
)
_IMPLIED_TYPES = {"properties": "object", "items": "array", "prefixItems": "array"}


class Declaration(NamedTuple):
    text: str
    uncertain_characters: int
    """How much of the text the server may leave out: constraints, and references within references."""
    missing_characters: int
    """How much it may add, for constructs that it was never or seldom seen to write."""


def comment(text: object) -> str:
    lines = text.split("\n") if isinstance(text, str) else ()
    return "".join(f"// {line}\n" for line in map(str.strip, lines) if line)


def declare(name: str, description: object, parameters: object, strict: object = False) -> Declaration:
    """A function's type, such as `type find = (_: { city?: string }) => any;`, under its description."""
    writer = _Writer(dict_or_empty(parameters), bool(strict))
    written = writer.write(writer.root, depth=0)
    missing = writer.missing_characters + unrecorded_size(writer.root, "gpt")
    argument = "" if written.text in ("object", "any") else f"_: {written.above}{written.text}"
    text = f"{comment(description)}type {name} = ({argument}) => any;\n\n"
    return Declaration(text, writer.uncertain_characters if argument else 0, missing)


def pruned(schema: Any) -> Any:
    """A response schema without the keywords that only steer decoding."""
    if isinstance(schema, list):
        return [pruned(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    shown = without(schema, "required", "additionalProperties", "$schema", *_CONSTRAINTS)
    for key, value in shown.items():
        if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
            shown[key] = {name: pruned(each) for name, each in value.items()}
        elif key in ("items", "prefixItems", "anyOf", "oneOf", "allOf"):
            shown[key] = pruned(value)
    return shown


class _Type(NamedTuple):
    text: str
    above: str = ""
    """Whole comment lines."""
    beside: str = ""
    """A comment for the end of the line."""

    @property
    def is_bare(self) -> bool:
        return not (self.above or self.beside or "\n" in self.text)


class _Writer:
    """Writes one schema. A type takes a single line unless something in it has a comment."""

    def __init__(self, root: dict[str, Any], strict: bool) -> None:
        self.root, self.strict = root, strict
        self.room = max(_MIN_EXPANSION_CHARACTERS, 10 * len(compact_json(root)))
        """How much more JSON references may bring in, so that doubling definitions stay bounded."""
        self.expanding = ["#"]
        self.uncertain_characters = self.missing_characters = 0

    def write(self, schema: Any, depth: int) -> _Type:
        if not isinstance(schema, dict):
            return _Type("never" if schema is False else "any")
        if depth > _MAX_DEPTH:
            return _Type(compact_json(schema))
        if isinstance(schema.get("$ref"), str):
            return self._reference(schema, depth)
        if len(only := list_or_empty(schema.get("allOf"))) == 1 and "properties" not in schema:
            return self.write(dict_or_empty(only[0]) | without(schema, "allOf"), depth + 1)

        text = self._text(schema, depth + 1)
        if schema.get("nullable") is True and not text.endswith("null"):
            text += " | null"
        remarks = [_remark(key, schema[key]) for key in _CONSTRAINTS if key in schema]
        self.uncertain_characters += sum(len(remark) + 4 for remark in remarks)
        if "default" in schema:
            remarks.insert(0, _remark("default", schema["default"]))
        return _Type(text, _annotations(schema), f" // {', '.join(remarks)}" if remarks else "")

    def _reference(self, schema: JsonObject, depth: int) -> _Type:
        pointer = schema["$ref"]
        found = pointed_at(self.root, pointer) if self.room > 0 and pointer not in self.expanding else None
        if not isinstance(found, dict):
            return _Type("any", _annotations(schema), f" // {_remark('$ref', pointer)}")
        self.room -= len(compact_json(found))
        uncertain = self.uncertain_characters
        self.expanding.append(pointer)
        written = self.write(found | without(schema, "$ref"), depth + 1)
        self.expanding.pop()
        if len(self.expanding) > 1:
            self.uncertain_characters = uncertain + len(written.above + written.text)
        return written

    def _text(self, schema: JsonObject, depth: int) -> str:
        if "const" in schema:
            return spaced_json(schema["const"])
        if values := list_or_empty(schema.get("enum")):
            return " | ".join(map(spaced_json, values))
        for key, operator in (("anyOf", "|"), ("oneOf", "|"), ("allOf", "&")):
            if members := list_or_empty(schema.get(key)):
                written = [self.write(member, depth) for member in members]
                if "properties" in schema:
                    written.insert(0, _Type(self._object(schema, depth)))
                return _combined(written, operator)
        kinds = schema.get("type") or [kind for key, kind in _IMPLIED_TYPES.items() if key in schema]
        names = dict.fromkeys(kind for kind in list_or_empty(kinds) or [kinds] if isinstance(kind, str))
        if len(names) > 1 and (comments := _annotations(schema)):
            # A list of types becomes a union whose members each repeat the comments, except under `strict`.
            # Each behaviour was recorded by only one project, so the range allows for both.
            repeated = len(names) * (len(comments) + 1)
            if not self.strict:
                self.uncertain_characters += repeated
                return _combined([_Type(self._named(name, schema, depth), comments) for name in names], "|")
            self.missing_characters += repeated
        return " | ".join(self._named(name, schema, depth) for name in names) or "any"

    def _named(self, kind: str, schema: JsonObject, depth: int) -> str:
        if kind == "object":
            return self._object(schema, depth)
        return self._array(schema, depth) if kind == "array" else kind

    def _object(self, schema: JsonObject, depth: int) -> str:
        fields = [(label, self.write(each, depth)) for label, each in _fields(schema)]
        if (others := schema.get("additionalProperties")) and (others is True or isinstance(others, dict)):
            fields.append(("[key: string]", self.write(others, depth)))
        if not fields:
            return "object"
        if all(written.is_bare for _, written in fields):
            return f"{{ {', '.join(f'{label}: {written.text}' for label, written in fields)} }}"
        lines = (f"{each.above}{label}: {each.text},{each.beside}\n" for label, each in fields)
        return "{\n" + "".join(lines).replace(": \n", ":\n") + "}"

    def _array(self, schema: JsonObject, depth: int) -> str:
        if slots := list_or_empty(schema.get("prefixItems")) or list_or_empty(schema.get("items")):
            written = enumerate(self.write(slot, depth) for slot in slots)
            return f"[{', '.join(f'{each.above}item{index}?: {each.text}' for index, each in written)}]"
        item = self.write(schema.get("items"), depth)
        if not item.is_bare:
            return f"Array<\n{item.above}{item.text}{item.beside}\n>"
        is_union = " | " in item.text and not item.text.startswith("{")
        return f"({item.text})[]" if is_union else f"{item.text}[]"


def _combined(members: list[_Type], operator: str) -> str:
    if all(member.is_bare for member in members):
        return f" {operator} ".join(member.text for member in members)
    return "\n" + "".join(f"{each.above} {operator} {each.text}{each.beside}\n" for each in members)


def _annotations(schema: JsonObject) -> str:
    lines = "//\n".join(filter(None, (comment(schema.get("title")), comment(schema.get("description")))))
    if len(examples := list(map(spaced_json, list_or_empty(schema.get("examples"))))) > 1:
        return f"{lines}// Examples:\n" + "".join(f"// - {each}\n" for each in examples)
    return lines + "".join(f"// Example: {each}\n" for each in examples)


def _remark(keyword: str, value: object) -> str:
    return f"pattern: /{value}/" if keyword == "pattern" else f"{keyword}: {spaced_json(value)}"


# --- gpt-oss: TypeScript as harmony's reference renderer has it, which knows neither `$ref` nor `anyOf` ---


def declare_in_harmony(tool: Tool) -> str:
    argument = "" if tool.parameters is None else f"_: {_harmony_type(tool.parameters, '')}"
    return f"{_comment_lines(tool.description)}type {tool.name} = ({argument}) => any;\n\n"


def _harmony_type(schema: Any, indent: str) -> str:
    schema = dict_or_empty(schema)
    if len(indent) > 4 * _MAX_DEPTH:
        return compact_json(schema)
    if members := list_or_empty(schema.get("oneOf")):
        return "".join(f"\n{indent} | {_harmony_type(member, indent + '   ')}" for member in members)
    match schema.get("type"):
        case "object":
            fields = (_harmony_field(label, dict_or_empty(each), indent) for label, each in _fields(schema))
            return f"{_harmony_comment(schema.get('description'), indent)}{{\n{''.join(fields)}{indent}}}"
        case "array":
            return f"{_harmony_type(schema['items'], indent)}[]" if "items" in schema else "Array<any>"
        case "string":
            return " | ".join(map(compact_json, list_or_empty(schema.get("enum")))) or "string"
        case kinds:
            return kinds if isinstance(kinds, str) else " | ".join(map(str, list_or_empty(kinds))) or "any"


def _harmony_field(label: str, schema: JsonObject, indent: str) -> str:
    title = _harmony_comment(schema.get("title"), indent)
    examples = [f'- "{each}"' for each in list_or_empty(schema.get("examples"))]
    lines = [schema.get("description"), "Examples:" if examples else None, *examples]
    above = (title and f"{title}{indent}//\n") + "".join(_harmony_comment(line, indent) for line in lines)
    null = " | null" if schema.get("nullable") is True else ""
    default = f" // default: {compact_json(schema['default'])}" if "default" in schema else ""
    return f"{above}{indent}{label}: {_harmony_type(schema, indent + '    ')}{null},{default}\n"


def _harmony_comment(text: object, indent: str) -> str:
    """Only the first line of a text is marked as a comment."""
    return f"{indent}// {text}\n" if isinstance(text, str) else ""


def _comment_lines(text: object, indent: str = "") -> str:
    return "".join(f"{indent}// {line}\n" for line in str(text or "").splitlines())


# --- Open models, whose layouts name a `tool_style` ---


def write_tool(tool: JsonObject, style: str, json_options: JsonObject) -> str:
    """One definition, in a maker's own notation or as JSON: `bare`, or `wrapped` as in Chat Completions."""
    if write := {"typescript": _kimi_tool, "xml": _xml_tool, "gemma": _gemma_tool}.get(style):
        return write(tool)
    shown = {"bare": tool, "wrapped": {"type": "function", "function": tool}}[style]
    return json.dumps(shown, ensure_ascii=False, **json_options)


def only_keywords(schema: object, keywords: Container[str]) -> object:
    """A schema after a server has read it into a structure that knows only these keywords."""
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key in keywords}
    if properties := _properties(kept):
        kept["properties"] = {name: only_keywords(each, keywords) for name, each in properties.items()}
    return kept


def gemma_value(value: object) -> str:
    return tagged_json(value, MARKER, order=str.lower)


def _gemma_tool(tool: JsonObject) -> str:
    kept = {"description": tool.get("description") or ""}
    if parameters := dict_or_empty(tool.get("parameters")):
        schema = _gemma_schema({**parameters, "type": "object"})
        kept["parameters"] = {key: value for key, value in schema.items() if value and key != "description"}
    return f"declaration:{tool['name']}{gemma_value(kept)}"


def _gemma_schema(schema: JsonObject) -> dict[str, Any]:
    """Gemma 4 shows only the keywords that Gemini's own schemas have."""
    kind = str(schema.get("type", "")).upper()
    keywords = {"STRING": ["enum"], "OBJECT": ["required"]}.get(kind, [])
    kept = {key: schema[key] for key in ("description", "nullable", *keywords) if schema.get(key)}
    if kind == "OBJECT":
        kept["properties"] = _gemma_properties(schema)
    elif kind == "ARRAY" and (items := dict_or_empty(schema.get("items"))):
        kept["items"] = items | ({"type": str(items["type"]).upper()} if "type" in items else {})
        if "properties" in items:
            kept["items"]["properties"] = _gemma_properties(items)
    return kept | {"type": kind}


def _gemma_properties(schema: JsonObject) -> dict[str, Any]:
    return {name: _gemma_schema(dict_or_empty(each)) for name, each in _properties(schema).items()}


def _xml_tool(tool: JsonObject) -> str:
    """Qwen3-Coder's: an element for each keyword of the tool and of its top-level parameters."""
    schema = dict_or_empty(tool.get("parameters"))
    named = (dict_or_empty(each) | {"name": name} for name, each in _properties(schema).items())
    parameters = "".join(f"\n<parameter>{_elements(each)}\n</parameter>" for each in named)
    parameters += _elements(without(schema, "type", "properties"))
    head = _elements(without(tool, "parameters"))
    return f"<function>{head}\n<parameters>{parameters}\n</parameters>\n</function>"


def _elements(fields: JsonObject) -> str:
    """A list or an object is written as JSON, and any other value as Python prints it."""
    ordered = {key: fields[key] for key in ("name", "type", "description") if key in fields} | dict(fields)
    texts = (spaced_json(each) if isinstance(each, dict | list) else str(each) for each in ordered.values())
    return "".join(f"\n<{key}>{text.strip()}</{key}>" for key, text in zip(ordered, texts, strict=True))


def _kimi_tool(tool: JsonObject) -> str:
    """Kimi K2.5's: a function type in a namespace, with descriptions as comments."""
    schema = dict_or_empty(tool.get("parameters"))
    definitions = dict_or_empty(schema.get("$defs")).items()
    named = "".join(f"interface {name} {_kimi_type(each)}\n" for name, each in definitions)
    about, argument = _comment_lines(tool.get("description")), _kimi_type(schema | {"type": "object"})
    return f"{named}{about}type {tool['name']} = (_: {argument}) => any;"


def _kimi_type(schema: Any) -> str:
    schema = dict_or_empty(schema)
    kind = schema.get("type")
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if choices := list_or_empty(schema.get("enum")):
        return " | ".join(map(spaced_json, choices))
    # A type that is listed twice is written once, or each level of a schema could double the text.
    names = dict.fromkeys(each for each in list_or_empty(kind) if not isinstance(each, list | dict))
    one_for_each_type = [schema | {"type": name} for name in names]
    if choices := list_or_empty(schema.get("anyOf")) or one_for_each_type:
        return " | ".join(map(_kimi_type, choices))
    if kind == "array":
        return f"Array<{_kimi_type(schema.get('items'))}>"
    if kind != "object":
        return "number" if kind == "integer" else str(kind or "any")
    fields = ",\n".join(
        f"{_comment_lines(dict_or_empty(each).get('description'), '  ')}  {label}: {_kimi_type(each)}"
        for label, each in _fields(schema)
    )
    return f"{{\n{fields}\n}}" if fields else "{}"

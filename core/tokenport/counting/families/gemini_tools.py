"""The four dialects in which Gemini's tools, calls, results and response schemas are counted.

                    Developer API   Vertex
    up to 2.0       values          values
    2.5             python          values
    3 and later     tagged          labelled_values

The Developer API counts the prompt that the model reads. In `python`, tools are Python functions, a call is a
line of Python, and a result is JSON. `tagged` is the notation published for FunctionGemma.

Vertex only adds up the request's fields. In `values`, names, keys and strings are tokenized one by one,
without punctuation, and JSON Schema is passed over. In `labelled_values`, the names of a declaration's fields
count too.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from tokenport.counting.families.generations import allow
from tokenport.counting.families.notations import tagged_json
from tokenport.counting.tally import Tally
from tokenport.json_values import (
    camel_case,
    compact_json,
    dict_or_empty,
    list_or_empty,
    pointed_at,
    spaced_json,
)
from tokenport.messages.blocks import JsonObject, Part
from tokenport.messages.request import GEMINI, Request, Tool, own, spelling

# Stands for a control token. A digit is one token that joins with nothing around it, so a whole
# declaration or result can go to the tokenizer as one text.
_CONTROL = "0"
_CHARACTERS_PER_TOKEN, _FEWEST_CHARACTERS_PER_TOKEN = 4, 2.5  # for ranges alone


def tally_declaration(tally: Tally, dialect: str, tool: Tool) -> None:
    extras, openapi = extra(tool), is_openapi(tally, tool)
    response = simplify(extras.get("response") or extras.get("responseJsonSchema"))
    fields = {"description": tool.description, "parameters": simplify(tool.parameters), "response": response}
    declared = {key: value for key, value in fields.items() if value}
    has_json_schema = not openapi and tool.parameters and tool.parameters.get("properties")

    if dialect == "python":
        _tally_written(tally, tool, _python_function(tool.name, declared))
    elif dialect == "tagged":
        tally.add("tags")
        _tally_written(tally, tool, f"declaration:{tool.name}{tagged_json(declared, _CONTROL)}")
    elif dialect == "labelled_values" and (openapi or has_json_schema):
        text, _ = _tally_leaves(tally, {"name": tool.name, **declared}, "number")
        if has_json_schema:  # one project recorded JSON Schema here
            tally.widen(len(text) / _CHARACTERS_PER_TOKEN / 4)
        elif tally.target.format != GEMINI:  # through a gateway, the fields' names were not counted
            tally.widen(below=len(text) / _CHARACTERS_PER_TOKEN / 2 + 4)
    else:
        schemas = [_unlabelled(declared.get(key, {})) for key in ("parameters", "response") if openapi]
        _tally_leaves(tally, [tool.name, tool.description or [], schemas], "schema_type")
        if has_json_schema:
            as_python = _python_function(tool.name, declared)
            allow(tally, "uncounted_schema_token", len(as_python) / _CHARACTERS_PER_TOKEN)


def tally_exchange(tally: Tally, dialect: str, kind: str, name: str, value: JsonObject) -> None:
    """List a `call` of the tool `name` with its arguments, or the tool's `response`."""
    if dialect == "python" and kind == "call":
        keywords = ", ".join(f"{key} = {spaced_json(each)}" for key, each in value.items())
        tally.text(f"print(default_api.{name}({keywords}))")
    elif dialect == "python":
        tally.text(spaced_json({f"{name}_response": value}))
    elif dialect == "tagged":
        tally.frame("tags")
        tally.text(f"{kind}:{name}{tagged_json(value, _CONTROL)}")
    else:
        _, scalars = _tally_leaves(tally, [name, value], "number")
        # Numbers were never recorded here. The model itself reads a token for each digit.
        tally.widen(below=len(scalars), above=len("".join(map(str, scalars))))


def tally_response_schema(tally: Tally, dialect: str, schema: JsonObject, openapi: bool) -> None:
    """The Developer API enforces a schema while it decodes, so in its dialects a schema takes no room."""
    if dialect == "labelled_values":
        tally.add("response_schema")
        tally.text(text := spaced_json(schema))
        tally.widen(below=len(text) / _CHARACTERS_PER_TOKEN / 2, above=len(text) / _CHARACTERS_PER_TOKEN)
    elif dialect == "values" and openapi:
        _tally_leaves(tally, _unlabelled(simplify(schema)), "schema_type")


def is_openapi(tally: Tally, holder: Tool | Request) -> bool:
    """Whether its schema is of Gemini's own kind, into which a gateway translates any JSON Schema."""
    return tally.target.format != GEMINI or bool(spelling(holder, GEMINI, "openapi_schema"))


def extra(holder: Part | Request, *path: str) -> JsonObject:
    """An object among the fields that only Gemini's format has, with camelCase keys. Empty if absent."""
    found: object = own(holder, GEMINI)
    for key in path:
        found = _camel_cased(found).get(key)
    return _camel_cased(found)


def _camel_cased(value: object) -> JsonObject:
    return {camel_case(key): item for key, item in dict_or_empty(value).items()}


def _tally_written(tally: Tally, tool: Tool, text: str) -> None:
    """References were seldom recorded, so `low` allows for each definition to be written only once."""
    tally.text(text)
    if '"$ref":' in (given := compact_json(tool.parameters)):
        repeated = len(text) * max(0, 1 - len(given) / len(compact_json(simplify(tool.parameters))))
        tally.widen(len(text) / _CHARACTERS_PER_TOKEN / 4, below=repeated / _FEWEST_CHARACTERS_PER_TOKEN)


def _tally_leaves(tally: Tally, value: object, scalar: str) -> tuple[str, list[object]]:
    """List a value's keys and strings, and the constant `scalar` for each other leaf. Return both."""
    texts, scalars, pending = [], [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, dict):
            texts.extend(item)
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)
        else:
            scalars.append(item)
    tally.text(text := _CONTROL.join(texts))  # the control tokens keep them apart, and are then taken off
    tally.tokens(-max(0, len(texts) - 1))
    tally.add(scalar, len(scalars))
    return text, scalars


def _unlabelled(schema: JsonObject) -> list[object]:
    """A schema's values without the names of its fields. A type is an enum there, not a string."""
    values: list[object] = []
    for key, value in schema.items():
        if key == "properties":
            values.append({name: _unlabelled(item) for name, item in value.items()})
        elif key in ("items", "anyOf"):
            values.extend(map(_unlabelled, value if key == "anyOf" else [value]))
        else:
            values.append(None if key == "type" else value)
    return values


# --- JSON Schema, reduced to the subset of OpenAPI that Gemini shows to a model ---

# The fields of the API's `Schema` type that hold plain values.
_TEXTS = ("description", "format", "pattern", "title")
_LISTS = ("enum", "propertyOrdering", "required")
_VALUES = ("default", "example", "nullable", "minimum", "maximum")
_SIZES = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")

# Gemini unrolls recursive definitions until this many references deep.
_MAX_RECURSION = 5
# Definitions that refer to each other can grow without bound when written out.
_MAX_REFERENCE_DEPTH = 32
_MAX_REPEATED_CHARACTERS = 200_000


def simplify(root: JsonObject | None) -> JsonObject:
    """Write out references, and drop what is empty, malformed or unknown to Gemini."""
    sizes: dict[int, int] = {}
    repeated = 0

    def visit(schema: object, followed: tuple[int, ...], depth: int) -> JsonObject:
        """`followed` holds the ids of the definitions that are being written out."""
        given, inner = _camel_cased(schema), partial(visit, followed=followed, depth=depth + 1)
        simple = _plain_fields(given)
        if properties := dict_or_empty(given.get("properties")):
            simple["properties"] = {name: inner(item) for name, item in properties.items()}
        if "items" in given and (items := inner(given["items"])):
            simple["items"] = items
        if choices := [*list_or_empty(given.get("anyOf")), *list_or_empty(given.get("oneOf"))]:
            simple["anyOf"] = list(map(inner, choices))
        bases = list(map(inner, list_or_empty(given.get("allOf"))))
        if isinstance(reference := given.get("$ref", given.get("ref")), str):
            target = pointed_at(root, reference)
            is_unrolled = id(target) in followed and len(followed) >= _MAX_RECURSION
            goes_on = (
                target is not None and depth < _MAX_REFERENCE_DEPTH and not is_unrolled and has_room(target)
            )
            bases.append(inner(target, followed=(*followed, id(target))) if goes_on else {"type": "OBJECT"})
        return _merged([*bases, simple]) if bases else simple

    def has_room(target: object) -> bool:
        """A definition's first use is free, so that each is counted at least once."""
        nonlocal repeated
        if id(target) not in sizes:
            sizes[id(target)] = len(compact_json(target))
            return True
        repeated += sizes[id(target)]
        return repeated <= _MAX_REPEATED_CHARACTERS

    return visit(root, (), 0)


def _plain_fields(given: JsonObject) -> dict[str, Any]:
    simple = {key: given[key] for key in _VALUES + _SIZES if key in given}
    simple |= {key: text for key in _TEXTS if (text := given.get(key)) and isinstance(text, str)}
    simple |= {key: items for key in _LISTS if (items := list_or_empty(given.get(key)))}
    if "const" in given:
        simple["enum"] = [given["const"]]
    if isinstance(kind := given.get("type"), str):
        simple["type"] = kind.upper()
    elif kinds := list_or_empty(kind):
        simple["anyOf"] = [{"type": str(each).upper()} for each in kinds]
    return simple


def _merged(schemas: list[JsonObject]) -> JsonObject:
    """One schema with the fields of all. A later one wins, but properties and required names add up."""
    merged = {key: value for schema in schemas for key, value in schema.items()}
    if properties := {name: item for each in schemas for name, item in each.get("properties", {}).items()}:
        merged["properties"] = properties
    if required := [name for each in schemas for name in each.get("required", ())]:
        merged["required"] = required
    return merged


# --- Tools and calls as Gemini 2.5 reads them: in Python, with a dataclass for each nested object ---

_SCALAR_TYPES = {"STRING": "str", "INTEGER": "int", "NUMBER": "float", "BOOLEAN": "bool", "NULL": "None"}
_TYPES = {**_SCALAR_TYPES, "OBJECT": "dict", "ARRAY": "list"}
_NEXT_LINE = re.compile(r"\n(?=[^\n])")
# A class is named after the path that leads to it, and a path can be made as long as one likes.
_LONGEST_CLASS_NAME = 400


def _python_function(name: str, declaration: JsonObject) -> str:
    classes: list[str] = []
    parameters, path = declaration.get("parameters", {}), _pascal_case(name)
    arguments = "".join(f"    {field},\n" for field in _fields(parameters, path, classes))
    returned = _annotation(declaration.get("response", {"type": "OBJECT"}), f"{path}Response", classes)
    summary = _NEXT_LINE.sub("\n  ", declaration.get("description", ""))
    return f"{''.join(classes)}def {name}(\n{arguments}) -> {returned}:\n{_doc(summary, 'Args', parameters)}"


def _fields(schema: JsonObject, path: str, classes: list[str]) -> Iterator[str]:
    required = set(map(str, schema.get("required", ())))
    for name, item in schema.get("properties", {}).items():
        field = f"{name}: {_annotation(item, path + _pascal_case(name), classes)}"
        if name not in required:
            yield f"{field} | None = {item.get('default')!r}"
        else:
            yield f"{field} = {item['default']!r}" if "default" in item else field


def _annotation(schema: dict[str, Any], path: str, classes: list[str]) -> str:
    """The type of a value. Any class that it names is added to `classes`."""
    if "enum" in schema:
        return f"Literal[{', '.join(map(repr, schema['enum']))}]"
    if "properties" in schema:
        path = path[:_LONGEST_CLASS_NAME]
        body = "".join(f"  {field}\n" for field in _fields(schema, path, classes))
        doc = _doc(schema.get("description", ""), "Attributes", schema)
        classes.append(f"@dataclasses.dataclass(kw_only=True)\nclass {path}:\n{doc}{body}\n\n")
        return path
    if "items" in schema:
        return f"list[{_annotation(schema['items'], path, classes)}]"
    if "anyOf" in schema:
        return " | ".join([_annotation(choice, path, classes) for choice in schema["anyOf"]])
    return _TYPES.get(schema.get("type", ""), "Any")


def _doc(summary: str, heading: str, schema: JsonObject) -> str:
    entries = [
        f"    {name}: " + _NEXT_LINE.sub("\n      ", item.get("description", "")) + "\n"
        for name, item in schema.get("properties", {}).items()
    ]
    return f'  """{summary}\n\n  {heading}:\n{"".join(entries)}  """\n'


def _pascal_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))

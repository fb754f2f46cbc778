"""A tool's JSON Schema as Gemini reads it: reduced to a subset of OpenAPI and, on 2.5, written as Python."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from tokenport.json_values import camel_case, compact_json, dict_or_empty, list_or_empty, pointed_at
from tokenport.messages import JsonObject


def camel_cased(value: object) -> JsonObject:
    """An object with its own keys in camelCase, as Google takes either spelling. Otherwise empty."""
    return {camel_case(key): item for key, item in dict_or_empty(value).items()}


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
        given, inner = camel_cased(schema), partial(visit, followed=followed, depth=depth + 1)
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
            if target is None or depth >= _MAX_REFERENCE_DEPTH or is_unrolled or not has_room(target):
                bases.append({"type": "OBJECT"})
            else:
                bases.append(inner(target, followed=(*followed, id(target))))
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


def unlabelled(schema: JsonObject) -> list[object]:
    """A simplified schema's values without the names of its fields. A type is an enum there, not a string."""
    values: list[object] = []
    for key, value in schema.items():
        if key == "properties":
            values.append({name: unlabelled(item) for name, item in value.items()})
        elif key in ("items", "anyOf"):
            values.extend(map(unlabelled, value if key == "anyOf" else [value]))
        else:
            values.append(None if key == "type" else value)
    return values


# --- Tools as Gemini 2.5 reads them: in Python, with a dataclass for each nested object ---

_SCALAR_TYPES = {"STRING": "str", "INTEGER": "int", "NUMBER": "float", "BOOLEAN": "bool", "NULL": "None"}
_TYPES = {**_SCALAR_TYPES, "OBJECT": "dict", "ARRAY": "list"}
_NEXT_LINE = re.compile(r"\n(?=[^\n])")
# A class is named after the path that leads to it, and a path can be made as long as one likes.
_LONGEST_CLASS_NAME = 400


def python_function(name: str, declaration: JsonObject) -> str:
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
    entries = ""
    for name, item in schema.get("properties", {}).items():
        entries += f"    {name}: " + _NEXT_LINE.sub("\n      ", item.get("description", "")) + "\n"
    return f'  """{summary}\n\n  {heading}:\n{entries}  """\n'


def _pascal_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))

"""Where a format or a framework keeps things in its messages.

After a fit, `reading/editing.py` uses this to change a caller's own messages only where they were cut.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tokenport.formats.fields import ROLES
from tokenport.handover.base import changed
from tokenport.json_values import as_list, compact_json, value_at
from tokenport.messages import JsonObject, Message, Opaque, Request, Role, Text, ToolResult

PIN_KEY = "tokenport_pinned"
"""Set to `True` in a message's metadata, this pins it, in a framework that has no pins of its own."""

UNCLASSIFIED: JsonObject = {"unclassified": {}}
"""The `extras` of an `Opaque` that a framework may send in any format, though no reader knows its type."""


class MessageShape:
    """Where messages hold their parts, and how to make new ones. The defaults suit Anthropic's messages.

    A path is keys or attributes, joined by dots. Items may be dicts or an SDK's objects.
    """

    parts: tuple[str, ...] = ("content",)
    """The paths, in a message or a part, that hold a text, a part or a list of parts."""
    results: tuple[str, ...] = ("content",)
    """The paths at which a tool's result may hold its content."""
    arguments: tuple[str, ...] = ("input",)
    """The paths at which a tool call may hold its arguments."""
    reasoning: tuple[str, ...] = ()
    """The paths that hold reasoning which is not a part of its own."""

    def merged_role(self, item: Any) -> Role | None:
        """If the format reads a run of items such as this one as one message: that message's role."""
        return None

    def is_prompt(self, item: Any) -> bool:
        """Whether this is a message of the user's own, as opposed to a part or a tool's message."""
        return ROLES.get(str(value_at(item, "role") or value_at(item, "type")).strip().lower()) == "user"

    def new_message(self, role: Role, text: str, like: Any) -> Any:
        """A message to stand in a history that also holds `like`."""
        return {"role": role, "content": text}

    def new_text(self, text: str, like: Any = None) -> Any:
        """A text part, which takes the place of the part `like` if there is one."""
        return {"type": "text", "text": text}

    def new_arguments(self, old: Any, arguments: JsonObject, path: str) -> Any:
        """A call's changed arguments, spelled as the old ones at `path` were."""
        return compact_json(arguments) if isinstance(old, str) else arguments

    def result_parts(self, content: Any) -> list[Any]:
        """A result's content as one part for each block that is read from it."""
        return as_list(content)

    def new_result(self, old: Any, result: ToolResult, parts: list[Any]) -> Any:
        """The content of a changed result, given its blocks as `parts`."""
        if len(parts) == 1 and isinstance(block := result.content[0], Text):
            return block.text if parts[0] == self.new_text(block.text) else parts
        return parts

    def with_texts(self, prompt: Any, texts: list[str]) -> Any:
        """A copy of a user's message with more text parts at its end."""
        old = as_list(value_at(prompt, self.parts[0]))
        parts = [self.new_text(part) if isinstance(part, str) else part for part in old]
        return put(prompt, self.parts[0], [*parts, *(self.new_text(text, old[-1]) for text in texts)])

    def with_tool(self, tools: list[Any], written: JsonObject) -> list[Any]:
        """The caller's tools and one more, which is `written` as an item of the format's list of tools."""
        return [*tools, written]

    def only_part(self, message: JsonObject) -> Any:
        """The one part of a message that the format wrote, as its SDK takes it."""
        return message[self.parts[0]][0]


class Framework(MessageShape, ABC):
    """An agent framework that has messages of its own. `reading/frameworks.py` lists them."""

    @abstractmethod
    def is_message(self, item: Any) -> bool:
        """Whether this is one of the framework's messages, live or saved."""

    @abstractmethod
    def to_data(self, item: Any) -> JsonObject:
        """A message as the framework would save it, with at least all that `read` looks at."""

    @abstractmethod
    def read(self, data: JsonObject, place: str) -> Iterator[tuple[Message | None, slice | None]]:
        """Read what `to_data` returned, which may hold several messages.

        Each comes with the slice of the item's `parts` that it was read from, or `None` for all of them.
        A message of `None` stands for parts that the model does not read.
        """

    def instructions(self, items: Iterable[Any]) -> str | None:
        """A system prompt that the framework keeps on its messages, given from the newest to the oldest."""
        return None


def as_passed_on(request: Request, format: str) -> Request:
    """The request with its `UNCLASSIFIED` blocks in this format, where they get a price with a wide range."""

    def passed_on(part: Any) -> Any:
        if isinstance(part, Message | ToolResult):
            return changed(part, content=tuple(map(passed_on, part.content)))
        return Opaque(format, part.data) if part.extras == UNCLASSIFIED else part

    return changed(request, messages=tuple(map(passed_on, request.messages)))


def put(node: Any, path: str, value: Any) -> Any:
    """A copy of a dict or an object with a new value at a path. It shares all else with the original."""
    key, _, rest = path.partition(".")
    if rest:
        value = put(value_at(node, key), rest, value)
    if isinstance(node, Mapping):
        return {**node, key: value}
    if hasattr(node, "model_copy"):
        return node.model_copy(update={key: value})
    changed = copy.copy(node)
    vars(changed)[key] = value
    return changed


def remove(node: Any, *paths: str) -> Any:
    """A copy without what is at these paths, or the node itself if it holds nothing there."""
    for path in paths:
        key, _, rest = path.partition(".")
        if value_at(node, path) is None:
            continue
        if rest:
            node = put(node, key, remove(value_at(node, key), rest))
        elif isinstance(node, Mapping):
            node = {name: value for name, value in node.items() if name != key}
        else:
            node = put(node, key, None)
    return node

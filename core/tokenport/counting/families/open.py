"""Llama, Qwen, DeepSeek, Mistral, Gemma, GLM, Kimi and Grok: one renderer, with their chat templates as data.

Each part of a request is written out in its model's `PromptLayout`, which gives what the maker's template
gives. `open.toml` holds the layouts. The named constants are what a host adds to that. They are learned from
recorded traffic, and are zero for a host that was never measured.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from string import Template
from typing import Any, Literal, NamedTuple

from tokenport.catalog import RuleBook
from tokenport.counting.allowances import allow, allow_for_signature, allow_for_unseen, note_estimate
from tokenport.counting.families.generations import FamilyGeneration, LearnedFamily, filled
from tokenport.counting.families.notations import (
    MARKER,
    argument_text,
    gemma_value,
    only_keywords,
    write_tool,
)
from tokenport.counting.family import choice_of, keeps_reasoning, parsed_if_json, unparsed_arguments
from tokenport.counting.media import image_size
from tokenport.counting.reasoning import asks_to_keep_reasoning, asks_to_think
from tokenport.counting.tally import Tally
from tokenport.json_values import present, spaced_json, without
from tokenport.messages import Block, Image, Json, Media, Message, Opaque, Request, Target, Tool
from tokenport.messages.blocks import EMPTY, Reasoning, Text, ToolCall, ToolResult, arguments_text, text_of

# --- Layouts ---


@dataclass(frozen=True, kw_only=True, eq=False)
class PromptLayout(FamilyGeneration):
    """How one generation of open models lays out a prompt on one host: its chat template, as data."""

    forms: Mapping[str, str]
    """The text around each kind of part, such as `user` or `call`. The head of `open.toml` lists them."""
    name: str = ""
    host: str = ""
    """The host whose learned constants apply. Empty for one whose traffic was never measured."""
    is_gateway: bool = False
    """It passes requests on to other hosts, and may report a count of its own."""
    keeps_defaults: bool = False
    """The host is known to keep what the template adds unasked, such as a default system prompt."""
    prompt_margin: int = 50
    """The tokens that the host may add to any request."""
    tool_prompt_margin: int = 300
    """The further tokens that it may add to one with tools."""
    notation_margin: float = 0.25
    """The share by which its way of writing a schema, or of scaling an image, may differ from the maker's."""

    trims: bool = False
    """White space around a message's text is dropped."""
    efforts: Mapping[str, str] = EMPTY
    """What a level of thinking adds. `default` is for any other level, and `off` for no thinking."""
    later_prompt: int = 0
    """The tokens that only later releases under the same name add at the default effort."""

    thinks: bool = False
    """The model thinks unless it is told not to."""
    reasoning_kept: Literal["never", "current_turn", "all_turns", "with_tools"] = "never"
    restores_reasoning: bool = False
    """The host finds the reasoning behind the latest calls by their ids, and puts it back in the prompt."""
    think_tags: bool = False
    """A text that holds `</think>` is read as reasoning up to there."""

    tool_style: Literal["wrapped", "bare", "typescript", "xml", "gemma"] = "wrapped"
    tool_json: Mapping[str, Any] = EMPTY
    """For the styles that are JSON: the options of `json.dumps`, such as `indent`."""
    tool_keys: tuple[str, ...] = ("name", "description", "parameters", "strict")
    tool_defaults: Mapping[str, object] = EMPTY
    """What the host writes for a key that a tool leaves out."""
    schema_keywords: tuple[str, ...] = ()
    """If there are any, the host drops a schema's other keywords."""
    hides_unused_tools: bool = False
    """Tools are left out of the prompt when the tool choice is `none`."""
    argument_style: Literal["json", "as_sent", "gemma"] = "json"
    result_style: Literal["text", "quoted", "json"] = "text"
    image: Mapping[str, Any] = EMPTY
    """The name of a `rule` of `image_tokens`, and its arguments."""

    def form(self, name: str, **variants: object) -> str:
        """The first of the variants that applies and that this layout has, or else the plain form `name`."""
        for variant, applies in variants.items():
            if applies and variant in self.forms:
                return self.forms[variant]
        return self.forms[name]


def _layout(**values: Any) -> PromptLayout:
    """Whatever a rule sets that is not a field is a form."""
    forms = without(values, *(field.name for field in fields(PromptLayout)))
    return PromptLayout(forms=forms, **without(values, *forms))


LAYOUTS = RuleBook(_layout, "tokenport.counting.families", "open.toml")


def layout_of(target: Target) -> PromptLayout:
    """The model's layout on its host, with the names of the host and of its scopes filled in."""
    served = _as_served(target)
    return filled(LAYOUTS.of(served), served)


def _as_served(target: Target) -> Target:
    """On Hugging Face, an id such as `Qwen/Qwen3-32B:groq` chooses who serves it."""
    named = target.model_id.rpartition(":")[2]
    is_chosen = target.platform == "huggingface" and LAYOUTS.apply(target.info, named).host
    return replace(target, platform=named) if is_chosen else target


def _fill(form: str, **values: object) -> str:
    return _compiled(form).substitute(values)


@cache
def _compiled(form: str) -> Template:
    """With markers for its `«…»`. Cached, which saves an eighth of a first count of short messages."""
    return Template(re.sub(r"«(\d*)[^»]*»", lambda found: MARKER * int(found[1] or 1), form))


# --- The parts of a request ---

# In tokens: how much less a host may put around a prompt, and how much more around a response schema.
_REQUEST_MARGIN, _SCHEMA_INSTRUCTIONS = 3, 120
_CHARACTERS_PER_TOKEN = 3.5  # for margins alone


class Setting(NamedTuple):
    layout: PromptLayout
    thinks: bool
    has_tools: bool
    reasoning_kept: str
    """Which turns keep their reasoning in this request: `never`, `current_turn` or `all_turns`."""


class OpenFamily(LearnedFamily):
    """Fills in a layout's forms. Parts that no form has a place for, such as images, are listed apart."""

    def generation(self, target: Target) -> FamilyGeneration:
        return layout_of(target)

    def setting(self, request: Request, target: Target) -> Setting:
        layout, thinks = LAYOUTS.of(_as_served(target)), asks_to_think(request)
        thinks = layout.thinks if thinks is None else thinks
        has_tools = bool(request.tools) and not (layout.hides_unused_tools and choice_of(request) == "none")
        kept = layout.reasoning_kept
        if kept == "with_tools" and thinks:
            kept = "all_turns" if has_tools else "current_turn"
        elif kept == "with_tools":
            kept = "never"
        elif kept == "current_turn" and asks_to_keep_reasoning(request):
            kept = "all_turns"
        return Setting(layout, thinks, has_tools, kept)

    def tally_system(self, tally: Tally, request: Request) -> None:
        layout, _, has_tools, _ = tally.setting
        if text := self._text(tally, request.system):
            _write(tally, _fill(layout.form("system", system_with_tools=has_tools), text=text))
            tally.frame("system")

    def tally_tools(self, tally: Tally, request: Request) -> None:
        layout, choice = tally.setting.layout, choice_of(request)
        self._text(tally, request.tools)  # tallies the provider's built-in tools
        if not (tools := [_tool(layout, tool) for tool in request.tools if isinstance(tool, Tool)]):
            return
        form = layout.form("tools", forced_tools=choice == "required")
        rendered = _fill(form, tools=layout.form("tool_separator").join(tools))
        schemas = len(rendered.replace(MARKER, "")) / _CHARACTERS_PER_TOKEN
        if choice == "none":
            # Hosts differ on whether the model still sees the tools, so the range allows for both.
            size = rendered.count(MARKER) + schemas
            tally.add("share_of_unused_tools", size)
            tally.widen(size + schemas / 2)
            if layout.hides_unused_tools:
                return
        _write(tally, rendered, framing=False)
        tally.add("tools")
        tally.add("further_tool", len(tools) - 1)
        tally.widen(schemas * layout.notation_margin, above=layout.tool_prompt_margin)
        if choice == "required":
            _write(tally, _fill(layout.form("forced_call")))

    def tally_framing(self, tally: Tally, request: Request) -> None:
        layout, thinks, has_tools, _ = tally.setting
        last = request.messages[-1] if request.messages else None
        answers_calls = bool(last and last.tool_results and not last.text)
        _write(tally, _fill(layout.form("reply", reply_after_results=answers_calls, reply_thinking=thinks)))
        _write(tally, _fill(layout.form("start")), optional=not layout.keeps_defaults)
        if not request.system:
            form = layout.form("no_system", no_system_with_tools=has_tools)
            _write(tally, _fill(form), optional=not layout.keeps_defaults)

        effort = (request.thinking and request.thinking.effort) or "default"
        level = effort if effort in layout.efforts else "default"
        _write(tally, _fill(layout.efforts.get(level if thinks else "off", "")), optional=True)
        tally.frame("later_prompt", layout.later_prompt * (thinks and effort not in layout.efforts))
        has_reasoning = any(map(_encrypted_reasoning, request.messages[-2:]))
        if layout.restores_reasoning and answers_calls and not has_reasoning:
            tally.add("restored_reasoning")
            allow(tally, "estimated_reasoning")

        if wanted := request.response_schema:
            schema = "" if wanted.schema is None else spaced_json(wanted.schema)
            form = layout.form("any_json", schema=schema)
            _write(tally, _fill(form, schema=schema), optional=True)
            tally.frame("schema" if schema else "any_json")
            if not form:  # some hosts describe it in the prompt
                tally.widen(above=_SCHEMA_INSTRUCTIONS + len(schema) / _CHARACTERS_PER_TOKEN)
        tally.frame("request")
        tally.widen(below=_REQUEST_MARGIN, above=layout.prompt_margin)
        allow(tally, "continued_reply", bool(last and last.role == "assistant"))

    def tally_message(self, tally: Tally, message: Message) -> None:
        layout, text = tally.setting.layout, self._text(tally, message.content)
        if message.role == "assistant":
            _write(tally, _reply(tally, message, text))
            self.tally_each(tally, encrypted := _encrypted_reasoning(message))
            allow(tally, "earlier_reply")
            if encrypted or not layout.restores_reasoning:
                tally.frame("tool_call", len(message.tool_calls))
            else:
                allow(tally, "call_with_unseen_reasoning", len(message.tool_calls))
            return
        if results := [self._result(tally, result) for result in message.tool_results]:
            joined = layout.form("result_separator").join(results)
            _write(tally, _fill(layout.form("results"), results=joined))
        if len(results) < len(message.content) or not results:
            _write(tally, _fill(layout.form("user"), text=text))

    def tally_tool(self, tally: Tally, tool: Tool) -> None:
        _write(tally, _tool(tally.setting.layout, tool), framing=False)
        tally.add("further_tool")

    def tally_call(self, tally: Tally, call: ToolCall) -> None:
        _write(tally, _call(tally.setting.layout, call))

    def tally_result(self, tally: Tally, result: ToolResult) -> None:
        _write(tally, self._result(tally, result))

    def tally_reasoning(self, tally: Tally, reasoning: Reasoning) -> None:
        if not keeps_reasoning(tally, tally.setting.reasoning_kept):
            return
        if not reasoning.signature:
            tally.text(reasoning.text)
        elif reasoning.tokens is not None:
            tally.tokens(reasoning.tokens)
        else:  # encrypted, so its text is only a summary
            allow_for_signature(tally, reasoning.signature)

    def tally_media(self, tally: Tally, media: Media) -> None:
        layout = tally.setting.layout
        tally.add("image", isinstance(media, Image))
        if not (isinstance(media, Image) and layout.image):
            super().tally_media(tally, media)
        elif size := media.data and image_size(media.data):
            tally.tokens(tokens := image_tokens(layout, *size))
            tally.widen(tokens * layout.notation_margin)  # a host may scale it first
            note_estimate(tally, "image", "dimensions")
        else:
            price = partial(image_tokens, layout)
            allow_for_unseen(tally, media, (price(1024, 768), price(1, 1), price(4096, 4096)))

    def _text(self, tally: Tally, parts: Iterable[Block | Json | Tool]) -> str:
        """Return the text among `parts`, and tally those that no form has a place for."""
        texts = []
        for part in parts:
            if isinstance(part, Text | Json):
                texts.append(text_of(part))
            elif isinstance(part, Media | Opaque):
                self.tally_block(tally, part)
        text = "\n".join(texts)
        return text.strip() if tally.setting.layout.trims else text

    def _result(self, tally: Tally, result: ToolResult) -> str:
        layout, text = tally.setting.layout, self._text(tally, result.content)
        if layout.result_style != "text":
            text = spaced_json(parsed_if_json(text) if layout.result_style == "json" else text)
        return _fill(layout.form("result"), text=text, id=result.call_id, name=result.name or "")


def _write(tally: Tally, rendered: str, *, framing: bool = True, optional: bool = False) -> None:
    """List a filled form. `optional` marks what the template adds unasked, which a host may leave out."""
    texts = rendered.split(MARKER)
    tally.tokens(len(texts) - 1, framing=framing)
    if optional:
        tally.widen(below=len(texts) - 1 + sum(map(len, texts)) / _CHARACTERS_PER_TOKEN)
    for text in texts:
        tally.text(text)


def _tool(layout: PromptLayout, tool: Tool) -> str:
    given = {**layout.tool_defaults, **present(**vars(tool))}
    definition = {key: given[key] for key in layout.tool_keys if key in given}
    if layout.schema_keywords:
        definition["parameters"] = only_keywords(definition.get("parameters", {}), layout.schema_keywords)
    whole = write_tool(definition, layout.tool_style, layout.tool_json)
    form, schema = layout.form("tool"), spaced_json(tool.parameters or {})
    return _fill(form, tool=whole, name=tool.name, description=tool.description or "", parameters=schema)


def _encrypted_reasoning(message: Message) -> list[Reasoning]:
    return [block for block in message.content if isinstance(block, Reasoning) and block.signature]


def _reply(tally: Tally, message: Message, text: str) -> str:
    """An earlier message of the model's, with its visible reasoning and its calls."""
    layout, is_kept = tally.setting.layout, keeps_reasoning(tally, tally.setting.reasoning_kept)
    visible = (block for block in message.content if isinstance(block, Reasoning) and not block.signature)
    thoughts = "".join(block.text for block in visible)
    if layout.think_tags and "</think>" in text and not thoughts:
        thoughts, _, text = text.rpartition("</think>")
        thoughts, text = thoughts.rpartition("<think>")[2], text.lstrip("\n")
    if is_kept and (layout.is_gateway or not layout.host):  # not every server hands it to the template
        tally.widen(below=len(thoughts) / _CHARACTERS_PER_TOKEN)
    form = layout.form("no_reasoning", reasoning=is_kept and thoughts, blank_reasoning=is_kept)
    reasoning, calls = _fill(form, text=thoughts.strip()), ""
    if message.tool_calls:
        each_call = (_call(layout, call) for call in message.tool_calls)
        calls = _fill(layout.form("calls"), calls=_fill(layout.form("call_separator")).join(each_call))
        text = text and _fill(layout.form("text_before_calls"), text=text)
    form = layout.form("assistant", assistant_with_calls=message.tool_calls)
    return _fill(form, reasoning=reasoning, text=text, calls=calls)


def _call(layout: PromptLayout, call: ToolCall) -> str:
    if layout.argument_style == "as_sent" or unparsed_arguments(call):
        arguments = arguments_text(call)
    elif form := layout.form("argument"):
        pairs = call.arguments.items()
        arguments = "".join(_fill(form, key=key, value=argument_text(value)) for key, value in pairs)
    else:
        arguments = (gemma_value if layout.argument_style == "gemma" else spaced_json)(call.arguments)
    return _fill(layout.form("call"), name=call.name, arguments=arguments, id=call.id)


# --- The makers' published rules for what an image costs ---


def image_tokens(layout: PromptLayout, width: int, height: int) -> int:
    """By the function that the layout's `rule` names."""
    rules: dict[str, Any] = {"padded": _padded, "patches": _patches, "rows": _rows, "tiles": _tiles}
    return int(rules[layout.image["rule"]](width, height, **without(layout.image, "rule")))


def _patches(width: int, height: int, *, side: int, least: int, most: int, markers: int) -> int:
    """Qwen's: a token for each square of `side` pixels, after scaling into the allowed number of them."""
    columns, rows = max(1, round(width / side)), max(1, round(height / side))
    if not least <= columns * rows <= most:
        wanted, whole = (most, math.floor) if columns * rows > most else (least, math.ceil)
        scale = math.sqrt(wanted / (width * height))
        columns, rows = max(1, whole(width * scale)), max(1, whole(height * scale))
    return columns * rows + markers


def _rows(width: int, height: int, *, side: int, longest: int) -> int:
    """Mistral's: the same squares, within a longest edge, and a token to end each row."""
    shrink = max(1, width / longest, height / longest)
    columns, rows = (math.ceil(max(1, round(edge / shrink)) / side) for edge in (width, height))
    return (columns + 1) * rows


def _padded(width: int, height: int, *, side: int, longest: int, most: int, markers: int) -> int:
    """Kimi's: an image is shrunk to about `most` squares, and padded to whole ones."""
    quarters = max(1, 2 * width // side) * max(1, 2 * height // side)
    shrink = max(1, width / longest, height / longest, math.sqrt(quarters / (4 * most)))
    return math.prod(math.ceil(max(1, int(edge / shrink)) / side) for edge in (width, height)) + markers


def _tiles(width: int, height: int, *, side: int, most: int, tokens: int, markers: int) -> int:
    """Llama 4's and Grok's: the grid of tiles that scales the image least, and a tile for an overview.

    Gemma's fixed price is that of one tile.
    """
    grids = [(columns, rows) for columns in range(1, most + 1) for rows in range(1, most // columns + 1)]

    def order(grid: tuple[int, int]) -> tuple[bool, float, int]:
        scale = min(grid[0] * side / width, grid[1] * side / height)
        return scale < 1, abs(scale - 1), math.prod(grid)

    tiles = math.prod(min(grids, key=order))
    return tokens + markers + (tiles * (tokens + 1) if tiles > 1 else 0)


_NAMES = ("deepseek", "gemma", "glm", "grok", "kimi", "llama", "mistral", "qwen")
OPEN_FAMILIES = {name: OpenFamily(name, LAYOUTS, "open") for name in _NAMES}

"""Exact counts from a model's own files: the request is rendered in its chat template, as a server does.

text/model_files.py finds the template and the vocabulary in what was given as `tokenizer=`, and
`TemplateFamily` counts with them. The template itself runs in sandbox.py.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from tokenport.counting.allowances import allow
from tokenport.counting.families import GENERIC
from tokenport.counting.families.open import OpenFamily, layout_of
from tokenport.counting.family import Family, Profile, WrapperFamily, choice_of
from tokenport.counting.reasoning import asks_to_think
from tokenport.counting.sandbox import TemplateLimitError, TemplateRefusedError, render
from tokenport.counting.tally import Tally
from tokenport.counting.text.model_files import ChatTemplate, load
from tokenport.counting.text.tokenizer import Tokenizer
from tokenport.json_values import compact_json, dict_or_empty, sendable
from tokenport.messages import Block, Json, Media, Opaque, Reasoning, Target, Text, ToolCall, ToolResult
from tokenport.messages.blocks import split_results, text_of
from tokenport.messages.caches import Memo
from tokenport.messages.request import Message, Request, Tool

_SHORTEST_PIECE = 200  # in characters; a piece for each special token would be slow to add up


def load_counter(
    source: str | os.PathLike[str], family: Family | None, *, offline: bool = False
) -> tuple[Family, Tokenizer]:
    """Return what to count with, for a model of this family that was given `tokenizer=source`.

    Args:
        source: A tokenizer file, a GGUF file, a model's folder, or `hf:ORG/NAME`.
        family: The model's own family, if it has one.
        offline: Whether to look for `hf:` files in huggingface_hub's cache alone.

    Raises:
        InputError: The vocabulary is missing or damaged.
        MissingDependencyError: Reading it needs a package that is not installed.
    """
    tokenizer, template, is_gguf = load(source, offline=offline)
    if template:
        return TemplateFamily(template, family or GENERIC), tokenizer
    # A bare vocabulary says nothing of how an open model is served, so it keeps a plain framing.
    is_plain = isinstance(family, OpenFamily) and not is_gguf
    return GENERIC if is_plain else family or GENERIC, tokenizer


def _probes() -> Iterator[tuple[str, Request]]:
    """A request for each kind of content, in which the template must show the word "needle"."""
    question, tool = Message("user", "?"), Tool("f", "d", {"type": "object", "properties": {}})
    yield "messages", Request("needle")
    yield "system prompt", Request([question], system="needle")
    yield "tools", Request([question], tools=[replace(tool, name="needle")])
    for kind, argument, result in (("tool calls", "needle", "."), ("tool results", ".", "needle")):
        call = Message("assistant", ToolCall("call00000", "f", {"key": argument}))
        answer = Message("user", ToolResult("call00000", result, name="f"))
        yield kind, Request([question, call, answer], tools=[tool])


def _parts_of(request: Request, kind: str) -> Sequence[Any]:
    """A request's content of a kind that `_probes` names."""
    if wanted := {"tool calls": ToolCall, "tool results": ToolResult}.get(kind):
        return [block for each in request.messages for block in each.content if isinstance(block, wanted)]
    return {"messages": request.messages, "system prompt": request.system, "tools": request.tools}[kind]


class _Shown(NamedTuple):
    """A message as a template sees it."""

    turns: list[Any]
    characters: int
    unrendered: list[Media | Opaque]


class TemplateFamily(WrapperFamily):
    """Counts the rendered prompt. The wrapped family sizes a request's parts, and stands in on a failure."""

    name = "template"

    def __init__(self, template: ChatTemplate, wrapped: Family) -> None:
        super().__init__(wrapped)
        self._template = template
        self._shown: Memo[_Shown] = Memo()  # a recount of 1,000 messages takes 44 ms without this, not 18

    def tally_request(self, tally: Tally, request: Request) -> bool:
        if fault := self._template.fault:
            tally.note("template_unread", f"the chat template is unused, so this is an estimate: {fault}")
            return False
        shown = self._shown.map(_show, request.messages)
        try:
            if isinstance(self._ignored, TemplateLimitError):
                raise TemplateLimitError(str(self._ignored))
            ignored = {kind: parts for kind in self._ignored if (parts := _parts_of(request, kind))}
            prompt = self._render(request, shown)
        except TemplateRefusedError as error:
            tally.note("template_refused", f"the chat template failed, so the count is an estimate: {error}")
            return False
        if ignored:
            message = f"the chat template leaves out the {' and '.join(ignored)}, so the count is an estimate"
            tally.note("template_incomplete", f"{message} that includes them")
            if "messages" in ignored:
                return False
            self._add_ignored(tally, request, ignored)

        # The prompt is cut before special tokens, which no other token spans. Texts' counts are
        # remembered, so a longer history has only its newest pieces tokenized.
        for piece in self._pieces(prompt):
            tally.text(piece)
        for part in (*request.system, *request.tools, *(part for each in shown for part in each.unrendered)):
            if isinstance(part, Media | Opaque):
                self.wrapped.tally_block(tally, part)
        self._allow_for_server(tally, request)
        return True

    def _add_ignored(self, tally: Tally, request: Request, ignored: Mapping[str, Sequence[Any]]) -> None:
        """Add what the template drops. Some servers show it to the model anyway, so only `low` omits it."""
        blocks = [block for kind, parts in ignored.items() if kind != "tools" for block in parts]
        before = tally.text_bytes
        for block in blocks:
            self.wrapped.tally_block(tally, block)
        allow(tally, "dropped_block", len(blocks))
        if "tools" in ignored:
            self.wrapped.tally_tools(tally, replace(request, messages=()))
            allow(tally, "tool_instructions")
        tally.widen(below=tally.text_bytes - before)

    def _allow_for_server(self, tally: Tally, request: Request) -> None:
        if host := layout_of(tally.target).host:
            allow(tally, "template_of_host", host=host)
            allow(tally, "tool_instructions", bool(request.tools))
        if request.tools and choice_of(request) == "none":
            allow(tally, "unused_tool_instructions")
            tally.widen(below=len(compact_json(_tools(request))))
        allow(tally, "printed_date", any("strftime_now" in each for each in self._template.sources.values()))
        allow(tally, "template_prefill", bool(request.messages) and request.messages[-1].role == "assistant")

    def _render(self, request: Request, shown: Sequence[_Shown]) -> str:
        template, system, tools = self._template, _text(request.system), _tools(request)
        variables = {**template.variables, "add_generation_prompt": True}
        if (thinks := asks_to_think(request)) is not None:
            variables |= {"enable_thinking": thinks, "thinking": thinks}
        if request.thinking and request.thinking.effort:
            variables["reasoning_effort"] = request.thinking.effort
        if request.tool_choice:
            variables["tool_choice"] = request.tool_choice.mode
        if wanted := request.response_schema:
            with_schema = {"type": "json_schema", "json_schema": {"schema": wanted.schema}}
            variables["response_format"] = {"type": "json_object"} if wanted.schema is None else with_schema
        for extras in request.extras.values():
            variables |= dict_or_empty(dict_or_empty(extras).get("chat_template_kwargs"))
        variables["messages"] = [{"role": "system", "content": system}] if system else []
        if tools:
            variables["tools"] = tools
        variables = sendable(variables)  # each message's turns were made so when it was first shown
        variables["messages"] += [turn for each in shown for turn in each.turns]
        source = (tools and template.sources.get("tool_use")) or template.sources["default"]
        characters = sum(each.characters for each in shown) + len(system) + len(compact_json(tools))
        prompt = render(source, variables, characters)
        return prompt if prompt.startswith(template.start) else template.start + prompt

    @cached_property
    def _ignored(self) -> list[str] | TemplateLimitError:
        """The kinds of content that the template accepts and does not show.

        A template that passes a limit even on these tiny probes gives that error, and is never run again.
        Probing at each count would make a recount half as long again.
        """
        ignored = []
        for kind, probe in _probes():
            try:
                if "needle" not in self._render(probe, list(map(_show, probe.messages))):
                    ignored.append(kind)
            except TemplateLimitError as error:
                return error
            except TemplateRefusedError:
                continue  # a template may well refuse a system prompt, or tools
        return ignored

    @cached_property
    def _special_token(self) -> re.Pattern[str]:
        """Matches the special tokens that the template writes. A pattern of all thousands would be slow.

        Building it at each count would make a recount a third longer.
        """
        spelled = " ".join([*self._template.sources.values(), *map(str, self._template.variables.values())])
        tokens = [token for token in self._template.special_tokens if token.strip() and token in spelled]
        everything = "\0".join(set(self._template.special_tokens))
        whole = [token for token in tokens if everything.count(token) == 1]  # not part of a longer one
        return re.compile("|".join(map(re.escape, whole)) or "$")

    def _pieces(self, prompt: str) -> Iterator[str]:
        start = 0
        while start < len(prompt) and (found := self._special_token.search(prompt, start + _SHORTEST_PIECE)):
            yield prompt[start : found.start()]
            start = found.start()
        yield prompt[start:]

    def profile(self, target: Target) -> Profile:
        return replace(self.wrapped.profile(target), notes=(), doubt=0)


def _text(blocks: Iterable[Block | Json]) -> str:
    return "\n".join(text_of(block) for block in blocks if isinstance(block, Text | Json))


def _tools(request: Request) -> list[Any]:
    """As llama.cpp hands them to a template."""
    functions = (
        {"name": tool.name, "description": tool.description or "", "parameters": tool.parameters or {}}
        for tool in request.tools
        if isinstance(tool, Tool)
    )
    return [{"type": "function", "function": function} for function in functions]


def _show(message: Message) -> _Shown:
    results, blocks = split_results(message.content)
    turns: list[dict[str, Any]] = []
    for result in results:
        turns.append({"role": "tool", "tool_call_id": result.call_id, "content": _text(result.content)})
    if blocks or not results:
        turn: dict[str, Any] = {"role": message.role, "content": _text(blocks)}
        if thoughts := "".join(block.text for block in blocks if isinstance(block, Reasoning)):
            turn["reasoning_content"] = turn["reasoning"] = thoughts
        if message.tool_calls:
            turn["tool_calls"] = [_call(call) for call in message.tool_calls]
        turns.append(turn)
    parts = (*blocks, *(block for result in results for block in result.content))
    unrendered = [part for part in parts if isinstance(part, Media | Opaque)]
    return _Shown(sendable(turns), len(compact_json(turns)), unrendered)


def _call(call: ToolCall) -> dict[str, Any]:
    arguments = call.arguments or (call.raw_arguments if (call.raw_arguments or "").strip("{} \n") else {})
    return {"type": "function", "function": {"name": call.name, "arguments": arguments}, "id": call.id}

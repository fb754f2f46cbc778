"""How Claude models turn a request into tokens, on Anthropic's API, Bedrock and Vertex alike.

The sections after the family have the rules for hidden prompts, tools and files. What differs between models
is in `claude.toml`.
"""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from tokenport.counting.allowances import allow, allow_for_opaque, allow_for_unseen, note_estimate
from tokenport.counting.families.generations import FamilyGeneration, LearnedFamily, rule_book
from tokenport.counting.families.notations import argument_text, definition_of, joined, unrecorded_size
from tokenport.counting.family import choice_of, keeps_reasoning, shown_schema, unparsed_arguments
from tokenport.counting.media import document_text, image_size, read_pdf
from tokenport.counting.reasoning import sealed_bytes
from tokenport.counting.tally import Tally
from tokenport.counting.text.tokenizer import utf8_length
from tokenport.json_values import as_list, dict_or_empty, list_or_empty, value_at
from tokenport.messages import Block, Document, Image, Json, JsonObject, Media, Opaque, Reasoning, Target
from tokenport.messages.blocks import Text, ToolCall, ToolResult
from tokenport.messages.caches import Memo
from tokenport.messages.request import ANTHROPIC, BEDROCK, CHAT, Message, Request, Tool, own


@dataclass(frozen=True, kw_only=True)
class ClaudeGeneration(FamilyGeneration):
    framing: str
    """The scope of constants that it shares with other models whose turns are marked in the same way."""
    image_limits: tuple[int, int]
    """Documented, as pixels on the long side and patches."""
    prose_growth: float = 1
    """The documented growth of text under the model's tokenizer, by which hidden prompts are scaled."""
    preamble: str = "short"
    """`long` if the prompt that explains tools has a passage on parallel calls."""
    converse_draws_pages: bool = False
    interleaved_beta: bool = False
    """Thinking between tool calls is turned on by a beta header, which adds a prompt."""
    schema_as_tool: bool = False
    """A gateway may enforce a response schema by a forced tool, since the model cannot."""
    escape_margin: int = 0
    """Tools are counted with `é` written as an escape. This is the most that each saves if it is not."""
    thinking_bytes: float = 3.6
    """The bytes of hidden thinking that make a token."""


GENERATIONS = rule_book(ClaudeGeneration, "claude")


class Setting(NamedTuple):
    deferred: tuple[tuple[str, str], ...]
    """The name and the definition of each tool that costs nothing until a message refers to it."""
    keeps_earlier_thinking: bool
    interleaves: bool
    """The model thinks between tool calls under a beta header, which also lengthens the thinking's tags."""


# Claude Code sends this as a block of the system prompt, and the provider takes it out.
_BILLING_HEADER = "x-anthropic-billing-header:"
# A size that is worked out from a reply's usage may include the markup around its thinking and its calls.
_MARKUP_IN_USAGE = 30

# What a message holds that changes the cost of others: see `_mark`.
_PLAIN, _CITES, _COMPACTS, _THINKS, _ANSWERS_CALLS = range(5)
# Every count looks for these. Remembering them saves 1 ms of 2.6 on 1,000 messages.
_MARKS: Memo[int] = Memo()


class Claude(LearnedFamily):
    """Lists the turns of a conversation, and the hidden prompts that a request's settings add."""

    def setting(self, request: Request, target: Target) -> Setting:
        # A request seldom names the header, but without it a model does not think after a tool's result.
        marks = _MARKS.map(_mark, request.messages) if GENERATIONS.of(target).interleaved_beta else ()
        interleaves = _THINKS in marks and (_ANSWERS_CALLS, _THINKS) in pairwise(marks)
        # Context editing can keep the thinking that a model would drop, as Claude Code asks it to. `keep` is
        # `all` or a number of turns (the SDK's `BetaClearThinking20251015EditParam`), taken here as `all`.
        edits = map(dict_or_empty, list_or_empty(_model_field(request, target, "context_management.edits")))
        keeps = any(str(edit.get("type")).startswith("clear_thinking") and edit.get("keep") for edit in edits)
        deferred = (tool for tool in request.tools if isinstance(tool, Tool) and _is_deferred(tool))
        return Setting(tuple((tool.name, _definition(tool)) for tool in deferred), keeps, interleaves)

    def first_read(self, messages: Sequence[Message]) -> int:
        marks = _MARKS.map(_mark, messages)
        return len(marks) - 1 - marks[::-1].index(_COMPACTS) if _COMPACTS in marks else 0

    def tally_system(self, tally: Tally, request: Request) -> None:
        # Tools and a response schema add hidden prompts, which a break separates from the system prompt.
        shared = request.tools or request.response_schema
        shown = [each for each in request.system if not getattr(each, "text", "").startswith(_BILLING_HEADER)]
        tally.frame("section_break" if shared else "system", bool(shown))
        self.tally_each(tally, joined(shown))

    def tally_tools(self, tally: Tally, request: Request) -> None:
        # Converse has no place for Anthropic's own tools but among the fields that it passes through.
        listed = as_list(_model_field(request, tally.target, "tools"))
        passed = [tool for tool in listed if isinstance(tool, dict)]
        if request.tools or passed:
            _tally_preamble(tally, request)
        shown = [tool for tool in request.tools if not _is_deferred(tool)]
        self.tally_each(tally, (tool for tool in shown if isinstance(tool, Tool)))
        for built_in in [*passed, *(tool.data for tool in shown if isinstance(tool, Opaque))]:
            # It is sent as a dated type, and expands into a definition that is not public.
            dated = str(built_in.get("type") or next(iter(built_in), "empty"))[:60]
            is_sized = (kind := dated.rpartition("_")[0]) in _SIZED_BUILT_INS
            tally.add(f"built_in_{kind}", is_sized)
            allow(tally, "sized_built_in" if is_sized else "unsized_built_in", kind=dated)

    def tally_tool(self, tally: Tally, tool: Tool) -> None:
        tally.add("tool")
        _tally_definition(tally, _definition(tool))
        # A schema is counted whole, so a keyword that no recording shows can only cost less.
        tally.widen(below=unrecorded_size(tool.parameters, "claude") / 2)

    def tally_framing(self, tally: Tally, request: Request) -> None:
        messages, generation = request.messages, GENERATIONS.of(tally.target)
        tally.frame("request")
        if messages:
            tally.frame("assistant_first", messages[0].role == "assistant")
            tally.frame("prefill", messages[-1].role == "assistant")
        if _CITES in _MARKS.map(_mark, messages):
            _tally_hidden_prompt(tally, "citations")
        if form := shown_schema(request):
            tally.frame("response_schema", generation.prose_growth)
            tally.text(json.dumps(form.schema, indent=2))
            tally.widen(below=unrecorded_size(form.schema, "claude") / 2)
            allow(tally, "forced_tool_preamble", generation.schema_as_tool)
        _tally_thinking_prompt(tally, request)
        if isinstance(_model_field(request, tally.target, "output_config.task_budget"), dict):
            _tally_hidden_prompt(tally, "task_budget")
        for name in ("container", "context_management", "mcp_servers"):
            if _model_field(request, tally.target, name):
                allow(tally, "server_setting", setting=name)

    def tally_message(self, tally: Tally, message: Message) -> None:
        if own(message, ANTHROPIC).get("clear_at") == "next_user_message":
            if not tally.current_turn:
                return
            tally.widen(below=utf8_length(message.text))  # tool results clear it too
        tally.frame(f"{message.role}_message")
        allow(tally, "block_edge", len(message.content))
        blocks, calls = joined(message.content), message.tool_calls
        self.tally_each(tally, blocks)
        tally.frame("tool_turn", bool(calls))
        if len(calls) > 1:
            # Parallel results are each wrapped and named. That is charged to the calls, which hold the names.
            tally.frame("parallel_result", len(calls))
            for call in calls:
                tally.text(call.name)
        tally.frame("content_after_results", 0 < len(message.tool_results) < len(blocks))

    def tally_call(self, tally: Tally, call: ToolCall) -> None:
        _tally_invocation(tally, call.name, call.arguments)
        tally.text(unparsed_arguments(call))
        allow(tally, "call_edges")

    def tally_result(self, tally: Tally, result: ToolResult) -> None:
        tally.frame("failed_result", result.is_error)
        blocks = joined(result.content)
        # The provider puts a remark of its own in place of an empty result.
        tally.frame("empty_result", all(isinstance(block, Text) and not block.text for block in blocks))
        for block in blocks:
            if isinstance(block, Document):
                _tally_document(tally, block, in_result=True)
            else:
                self.tally_block(tally, block)
        if any(isinstance(block, Image) for block in blocks):
            tally.frame("result_with_image")
            tally.frame("text_beside_image", sum(isinstance(block, Text) for block in blocks))

    def tally_reasoning(self, tally: Tally, reasoning: Reasoning) -> None:
        """Returned thinking costs its full length, even where the visible text is only a summary of it."""
        if not (tally.setting.keeps_earlier_thinking or keeps_reasoning(tally)):
            return
        tally.frame("reasoning")
        tally.frame("interleaved_tags", tally.setting.interleaves)
        signature, visible = reasoning.signature or "", utf8_length(reasoning.text)
        sealed = sealed_bytes(signature)
        is_whole = sealed is not None and 0 < sealed <= visible
        if reasoning.tokens is not None and not is_whole:
            tally.tokens(reasoning.tokens, low=max(0, reasoning.tokens - _MARKUP_IN_USAGE))
            return
        tally.text(reasoning.text)
        whole = len(signature) * 3 / 4 if sealed is None else sealed
        if (hidden := (whole - visible) / GENERATIONS.of(tally.target).thinking_bytes) > 0:
            unread = "unread_thinking_token_beside_text" if visible else "unread_thinking_token"
            allow(tally, unread if sealed is None else "sealed_thinking_token", hidden)

    def tally_media(self, tally: Tally, media: Media) -> None:
        if isinstance(media, Image):
            limits = GENERATIONS.of(tally.target).image_limits
            tally.add("image")
            if size := media.data and image_size(media.data):
                tally.tokens(_image_patches(max(size), min(size), *limits))
            else:
                allow_for_unseen(tally, media, (_USUAL_PATCHES, 1, limits[1]))
        elif isinstance(media, Document):
            _tally_document(tally, media, in_result=False)
        else:
            super().tally_media(tally, media)

    def tally_opaque(self, tally: Tally, part: Opaque) -> None:
        match part.data:
            case {"type": "tool_reference" | "tool_addition" | "tool_search_tool_result" as kind}:
                tally.frame("tool_addition", kind == "tool_addition")
                _tally_references(tally, part.data)
            case {"type": "server_tool_use" | "mcp_tool_use", "name": str(name), "input": dict(arguments)}:
                tally.frame("tool_turn")
                _tally_invocation(tally, name, arguments)
            case {"type": "web_search_tool_result", "content": list(pages)}:
                allow_for_opaque(tally, part)
                # Each page is base64, and taken to be prose of four bytes a token.
                size = sum(len(str(dict_or_empty(page).get("encrypted_content", ""))) for page in pages)
                tokens = size * 3 / 4 / 4 * GENERATIONS.of(tally.target).prose_growth
                allow(tally, "encrypted_page_token", tokens)
            case {"type": "compaction", "content": str(summary)}:
                tally.text(summary)
                allow(tally, "compaction")
            case _ if source := _source_of(part):
                _tally_source(tally, source)
            case _ if part.data.get("type") != "compaction":  # one that failed has no summary, and is ignored
                allow_for_opaque(tally, part)


def _mark(message: Message) -> int:
    """What a message holds that changes the cost of others."""
    for block in message.content:
        if isinstance(block, Opaque) and block.data.get("type") == "compaction" and block.data.get("content"):
            return _COMPACTS
    if any(map(_is_cited, message.content)):
        return _CITES
    first = message.content[0] if message.content else None
    if isinstance(first, Reasoning):
        return _THINKS
    return _ANSWERS_CALLS if isinstance(first, ToolResult) else _PLAIN


# --- Hidden prompts ---


def _model_field(request: Request, target: Target, path: str) -> Any:
    """A field of Anthropic's request that the neutral request has no name for."""
    if target.format == BEDROCK:
        return value_at(own(request, BEDROCK), f"additionalModelRequestFields.{path}")
    return value_at(own(request, ANTHROPIC), path)


def _tally_hidden_prompt(tally: Tally, name: str) -> None:
    """The prompt that a rarely used setting adds, whose size is not documented and differs among models."""
    growth = GENERATIONS.of(tally.target).prose_growth
    tally.frame(name, growth)
    allow(tally, "hidden_prompt", growth)


def _tally_preamble(tally: Tally, request: Request) -> None:
    mode = "forced" if choice_of(request) == "required" else "auto"
    tally.add(f"preamble_{mode}")
    if mode == "forced" and request.tool_choice and request.tool_choice.names:
        tally.add("named_choice")
        tally.text(request.tool_choice.names[0])
    if request.parallel_tool_calls is False:
        _tally_hidden_prompt(tally, f"serial_{mode}_{GENERATIONS.of(tally.target).preamble}")
    if any(map(_is_deferred, request.tools)):
        _tally_hidden_prompt(tally, "deferred_tools")


def _tally_thinking_prompt(tally: Tally, request: Request) -> None:
    target, thinking = tally.target, request.thinking
    # OpenRouter has a `reasoning` field of its own, and a variant of some ids that always thinks.
    asked = dict_or_empty(own(request, CHAT).get("reasoning"))
    is_asked = asked and asked.get("enabled") is not False and asked.get("effort") != "none"
    is_on = thinking.enabled if thinking else is_asked or target.model_id.endswith(":thinking")
    if not is_on or choice_of(request) == "required":
        return
    # A gateway turns a level of effort into a budget, for a model that takes nothing else.
    has_budget = target.info.traits.thinking == "budget" or (thinking and thinking.budget_tokens)
    tally.frame("thinking_budget" if has_budget else "adaptive_thinking")
    if has_budget and request.tools and GENERATIONS.of(target).interleaved_beta:
        betas = str([_model_field(request, target, name) for name in ("betas", "anthropic_beta")])
        tally.frame("interleaved_thinking", "interleaved-thinking" in betas)
        allow(tally, "interleaving_prompt", "interleaved-thinking" not in betas)


# --- Tools ---

_SIZED_BUILT_INS = ("bash", "browser_toolset", "computer", "computer_toolset", "memory", "text_editor")


def _is_deferred(tool: Tool | Opaque) -> bool:
    return bool((own(tool, ANTHROPIC) if isinstance(tool, Tool) else tool.data).get("defer_loading"))


def _definition(tool: Tool) -> str:
    """The schema is shown whole, references unresolved, with everything beyond ASCII escaped."""
    shown = definition_of(tool, input_examples=own(tool, ANTHROPIC).get("input_examples"))
    return f"<function>{json.dumps(shown, sort_keys=True)}</function>"


def _tally_definition(tally: Tally, text: str) -> None:
    tally.text(text)
    tally.widen(below=GENERATIONS.of(tally.target).escape_margin * text.count("\\u"))


def _tally_invocation(tally: Tally, name: str, arguments: JsonObject) -> None:
    texts = {key: argument_text(value) for key, value in arguments.items()}
    parameters = "".join(f'<parameter name="{key}">{text}</parameter>\n' for key, text in texts.items())
    tally.text(f'<invoke name="{name}">\n{parameters}</invoke>')
    allow(tally, "call_element", 1 + len(arguments))


def _tally_references(tally: Tally, value: object) -> None:
    """Each reference, at any depth in a block, is replaced by the definition of the tool that it names."""
    match value:
        case {"type": "tool_reference", **fields}:
            tally.add("tool_reference")
            if text := dict(tally.setting.deferred).get(str(fields.get("tool_name") or fields.get("name"))):
                _tally_definition(tally, text)
            else:
                allow(tally, "unseen_definition")
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                _tally_references(tally, item)


# --- Images, documents and search results ---

_PATCH_PIXELS, _USUAL_PATCHES = 28, 1_568
# The documented size above which an image used to be shrunk. A PDF's pages are still drawn at it.
_PAGE_PIXELS, _PAGE_SIDE = 1_150_000, 1_568
# Assumed: how far the provider's reading of a file's text may be from ours.
_EXTRACTION_MARGIN = 0.15
# No window holds as many pages, so listing the text of more would only take time.
_MAX_LISTED_PAGES = 2_000
_SENTENCE_BREAK = r"[.!?]\s+(?=\S)|[。！？](?=.)"


def _image_patches(long: int, short: int, max_side: int, max_patches: int) -> int:
    """The patches of the largest copy of an image that is within both limits."""

    def patches_at(side: int) -> int:
        return _patches(side, max(1, round(side * short / long)))

    return patches_at(bisect_right(range(1, min(long, max_side) + 1), max_patches, key=patches_at))


def _patches(width: float, height: float) -> int:
    return math.ceil(width / _PATCH_PIXELS) * math.ceil(height / _PATCH_PIXELS)


def _page_patches(width: float, height: float) -> int:
    shape = max(width, height) / min(width, height)
    long = min(math.sqrt(_PAGE_PIXELS * shape), _PAGE_SIDE)
    return _patches(long, max(1, long / shape))


def _tally_document(tally: Tally, document: Document, *, in_result: bool) -> None:
    fields = own(document, tally.target.format)
    cited = _enables_citations(fields)
    # Without citations, Converse turns the file into text by itself.
    converted = tally.target.format == BEDROCK and not cited
    _tally_heading(tally, document.name, fields.get("context"))
    tally.add("converted_document", converted)

    data, texts, margin = document.data, list[str](), 0.0
    if data is not None and (pdf := read_pdf(data)):
        listed = min(pdf.pages, _MAX_LISTED_PAGES)
        texts = [pdf.page_texts[page * len(pdf.page_texts) // listed] for page in range(listed)]
        patches = sum(_page_patches(*size) for size in pdf.page_sizes) * pdf.scale
        if not converted:
            tally.add("pdf_page", pdf.pages)
            allow(tally, "drawn_page_patch", patches)
        elif in_result or not GENERATIONS.of(tally.target).converse_draws_pages:
            allow(tally, "undrawn_page_patch", patches)
        else:
            # Converse documents text alone, yet has charged for pictures. The constant is the share charged.
            tally.add("converted_page_patch", patches)
        # Converse has been seen to charge nothing for a PDF in a tool result.
        margin = (1.2 if converted and in_result else _EXTRACTION_MARGIN) + pdf.sampling_error
        note_estimate(tally, "PDF", "pages and text")
    elif data is not None and (text := document_text(data, document.media_type)) is not None:
        texts = [text]
        if not (document.media_type or "text/").startswith("text/"):
            margin = 1  # tables may be spelled out with as much markup as they hold text
            note_estimate(tally, "document", "text")
    else:
        allow_for_unseen(tally, document)
    tally.widen(margin * sum(map(len, texts)) / 3)
    for text in texts:
        tally.text(text)
    if cited:
        # A document that may be cited is cut into sentences, each with a label.
        sentences = {text: len(re.findall(_SENTENCE_BREAK, text)) + 1 for text in set(texts)}
        tally.add("chunk_break", max(0, sum(sentences[text] for text in texts) - 1))


def _tally_heading(tally: Tally, title: object, *details: object) -> None:
    tally.add("document")
    for line in (title, *details):
        if line and isinstance(line, str):
            tally.add("document_label")
            tally.text(line)


def _tally_source(tally: Tally, source: JsonObject) -> None:
    """A search result, or a document given as blocks. Each block is cited whole."""
    origin = source.get("source")
    _tally_heading(tally, source.get("title") or source.get("name"), origin, source.get("context"))
    content = (origin if isinstance(origin, dict) else source).get("content")
    chunks = content if isinstance(content, list) and content else [content]
    if _enables_citations(source):
        tally.add("chunk_break", len(chunks) - 1)
    for chunk in chunks:
        match chunk:
            case str(text) | {"text": str(text)}:
                tally.text(text)
            case {"type": "image"}:
                allow_for_unseen(tally, Image(b""))
            case _:
                tally.json(chunk)


def _source_of(part: Opaque) -> JsonObject:
    """The fields of a block that `_tally_source` prices, in either format's spelling. Otherwise empty."""
    if part.data.get("type") in ("search_result", "document"):
        return part.data
    return dict_or_empty(part.data.get("searchResult") or part.data.get("document"))


def _is_cited(block: Block | Json) -> bool:
    if isinstance(block, ToolResult):
        return any(map(_is_cited, block.content))
    if isinstance(block, Document):
        return any(map(_enables_citations, block.extras.values()))
    return isinstance(block, Opaque) and _enables_citations(_source_of(block))


def _enables_citations(fields: Any) -> bool:
    return value_at(fields, "citations.enabled") is True


FAMILY = Claude("claude", GENERATIONS)

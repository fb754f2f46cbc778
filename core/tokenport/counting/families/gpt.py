"""How OpenAI's hosted models turn a request into tokens.

Chat Completions reports the whole prompt. Responses leaves out part of what the server adds for tools, so
the two have constants of their own for it. Any other format is counted like Responses. `notations.py`
writes schemas as the model reads them, and what differs between models is in `gpt.toml`.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tokenport.counting.allowances import allow, allow_for_file, allow_for_opaque, allow_for_unseen
from tokenport.counting.families.generations import FamilyGeneration, LearnedFamily, rule_book
from tokenport.counting.families.notations import comment, declare, joined, pruned, unrecorded_size
from tokenport.counting.family import Profile, parsed_if_json, shown_schema, unparsed_arguments
from tokenport.counting.media import Pdf, document_sample, duration, image_size, read_pdf
from tokenport.counting.tally import Tally
from tokenport.counting.text.vocabularies import O200K
from tokenport.errors import InputError
from tokenport.formats.fields import Fields
from tokenport.formats.openai.responses import is_part, read_part
from tokenport.json_values import compact_json, dict_or_empty, list_or_empty, value_at, without
from tokenport.messages import Audio, Block, Document, Image, Json, JsonObject, Media, Opaque, Target
from tokenport.messages.blocks import Reasoning, Text, ToolCall, ToolResult, arguments_text, text_of
from tokenport.messages.request import CHAT, RESPONSES, Message, Request, Tool, own, spelling


@dataclass(frozen=True, kw_only=True)
class GptGeneration(FamilyGeneration):
    line: str
    variant: str = ""
    release: str = ""
    host: str = ""
    """The names of scopes in `gpt.toml` are made from these four fields."""
    api: str
    """`Chat` or `Responses`: the API by which the request reaches the model, whatever its format."""
    message_margin: float
    """How far each message after the first two may be off. The framing of a short prompt is known exactly."""
    schema_margin: float = 0
    """The share of the tools' declarations that the model may not be shown."""
    images: Mapping[str, Any]
    reasons: bool = False
    """The model opens its own reply, so the prompt does not end with a recipient or a type."""
    channels: bool = False
    """Each of the model's messages says whether it is reasoning, commentary or the answer."""
    tool_sections: bool = False
    """Tools are declared under headings and after a guide, rather than in a TypeScript namespace."""
    rounds_reasoning: bool = True
    """Reported reasoning may be rounded down."""
    keeps_interrupted_reasoning: bool = False
    """Reasoning stays in the prompt until the model has answered, even if the user speaks before that."""
    parallel_items: bool = False
    """In Responses, calls that are made together share a wrapper, and each has a shorter header."""


GENERATIONS = rule_book(GptGeneration, "gpt")


class Setting(NamedTuple):
    keeps_all_reasoning: bool
    answer_type: str | None
    """Chat labels each earlier answer with the name of the response schema."""


def _in_chat(target: Target) -> bool:
    return GENERATIONS.of(target).api == "Chat"


# Some models report their reasoning rounded down to a multiple of this.
_REASONING_STEP = 64
# Assumed, in tokens, for reasoning that only the server holds.
_USUAL_REASONING, _LONG_REASONING = 250, 5_000
_ITEM_LABELS = ("type", "id", "call_id", "status", "created_by")
_CLIENT_CALLS = ("custom_tool_call", "apply_patch_call", "shell_call", "local_shell_call", "computer_call")


class Gpt(LearnedFamily):
    """Lists a request as the messages of Chat Completions, or as the items of Responses."""

    def profile(self, target: Target) -> Profile:
        keeps = GENERATIONS.of(target).keeps_interrupted_reasoning
        return replace(super().profile(target), turn_start=_after_latest_answer if keeps else latest_prompt)

    def setting(self, request: Request, target: Target) -> Setting:
        kept = value_at(own(request, RESPONSES), "reasoning.context")
        if kept not in ("all_turns", "current_turn"):
            kept = target.info.traits.reasoning_kept
        form = shown_schema(request) if _in_chat(target) else None
        return Setting(kept == "all_turns", (form.name or "response") if form else None)

    def tally_system(self, tally: Tally, request: Request) -> None:
        if request.system:
            # In Chat, the tools and the response schema follow in the same message.
            continues = _in_chat(tally.target) and (request.tools or shown_schema(request))
            tally.frame("message")
            self.tally_each(tally, joined([*request.system, Text("\n\n" if continues else "")]))

    def tally_tools(self, tally: Tally, request: Request) -> None:
        if not request.tools:
            return
        is_chat, generation = _in_chat(tally.target), GENERATIONS.of(tally.target)
        is_serial = request.parallel_tool_calls is False
        _tally_definitions(tally, request.tools)
        allow(tally, "declarations")
        tally.frame("tools_without_system", is_chat and not request.system)
        if generation.tool_sections:
            # A paragraph on how to call tools comes first. Responses reports it only if calls must be serial.
            tally.add("tool_sections")
            tally.add("tool_guide", is_chat or is_serial)
            allow(tally, "unknown_tool_guide", tally.target.format not in (CHAT, RESPONSES))
        else:
            tally.add("chat_namespace" if is_chat else "responses_namespace")
        if (generation.reasons and not generation.tool_sections) or (is_serial and not is_chat):
            allow(tally, "rare_preamble")

    def tally_tool(self, tally: Tally, tool: Tool) -> None:
        _tally_declarations(tally, _declare(tally, tool))

    def tally_framing(self, tally: Tally, request: Request) -> None:
        is_chat, generation = _in_chat(tally.target), GENERATIONS.of(tally.target)
        tally.frame("request")
        tally.widen(int(max(0, len(request.messages) - 2) * generation.message_margin))
        if form := shown_schema(request):
            heading = f"# Response Formats\n\n## {form.name or 'response'}\n\n{comment(form.description)}"
            tally.text(heading + compact_json(pruned(form.schema)))
            tally.widen(unrecorded_size(form.schema, "gpt-response") / 2)  # it may be shown, or left out
            if is_chat and not request.tools:
                tally.frame("message", not request.system)
                _tally_label(tally, "answer_type", None if generation.reasons else tally.setting.answer_type)
            else:
                tally.frame("schema")
        if request.tool_choice and request.tool_choice.mode == "required" and not generation.reasons:
            # The prompt opens the reply with the tool's name, where only one can be called.
            offered = [] if is_chat else [tool.name for tool in request.tools if isinstance(tool, Tool)]
            if len(names := request.tool_choice.names or offered) == 1:
                _tally_label(tally, "forced_call", f"functions.{names[0]}")

    def tally_message(self, tally: Tally, message: Message) -> None:
        """In Chat, a message's content, its calls and its results each reach the model as a message."""
        if not _in_chat(tally.target):
            self._tally_items(tally, message)
            return
        calls, results, extras = message.tool_calls, message.tool_results, own(message, CHAT)
        parts = [block for block in message.content if isinstance(block, Text | Media | Opaque)]
        if not (calls or results) or any(not isinstance(block, Text) or block.text for block in parts):
            self._tally_content(tally, message, parts)
        if len(calls) > 1:
            _tally_parallel_calls(tally, calls)
        else:
            self.tally_each(tally, calls)
        if len(results) > 1:
            # Their wrapper answers with one JSON list, spaced and escaped to ASCII, which can cost far more.
            tally.frame("message")
            tally.text(f"[{', '.join(map(_as_list_item, results))}]")
            blocks = (block for result in results for block in result.content)
            self.tally_each(tally, (block for block in blocks if isinstance(block, Media | Opaque)))
        else:
            self.tally_each(tally, results)
        _tally_label(tally, "name", extras.get("name"))
        if extras.get("audio"):
            allow(tally, "stored_item", what="an earlier spoken reply")

    def _tally_items(self, tally: Tally, message: Message) -> None:
        """In Responses, a run of texts and files is a message, and each other block an item of its own."""
        parts: list[Block] = []
        for block in message.content:
            if parts and (not is_part(block) or spelling(block, RESPONSES, "item") is not None):
                self._tally_content(tally, message, parts)
                parts = []
            if is_part(block):
                parts.append(block)
            else:
                self.tally_block(tally, block)
        if parts:
            self._tally_content(tally, message, parts)

        calls = message.tool_calls
        if len(calls) > 1 and GENERATIONS.of(tally.target).parallel_items:
            tally.frame("parallel_items")
            tally.frame("parallel_item", len(calls))
        elif len(calls) == 1 and "id" in own(calls[0], RESPONSES):
            # The server finds the call by its id, and usually restores a longer header.
            tally.frame("stored_call")
            allow(tally, "restored_header")

    def _tally_content(self, tally: Tally, message: Message, parts: Sequence[Block]) -> None:
        tally.frame("message")
        if message.role == "assistant":
            if GENERATIONS.of(tally.target).channels:
                tally.frame("channel")
                tally.tokens(1 if message.tool_calls else 0)  # `commentary` is one token longer than `final`
            _tally_label(tally, "answer_type", tally.setting.answer_type)
        self.tally_each(tally, joined(parts))

    def tally_block(self, tally: Tally, block: Block | Json) -> None:
        # JSON reaches the model as text, with any spaces that a framework wrote.
        super().tally_block(tally, Text(text_of(block)) if isinstance(block, Json) else block)

    def tally_call(self, tally: Tally, call: ToolCall) -> None:
        _tally_call_header(tally, call.name, own(call, RESPONSES).get("namespace"))
        if spelling(call, CHAT, "custom"):
            tally.text(str(call.arguments.get("input", "")))
        else:  # the server parses the arguments and writes them again, so their spaces are free
            tally.text(compact_json(call.arguments) if call.arguments else arguments_text(call))

    def tally_result(self, tally: Tally, result: ToolResult) -> None:
        tally.frame("message")
        if result.name is None:
            allow(tally, "unknown_tool_name")
        else:
            tally.text(result.name if _in_chat(tally.target) else f"functions.{result.name}")
        self.tally_each(tally, joined(result.content))

    def tally_reasoning(self, tally: Tally, reasoning: Reasoning) -> None:
        if _in_chat(tally.target) or not (tally.current_turn or tally.setting.keeps_all_reasoning):
            return
        if (tokens := reasoning.tokens) is not None:
            rounded = tokens % _REASONING_STEP == 0 and GENERATIONS.of(tally.target).rounds_reasoning
            unreported = _REASONING_STEP if rounded else 0
            tally.frame("reported_reasoning")
            tally.tokens(tokens + unreported / 2, low=tokens - 4, high=tokens + unreported + 4)
        elif reasoning.signature:
            _tally_encrypted(tally, reasoning.signature)
        else:
            # A summary is shorter than the reasoning that the server puts in its place.
            summary = len(reasoning.text) // 4
            tally.tokens(max(_USUAL_REASONING, 2 * summary), low=0, high=_LONG_REASONING + 10 * summary)
            allow(tally, "estimated_reasoning")

    def tally_opaque(self, tally: Tally, part: Opaque) -> None:
        """An item of the Responses format that has no neutral block."""
        data = part.data
        match data.get("type"):
            case "additional_tools" | "tool_search_output":
                tally.add("tool_guide")
                tally.frame("added_tools")
                allow(tally, "added_tools_heading")
                _tally_definitions(tally, (Opaque(part.format, entry) for entry in _entries_in(data)))
            case "compaction" if isinstance(content := data.get("encrypted_content"), str):
                _tally_encrypted(tally, content)
            case "item_reference" | None if "id" in data:
                allow(tally, "stored_item", what="a referenced item")
            case str(kind) if kind in _CLIENT_CALLS:
                _tally_call_header(tally, data.get("name", kind), data.get("namespace"))
                tally.frame("freeform_call")
                self._tally_values(tally, without(data, "name", *_ITEM_LABELS).values())
            case str(kind) if kind.removesuffix("_output") in _CLIENT_CALLS:
                tally.frame("message")
                allow(tally, "unknown_tool_name")
                self._tally_values(tally, without(data, *_ITEM_LABELS).values())
            case _:
                allow_for_opaque(tally, part)

    def _tally_values(self, tally: Tally, values: Iterable[object]) -> None:
        """What a custom, shell, patch or computer tool was given or gave back. Its layout is not public."""
        for value in values:
            if isinstance(value, list):
                self._tally_values(tally, value)
            elif isinstance(value, dict) and (part := _as_part(value)):
                self.tally_block(tally, part)
            elif isinstance(value, dict):
                allow(tally, "freeform_key", len(value))
                self._tally_values(tally, value.values())
            elif value is not None:
                tally.text(value if isinstance(value, str) else compact_json(value))

    def tally_media(self, tally: Tally, media: Media) -> None:
        data, media_type = media.data, media.media_type or ""
        is_sheet = any(kind in media_type for kind in _SPREADSHEET_TYPES)
        if isinstance(media, Image):
            _tally_image(tally, media)
        elif data and isinstance(media, Audio) and (seconds := duration(data)):
            tally.add("audio")
            tally.tokens(math.floor(seconds * _AUDIO_TOKENS_PER_SECOND))
            allow(tally, "audio_clip")
        elif data and isinstance(media, Document) and (pdf := read_pdf(data)):
            _tally_pdf(tally, pdf, media.detail)
        elif data and is_sheet and (sample := document_sample(data)):
            _tally_document(tally, sample[0], media_type, is_sheet)  # only its start is read anyway
        elif text := allow_for_file(tally, media):
            _tally_document(tally, text, media_type, is_sheet)


# --- Turns, calls and reasoning ---

# Encrypted reasoning is mostly envelope up to the first length, so a shorter one is no cheaper. Too little
# was recorded past the second to learn a rate, so there the rate is assumed.
_SHORTEST_ENCRYPTED, _LONG_ENCRYPTED = 1_000, 4_000
_ENCRYPTED_CHARACTERS_PER_TOKEN = 6


def latest_prompt(messages: Sequence[Message]) -> int:
    """Any user text or file starts a turn, even beside tool results. A shell tool's output does not."""
    for index in range(len(messages) - 1, 0, -1):
        if messages[index].role == "user" and any(map(is_part, messages[index].content)):
            return index
    return 0


def _after_latest_answer(messages: Sequence[Message]) -> int:
    """Only the model's final answer ends a turn. A user who speaks after a tool's output does not."""
    for index in range(len(messages) - 1, 0, -1):
        match messages[index - 1]:
            case Message(role="assistant", content=[*_, Text() as last]):
                if dict_or_empty(spelling(last, RESPONSES, "item")).get("phase") != "commentary":
                    return index
    return 0


def _tally_label(tally: Tally, constant: str, label: object) -> None:
    """A name in a message's header, such as its speaker's, if it has one."""
    if isinstance(label, str):
        tally.frame(constant)
        tally.text(label)


def _tally_call_header(tally: Tally, name: object, namespace: object = None) -> None:
    tally.frame("chat_call" if _in_chat(tally.target) else "responses_call")
    tally.text(f"{namespace or 'functions'}.{name}")


def _tally_parallel_calls(tally: Tally, calls: Sequence[ToolCall]) -> None:
    """Chat shows calls made together as one call to a wrapper."""
    uses = [{"recipient_name": f"functions.{call.name}", "parameters": call.arguments} for call in calls]
    tally.frame("chat_call")
    tally.frame("parallel_wrapper")
    tally.json({"tool_uses": uses})
    for call in calls:
        tally.text(unparsed_arguments(call))


def _as_list_item(result: ToolResult) -> str:
    text = "".join(text_of(part) for part in result.content if isinstance(part, Text | Json))
    return json.dumps(parsed_if_json(text))


def _tally_encrypted(tally: Tally, content: str) -> None:
    length = max(len(content), _SHORTEST_ENCRYPTED)
    tally.add("encrypted")
    tally.add("encrypted_kilobyte", min(length, _LONG_ENCRYPTED) / 1000)
    later = max(length - _LONG_ENCRYPTED, 0) / _ENCRYPTED_CHARACTERS_PER_TOKEN
    body = (length - _SHORTEST_ENCRYPTED) / _ENCRYPTED_CHARACTERS_PER_TOKEN
    tally.tokens(later, low=later - body / 4, high=later + body / 3 + 40)
    allow(tally, "estimated_reasoning")


def _as_part(value: JsonObject) -> Text | Media | None:
    if value.get("type") == "computer_screenshot":
        value = {"detail": "original", **value, "type": "input_image"}
    try:
        part = read_part(Fields(value))
    except InputError:
        return None
    return None if isinstance(part, Opaque) else part


# --- Tools ---

_CHARACTERS_PER_TOKEN = 3  # for margins alone


def _entries_in(holder: JsonObject) -> Iterable[JsonObject]:
    return map(dict_or_empty, list_or_empty(holder.get("tools")))


def _tally_definitions(tally: Tally, tools: Iterable[Tool | Opaque]) -> None:
    functions = namespaces = ""
    for tool in tools:
        if isinstance(tool, Tool) or tool.data.get("type") in ("function", "custom"):
            functions += _declare(tally, tool if isinstance(tool, Tool) else tool.data)
        elif tool.data.get("type") == "namespace":
            members = "".join(_declare(tally, entry) for entry in _entries_in(tool.data))
            namespaces += _namespace(tally, tool.data.get("name"), members, tool.data.get("description"))
        else:
            allow_for_opaque(tally, tool)
    if declared := (functions and _namespace(tally, "functions", functions)) + namespaces:
        _tally_declarations(tally, f"# Tools\n\n{declared}")


def _tally_declarations(tally: Tally, text: str) -> None:
    # One text, because the end of a declaration and the start of the next merge into one token.
    tally.text(text := text.rstrip())
    tally.widen(below=GENERATIONS.of(tally.target).schema_margin * len(text) / _CHARACTERS_PER_TOKEN)


def _declare(tally: Tally, tool: Tool | JsonObject) -> str:
    """The TypeScript for a function, or for any entry of `tools` in Responses.

    The tally gets the range for what the server may write otherwise.
    """
    entry = {**own(tool, RESPONSES), **vars(tool)} if isinstance(tool, Tool) else tool
    if entry.get("type") == "custom":
        entry = dict_or_empty(entry.get("custom")) or entry
        grammar = dict_or_empty(entry.get("format"))
        rules = comment(dict_or_empty(grammar.get("grammar") or grammar).get("definition"))
        tally.add("grammar", bool(rules))
        text = f"{comment(entry.get('description'))}{rules}type {entry.get('name')} = (FREEFORM) => any;\n\n"
        uncertain, missing = len(rules), len(rules) // 4
    else:
        name, description = str(entry.get("name")), entry.get("description")
        text, uncertain, missing = declare(name, description, entry.get("parameters"), entry.get("strict"))
        if entry.get("output_schema"):
            tally.widen(above=len(compact_json(entry["output_schema"])) / _CHARACTERS_PER_TOKEN)
        if entry.get("defer_loading"):
            allow(tally, "deferred_token", len(text) / _CHARACTERS_PER_TOKEN)
            text = declare(name, description, None).text
            uncertain, missing = len(text), 0
    # Assumed: what the server may leave out may instead be a quarter longer, and the other way round.
    below, above = uncertain + missing / 4, missing + uncertain / 4
    tally.widen(below=below / _CHARACTERS_PER_TOKEN, above=above / _CHARACTERS_PER_TOKEN)
    return text


def _namespace(tally: Tally, name: object, functions: str, description: object = None) -> str:
    if GENERATIONS.of(tally.target).tool_sections:
        about = f"### Description\n{description}\n\n" if description else ""
        return f"## Namespace: {name}\n\n{about}### Tool definitions\n{functions}"
    return f"## {name}\n\n{comment(description)}namespace {name} {{\n\n{functions}}} // namespace {name}\n\n"


# --- Images, sound and documents ---

_AUDIO_TOKENS_PER_SECOND = 10
_SPREADSHEET_ROWS = 1_000
_SPREADSHEET_TYPES = ("csv", "tab-separated", "tsv", "spreadsheet", "excel")

# Assumed: the sizes of an image that cannot be seen, as typical, smallest and largest; the resolution of a
# page's picture; and how far OpenAI's reading of a document may differ from ours.
_UNSEEN_SIZES = ((1024, 1024), (1, 1), (4096, 3072), (2048, 768))
_PIXELS_PER_POINT = 96 / 72
_EXTRACTION_ERROR = 0.15
# A page's picture was charged alike on models whose images cost very differently.
_PAGE_PICTURE = {"tiles": (85, 170)}
_TILE, _PATCH = 512, 32

Size = tuple[int, int]


def _tally_image(tally: Tally, image: Image) -> None:
    rule = GENERATIONS.of(tally.target).images
    tally.add("patched_image", "patches" in rule)
    if size := image.data and image_size(image.data):
        tally.tokens(_image_tokens(rule, size, image.detail))
        tally.widen(2 if "patches" in rule else 0)  # the server may round another way
    else:
        usual, *others = (_image_tokens(rule, size, image.detail) for size in _UNSEEN_SIZES)
        allow_for_unseen(tally, image, (usual, min(others), max(others)))


def _tally_pdf(tally: Tally, pdf: Pdf, detail: str | None) -> None:
    tally.add("chat_pdf" if _in_chat(tally.target) else "responses_pdf")
    tally.tokens(tokens := O200K.count("\n".join(pdf.page_texts)) * pdf.scale)
    tally.widen(tokens * (_EXTRACTION_ERROR + pdf.sampling_error))
    allow(tally, "document_wrapper", kind="PDF", measure="pages and text")

    # The guide says that every page is also sent as a picture, but usage shows none for plain text or a
    # blank page, and for a drawing only in Chat. `high` allows for one everywhere, at the model's own price.
    rule = GENERATIONS.of(tally.target).images
    pictures = expected = most = 0
    pages = zip(pdf.page_sizes, pdf.page_has_image, pdf.page_has_drawing, strict=True)
    for (width, height), has_image, has_drawing in pages:
        size = (math.ceil(width * _PIXELS_PER_POINT), math.ceil(height * _PIXELS_PER_POINT))
        if has_image or (has_drawing and _in_chat(tally.target)):
            pictures += 1
            expected += _image_tokens(_PAGE_PICTURE, size, detail)
            size = (2 * size[0], 2 * size[1])
        most += max(_image_tokens(each, size, detail) for each in (rule, _PAGE_PICTURE))
    tally.add("page_picture", pictures * pdf.scale)
    tally.tokens(expected * pdf.scale, low=0, high=most * pdf.scale)


def _tally_document(tally: Tally, text: str, media_type: str, is_sheet: bool) -> None:
    tally.add("document")
    if is_sheet:
        rows = text.split("\n", _SPREADSHEET_ROWS)
        text, rest = "\n".join(rows[:_SPREADSHEET_ROWS]), "".join(rows[_SPREADSHEET_ROWS:])
        tally.add("spreadsheet")
        # The limit is for each sheet, and the server writes a summary of its own.
        tally.widen(above=len(rest) / 2 + 200)
    tally.text(text)
    tally.widen(0 if media_type == "text/plain" else len(text) / 4 * _EXTRACTION_ERROR)
    allow(tally, "document_wrapper", kind="document", measure="text")


def _image_tokens(rule: Mapping[str, Any], size: Size, detail: str | None) -> int:
    """`rule` is a generation's `images`."""
    if "tiles" in rule:
        base, per_tile = map(int, rule["tiles"])
        size = _shrunk(size, 2048, max(size))
        return base if detail == "low" else base + per_tile * _squares(_shrunk(size, 768, min(size)), _TILE)

    longest, most = rule.get(detail if detail in ("low", "high", "original") else "auto", rule["auto"])
    width, height = size = _shrunk(size, longest, max(size))
    if _squares(size, _PATCH) > most:
        scale = math.sqrt(most / (width * height))
        across, down = width * scale, height * scale
        # Shrink a little more, so that one side is a whole number of patches.
        shrink = min(max(1, math.floor(side + 1e-9)) / side for side in (across, down))
        size = (int(across * shrink * _PATCH + 1e-6), int(down * shrink * _PATCH + 1e-6))
    return math.ceil(float(min(_squares(size, _PATCH), most) * rule["patches"] / 100))


def _shrunk(size: Size, limit: int, side: int) -> Size:
    """Scale an image so that its `side` is within `limit`. It is never enlarged."""
    return size if side <= limit else (max(1, size[0] * limit // side), max(1, size[1] * limit // side))


def _squares(size: Size, side: int) -> int:
    return math.ceil(size[0] / side) * math.ceil(size[1] / side)


FAMILY = Gpt("gpt", GENERATIONS)

"""How Gemini models turn a request into tokens, on the Developer API, on Vertex and through gateways.

The sections after the family have the rules for tools, thinking and files. What differs between models and
platforms is in `gemini.toml`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from tokenport.counting.allowances import allow, allow_for_file, allow_for_unseen, note_estimate
from tokenport.counting.caps import large_parts_by_message
from tokenport.counting.families.gemini_schemas import camel_cased, python_function, simplify, unlabelled
from tokenport.counting.families.generations import FamilyGeneration, LearnedFamily, rule_book
from tokenport.counting.families.notations import tagged_json, unrecorded_size
from tokenport.counting.family import keeps_reasoning, unparsed_arguments
from tokenport.counting.media import Pdf, duration, has_audio_track, image_size, read_pdf
from tokenport.counting.reasoning import read_thought_signature
from tokenport.counting.tally import Tally
from tokenport.json_values import (
    compact_json,
    dict_or_empty,
    list_or_empty,
    spaced_json,
    value_at,
    whole_number,
)
from tokenport.messages import Audio, Document, Image, Json, JsonObject, Media, Opaque, Target, Video
from tokenport.messages.blocks import Part, Reasoning, Text, ToolCall, ToolResult, text_of
from tokenport.messages.request import GEMINI, Message, Request, Tool, own, spelling

# --- What differs between models and platforms ---


@dataclass(frozen=True, kw_only=True)
class GeminiGeneration(FamilyGeneration):
    dialect: str
    """How tools, calls and results are written: see the section on tools below."""
    counts_prompt: bool
    """Whether the count is of the prompt as the model reads it, or only of the request's fields."""
    thoughts_kept: str
    """Which turns' returned thinking is counted: `never`, `current_turn` or `all_turns`."""
    signatures_counted: str
    """Which signatures cost their thinking: `all`, those of a `streamed` reply, or `bare` ones.

    A bare signature is not a list of encrypted pieces: see `ThoughtSignature.pieces`.
    """
    thoughts_may_be_free: bool = False
    """The server may not count returned thinking: it depends on streaming, which a count cannot know."""
    patch_grid: bool
    """A picture is a grid of patches within a budget, rather than tiles."""
    crops: bool = False
    """A large picture adds a tile for each crop, unless the request sets a resolution."""
    result_pdf_as_image: bool = True
    """A PDF in a tool result gets an image's budget of patches."""
    audio_rate: int
    """Tokens a second. 0 where whole seconds are charged, at a learned rate."""
    upstreams: tuple[tuple[str, str], ...] = ()
    """For a gateway: its name for each platform that it routes to, and ours. The usual one comes first."""


GENERATIONS = rule_book(GeminiGeneration, "gemini")


class Setting(NamedTuple):
    resolution: str
    """The request's media resolution, such as `low`. Empty for the default."""
    generations: tuple[GeminiGeneration, ...]
    """The model's rules on each platform that may serve the request, the likeliest first."""
    several_files: bool
    """The request holds more than one image or document. Always `False` for a model that never crops."""


def _generation_of(tally: Tally) -> GeminiGeneration:
    return cast(Setting, tally.setting).generations[0]


def _platforms_for(request: Request, target: Target) -> Iterable[str]:
    """A gateway chooses among its upstreams, unless the request names those that it prefers."""
    if not (upstreams := dict(GENERATIONS.of(target).upstreams)):
        return [target.platform]
    routing = dict_or_empty(own(request, target.format).get("provider"))

    def named(key: str) -> list[str]:
        names = (str(each).partition("/")[0] for each in list_or_empty(routing.get(key)))
        return [upstreams[name] for name in names if name in upstreams]

    # As OpenRouter routes: first by `order` and then, unless fallbacks are off, to `only` or to any upstream.
    is_fixed = named("order") and routing.get("allow_fallbacks") is False
    tried = [*named("order"), *([] if is_fixed else named("only") or upstreams.values())]
    return [each for each in dict.fromkeys(tried) if each not in named("ignore")] or upstreams.values()


def _extra(holder: Part | Request, *path: str) -> JsonObject:
    """An object among the fields that only Gemini's format has, with camelCase keys. Empty if absent."""
    found: object = own(holder, GEMINI)
    for key in path:
        found = camel_cased(found).get(key)
    return camel_cased(found)


def _resolution_name(level: object) -> str:
    name = level.lower().removeprefix("media_resolution_") if isinstance(level, str) else ""
    return name if name in ("low", "medium", "high", "ultra_high") else ""


# --- The parts of a request ---

# For ranges only.
_FEWEST_BYTES_PER_TOKEN, _BYTES_PER_TOKEN, _MOST_BYTES_PER_TOKEN = 2.5, 4, 4.5


class Gemini(LearnedFamily):
    """Lists each part as the platform that is likeliest to serve the request counts it."""

    def setting(self, request: Request, target: Target) -> Setting:
        resolution = _resolution_name(_extra(request, "generationConfig").get("mediaResolution"))
        platforms = _platforms_for(request, target)
        generations = tuple(GENERATIONS.apply(target.info, each, target.format) for each in platforms)
        crops = any(generation.crops for generation in generations)
        files = (part for parts in large_parts_by_message(request) for part in parts) if crops else ()
        return Setting(resolution, generations, sum(isinstance(each, Image | Document) for each in files) > 1)

    def other_settings(self, setting: Any) -> Sequence[Setting]:
        return [setting._replace(generations=(other,)) for other in setting.generations[1:]]

    def tally_system(self, tally: Tally, request: Request) -> None:
        has_content = any(not isinstance(block, Text) or block.text for block in request.system)
        tally.frame("role", has_content and _generation_of(tally).counts_prompt)
        self.tally_each(tally, request.system)

    def tally_tools(self, tally: Tally, request: Request) -> None:
        self.tally_each(tally, request.tools)
        has_openapi = any(isinstance(tool, Tool) and _is_openapi(tally, tool) for tool in request.tools)
        tally.add("labelled_toolset", has_openapi and _generation_of(tally).dialect == "labelled_values")

    def tally_framing(self, tally: Tally, request: Request) -> None:
        tally.frame("request")
        # The Developer API enforces a schema while it decodes, so in its dialects a schema takes no room.
        schema, dialect = value_at(request, "response_schema.schema"), _generation_of(tally).dialect
        if schema and dialect == "labelled_values":
            tally.add("response_schema")
            tally.text(text := spaced_json(schema))
            tally.widen(below=len(text) / _BYTES_PER_TOKEN / 2, above=len(text) / _BYTES_PER_TOKEN)
        elif schema and dialect == "values" and _is_openapi(tally, request):
            _tally_leaves(tally, unlabelled(simplify(schema)), "schema_type")

    def tally_message(self, tally: Tally, message: Message) -> None:
        tally.frame("role", _generation_of(tally).counts_prompt)
        self.tally_each(tally, [block for block in message.content if not isinstance(block, Reasoning)])
        if thoughts := [block for block in message.content if isinstance(block, Reasoning)]:
            _tally_thoughts(tally, thoughts)

    def tally_tool(self, tally: Tally, tool: Tool) -> None:
        _tally_declaration(tally, tool)
        tally.widen(above=unrecorded_size(tool.parameters, "gemini") / 2)

    def tally_call(self, tally: Tally, call: ToolCall) -> None:
        _tally_exchange(tally, "call", call.name, call.arguments)
        tally.text(unparsed_arguments(call))

    def tally_result(self, tally: Tally, result: ToolResult) -> None:
        if tally.target.format != GEMINI:
            # A gateway wraps a result in an object of its own, or parses it, so that its punctuation is free.
            text = "".join(block.text for block in result.content if isinstance(block, Text))
            tally.widen(below=sum(map(text.count, '"{},:')))
            allow(tally, "gateway_result")
        _tally_exchange(tally, "response", result.name or "", _response(result))
        for block in result.content:
            if isinstance(block, Media):
                self.tally_media(tally, block, in_result=True)
            elif isinstance(block, Opaque):
                self.tally_opaque(tally, block)

    def tally_reasoning(self, tally: Tally, reasoning: Reasoning) -> None:
        _tally_thoughts(tally, [reasoning])

    def tally_media(self, tally: Tally, media: Media, *, in_result: bool = False) -> None:
        data, asked = media.data, _extra(media, "mediaResolution")
        resolution = _resolution_name(asked.get("level")) or tally.setting.resolution
        budget = _setting_number(asked.get("numTokens"))
        if isinstance(media, Image):
            _tally_image(tally, media, resolution, budget)
        elif isinstance(media, Video) and (seconds := _clip_seconds(media, "videoMetadata")):
            _tally_video(tally, media, seconds, resolution, budget)
        elif isinstance(media, Audio) and (seconds := _clip_seconds(media, "audioMetadata")):
            _tally_audio(tally, seconds)
            note_estimate(tally, "audio", "duration")
        elif isinstance(media, Document) and data and (pdf := read_pdf(data)):
            as_image = in_result and _generation_of(tally).result_pdf_as_image
            budgets = _IMAGE_BUDGETS if as_image else _PAGE_BUDGETS
            _tally_pdf(tally, _pages_asked_for(tally, media, pdf), resolution, budget or budgets[resolution])
        elif text := allow_for_file(tally, media):
            tally.text(text)
            if _extra(media, "spreadsheetMetadata"):
                # Never recorded: it may leave one cell, or add formulas and pictures.
                tally.widen(below=len(text), above=len(text) / 3 + _IMAGE_BUDGETS[""])

    def tally_opaque(self, tally: Tally, part: Opaque) -> None:
        match part.data:
            case {"executableCode": {"code": str(text)}} | {"codeExecutionResult": {"output": str(text)}}:
                tally.text(text)
                allow(tally, "code_fence")
            case _:
                super().tally_opaque(tally, part)


# --- Tools, calls and results, in four dialects ---
#
#                     Developer API   Vertex
#     up to 2.0       values          values
#     2.5             python          values
#     3 and later     tagged          labelled_values
#
# The Developer API counts the prompt that the model reads. In `python`, tools are Python functions, a call
# is a line of Python, and a result is JSON. `tagged` is the notation published for FunctionGemma.
#
# Vertex only adds up the request's fields. In `values`, names, keys and strings are tokenized one by one,
# without punctuation, and JSON Schema is passed over. In `labelled_values`, the names of a declaration's
# fields count too.

# Stands for a control token. A digit is one token that joins with nothing around it, so a whole
# declaration or result can go to the tokenizer as one text.
_CONTROL = "0"


def _tally_declaration(tally: Tally, tool: Tool) -> None:
    """A tool's definition. Vertex reads a schema of Gemini's own kind, but may pass over a JSON Schema."""
    dialect, extras, openapi = _generation_of(tally).dialect, _extra(tool), _is_openapi(tally, tool)
    response = simplify(extras.get("response") or extras.get("responseJsonSchema"))
    fields = {"description": tool.description, "parameters": simplify(tool.parameters), "response": response}
    declared: JsonObject = {key: value for key, value in fields.items() if value}
    has_json_schema = not openapi and tool.parameters and tool.parameters.get("properties")

    if dialect == "python":
        _tally_written(tally, tool, python_function(tool.name, declared))
    elif dialect == "tagged":
        tally.add("tags")
        _tally_written(tally, tool, f"declaration:{tool.name}{tagged_json(declared, _CONTROL)}")
    elif dialect == "labelled_values" and (openapi or has_json_schema):
        text, _ = _tally_leaves(tally, {"name": tool.name, **declared}, "number")
        if has_json_schema:  # one project recorded JSON Schema here
            tally.widen(len(text) / _BYTES_PER_TOKEN / 4)
        elif tally.target.format != GEMINI:  # through a gateway, the fields' names were not counted
            tally.widen(below=len(text) / _BYTES_PER_TOKEN / 2 + 4)
    else:
        schemas = [unlabelled(declared.get(key, {})) for key in ("parameters", "response") if openapi]
        _tally_leaves(tally, [tool.name, tool.description or [], schemas], "schema_type")
        if has_json_schema:
            as_python = python_function(tool.name, declared)
            allow(tally, "uncounted_schema_token", len(as_python) / _BYTES_PER_TOKEN)


def _tally_exchange(tally: Tally, kind: str, name: str, value: JsonObject) -> None:
    """List a `call` of the tool `name` with its arguments, or the tool's `response`."""
    if (dialect := _generation_of(tally).dialect) == "python" and kind == "call":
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


def _is_openapi(tally: Tally, holder: Tool | Request) -> bool:
    """Whether its schema is of Gemini's own kind, into which a gateway translates any JSON Schema."""
    return tally.target.format != GEMINI or bool(spelling(holder, GEMINI, "openapi_schema"))


def _tally_written(tally: Tally, tool: Tool, text: str) -> None:
    """References were seldom recorded, so `low` allows for each definition to be written only once."""
    tally.text(text)
    if '"$ref":' in (given := compact_json(tool.parameters)):
        repeated = len(text) * max(0, 1 - len(given) / len(compact_json(simplify(tool.parameters))))
        tally.widen(len(text) / _BYTES_PER_TOKEN / 4, below=repeated / _FEWEST_BYTES_PER_TOKEN)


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


def _response(result: ToolResult) -> JsonObject:
    """The one JSON object that a result reaches the model as."""
    parts = [block for block in result.content if isinstance(block, Text | Json)]
    if len(parts) == 1 and isinstance(parts[0], Json) and isinstance(parts[0].value, dict):
        return parts[0].value
    return {"output": "\n".join(map(text_of, parts))} if parts else {}


# --- Returned thinking ---
#
# A thought signature is the thinking itself, encrypted, so its length tells the thinking's. The visible
# text is only a summary, which the Developer API counts on top.

# Thinking opens in plain prose, which takes fewer tokens for its bytes than what follows.
_OPENING_BYTES = 256


def _tally_thoughts(tally: Tally, thoughts: Sequence[Reasoning]) -> None:
    """Tally all the reasoning of one message, as its reported size may sit on any of the blocks."""
    generation = _generation_of(tally)
    for thought in thoughts:
        if generation.counts_prompt:
            tally.text(thought.text)
        elif tally.current_turn:  # never recorded
            tally.widen(above=len(thought.text) / _FEWEST_BYTES_PER_TOKEN)

    read = (read_thought_signature(thought.signature) for thought in thoughts if thought.signature)
    signatures = [signature for signature in read if signature.text_bytes]
    if not signatures or not keeps_reasoning(tally, generation.thoughts_kept):
        return
    reported = [thought.tokens for thought in thoughts if thought.tokens is not None]
    text_bytes = sum(signature.text_bytes for signature in signatures)
    pieces = {signature.pieces for signature in signatures}
    if not {"all": True, "streamed": pieces != {1}, "bare": 0 in pieces}[generation.signatures_counted]:
        most = sum(reported) if reported else text_bytes / _FEWEST_BYTES_PER_TOKEN
        allow(tally, "uncounted_thought_token", most)
        return

    if reported:
        tally.tokens(sum(reported))
    else:
        opening = sum(min(signature.text_bytes, _OPENING_BYTES) for signature in signatures)
        tally.add("opening_thought_byte", opening)
        tally.add("thought_byte", text_bytes - opening)
        allow(tally, "estimated_reasoning")
    if generation.thoughts_may_be_free and (generation.counts_prompt or not tally.current_turn):
        tally.widen(below=sum(reported) if reported else text_bytes / _MOST_BYTES_PER_TOKEN)


# --- Images, PDFs, audio and video, by Google's documented rules ---

Size = tuple[float, float]

# From Gemini 3, a picture is a grid of patches within a budget, which the media resolution sets.
_IMAGE_BUDGETS = {"": 1_120, "low": 280, "medium": 560, "high": 1_120, "ultra_high": 2_240}
_PAGE_BUDGETS = {**_IMAGE_BUDGETS, "": 560}
_FRAME_BUDGETS = {"": 70, "low": 70, "medium": 70, "high": 280, "ultra_high": 280}

# Before that, it is one tile, and a large one may add a tile for each crop.
_TILE, _LOW_TILE = 258, 66
_LARGEST_UNCROPPED, _LARGEST_SIDE = 384, 3_072
_SMALLEST_CROP, _LARGEST_CROP = 256, 768
_MOST_CROPS, _MOST_PAGE_CROPS = 16, 6
_TIMESTAMP = 5

_USUAL_PHOTO, _USUAL_FRAME, _USUAL_LAYERS = (1_600, 1_200), (16, 9), "FRAMES AUDIO"
_ABSURD = 1e6  # as seconds, pages or tokens


def _setting_number(value: object) -> int:
    """A setting such as a page's number, or 0 if it is absent or makes no sense."""
    number = whole_number(value) or 0
    return number if number < _ABSURD else 0


def _tally_image(tally: Tally, image: Image, resolution: str, budget: int) -> None:
    size = image_size(image.data) if image.data else None
    if _generation_of(tally).patch_grid:
        budget = budget or _IMAGE_BUDGETS[resolution]
        tokens = _patches(size or _USUAL_PHOTO, budget)
        low, high = (tokens if size else 0.85 * budget), budget
    elif _may_crop(tally, resolution):
        tokens = _TILE * (1 + _crops(size or _USUAL_PHOTO))
        low, high = _TILE, (tokens if size else _TILE * (1 + _MOST_CROPS))
    else:
        tokens = low = high = _tile(resolution)
    if size:
        tally.tokens(tokens, low=low, high=high)
    else:
        allow_for_unseen(tally, image, (tokens, low, high))


def _pages_asked_for(tally: Tally, document: Media, pdf: Pdf) -> Pdf:
    metadata = _extra(document, "documentMetadata")
    first, last = (_setting_number(metadata.get(key)) for key in ("startPage", "endPage"))
    if metadata.get("contentLayers"):
        # Never recorded: the text may be charged, in place of pictures or beside them.
        tally.widen(below=_TILE * pdf.pages, above=sum(map(len, pdf.page_texts)) * pdf.scale / 2)
    return replace(pdf, pages=max(1, min(last or pdf.pages, pdf.pages) - (first or 1) + 1))


def _tally_pdf(tally: Tally, pdf: Pdf, resolution: str, budget: int) -> None:
    """Only the pictures of the pages count. The model also gets their text, for free."""
    if _generation_of(tally).patch_grid:
        tokens = pdf.scale * sum(_patches(size, budget) for size in pdf.page_sizes)
        tally.tokens(tokens, low=0.98 * tokens, high=budget * pdf.pages)
    else:
        tally.tokens(_tile(resolution) * pdf.pages, high=(_tile(resolution) + 2) * pdf.pages)
        if pdf.pages == 1 and _may_crop(tally, resolution):
            # A page beside another file was not cropped, but that was seldom recorded.
            tally.add("lone_page_crop", _TILE * (not tally.setting.several_files))
            tally.widen(above=_TILE * _MOST_PAGE_CROPS * tally.setting.several_files)
    note_estimate(tally, "PDF", "pages")


def _tally_audio(tally: Tally, seconds: float) -> None:
    if not (rate := _generation_of(tally).audio_rate):
        tally.add("whole_audio_second", math.ceil(seconds))
    else:
        tokens = math.ceil(seconds * rate)
        # An encoder pads a file with up to a tenth of a second that is not played.
        tally.tokens(tokens, low=tokens - 3, high=tokens + 1)


def _tally_video(tally: Tally, video: Video, seconds: float, resolution: str, budget: int) -> None:
    """The settings are those of google-genai 3.12. Only the offsets and `fps` have been recorded."""
    metadata, before = _extra(video, "videoMetadata"), tally.known_tokens
    layers = str(metadata.get("contentLayers") or _USUAL_LAYERS).upper().replace("UNSPECIFIED", _USUAL_LAYERS)
    if "FRAMES" in layers:
        fps = metadata.get("fps")
        frames = max(1, round(seconds * (fps if isinstance(fps, int | float) and 0 < fps <= 24 else 1)))
        most = frame = _tile(resolution) + _TIMESTAMP
        if _generation_of(tally).patch_grid:
            most = budget or _FRAME_BUDGETS[resolution]
            frame = _patches(_USUAL_FRAME, most)
        tally.tokens(frames * frame, low=0.9 * frame * (frames - 1), high=most * (frames + 1))
    has_audio = has_audio_track(video.data) if video.data else None
    if has_audio is not False and "AUDIO" in layers:
        _tally_audio(tally, seconds)
        tally.widen(below=0 if has_audio else 32 * seconds)
    allow(tally, "transcript_second", seconds if "TRANSCRIPT" in layers else 0)
    if str(_extra(video).get("mediaProcessing")).upper().endswith(("AGENTIC", "AUTO")):
        tally.widen(below=tally.known_tokens - before)  # the model may look only at the parts that it chooses
    note_estimate(tally, "video", "duration")


def _clip_seconds(media: Media, metadata: str) -> float | None:
    """The length of the part that is asked for. An end offset gives it even for a remote file."""
    clip = _extra(media, metadata)
    whole = duration(media.data) if media.data else None
    ends = [end for end in (whole, _offset(clip.get("endOffset"))) if end]
    start = _offset(clip.get("startOffset"))
    return min(ends) - start if ends and min(ends) > start else whole


def _offset(duration: object) -> float:
    try:
        seconds = float(str(duration).removesuffix("s"))
    except ValueError:
        return 0
    return seconds if 0 < seconds < _ABSURD else 0


def _patches(size: Size, budget: int) -> int:
    """The largest grid of the picture's shape within the budget. A small picture is enlarged."""
    ratio = max(*size, 1) / max(min(size), 1)
    return min(budget, int(math.sqrt(budget * ratio))) * max(1, int(math.sqrt(budget / ratio)))


def _may_crop(tally: Tally, resolution: str) -> bool:
    return resolution.endswith("high") if resolution else _generation_of(tally).crops


def _crops(size: Size) -> int:
    if max(size) <= _LARGEST_UNCROPPED:
        return 0
    width, height = (side * min(1, _LARGEST_SIDE / max(size)) for side in size)
    crop = min(max(min(width, height) // 1.5, _SMALLEST_CROP), _LARGEST_CROP)
    return math.ceil(width / crop) * math.ceil(height / crop)


def _tile(resolution: str) -> int:
    return _LOW_TILE if resolution == "low" else _TILE


FAMILY = Gemini("gemini", GENERATIONS)

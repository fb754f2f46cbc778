"""How Amazon's Nova models turn a request into tokens."""

import math
from dataclasses import dataclass

from tokenport.counting.allowances import allow, allow_for_unseen, note_estimate
from tokenport.counting.families.generations import FamilyGeneration, LearnedFamily, rule_book
from tokenport.counting.families.notations import argument_text, definition_of
from tokenport.counting.family import shown_schema, unparsed_arguments
from tokenport.counting.media import duration, image_size, read_pdf
from tokenport.counting.tally import Tally
from tokenport.json_values import spaced_json
from tokenport.messages import Document, Image, Media, Message, Request, Tool, ToolCall, ToolResult, Video

# The first generation scales an image to the nearest documented shape, in tiles, plus one for an overview.
_TILE_PIXELS, _TILE_TOKENS = 448, 260
_GRIDS = ((2, 2), (3, 3), (3, 2), (4, 2), *((tiles, 1) for tiles in range(2, 10)))
_UNSEEN_TILED_IMAGE = (1_800, 600, 3_000)  # typical, low and high
_FRAME_TOKENS, _MAX_FRAMES = 288, 960


@dataclass(frozen=True)
class NovaGeneration(FamilyGeneration):
    hidden_prompt: bool = False
    """Every request has a hidden prompt. The one for tools includes it."""
    flat_images: bool = False
    """An image has one price at any size, rather than a price by tiles."""


GENERATIONS = rule_book(NovaGeneration, "nova")


class Nova(LearnedFamily):
    """Amazon publishes no template, so the parts are plain, and their markup is learned."""

    def tally_framing(self, tally: Tally, request: Request) -> None:
        if GENERATIONS.of(tally.target).hidden_prompt and not request.tools:
            tally.frame("hidden_prompt")
            allow(tally, "longer_hidden_prompt")
        tally.frame("prefill", bool(request.messages) and request.messages[-1].role == "assistant")
        tally.frame("thinking", bool(request.thinking and request.thinking.enabled))
        if form := shown_schema(request):
            tally.json(form.schema)

    def tally_message(self, tally: Tally, message: Message) -> None:
        # The first prompt has no framing, so each later pair of turns is charged to its reply.
        tally.frame("exchange", message.role == "assistant")
        tally.frame("tool_turn", bool(message.tool_calls))
        self.tally_each(tally, message.content)

    def tally_tool(self, tally: Tally, tool: Tool) -> None:
        tally.text(spaced_json(definition_of(tool)))

    def tally_call(self, tally: Tally, call: ToolCall) -> None:
        tally.frame("tool_call")
        tally.add("argument", len(call.arguments))
        tally.text(call.name)
        tally.text(unparsed_arguments(call))
        for key, value in call.arguments.items():
            tally.text(key)
            tally.text(argument_text(value))

    def tally_result(self, tally: Tally, result: ToolResult) -> None:
        if GENERATIONS.of(tally.target).flat_images:
            tally.add("flat_image_in_result", sum(isinstance(block, Image) for block in result.content))
        self.tally_each(tally, result.content)

    def tally_media(self, tally: Tally, media: Media) -> None:
        data = media.data
        if isinstance(media, Image) and GENERATIONS.of(tally.target).flat_images:
            allow(tally, "flat_image")
        elif isinstance(media, Image) and data and (size := image_size(data)):
            allow(tally, "tiled_image_token", _TILE_TOKENS * (_tiles(max(size), min(size)) + 1))
        elif isinstance(media, Image):
            allow_for_unseen(tally, media, _UNSEEN_TILED_IMAGE)
        elif isinstance(media, Document) and data and (pdf := read_pdf(data)):
            # A page is read as a picture, so its text adds nothing.
            tally.add("pdf_page", pdf.pages)
            allow(tally, "pictured_page", pdf.pages)
        elif isinstance(media, Video) and data and (seconds := duration(data)):
            tokens = _FRAME_TOKENS * min(math.ceil(seconds), _MAX_FRAMES)
            # Premier samples more frames of a long video than the others.
            tally.tokens(tokens, low=0.8 * tokens, high=1.2 * _FRAME_TOKENS * math.ceil(seconds))
            note_estimate(tally, "video", "duration")
        else:
            super().tally_media(tally, media)


def _tiles(long: int, short: int) -> int:
    """The tiles of the grid that is nearest in shape, and then in size."""

    def distance(grid: tuple[int, int]) -> tuple[float, int]:
        return abs(grid[0] / grid[1] - long / short), abs(grid[0] * _TILE_PIXELS - long)

    return math.prod(min(_GRIDS, key=distance))


FAMILY = Nova("nova", GENERATIONS)

"""The repairs that Claude needs in both of its formats, and those of Anthropic's Messages API alone.

Each names its source, as read up to 2026-12-29.
"""

from collections.abc import Iterable, Iterator

from tokenport.handover import Handover, as_budget, as_effort, changed, content, output_limit, schemas, tools
from tokenport.json_values import as_list, value_at
from tokenport.messages import Block, Document, Image, JsonObject, Media, Opaque, Reasoning, Text, ToolResult
from tokenport.messages.blocks import MEDIA_TYPES, Part, extension_of, sniff_media_type
from tokenport.messages.request import Message, Request, ResponseSchema, Role, Thinking, Tool, ToolChoice

MODEL_FIELDS = "additionalModelRequestFields"
"""The object in which Converse takes the fields that are Claude's own."""
_CONVERSE_THINKING = (f"{MODEL_FIELDS}.thinking", f"{MODEL_FIELDS}.reasoning_config")
_EFFORT_PATHS = ("output_config.effort", "outputConfig.effort", f"{MODEL_FIELDS}.output_config.effort")


class ClaudeHandover(Handover):
    """What holds for Claude in both of its formats. Converse asks much the same of every model."""

    def takes_reasoning(self, reasoning: Reasoning) -> bool:
        return bool(reasoning.signature or (reasoning.text and self.rules.unsigned_reasoning))

    def repair_result(self, result: ToolResult) -> ToolResult:
        return changed(result, content=(Text("Error"),)) if result.is_error and not result.content else result

    def as_last(self, message: Message) -> Message:
        *others, last = message.content
        if not isinstance(last, Text):
            return message
        # The text that Claude is to go on with may not end in white space (anthropic 2.25, beta types).
        trimmed = changed(last, text=last.text.rstrip())
        if trimmed.text:
            return changed(message, content=(*others, trimmed))
        return self.as_last(changed(message, content=tuple(others)))

    def repair_tool(self, tool: Tool) -> Tool:
        return changed(tool, parameters=schemas.as_object(tool.parameters))

    def repair_response_schema(self, settings: Request, form: ResponseSchema) -> Request:
        schema = None if form.schema is None else tools.enforceable(form.schema, "the reply", self)
        if schema is not None:
            return changed(settings, response_schema=changed(form, schema=schema))
        return tools.ask_for_json(changed(settings, response_schema=None), form.schema, self)

    def nearest_thinking(self, settings: Request, thinking: Thinking) -> Thinking | None:
        if not thinking.enabled:
            return thinking
        takes_budget = self.rules.thinking != "adaptive" or self.rules.takes_budget
        if self.rules.thinking != "budget" and not (takes_budget and thinking.budget_tokens is not None):
            return as_effort(thinking, self.rules)
        repaired = as_budget(thinking, self.rules)
        room = output_limit(changed(settings, thinking=repaired), self)
        is_unlimited = not room and settings.max_output_tokens is None
        if is_unlimited or (repaired.budget_tokens or 0) < room:  # anthropic 2.25, ThinkingConfigEnabledParam
            return repaired
        return as_budget(thinking, self.rules, room // 2) if room > self.rules.budget_range[0] else None

    def repair_settings(self, settings: Request) -> Request:
        if settings.thinking is None or settings.thinking.budget_tokens is None:
            return settings
        turn = self.history.messages[self.history.turn_start :]
        answer = next((message for message in turn if message.role == "assistant"), None)
        if settings.tool_choice and settings.tool_choice.mode == "required":
            reason = "a tool call is required"  # pydantic-ai 2.84, models/anthropic/_thinking_type.py
        elif answer and not isinstance(answer.content[0], Reasoning):
            reason = "the current turn began without it"  # Anthropic's guide to extended thinking
        else:
            return settings
        self.note("thinking_dropped", f"thinking was left off, because {reason}")
        return changed(settings, thinking=None)

    def refused_fields(self, settings: Request, extras: JsonObject) -> Iterator[str]:
        thinking, rules = settings.thinking, self.rules
        for path in ("thinking", "reasoning_config", *_CONVERSE_THINKING):
            # It is either a whole setting, with a type, or options such as `display` for the request's own.
            is_given = isinstance(given := value_at(extras, path), dict)
            if is_given and (("type" in given or not thinking.enabled) if thinking else "type" not in given):
                yield path
        # An effort among the extras governs the whole reply.
        lacks_thinking = rules.top_efforts_need_thinking and not self.thinks(settings)
        for path in _EFFORT_PATHS:
            is_top = (effort := value_at(extras, path)) in ("xhigh", "max") and not rules.is_unknown
            is_too_high = is_top and (effort not in rules.efforts or lacks_thinking)
            if is_too_high or (thinking and thinking.effort) or not rules.takes_effort:
                yield path


def with_true_type(media: Media) -> Media:
    """Claude refuses an image whose bytes are of another type than is declared (users' reports)."""
    found = sniff_media_type(media.data) if isinstance(media, Image) and media.data else None
    return changed(media, media_type=found or media.media_type)


class AnthropicHandover(ClaudeHandover):
    def has_unlisted_tools(self, settings: Request) -> bool:
        return self.history.continues  # a thread keeps its tools

    def repair_replies(self, replies: list[Message], following: list[Message]) -> list[Message]:
        """A server-side call is refused without its result, and the reverse (users' reports)."""
        blocks = [block for reply in replies for block in reply.content if isinstance(block, Opaque)]
        answered = [block.data.get("tool_use_id") for block in blocks]
        # With only results after an unanswered call, the provider goes on and runs it.
        is_interrupted = blocks and any(len(each.tool_results) < len(each.content) for each in following)
        unpaired: list[Block] = []
        for block, call_id in zip(blocks, map(str, answered), strict=True):
            kind = str(block.data.get("type"))
            is_call, is_result = kind in ("server_tool_use", "mcp_tool_use"), kind.endswith("_tool_result")
            if is_call and (not is_interrupted or block.data.get("id") in answered):
                self.history.claim("served", str(block.data.get("id")))
            elif is_result and (call_id in self.history.seen["served"] or self.history.continues):
                self.history.claim("answered", call_id)
            elif is_call or is_result:
                unpaired.append(block)
        return [kept for each in replies if (kept := self._without(unpaired, each))] if unpaired else replies

    def _without(self, unpaired: list[Block], reply: Message) -> Message | None:
        """A reply without these blocks, nor the reasoning that would then stand beside other reasoning."""
        kept: list[Block] = []
        after_gap = False
        for block in reply.content:
            joins_reasoning = after_gap and all(isinstance(each, Reasoning) for each in (block, *kept[-1:]))
            if after_gap := block in unpaired or joins_reasoning:
                self.note("block_dropped", "a server-side call with no result, or the reverse, was left out")
            else:
                kept.append(block)
        repaired = content.repair_message(changed(reply, content=kept), self) if kept else None
        return repaired and self.interned(repaired, reply, "server calls")

    def repair_in_history(self, message: Message) -> Message:
        # A reference to a tool that is not declared is refused (pydantic-ai 2.84, models/anthropic).
        for block in message.content:
            for part in block.content if isinstance(block, ToolResult) else (block,):
                if isinstance(part, Opaque):
                    for found in (part.data, *as_list(value_at(part.data, "content.tool_references"))):
                        if value_at(found, "type") == "tool_reference" and value_at(found, "tool_name"):
                            self.history.add("tools", str(found["tool_name"]))
        if message.role != "assistant" or self.history.seen["answered"] or self.history.continues:
            return message
        return changed(message, content=[self._without_search_citations(block) for block in message.content])

    def keeps_empty(self, message: Message) -> bool:
        sets_effort = message.role == "system" and "output_config" in self.own(message)
        return sets_effort and (self.rules.system_messages != "never" or self.rules.is_unknown)

    def takes_cache_point(self, part: Part, role: Role | None) -> bool:
        return not self.own(part).get("defer_loading")  # pydantic-ai 2.84, models/anthropic

    def repair_media(self, media: Media, formats: Iterable[str]) -> Media | None:
        extension = extension_of(media := with_true_type(media))
        if content.is_text(media):
            return changed(media, media_type="text/plain")
        # Only a document's address, of the files that are not given whole, may show that it is refused.
        is_unseen = media.data is None and not (isinstance(media, Document) and media.url and extension)
        is_taken = is_unseen or extension in formats
        return changed(media, media_type=MEDIA_TYPES.get(extension)) if is_taken else None

    def repair_settings(self, settings: Request) -> Request:
        # A toolset, an MCP server or a stored thread may hold tools that we cannot see.
        in_toolsets = any(isinstance(tool, Opaque) and "name" not in tool.data for tool in settings.tools)
        if not (in_toolsets or self.history.continues or self.own(settings).get("mcp_servers")):
            # At least one tool must be loaded at once (github.com/topcheer/ggcode/pull/2507).
            if settings.tools and all(self.own(tool).get("defer_loading") for tool in settings.tools):
                self.note("field_dropped", "defer_loading was left out, since not every tool may be deferred")
                loaded = [self.with_own(tool, {}, "defer_loading") for tool in settings.tools]
                settings = changed(settings, tools=loaded)
            settings = tools.with_stubs(settings, self)
        # The limit on parallel calls is a field of the tool choice.
        choice = settings.tool_choice
        if choice == ToolChoice("none") or (settings.parallel_tool_calls and not choice):
            settings = changed(settings, parallel_tool_calls=None)
        elif settings.parallel_tool_calls is False:
            settings = changed(settings, tool_choice=choice or ToolChoice())
        return super().repair_settings(settings)

    def _without_search_citations(self, block: Block) -> Block:
        """A citation is refused once the search that it cites has been cut from the history.

        Source: pydantic-ai 2.84, models/anthropic.
        """
        given = as_list(self.own(block).get("citations")) if block.extras else []
        kept = [each for each in given if value_at(each, "type") != "web_search_result_location"]
        if len(kept) == len(given):
            return block
        self.note("field_dropped", "citations of a search that is no longer in the history were left out")
        return self.with_own(block, {"citations": kept}) if kept else self.with_own(block, {}, "citations")

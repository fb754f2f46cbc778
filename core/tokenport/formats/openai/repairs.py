"""The repairs that both of OpenAI's formats need, then those of Chat Completions, then those of Responses.

Each names its source, as read up to 2026-12-29.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from tokenport.catalog import Alphabet, Rules
from tokenport.handover import Handover, P, as_effort, changed, content, schemas, tools
from tokenport.json_values import value_at, without
from tokenport.messages import CHAT, RESPONSES, Block, Document, Image, Json, JsonObject, Media, Opaque, Part
from tokenport.messages.blocks import Reasoning, Text, ToolCall, ToolResult, extension_of, text_of
from tokenport.messages.request import Message, Request, ResponseSchema, Role, Thinking, Tool, own

_NAMES = Alphabet("a-zA-Z0-9_-", 64)
_SIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class OpenAIHandover(Handover):
    """What holds on Chat Completions and on Responses."""

    def takes_cache_point(self, part: Part, role: Role | None) -> bool:
        on_content = isinstance(part, Text | Media) or (isinstance(part, ToolResult) and bool(part.content))
        return self.rules.cache_breakpoints and on_content and role != "assistant"

    def repair_media(self, media: Media, formats: Iterable[str]) -> Media | None:
        if media.data is None or isinstance(media, Image):
            return media
        if isinstance(media, Document):  # its name must end in its extension
            name = media.name or "document"
            media = changed(media, name=name if "." in name else f"{name}.{extension_of(media)}")
        return media if media.media_type else None

    def repair_result(self, result: ToolResult) -> ToolResult:
        return content.with_error_as_text(result, self)

    def repair_tool(self, tool: Tool) -> Tool:
        if not tool.parameters:
            return tool
        parameters = schemas.rewrite(schemas.as_object(tool.parameters), schemas.with_items)
        return changed(tool, parameters=parameters)

    def repair_response_schema(self, settings: Request, form: ResponseSchema) -> Request:
        if form.schema is None:
            return settings
        if not self.rules.enforces_schemas:  # it has JSON mode at least
            return tools.ask_for_json(changed(settings, response_schema=ResponseSchema()), form.schema, self)
        if form.strict:
            schema = tools.enforceable(form.schema, "the reply", self)
            form = changed(form, strict=False) if schema is None else changed(form, schema=schema)
        return changed(settings, response_schema=changed(form, name=_NAMES.spell(form.name or "response")))

    def nearest_thinking(self, settings: Request, thinking: Thinking) -> Thinking | None:
        repaired = as_effort(thinking, self.rules) if thinking.enabled else thinking
        is_spelled = repaired.effort or not repaired.enabled or self.rules.thinking_field == "enable_thinking"
        return repaired if is_spelled and self.rules.takes_effort else None

    def repair_settings(self, settings: Request) -> Request:
        # JSON mode is refused unless the prompt has the word (pydantic-ai 2.84, models/openai).
        lacks_word = self._lacks_json_word(settings, settings.system)
        return tools.ask_for_json(settings, None, self) if lacks_word else settings

    def _lacks_json_word(self, settings: Request, system: Sequence[Part]) -> bool:
        """Whether the request asks for JSON mode, and neither its messages nor `system` say "JSON"."""
        if settings.response_schema is None or settings.response_schema.schema is not None:
            return False
        blocks = (block for message in self.history.messages for block in message.content)
        return not any("json" in part.text.lower() for part in (*system, *blocks) if isinstance(part, Text))

    def refused_fields(self, settings: Request, extras: JsonObject) -> Iterator[str]:
        # A choice among the extras names a built-in tool, which may since have been taken away.
        has_built_in = "prompt" in extras or any(isinstance(tool, Opaque) for tool in settings.tools)
        if settings.tool_choice is not None or not has_built_in:
            yield "tool_choice"
        if settings.response_schema is not None and value_at(extras, "response_format.type"):
            yield "response_format"
        if settings.thinking and not settings.thinking.enabled and self.rules.thinking_field:
            yield self.rules.thinking_field


def will_think(request: Request, rules: Rules) -> bool:
    """Whether the model will think, by the request's setting or by a host's own switch among its extras."""
    extras = own(request, CHAT)
    if request.thinking and not request.thinking.enabled:
        return False
    if (switch := value_at(extras, "thinking.type")) is not None:
        return bool(switch != "disabled")
    return bool(extras.get("enable_thinking", request.thinking or rules.thinks_by_default))


class ChatHandover(OpenAIHandover):
    def thinks(self, settings: Request) -> bool:
        return will_think(settings, self.rules)

    def takes_reasoning(self, reasoning: Reasoning) -> bool:
        # OpenRouter's details carry any maker's reasoning, but only back to a gateway.
        is_gateway = not self.rules.reasoning_field and self.target.platform not in ("openai", "azure")
        has_details = is_gateway and bool(self.spelling(reasoning, "details"))
        return has_details or (bool(reasoning.text) and self.rules.unsigned_reasoning)

    def repair_result(self, result: ToolResult) -> ToolResult:
        result = super().repair_result(result)
        return changed(result, content=self._as_one_text(result.content))

    def repair_blocks(self, blocks: list[Block], original: Message) -> list[Block]:
        return blocks if original.role == "user" else list(self._as_one_text(blocks))

    def repair_settings(self, settings: Request) -> Request:
        settings = super().repair_settings(settings)
        return changed(settings, system=self._as_one_text(settings.system))

    def _as_one_text(self, parts: Sequence[P]) -> Sequence[P | Text]:
        """For a host that takes a list of parts only from the user."""
        texts = [] if self.rules.text_parts else [part for part in parts if isinstance(part, Text | Json)]
        if len(texts) < 2:
            return parts
        start, whole = parts.index(texts[0]), Text("\n\n".join(map(text_of, texts)))
        return [*parts[:start], whole, *(part for part in parts[start:] if not isinstance(part, Text | Json))]

    def with_signed_calls(self, message: Message) -> Message:
        calls = message.tool_calls
        if not (calls and self.rules.signs_chat_calls) or "extra_content" in self.own(calls[0]):
            return message
        signed = self.with_own(calls[0], _SIGNED)
        return changed(message, content=[signed if block is calls[0] else block for block in message.content])

    def as_last(self, message: Message) -> Message:
        return self.with_own(message, {"prefix": True}) if self.rules.prefill == "prefix" else message

    def keeps_empty(self, message: Message) -> bool:
        return "audio" in self.own(message)  # it refers to an earlier spoken reply

    def system_prompt_is_message(self, request: Request) -> bool:
        return True


# Responses. The sources of what `checks_items` stands for are in `rules.toml`.

_ID_PREFIXES: dict[type[Block], str] = {Reasoning: "rs", Text: "msg", ToolCall: "fc", ToolResult: "fc"}
_NEED_NO_ID = ("apply_patch_call", "custom_tool_call", "local_shell_call", "shell_call", "web_search_call")


class ResponsesHandover(OpenAIHandover):
    def takes_reasoning(self, reasoning: Reasoning) -> bool:
        extras = self.own(reasoning)
        if self.rules.checks_items and extras.get("content"):  # an open model's, in plain text
            return False
        return bool(reasoning.signature or extras.keys() & {"id", "content"})

    def before_history(self, request: Request) -> Request:
        if self.own(request).get("store") is not False or self.rules.is_unknown:
            return request
        messages = [self.memoized(_without_stored_reasoning, message) for message in request.messages]
        return changed(request, messages=messages)

    def repair_blocks(self, blocks: list[Block], original: Message) -> list[Block]:
        if original.role != "assistant":
            return blocks
        if _count_reasoning(blocks) < _count_reasoning(original.content):
            blocks = [_without_item_id(block) for block in blocks]
        if self.rules.checks_items:  # some servers give reasoning a status, which OpenAI refuses
            blocks = [self.with_own(b, {}, "status") if isinstance(b, Reasoning) else b for b in blocks]
        if any(self.spelling(block, "item") is not None for block in blocks):
            return blocks
        # Only a reply's own item may have several parts, so another model's pieces of text are joined.
        joined: list[Block] = []
        for are_texts, group in groupby(blocks, lambda block: isinstance(block, Text)):
            run = list(group)
            texts = [block.text for block in run if isinstance(block, Text)]
            joined += [Text("".join(texts))] if are_texts and len(run) > 1 else run
        return joined

    def repair_in_history(self, message: Message) -> Message:
        if not self.rules.checks_items or all(map(self._claims_id, message.content)):
            return message
        self.note("field_dropped", "the ids of items were left out, since one was repeated or another host's")
        # Reasoning is refused without the ids of the items that it led to.
        why = "among items that lost their ids was left out"
        kept = content.without_reasoning(message.content, self, why)
        return changed(message, content=self.repair_blocks(list(map(_without_item_id, kept)), message))

    def _claims_id(self, block: Block) -> bool:
        """Whether the block's item has no id, or one such as OpenAI gives that no earlier item has."""
        extras = self.own(block)
        prefix = next((prefix for kind, prefix in _ID_PREFIXES.items() if isinstance(block, kind)), None)
        if not (prefix and (found := extras.get("id") or value_at(extras, "$item.id"))):
            return True
        is_openais = (item_id := str(found)).startswith(prefix) and _NAMES.allows(item_id)
        return is_openais and not self.history.claim("names", item_id)

    def has_unlisted_tools(self, settings: Request) -> bool:
        blocks = (block for message in self.history.messages for block in message.content)
        adds_tools = (isinstance(block, Opaque) and "tools" in block.data for block in blocks)
        return "prompt" in self.own(settings) or any(adds_tools)

    def system_prompt_is_message(self, request: Request) -> bool:
        return bool(self.spelling(request, "system"))

    def repair_tool(self, tool: Tool) -> Tool:
        if tool.strict is None and not self.spelling(tool, "strict_unset"):
            tool = changed(tool, strict=False)  # unlike everywhere else, leaving it unset would turn it on
        return super().repair_tool(tool)

    def repair_settings(self, settings: Request) -> Request:
        settings = super().repair_settings(settings)
        if self.system_prompt_is_message(settings) or not settings.system:
            return settings
        # JSON mode looks for its word in the input only (pydantic-ai 2.84, models/openai).
        needs_word = self.rules.checks_items and self._lacks_json_word(settings, ())
        # `instructions` is plain text, so anything more needs a message item.
        if needs_word or any(part.cache or isinstance(part, Opaque) for part in settings.system):
            return self.with_own(settings, {"$system": {"role": "system"}})
        texts = [part.text for part in settings.system if isinstance(part, Text)]
        if len(texts) == 1 and texts[0]:
            return settings
        instructions = "\n\n".join(filter(None, texts))
        return changed(settings, system=[Text(instructions)] if instructions else [])


def _without_stored_reasoning(message: Message, handover: Handover) -> Message:
    """With `store` off, an item that is only an id is looked up, not found, and refused (users' reports)."""
    kept = [block for block in message.content if not _is_only_an_id(block)]
    if len(kept) == len(message.content):
        return message
    handover.note("reasoning_dropped", "reasoning with no encrypted content was left out, since store is off")
    return changed(message, content=[_without_item_id(block) for block in kept])


def _is_only_an_id(block: Block) -> bool:
    extras = own(block, RESPONSES)
    return isinstance(block, Reasoning) and not block.signature and "id" in extras and "content" not in extras


def _count_reasoning(blocks: Iterable[Block]) -> int:
    return sum(isinstance(block, Reasoning) for block in blocks)


def _without_item_id(block: Block) -> Block:
    """An item that is sent with its id is refused without the reasoning that led to it (users' reports)."""
    if isinstance(block, Opaque) and block.data.get("type") in _NEED_NO_ID:
        return changed(block, data=without(block.data, "id"))
    extras = dict(own(block, RESPONSES))
    if isinstance(block, Reasoning) or not extras:
        return block
    extras.pop("id", None)
    if "$item" in extras:
        extras["$item"] = without(extras["$item"], "id", "status")
    return changed(block, extras={**block.extras, RESPONSES: extras})

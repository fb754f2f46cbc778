"""gpt-oss, whose prompt format, harmony, is public. Each server brings its own copy of the template."""

from dataclasses import dataclass, replace

from tokenport.counting.allowances import allow
from tokenport.counting.families.generations import FamilyGeneration, LearnedFamily, rule_book
from tokenport.counting.families.gpt import latest_prompt
from tokenport.counting.families.notations import declare_in_harmony
from tokenport.counting.family import choice_of, keeps_reasoning, shown_schema
from tokenport.counting.tally import Tally
from tokenport.json_values import compact_json
from tokenport.messages import Json, Message, Opaque, Reasoning, Request, Text, Tool, ToolCall, ToolResult
from tokenport.messages.blocks import arguments_text, text_of

_TOOL_GUIDE_HIGH = 35


@dataclass(frozen=True, kw_only=True)
class GptOssGeneration(FamilyGeneration):
    system_margin: tuple[int, int]
    """How many tokens shorter and longer than harmony's own the server's system message may be."""
    hides_unused_tools: bool = False
    """Tools are left out of the prompt when the tool choice is `none`."""


class GptOss(LearnedFamily):
    """Lists a request as harmony's reference renderer writes it. The ranges allow for other templates."""

    turn_start = staticmethod(latest_prompt)

    def tally_system(self, tally: Tally, request: Request) -> None:
        tally.text("# Instructions\n\n" if request.system else "")
        super().tally_system(tally, request)

    def tally_tools(self, tally: Tally, request: Request) -> None:
        declared = "".join(declare_in_harmony(tool) for tool in request.tools if isinstance(tool, Tool))
        most = _TOOL_GUIDE_HIGH + len(declared) / 3
        if declared and self._hides_tools(tally, request):
            tally.widen(above=most)  # recorded by one project only
            return
        self.tally_each(tally, (tool for tool in request.tools if isinstance(tool, Opaque)))
        if declared:
            tally.add("tool_guide")
            namespace = f"namespace functions {{\n\n{declared}}} // namespace functions"
            tally.text(f"# Tools\n\n## functions\n\n{namespace}")
            tally.widen(below=most if choice_of(request) == "none" else 0)  # this server may hide them too
            allow(tally, "harmony_character", len(declared))

    def tally_tool(self, tally: Tally, tool: Tool) -> None:
        tally.text(declare_in_harmony(tool))

    def tally_framing(self, tally: Tally, request: Request) -> None:
        tally.frame("request")
        has_instructions = request.system or (request.tools and not self._hides_tools(tally, request))
        tally.frame("message" if has_instructions else "no_instructions")
        if form := shown_schema(request):
            # Some servers show the schema to the model. Others only constrain its reply.
            shown = f"# Response Formats\n\n## {form.name}\n\n{compact_json(form.schema)}"
            tally.text(shown, scale=f"schema_token on {tally.target.platform}")
            tally.widen(below=len(shown) / 3, above=len(shown) / 2)
        elif request.response_schema:
            tally.frame("json_mode")
        below, above = self.generations.of(tally.target).system_margin
        tally.widen(below=below, above=above)

    def tally_message(self, tally: Tally, message: Message) -> None:
        if any(isinstance(block, Text) for block in message.content):
            tally.frame("message")
            tally.frame("channel", message.role == "assistant")
        self.tally_each(tally, message.content)
        if message.role == "assistant" and "</think>" in message.text:  # some servers strip such reasoning
            tally.widen(below=message.text.index("</think>") / 3 + 10)

    def tally_call(self, tally: Tally, call: ToolCall) -> None:
        tally.frame("call")
        tally.text(f"functions.{call.name}")
        tally.text(arguments := arguments_text(call))
        tally.widen(below=2, above=2 + arguments.count('":') * 2)  # some servers add spaces

    def tally_result(self, tally: Tally, result: ToolResult) -> None:
        tally.frame("result")
        tally.text(f"functions.{result.name or ''}")
        self.tally_each(tally, result.content)
        # The Jinja template writes a result as a JSON string, with its quotes and newlines escaped.
        texts = [text_of(part) for part in result.content if isinstance(part, Text | Json)]
        tally.widen(above=2 + sum(text.count('"') + text.count("\n") for text in texts))

    def tally_reasoning(self, tally: Tally, reasoning: Reasoning) -> None:
        if keeps_reasoning(tally):
            tally.frame("message")
            tally.frame("channel")
            # The text is the whole reasoning, so it is better evidence than the reported usage.
            super().tally_reasoning(tally, replace(reasoning, tokens=None) if reasoning.text else reasoning)

    def _hides_tools(self, tally: Tally, request: Request) -> bool:
        return choice_of(request) == "none" and bool(self.generations.of(tally.target).hides_unused_tools)


FAMILY = GptOss("gpt-oss", rule_book(GptOssGeneration, "gpt-oss"))

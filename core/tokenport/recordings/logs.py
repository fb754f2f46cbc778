"""The calls in records without request bodies: Claude Code's and Codex's logs, and OpenTelemetry's spans.

An agent's log holds each message once, as it was made. A reader replays it, and gives each call the history
up to its reply. Neither format is documented, so a line of an unknown kind is counted and passed over.

All three may lack a part of each request, such as the tools. `_Log` sizes that part by the reported usage.
A reader for another kind of log is a subclass of it, and a line in `log_of`.
"""

import json
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from tokenport.catalog import adapter_for, lookup
from tokenport.catalog.ids import home_of, host_at
from tokenport.formats import FORMATS
from tokenport.formats.fields import Fields
from tokenport.formats.replies import usage_from
from tokenport.handover.base import changed
from tokenport.json_values import as_list, compact_json, parse_json, present, value_at
from tokenport.messages import Block, Json, Message, Reasoning, Request, Text, ToolCall, ToolResult, Usage
from tokenport.messages.blocks import media_class
from tokenport.messages.request import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES, Thinking, Tool
from tokenport.recordings import calls
from tokenport.recordings.calls import FACTS, RecordedCall, Recording, Transcript, parse_time
from tokenport.recordings.sources import Opened, Value
from tokenport.registry import adapter_names

_CLAUDE, _CODEX, _SPANS = FACTS["claude_code"], FACTS["codex"], FACTS["spans"]
_FAULTS = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What reading a line raises if it is not of the known shape. An `InputError` is a `ValueError`."""


def log_of(line: Any) -> type[Recording] | None:
    """The reader for the kind of log that has such a line, if any."""
    if not isinstance(line, dict):
        return None
    is_aside = line.get("type") in _CLAUDE["asides"] and line.keys() & {"sessionId", "leafUuid", "snapshot"}
    if is_aside or line.keys() >= {"type", "parentUuid"}:
        return _ClaudeCode
    if line.get("type") in _CODEX["kinds"] and "payload" in line:
        return _Codex
    return _Spans if "resourceSpans" in line else None


@dataclass
class _Log(Recording):
    """A subclass takes the file in line by line, and says how each call came about."""

    _unlogged: dict[Hashable, int] = field(default_factory=dict)

    def calls(self, values: Iterable[Value]) -> Iterator[RecordedCall]:
        for value in values:
            # A tool such as `jq -s` saves the lines as one list.
            for data in value.data if isinstance(value.data, list) else [value.data]:
                try:
                    yield from self._take(data, value.line) or ()
                except _FAULTS:
                    self.file.skip("unknown_line")
        yield from self._finish()

    def _take(self, data: Any, number: int) -> Iterable[RecordedCall] | None:
        """Read a line, and give any calls that it completes. One of the `_FAULTS` skips the line."""
        raise NotImplementedError

    def _finish(self) -> Iterable[RecordedCall]:
        """The calls that are left at the end of the file."""
        raise NotImplementedError

    def _call(self, row: Any, request: Request, usage: Usage | None, **fields: Any) -> RecordedCall:
        """`row` says who was called, and `fields` are a `RecordedCall`'s."""
        tokens, flaw = calls.reported_size(usage)
        row = row | {"request": {}, "input_tokens": tokens}
        return calls.read_row(row, request, source=self.file.source, usage=usage, flaw=flaw, **fields)

    def _if_new(self, call: RecordedCall, names: Collection[Hashable], gap: Hashable) -> list[RecordedCall]:
        """The call with the size of what it lacks, or nothing if an earlier call had one of its `names`.

        `gap` is `None` if the request is whole. Otherwise the calls with the same `gap` lack the same part,
        whose size is what the first of them reported beyond its own count.
        """
        is_copy, key = not self.seen.isdisjoint(names), (gap, call.model_id)
        self.seen.update(names)
        if is_copy:
            self.file.skip("repeated")
            return []
        if gap is not None and call.input_tokens and key not in self._unlogged:
            self._unlogged[key] = max(0, call.input_tokens - call.count)
        call.unlogged_tokens = self._unlogged.get(key, 0)
        call.flaw = call.flaw or (calls.unseen_prompt(call) if gap is None else "unlogged")
        return [call]


def _read(format: str, items: list[Any]) -> tuple[Message, ...]:
    return FORMATS[format].read_request({"input" if format == RESPONSES else "messages": items}).messages


def _reply(blocks: Iterable[Block], model_id: str, usage: Usage | None) -> Message:
    """A reply whose reasoning says who made it and how long it was, as a log may have lost its text."""
    content, tokens = list(blocks), usage.reasoning_tokens if usage else None
    for index, block in enumerate(content):
        if isinstance(block, Reasoning):
            content[index] = replace(block, model=lookup(model_id).id, tokens=tokens)
            tokens = None if tokens is None else 0  # the first block stands for all of it
    return Message("assistant", content)


# Claude Code, which logs neither its system prompt nor its tools


_UNNAMED = "sub-agent"  # early versions give them no id, so only their first lines tell them apart
_NO_REQUEST = Request()


@dataclass(eq=False)
class _LoggedReply:
    """A reply is logged a block to a line, each with a copy of the usage, and its tools' results between."""

    id: str
    line: int
    model: str
    blocks: list[Block] = field(default_factory=list)
    usage: Any = None


@dataclass(slots=True)
class _LogLine:
    """A line in the tree of a session. To go back and try again gives a line a second child."""

    parent: str
    conversation: tuple[str, str]
    """The session, and the sub-agent if there is one."""
    time: Any
    blocks: Sequence[Block] = ()
    reply: _LoggedReply | None = None
    cleared: Collection[str] = ()
    """The ids of the calls whose results are no longer sent from here on."""


class _Context(NamedTuple):
    """What the next request would hold after some line."""

    history: Transcript
    unsent: tuple[Block, ...] = ()
    """What came since the last reply, which goes as one message."""
    reply: _LoggedReply | None = None
    start: str = ""
    """The line at which the session began or was last compacted."""


@dataclass
class _ClaudeCode(_Log):
    """A result may stand far from its call, so all lines are read before the first call."""

    _lines: dict[str, _LogLine] = field(default_factory=dict)
    _replies: dict[str, _LoggedReply] = field(default_factory=dict)
    _results: dict[str, ToolResult] = field(default_factory=dict)
    _preserved: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By the line of a compaction's summary, the first and last of the earlier lines that follow it."""

    def _take(self, data: dict[str, Any], number: int) -> None:
        kind, uuid = data["type"], data.get("uuid")
        # A compaction may write earlier lines again.
        if uuid in self._lines or (uuid is None and kind in _CLAUDE["asides"]):
            return
        agent = data.get("agentId") or (_UNNAMED if data.get("isSidechain") else "")
        conversation = str(data.get("sessionId")), str(agent)
        line = _LogLine(str(data.get("parentUuid") or ""), conversation, data.get("timestamp"))
        self._lines[data["uuid"]] = line  # even one that cannot be read links the lines around it
        match data:
            case {"isApiErrorMessage": True} | {"message": {"model": "<synthetic>"}}:
                pass  # written by Claude Code itself
            case {"type": "assistant", "message": {"model": str(model), "content": content} as message}:
                reply_id = str(message.get("id") or uuid)
                line.reply = reply = self._replies.setdefault(reply_id, _LoggedReply(reply_id, number, model))
                reply.usage = message.get("usage") or reply.usage  # the last has the whole output
                reply.blocks += [each for each in _blocks("assistant", content) if each not in reply.blocks]
            case {"subtype": "local_command", "content": text}:
                line.blocks = _blocks("user", text)
            case {"type": "user", "message": {"content": text}}:
                blocks = _blocks("user", text)
                self._results |= {each.call_id: each for each in blocks if isinstance(each, ToolResult)}
                line.blocks = [each for each in blocks if not isinstance(each, ToolResult)]
            case {"attachment": _, "rendered": list(reminders)}:
                line.blocks = [block for each in reminders for block in _blocks("user", each["content"])]
            case {"attachment": {"type": attached} as attachment}:
                paths = () if attached in _CLAUDE["attachments_for_the_user"] else _CLAUDE["attached_text"]
                texts = (text for path in paths for text in as_list(value_at(attachment, path)))
                line.blocks = _blocks("user", "\n".join(text for text in texts if isinstance(text, str)))
            case {"compactMetadata": {"preservedSegment": kept}}:
                self._preserved[kept["anchorUuid"]] = str(kept["headUuid"]), str(kept["tailUuid"])
            case {"microcompactMetadata": {"compactedToolIds": ids}}:
                line.cleared = set(ids)
            case _ if kind not in _CLAUDE["asides"]:
                raise LookupError(kind)

    def _finish(self) -> Iterator[RecordedCall]:
        """Walk the tree of lines. Each takes the context after its parent, and adds its own content."""
        after: dict[Hashable, _Context] = {}  # each line, each reply, and each conversation's latest line
        for uuid, line in self._lines.items():
            # A line without a parent starts afresh. One whose parent was lost follows the line before.
            context = after.get(line.parent) or (after.get(line.conversation) if line.parent else None)
            context = context or _Context(Transcript([]), start=uuid)
            if line.reply is None:
                context = context._replace(unsent=(*context.unsent, *line.blocks))
            elif line.reply not in after:  # the first line of a reply, which shows that a call was made
                call, context = self._answer(line, line.reply, context)
                after[line.reply] = context
                yield from self._if_new(call, [line.reply.id], gap=context.start)
            elif context.reply is not line.reply:  # a later one, which hangs from an earlier context
                context = after[line.reply]
            if line.cleared:
                messages = (_with_cleared(each, line.cleared) for each in context.history.messages)
                context = context._replace(history=Transcript([]).then(messages))
            # A compaction may keep the latest messages, which then follow its summary.
            head, tail = self._preserved.get(uuid, ("", ""))
            if head in after and tail in after:
                first = after[head].history.length - (self._lines[head].reply is not None)
                kept = [*_as_message(context.unsent), *after[tail].history.messages[first:]]
                context = after[tail] = after[tail]._replace(history=Transcript([]).then(kept), start=uuid)
            after[uuid] = after[line.conversation] = context

    def _answer(self, line: _LogLine, reply: _LoggedReply, before: _Context) -> tuple[RecordedCall, _Context]:
        """The call that this reply answers, and the context after it."""
        usage = None
        with suppress(*_FAULTS):
            usage = FORMATS[ANTHROPIC].read_usage(reply.usage)
            if not (usage and usage.input_tokens):  # before a compaction, only this copy may be filled in
                usage = FORMATS[ANTHROPIC].read_usage(reply.usage["iterations"][0])
        message = _reply(reply.blocks, reply.model, usage)
        history = before.history.then(_as_message(before.unsent))
        row = {"api": ANTHROPIC, "model": reply.model, "host": _CLAUDE["hosts"].get(reply.id[:9])}
        request = changed(_NO_REQUEST, messages=history.messages)
        call = self._call(row, request, usage, position=f":{reply.line}", reply=message, reply_id=reply.id)
        asked = self._lines.get(line.parent, line)  # the request began with the line before its reply
        call.time = parse_time(asked.time or line.time)
        call.conversation = *line.conversation, before.start if _UNNAMED in line.conversation else ""
        results = tuple(filter(None, (self._results.get(each.id) for each in message.tool_calls)))
        history = history.then([message] if message.content else [])
        return call, _Context(history, results, reply, before.start)


def _blocks(role: str, content: Any, format: str = ANTHROPIC) -> Sequence[Block]:
    return _read(format, [{"role": role, "content": content}])[0].content if content else ()


def _with_cleared(message: Message, ids: Collection[str]) -> Message:
    old = (result for result in message.tool_results if result.call_id in ids)
    stubs = {id(result): ToolResult(result.call_id, _CLAUDE["cleared_result"]) for result in old}
    return Message("user", [stubs.get(id(block), block) for block in message.content]) if stubs else message


def _as_message(blocks: tuple[Block, ...]) -> list[Message]:
    return [Message("user", blocks)] if blocks else []


# Codex, which does not log its tools


_FREE_TEXT = "free_text"


class _Bill(NamedTuple):
    """A call's usage, and the line that gives it."""

    line: int
    usage: Usage
    mark: str
    """What tells it from the session's other calls, and is the same in a fork's copy of it."""
    is_record: bool


class _Codex(_Log):
    """The items of its log are those of the Responses API.

    A `token_count` event has a call's usage. It follows the reply's items, or in early versions precedes
    them, and it is written again whenever the rate limits change. From 0.153 a `token_usage_record` comes
    just before it. That is used where no event follows, as for the call that compacts:
    https://github.com/openai/codex/issues/47003.
    """

    def __init__(self, file: Opened, seen: set[Hashable]) -> None:
        super().__init__(file, seen)
        self._session = self._totals = ""
        self._lineage: set[str] = set()
        """The ids of this session and of those that it was forked or spawned from."""
        self._latest: _Bill | None = None
        self._time = self._latest_time = None
        self._base, self._model = Request(), "unnamed"
        self._longest_output = _longest_output(None)
        self._history, self._start = Transcript([]), 0
        self._turns: list[Transcript] = []
        """The history before each of the user's turns, to which a rollback returns."""
        self._made: list[Any] = []
        """The items of the reply that is being read."""
        self._since: list[Message] = []
        """What came after the first of them, and so is no part of its request."""
        self._billed: _Bill | None = None
        """That reply's usage, once it has come."""

    def _take(self, data: dict[str, Any], number: int) -> Iterator[RecordedCall]:
        match data["type"], data["payload"]:
            case "session_meta", meta:
                # A fork or a sub-agent starts with a copy of its parent's log, that line included.
                self._session = self._session or str(meta.get("id"))
                self._lineage.update(str(id) for path in _CODEX["lineage"] if (id := value_at(meta, path)))
                system = value_at(meta, "base_instructions.text")
                self._base = replace(self._base, system=self._base.system or system)
            case "turn_context", turn:
                if self._billed:
                    yield from self._finish()
                effort = turn.get("effort")
                self._base = replace(self._base, thinking=Thinking(effort=effort) if effort else None)
                self._model = str(turn.get("model") or self._model)
                self._longest_output = _longest_output(turn.get("truncation_policy"))
            case "event_msg", {"type": "token_count", "info": {"last_token_usage": last} as info}:
                totals = json.dumps(info.get("total_token_usage") or last, sort_keys=True)
                if last["input_tokens"] and totals != self._totals:  # a compaction logs an estimate alone
                    self._totals = totals
                    yield from self._take_bill(number, last, totals, is_record=False)
            case "token_usage_record", {"usage": figures, "response_id": reply_id}:
                yield from self._take_bill(number, figures, str(reply_id), is_record=True)
            case "event_msg", {"type": "task_started" | "turn_started"}:
                yield from self._finish()
                self._turns.append(self._history)
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(turns)}:
                yield from self._finish()
                for _ in range(min(turns, len(self._turns))):
                    self._history = self._turns.pop()
            case "compacted", compacted:
                yield from self._finish()
                if items := compacted.get("replacement_history"):
                    kept = list(_read(RESPONSES, list(map(_as_standard, items))))
                else:  # early versions keep the user's own words, and add the summary
                    kept = [m for m in self._history.messages if m.role == "user" and not m.tool_results]
                    kept.append(Message("user", compacted["message"]))
                self._history, self._start = Transcript([]).then(kept), number
            case "response_item", {"type": "ghost_snapshot"}:
                pass  # a record of the working tree
            case "response_item", item:
                yield from self._take_item(_as_standard(item), data.get("timestamp"))
            case kind, _ if kind not in _CODEX["kinds"]:
                raise LookupError(kind)

    def _take_bill(self, line: int, figures: Any, mark: str, *, is_record: bool) -> Iterator[RecordedCall]:
        """Take in a call's usage. A record and the event that follows it tell of the same call."""
        counts: Any = {field: Fields(figures).count(name) for field, name in _CODEX["usage"].items()}
        usage = Usage(**counts)
        latest, self._latest = self._latest, _Bill(line, usage, mark, is_record)
        is_told_again = latest and latest.usage == usage and (latest.is_record or is_record)
        if self._billed and not is_told_again:
            yield from self._finish()
        # Of a record and its event the event is kept, as a fork copies only that.
        if not is_told_again or (self._billed and not is_record):
            self._billed = self._latest
        if self._billed and self._made and not is_record:
            yield from self._finish()

    def _take_item(self, item: dict[str, Any], time: Any) -> Iterator[RecordedCall]:
        kind = item["type"]
        if item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call"):
            _read(RESPONSES, [item])  # so that a fault is this line's, and does not cost the call
            if self._billed and self._billed.is_record:  # no event came for it, and the next reply begins
                yield from self._finish()
            self._time = self._time if self._made else self._latest_time
            self._made.append(item)
            return
        if not (kind in _CODEX["items"] or kind.endswith("_output")):
            raise LookupError(kind)
        if self._billed and item.get("role") == "user":
            yield from self._finish()
        output, most = item.get("output"), self._longest_output
        if isinstance(output, str) and len(output) > most:
            item = item | {"output": f"{output[: most // 2]}…{output[-most // 2 :]}"}
        # After another message, a developer's is not taken for the system prompt.
        messages = _read(RESPONSES, [{"role": "user", "content": "."}] * ("role" in item) + [item])[-1:]
        self._latest_time = time
        if self._made:
            self._since += messages
        else:
            self._history = self._history.then(messages)

    def _finish(self) -> Iterator[RecordedCall]:
        """End the reply that is being read: yield its call, if any, and move it into the history."""
        number, usage, mark, _ = self._billed or (0, None, "", False)
        blocks = [_as_written(b) for message in _read(RESPONSES, self._made) for b in message.content]
        reply = _reply(blocks, self._model, usage)
        if usage:
            searches = sum(value_at(item, "action.type") == "search" for item in self._made)
            usage = replace(usage, web_searches=searches or None)
            row = {"api": RESPONSES, "model": self._model}
            request = changed(self._base, messages=self._history.messages)
            call = self._call(row, request, usage, position=f":{number}", reply=reply)
            call.conversation = self._session
            call.time = parse_time(self._time if blocks else self._latest_time)
            yield from self._if_new(call, [(id, mark) for id in self._lineage], gap=self._start)
        elif blocks:  # the user broke in, or the reply is still being written
            self.file.skip("no_usage")
        self._history = self._history.then([*([reply] if blocks else []), *self._since])
        self._made, self._since, self._billed = [], [], None


def _as_standard(item: dict[str, Any]) -> dict[str, Any]:
    """An item of Codex's as one that any model could be sent."""
    match item:
        case {"type": "custom_tool_call", "call_id": id, "name": name, "input": text}:
            arguments = compact_json({_FREE_TEXT: text})  # a patch, in free text, which only OpenAI has
            return {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
        case {"type": "custom_tool_call_output"}:
            return item | {"type": "function_call_output"}
        case {"type": "agent_message", "content": parts}:  # from another agent, and partly encrypted
            return {"type": "message", "role": "user", "content": [each for each in parts if "text" in each]}
        case {"type": "reasoning"}:  # shared logs lack its content, but the model was sent it
            return item | {"encrypted_content": item.get("encrypted_content") or "removed"}
    return item


def _as_written(block: Block) -> Block:
    """Such a call keeps its own text too, so that it counts on OpenAI's models as it did."""
    if isinstance(block, ToolCall) and _FREE_TEXT in block.arguments:
        return replace(block, raw_arguments=str(block.arguments[_FREE_TEXT]))
    return block


def _longest_output(policy: Any) -> int:
    """In characters. Codex logs a tool's whole output, and sends at most a fifth more than its policy says.

    See `process_item` in codex-rs/core/src/context_manager/history.rs. A token there is four bytes.
    """
    policy = policy or {"mode": "tokens", "limit": 10_000}
    return int(policy["limit"] * (4 if policy["mode"] == "tokens" else 1) * 1.2)


# OpenTelemetry's GenAI spans, as OTLP JSON: what a collector's file exporter writes.
#
# Spans spell a request in the conventions' own way, whatever the provider's format was:
# https://opentelemetry.io/docs/specs/semconv/gen-ai/gen-ai-spans/. They may lack tools or all content.


_Span = dict[str, Any]
"""A span's own fields and its attributes, without their `gen_ai.`, in one object."""


class _Spans(_Log):
    """A span is written when it ends, after its children, so all are read first."""

    def __init__(self, file: Opened, seen: set[Hashable]) -> None:
        super().__init__(file, seen)
        self._spans: dict[tuple[str, str], _Span] = {}
        self._message = lru_cache(maxsize=50_000)(_message)
        """Gives the same object for the same text, and `_read` matches calls by their first message's."""

    def _take(self, data: Any, number: int) -> None:
        for scope in (each for resource in data["resourceSpans"] for each in resource.get("scopeSpans", ())):
            for raw in scope.get("spans", ()):
                span = _flat(raw, scope=value_at(scope, "scope.name"), number=len(self._spans) + 1)
                self._spans.setdefault(span["key"], span)

    def _finish(self) -> Iterator[RecordedCall]:
        # An agent's span repeats the usage of its calls, so only those that generate are taken.
        found = {key: span for key, span in self._spans.items() if span["operation.name"] in _SPANS["calls"]}
        for span in list(found.values()):
            parent = found.get(span["parent"])
            if parent and parent.get("usage.input_tokens") in (None, span.get("usage.input_tokens")):
                span |= found.pop(span["parent"])  # a framework and the SDK under it both traced the call
        embeddings = [span for span in self._spans.values() if span["operation.name"] == "embeddings"]
        self.file.skip("embedding", len(embeddings))
        for span in sorted(found.values(), key=lambda span: span["start"]):
            try:
                yield from self._read(span)
            except _FAULTS:
                self.file.skip("unreadable")

    def _read(self, span: _Span) -> list[RecordedCall]:
        agent, trace = self._agent_of(span), span["key"][0]
        reply, system, messages = None, _parts(()), list[Message]()
        with suppress(*_FAULTS):  # content is logged only on request, and may be cut short
            system = _parts(_json(span.get("system_instructions", [])))
            messages = [self._message(compact_json(each)) for each in _json(span["input.messages"])]
        with suppress(*_FAULTS):
            reply = self._message(compact_json(_json(span["output.messages"])[0]))
        while messages and messages[0].role == "system":
            system, messages = (*system, *messages[0].content), messages[1:]
        definitions = span.get("tool.definitions") or agent.get("tool.definitions") or []
        tools, limit = _tools(compact_json(_json(definitions))), span.get("request.max_tokens")
        had_tools = _json(agent.get("agent.tools")) or str(span["scope"]).startswith(_SPANS["hides_tools"])
        had_tools = had_tools or any(each and each.tool_calls for each in (*messages, reply))
        is_whole = messages and (tools or not had_tools) and not span.get("anthropic.content.truncated")

        request = changed(Request(system=system, tools=tools, max_output_tokens=limit), messages=messages)
        call = self._call(_row(span), request, _usage(span), position=f"#{span['number']}", reply=reply)
        named = span.get("conversation.id") or (None if messages else trace)
        call.conversation = named and (str(named), str(span.get("agent.name")))
        call.time = parse_time(span["start"] / 1e9)
        if span["code"] in (2, "STATUS_CODE_ERROR") and not call.usage:
            call.flaw = "error"
        # Without its messages, each call's size is known only from its own usage.
        gap = named or trace, id(messages[0]) if messages else span["key"]
        return self._if_new(call, [span["key"]], None if is_whole else gap)

    def _agent_of(self, span: _Span) -> _Span:
        """The span of the agent that made a call, where Strands lists the tools."""
        for _ in range(20):  # a damaged file may have a circle
            span = self._spans.get(span["parent"], {})
            if span.get("operation.name") in ("invoke_agent", "execute_tool", None):
                break
        return span if span.get("operation.name") == "invoke_agent" else {}


def _flat(raw: Any, **more: Any) -> _Span:
    span: _Span = {"operation.name": ""}
    for event in raw.get("events", ()):
        fields = _attributes(event.get("attributes", ()))
        match str(event.get("name")).split("."):
            case ["gen_ai", role, "message"]:  # earlier conventions have an event for each message
                span.setdefault("input.messages", []).append({"role": role, **fields})
            case ["gen_ai", "choice"]:
                span["output.messages"] = [{"role": "assistant", "content": fields.get("message")}]
            case ["gen_ai", *_]:
                span |= fields
    trace, own, parent = (str(raw.get(key)) for key in ("traceId", "spanId", "parentSpanId"))
    span |= _attributes(raw.get("attributes", ())) | {"key": (trace, own), "parent": (trace, parent)}
    return span | more | {"start": int(raw.get("startTimeUnixNano", 0)), "code": value_at(raw, "status.code")}


def _attributes(pairs: Iterable[Any]) -> dict[str, Any]:
    return {each["key"].removeprefix("gen_ai."): _plain(each.get("value")) for each in pairs}


def _plain(value: Any) -> Any:
    """OTLP wraps each value in the name of its type, and spells whole numbers as strings."""
    match value:
        case {"intValue": number}:
            return int(number)
        case {"arrayValue": array}:
            return [_plain(each) for each in array.get("values", ())]
        case {"kvlistValue": pairs}:
            return _attributes(pairs.get("values", ()))
    return next(iter((value or {}).values()), None)


def _json(value: Any) -> Any:
    """An attribute may hold a structure, or its JSON."""
    return json.loads(value) if isinstance(value, str) else value


def _row(span: _Span) -> dict[str, Any]:
    """Who was called. A framework may give its own name as the provider's, and then the model tells."""
    model = str(span.get("request.model") or span.get("response.model") or "unnamed")
    named = str(span.get("provider.name") or span.get("system")).lower()
    named = _SPANS["platforms"].get(named, named)
    platform = host_at(f"https://{span.get('server.address')}/") or (named in adapter_names() and named)
    platform = (platform or adapter_for(model) or calls.UNKNOWN_HOST).removesuffix("-chat")
    is_responses = span.get("openai.api.type") == "responses" or str(span.get("response.id"))[:5] == "resp_"
    api = _SPANS["formats"].get(platform, RESPONSES if is_responses else CHAT)
    api = ANTHROPIC if platform == "vertex" and home_of(lookup(model).family) == "anthropic" else api
    backend = "vertex" if (platform, api) == ("vertex", GEMINI) else None
    served, host = span.get("response.model"), calls.host_of_row(platform, api)
    return present(api=api, model=model, served_model=served, host=host, backend=backend)


def _usage(span: _Span) -> Usage | None:
    def first(names: list[str]) -> Any:
        return next((figure for name in names if (figure := span.get(f"usage.{name}")) is not None), None)

    return usage_from(**{figure: first(names) for figure, names in _SPANS["usage"].items()})


@lru_cache(maxsize=64)  # an audit of spans with a dozen tools takes 1.8 times as long without this
def _tools(text: str) -> tuple[Tool, ...]:
    listed = (each.get("function", each) for each in json.loads(text))
    return tuple(Tool(its["name"], its.get("description"), _schema(its)) for its in listed if "name" in its)


def _schema(tool: Any) -> Any:
    return tool.get("parameters") or tool.get("input_schema") or value_at(tool, "inputSchema.json")


def _message(text: str) -> Message:
    message = json.loads(text)
    role: Any = _SPANS["roles"].get(message["role"], message["role"])
    if "parts" in message:
        return Message(role, _parts(message["parts"]))
    blocks = parse_json(message["content"])  # Strands puts Converse's blocks there
    if not isinstance(blocks, list):
        return Message(role, message["content"])
    return Message(role, _blocks("assistant" if role == "assistant" else "user", blocks, BEDROCK))


def _parts(parts: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(_part(part) for part in parts if part.get("visible", True) and "kind" not in part)


def _part(part: Any) -> Block:
    """Raises `LookupError` for a part whose content was not logged."""
    match part["type"]:
        case "text":
            return Text(part["content"])
        case "reasoning" | "thinking" | "reasoningContent":
            return Reasoning(part.get("content", ""))
        case "tool_call":
            return ToolCall(part.get("id") or "", part["name"], _json(part.get("arguments") or {}))
        case "tool_call_response":
            result = part["response" if "response" in part else "result"]
            texts = [value_at(each, "text") for each in result] if isinstance(result, list) else [result]
            is_text = all(isinstance(text, str) for text in texts)
            return ToolResult(part.get("id") or "", texts if is_text else Json(result))
    media_type = part.get("mime_type") or part.get("media_type")
    kind = media_class(media_type or part.get("modality") or part["type"].removesuffix("-url"))
    url = part.get("uri") or part.get("url")
    return kind(part.get("content"), media_type=media_type, url=url, file_id=part.get("file_id"))

"""What the four frameworks' integrations share: one call to the model, from its fit to its retrievals.

Each integration makes a `ModelCall` for every request, and takes the same steps: `fit` the history, send the
result inside `retrying()`, and `record` the reply. If the reply asks for offloaded content, that call's
`retrieve` answers.
"""

import logging
import math
import re
import time
import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from tokenport import ContextManager, FailureEvent, FitResult, Model, ReplyEvent, errors
from tokenport.context.fitting import MAX_RETRIES
from tokenport.context.retrieval import RETRIEVAL_TOOL
from tokenport.integrations._managers import CalledModel, Managers, first_set
from tokenport.json_values import value_at
from tokenport.messages import JsonObject, Media, Message, Reply, Request, StopReason, Text, Tool, ToolCall
from tokenport.messages.blocks import thaw
from tokenport.messages.caches import BoundedCache, Memo
from tokenport.messages.serialize import request_digest
from tokenport.model import Messages, counter_of, notify, reporting_failure
from tokenport.model.projection import last_reply
from tokenport.model.threads import run_blocking
from tokenport.reading import SourcedRequest, as_request, read_history, read_usage
from tokenport.reading.sdks import read_error
from tokenport.reading.usage import usage_record, with_usage

# An invalid request may be an overflow in unknown words. The manager judges that by its own count.
_REFUSALS = (errors.ContextOverflowError, errors.RequestTooLargeError, errors.InvalidRequestError)
# Ollama: "does not support tools". llama.cpp: "tools param requires --jinja". Gemini, beside its own search:
# "Tool use with function calling is unsupported". The wordings are many, so any that names tools will do.
_ABOUT_TOOLS = re.compile("tool|function", re.IGNORECASE)
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")

_LOG = logging.getLogger("tokenport")
_REPLIES_KEPT = 4_096
# A reply cannot always carry its usage: the Agents SDK's items have no metadata, and Pydantic AI's
# `run_stream` saves a copy without ours. So each manager's recent records are also kept here, by the
# digest of the history up to the reply. Two conversations may well hold the same reply, such as "Done."
_usage_records = weakref.WeakKeyDictionary[ContextManager, BoundedCache[str, dict[str, Any]]]()

CALLS: Memo["ModelCall"] = Memo()
"""Each call, for as long as the object that it was put under lives: a reply, a tool call or an agent.

A tool runs apart from the model's call, and is handed one of those. Their ids would not do as keys, since two
users' conversations may both have a `call_0`. A run that was resumed from storage finds no call here.
"""

Retrieved = tuple[str, list[Media], bool]
"""A retrieval's text, its files, and whether it failed."""


class ModelCall:
    """One call to the model. The framework keeps the whole history, and sends a fit of it.

    Args:
        managers: The integration's managers.
        conversation_id: The framework's thread or session, if the run has one.
        history: The framework's messages.
        called: The model that is called. `None` for a call that only retrieves, in a resumed run.
        *settings: The dicts or objects that hold the call's settings, the one that wins first. They give the
            output limit, and show whether the server holds the history.
        is_held: The server holds the history for another reason, so a cut here would never reach the model.
        body: The body that the framework renders for this call, with one placeholder for its messages. It
            gives the tools and the settings as they are really sent, in place of those in `fields`.
        pinned: The indices in `history` of messages to pin, beside those that say so themselves.
        **fields: The request's other fields.
    """

    omits_tool = False
    """Whether this call goes without the retrieval tool, as it does once the model has refused that."""
    has_output = False
    """Set once part of a streamed reply has been passed on, after which it is too late to try again."""

    # What the latest attempt found.
    _model: Model | None = None
    _messages: tuple[Message, ...] = ()
    _has_functions = False
    _fit: FitResult | None = None
    _refusal: errors.ProviderError | None = None

    def __init__(
        self,
        managers: Managers,
        conversation_id: object,
        history: Any,
        called: CalledModel | None = None,
        *settings: object,
        is_held: bool = False,
        body: JsonObject | None = None,
        pinned: Collection[int] = (),
        **fields: Any,
    ) -> None:
        self._managers, self._called, self._conversation_id = managers, called, conversation_id
        self._history, self._body, self._pinned = history, body, pinned
        self._is_held = is_held or bool(first_set(settings, *managers.facts["held_by"]))
        limits = (value_at(each, name) for each in settings for name in _OUTPUT_LIMITS)
        limit = next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)
        self._fields: dict[str, Any] = {**fields, "max_output_tokens": limit}
        self._records = _usage_records.setdefault(managers.base, BoundedCache(_REPLIES_KEPT))
        self._errors: list[Exception] = []

    @cached_property
    def _manager(self) -> ContextManager:
        """Found on first use, which is off the event loop: placing a new model may ask its server."""
        manager = self._managers.manager_for(self._called)
        # An id that the user gave the manager wins. LangGraph's may be a number or a UUID.
        takes_id = manager.conversation_id is None and self._conversation_id is not None
        return manager.conversation(str(self._conversation_id) if takes_id else None, keeps_history=True)

    def offered(self, tools: Iterable[Any]) -> list[Any]:
        """The tools to send with the latest fit: all, or all but ours if the model takes no function."""
        takes_none = not self._has_functions and self._called in self._managers.without_tools
        return [tool for tool in tools if not ((takes_none or self.omits_tool) and is_retrieval(tool))]

    def fit(self) -> list[Any]:
        """The messages to send. After a refusal, they are fewer or shorter.

        An agent that runs without tokenport must run with it. So a history that cannot be read or fitted is
        sent as it is, unless it is over a window that the user chose.
        """
        messages: list[Any] = self._history
        try:
            self._model = self._manager.model
            if not self._is_held:
                with reporting_failure(self._model, "fit"):
                    history: Any = self._read()  # `fit` takes a history that is read, as it is
                self._fit = self._best_fit(history)
                messages = self._fit.messages
        except Exception as error:
            if self._errors:  # nothing more can go, and the framework's fallbacks go by its own classes
                raise self._errors[-1] from self._errors[-1].__cause__
            is_overflow = isinstance(error, errors.ContextOverflowError)
            if isinstance(error, Warning) or (is_overflow and self._managers.is_window_chosen):
                raise
            self._fit = None
            _LOG.warning("the request is sent whole, as it could not be fitted: %r", error)
        self._sent_at = time.perf_counter()
        return messages

    async def afit(self) -> list[Any]:
        return await run_blocking(self.fit)

    def _best_fit(self, history: Messages) -> FitResult:
        try:
            return self._manager.fit(history, after=self._refusal)
        except errors.ContextOverflowError as error:
            if error is self._refusal or (error.input_tokens or math.inf) > (error.limit or 0):
                raise
        # Only the top of the range is over, as with a file of unknown size, so the provider may well take it.
        self._manager._is_hopeful = True
        return self._manager.fit(history, after=self._refusal)

    def _read(self) -> SourcedRequest:
        """Read the whole request. If the framework lost the usage of its last reply, put that back."""
        model, fields = self._manager.model, dict(self._fields)
        history = read_history(self._history, system=fields.pop("system", None), prefer=model.format)
        request = history.request
        # The rendered body knows the tools and settings best. If it cannot be read, the fields have to do.
        with suppress(errors.InputError):
            if sent := self._body and as_request(self._body):
                request = replace(sent, messages=request.messages, system=(*sent.system, *request.system))
                fields = {"response_schema": sent.response_schema or fields.get("response_schema")}
        request = counter_of(model).read(request, **fields)
        self._fields["tools"] = request.tools  # they may have come as an iterator, and a retry reads again
        self._has_functions = any(isinstance(tool, Tool) and not is_retrieval(tool) for tool in request.tools)
        # A framework may ask for all the output that a model allows, which can be more than a user's budget.
        if model.limits.source == "override" and (request.max_output_tokens or 0) > model.limits.input / 2:
            request = replace(request, max_output_tokens=None)
        messages, last = list(request.messages), last_reply(request)
        # A pin counts the framework's items, and several of those may make one message, or one make several.
        sources = [source for source in history.sources if source.message][history.is_lifted :]
        for index, source in enumerate(sources if self._pinned else ()):
            if any(source.start <= pin < source.stop for pin in self._pinned):
                messages[index] = replace(messages[index], pinned=True)
        self._messages = tuple(messages)
        if last is not None and not messages[last].usage:
            messages[last] = with_usage(messages[last], self._records.get(_key(self._messages[: last + 1])))
        request = replace(request, messages=tuple(messages), tools=tuple(self.offered(request.tools)))
        return replace(history, request=request, live_tools=self._managers.facts["live_tools"])

    @contextmanager
    def retrying(self, overflow: type[Exception] = errors.ContextOverflowError) -> Iterator[None]:
        """Swallow an error that a harder fit may mend, so that the caller's loop fits and sends again.

        `overflow` is the framework's own class for an overflow.
        """
        try:
            yield
        except Exception as error:
            if self._model:
                notify(self._model, FailureEvent, self._sent_at, operation="generate", error=error)
            self._refusal = as_refusal(error, overflow)
            # If the agent has no function of its own, a complaint about tools is about the one that we added.
            may_be_ours = not (self._has_functions or self.omits_tool or self.has_output)
            if may_be_ours and _refuses_tools(error, self._refusal):
                self.omits_tool, self._refusal = True, None
                return
            self._errors.append(error)
            if self.has_output or not (self._fit and self._refusal) or len(self._errors) > MAX_RETRIES:
                raise

    def record(self, reply: Messages, usage: Any) -> dict[str, Any] | None:
        """Tell the observer of a reply. Returns what to keep with it, for later fits to use its usage."""
        if self._fit is None:
            return None
        if self.omits_tool:  # only now is it sure that the tool was the cause
            self._managers.without_tools.add(self._called)
        model, reported = self._manager.model, None
        with suppress(errors.InputError):
            reported = read_usage(usage)
        if reported and not reported.input_tokens:  # frameworks fill in zeros where a server reports nothing
            reported = None
        with suppress(Exception):  # the reply is paid for, and the caller gets it even if we cannot read it
            (message,) = as_request(reply, prefer=model.format).messages
            reason: StopReason = "tool_use" if message.tool_calls else "other"
            answer = Reply(message=message, usage=reported, stop_reason=reason)
            notify(model, ReplyEvent, self._sent_at, reply=answer, estimate=self._fit.after)
            if reported:
                record = usage_record(model.attach_usage(message, reported, self._fit.request))
                return self._records.put(_key((*self._messages, message)), record)
        return None

    def retrieve(self, arguments: Any) -> Retrieved:
        """Answer the retrieval tool, with only what this call's own messages lead to."""
        call = ToolCall("", RETRIEVAL_TOOL.name, arguments if isinstance(arguments, dict) else {})
        history = self._fit.request if self._fit else self._history
        if not (self._called or self._managers.given) and self._manager.conversation_id is not None:
            history = None  # a resumed run's cuts may be another model's, and its id bounds what it can read
        try:
            result = self._manager.retrieve(call, history)
        except errors.InputError:  # a history that cannot be read was sent whole
            return "Nothing was offloaded from this conversation.", [], True
        text = "\n".join(block.text for block in result.content if isinstance(block, Text))
        return text, [block for block in result.content if isinstance(block, Media)], result.is_error

    async def aretrieve(self, arguments: Any) -> Retrieved:
        return await run_blocking(lambda: self.retrieve(arguments))


def retrieval_tool() -> tuple[str, str, dict[str, Any]]:
    """The tool's name, its description, and a copy of its schema that a framework may change."""
    return RETRIEVAL_TOOL.name, RETRIEVAL_TOOL.description or "", thaw(RETRIEVAL_TOOL.parameters)


def is_retrieval(tool_or_call: object) -> bool:
    """Whether a framework's tool, or its call to one, is the retrieval tool."""
    return bool(value_at(tool_or_call, "name") == RETRIEVAL_TOOL.name)


def _key(messages: tuple[Message, ...]) -> str:
    """A digest of a history. System messages are left out, since frameworks may keep them apart from it."""
    return request_digest(Request([message for message in messages if message.role != "system"]))


def _refuses_tools(error: Exception, refusal: errors.ProviderError | None) -> bool:
    """A framework's model may have no way to bind tools, and a server may have none for this model."""
    is_overflow = isinstance(refusal, errors.ContextOverflowError)  # OpenAI's: "120 in the functions"
    return isinstance(error, NotImplementedError) or bool(not is_overflow and _ABOUT_TOOLS.search(str(error)))


def as_refusal(error: Exception, overflow: type[Exception]) -> errors.ProviderError | None:
    """Classify the SDK's error inside a framework's: tokenport knows more wordings, and their figures."""
    causes = [read_error(each) for each in (error.__cause__, error) if isinstance(each, Exception)]
    refusal = next((each for each in causes if each.status), causes[-1])
    if isinstance(error, overflow):
        is_known = isinstance(refusal, errors.ContextOverflowError)
        return refusal if is_known else errors.ContextOverflowError(str(error))
    return refusal if refusal.status and isinstance(refusal, _REFUSALS) else None

"""`ContextManager`, the public face of this package: fitting, sending, retrieving and deleting."""

import copy
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any, Self, Unpack

from tokenport.context import cutting, drafts, markers, stores
from tokenport.context.conversations import Records
from tokenport.context.fitting import Fit, FitEvent, FitResult, FittedReply
from tokenport.context.retrieval import RETRIEVAL_TOOL, Retriever
from tokenport.context.selection import Content
from tokenport.context.stores import MemoryStore, Store
from tokenport.context.strategies import Pipeline, Strategies, descriptions_of_0_2
from tokenport.errors import InputError, InputTypeError, ProviderError, StoreError, check_optional, check_type
from tokenport.json_values import value_at
from tokenport.messages import Delta, JsonObject, Message, Reply, Request, Tool, ToolCall
from tokenport.messages.caches import BoundedCache
from tokenport.model import Messages, Model, RequestFields, counter_of, limits_of, reporting_failure, threads
from tokenport.model.projection import last_reply
from tokenport.model.wrappers import Attempts, candidates
from tokenport.reading import SourcedRequest, read_history, read_usage, sdks

# Room for the checkpoints and summaries of some hundreds of conversations, should the store go down.
_RECENT_CHARACTERS = 4_000_000


class ContextManager:
    """Keeps requests inside a model's window. It holds no history, so it can serve many conversations.

    Attributes:
        model: The model whose window requests must fit.
        store: Where offloaded content and remembered cuts are kept.
        conversation_id: The id that `conversation` was given, or `None`.

    Example:
        >>> from tokenport import ContextManager
        >>> from tokenport.testing import FakeModel
        >>> manager = ContextManager(FakeModel(context_window_limit=2_000))
        >>> turn = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": "More. " * 100}]
        >>> history = 30 * turn
        >>> result = manager.fit(history)  # send result.messages, and keep the full history
        >>> result.before > 2_000 > result.after
        True
        >>> print(result.messages[2]["content"])
        [offloaded (drop): ... lines, reference ...]...
    """

    retrieval_tool: Tool = RETRIEVAL_TOOL
    """Offer this to the model, and answer its calls with `retrieve`."""

    def __init__(
        self,
        model: Model,
        strategies: Strategies = None,
        *,
        summarizer: Model | None = None,
        store: Store | None = None,
    ) -> None:
        """Set up the strategies.

        Args:
            model: The model whose window requests must fit.
            strategies: What to take out and when, in order, or the name of a preset. By default a fit cuts
                only huge results and what the window demands. `"economy"` also clears old results when that
                lowers the bill.
            summarizer: The model that writes summaries. With it, the defaults summarize old messages.
            store: Where to keep offloaded content. By default it is a new `MemoryStore`.

        Raises:
            InputError: A strategy has no conditions, or an argument is of the wrong type.
        """
        self.model = check_type(model, Model, "model")
        check_optional(summarizer, Model, "summarizer")
        self.store: Store = MemoryStore() if store is None else stores.check_store(store)
        self.conversation_id: str | None = None
        self._pipeline, self._summarizer = Pipeline(strategies, model, summarizer), summarizer
        self._keeps_history = self._is_hopeful = False
        # Its conversations are shallow copies, and so share these two.
        self._learned_limits: dict[int, dict[str, int]] = {}
        self._recent: markers.Recent = BoundedCache(_RECENT_CHARACTERS, len)

    def conversation(self, id: str | None, *, keeps_history: bool = False) -> Self:
        """Make a manager whose cuts, retrieval and deletion are one conversation's alone.

        It has the same model, strategies and store. It holds nothing itself, so make it anew wherever needed.

        Args:
            id: Any string. `None` keeps this manager's own id, if it has one.
            keeps_history: Promise to give every fit the full history. What is offloaded is then only a copy,
                which a `MemoryStore` may forget when it is full.

        Returns:
            The conversation's manager.

        Example:
            >>> from tokenport import ContextManager
            >>> from tokenport.testing import FakeModel
            >>> manager = ContextManager(FakeModel(context_window_limit=2_000))
            >>> thread = manager.conversation("user-42/thread-7")
            >>> turn = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": "Hm" * 300}]
            >>> reference = thread.fit(30 * turn).actions[0].reference
            >>> thread.original(reference)[0].role
            'user'
            >>> thread.delete()
            >>> manager.store.get(reference) is None
            True
        """
        thread = copy.copy(self)
        thread.conversation_id = self.conversation_id if id is None else check_type(id, str, "id")
        thread._keeps_history = check_type(keeps_history, bool, "keeps_history")
        return thread

    def fit(
        self,
        messages: Messages,
        *,
        dry_run: bool = False,
        after: Exception | None = None,
        last: tuple[FitResult, Any] | None = None,
        **fields: Unpack[RequestFields],
    ) -> FitResult:
        """Repeat the cuts that earlier fits made in this history, and then run the strategies in order.

        Args:
            messages: The request, in any form: a fitted one that has grown, or the full history. It is not
                changed.
            dry_run: Only report what would happen: store nothing, call no summarizer, and return the request
                as it was.
            after: The provider's refusal of the last fit of the same history, as a `ProviderError` or as the
                SDK's own exception. The fit then cuts further.
            last: The previous fit, and the SDK's whole response to it. Sizes then build on its usage.
            **fields: The request's other fields, such as `system` and `tools`.

        Returns:
            The fitted request, messages and tools, with their size and what was taken out.

        Raises:
            ContextOverflowError: The request still does not fit.
            Exception: `after` itself, if it is not about size or nothing more can go.
        """
        refusal = None if after is None else sdks.read_error(check_type(after, Exception, "after"))
        with reporting_failure(self.model, "fit", known=after):
            tools = fields.get("tools")
            if isinstance(tools, Iterator):  # it is read twice
                tools = fields["tools"] = list(tools)
            elif tools is None and isinstance(messages, Mapping):  # a whole body
                tools = messages.get("tools") or value_at(messages, "toolConfig.tools")
            history = self._read(messages, fields)
            history = history if last is None else self._with_usage(history, last)
            try:
                return self._new_fit(self.model, history, dry_run=dry_run, tools=tools).run(refusal).result
            except ProviderError as error:
                if after is None or error is not refusal:
                    raise
            raise after  # as the caller's own handlers know it

    async def afit(
        self,
        messages: Messages,
        *,
        dry_run: bool = False,
        after: Exception | None = None,
        last: tuple[FitResult, Any] | None = None,
        **fields: Unpack[RequestFields],
    ) -> FitResult:
        """`fit`, without blocking the event loop."""
        fit = partial(self.fit, messages, dry_run=dry_run, after=after, last=last, **fields)
        return await threads.run_blocking(fit)

    def fit_message(self, message: Message, history: Messages = ()) -> Message:
        """Run the threshold-only strategies on a message as it arrives.

        Args:
            message: The new message.
            history: What came before it, which tells the tool of a result that has no `name`.

        Returns:
            The message with its large blocks offloaded or, if the store failed, as it was.
        """
        request = counter_of(self.model).read(history).append(check_type(message, Message, "message"))
        draft = drafts.Draft(request, drafts.FitCounter(self.model, request), self.store)
        try:
            for blocks in (cutting.BlockPass(draft, strategy) for strategy in self._pipeline.strategies):
                if blocks.when.utilization is None and not blocks.when.payback:
                    blocks.shrink(each for each in blocks.places() if each.index == len(request.messages) - 1)
            if draft.steps:
                self._records.store_cuts(draft, request.messages, draft.steps, keys=[])
        except StoreError as error:
            draft.warn("store_failed", str(error), error)
            return message
        self._records.store_markers(draft)
        return draft.messages[-1]

    async def afit_message(self, message: Message, history: Messages = ()) -> Message:
        """`fit_message`, without blocking the event loop."""
        return await threads.run_blocking(lambda: self.fit_message(message, history))

    def generate(
        self, messages: Messages, *, options: JsonObject | None = None, **fields: Unpack[RequestFields]
    ) -> FittedReply:
        """Fit and send. If the provider still refuses the size, cut further and retry, up to three times.

        Once something is cut from a request that has tools, `retrieval_tool` is sent with them. Answer its
        calls with `retrieve`. Once the conversation has a reply, cache points are placed, unless the model
        has `cache=False`. For a `FallbackModel`, the request is fitted afresh for each model that is tried.

        Args:
            messages: The request, in any form.
            options: Merged into the body, in the provider's own spelling.
            **fields: The request's other fields, such as `system` and `tools`.

        Returns:
            The reply, with its fit and the conversation to go on from.

        Raises:
            ContextOverflowError: The request cannot be made to fit.
            ProviderError: The provider failed, or refused the request for another reason.
        """
        reply: FittedReply = _Sending(self, messages, options, fields).generate()
        return reply

    async def agenerate(
        self, messages: Messages, *, options: JsonObject | None = None, **fields: Unpack[RequestFields]
    ) -> FittedReply:
        """`generate`, without blocking the event loop."""
        call = await threads.run_blocking(partial(_Sending, self, messages, options, fields))
        reply: FittedReply = await call.agenerate()
        return reply

    def stream(
        self, messages: Messages, *, options: JsonObject | None = None, **fields: Unpack[RequestFields]
    ) -> Generator[Delta | FittedReply, None, None]:
        """Fit and stream. A refusal that comes before the first delta is recovered from as in `generate`.

        Args:
            messages: The request, in any form.
            options: Merged into the body, in the provider's own spelling.
            **fields: The request's other fields, such as `system` and `tools`.

        Yields:
            Deltas, and last the reply with its fit. Closing the stream closes its connection.

        Raises:
            ContextOverflowError: The request cannot be made to fit.
            ProviderError: The provider failed, or refused the request for another reason.
        """
        yield from _Sending(self, messages, options, fields).stream()

    async def astream(
        self, messages: Messages, *, options: JsonObject | None = None, **fields: Unpack[RequestFields]
    ) -> AsyncGenerator[Delta | FittedReply, None]:
        """`stream`, without blocking the event loop."""
        call = await threads.run_blocking(partial(_Sending, self, messages, options, fields))
        async with aclosing(call.astream()) as events:
            async for event in events:
                yield event

    def retrieve(self, call: Any, history: Messages | None = None) -> Any:
        """Answer a call to `retrieval_tool`.

        Args:
            call: The model's call: a `ToolCall`, which gets a `ToolResult`, or an SDK's own object or dict,
                which gets a dict in its format.
            history: The conversation, full or fitted. The model can then read only what this leads to.
                A search with no reference needs either this or a manager from `conversation`.

        Returns:
            A result of bounded size, which no threshold offloads again. A mistake in the call, or a failure
            of the store, gives a failed result that the model can read.

        Example:
            >>> from tokenport import ContextManager, ToolCall
            >>> from tokenport.testing import FakeModel
            >>> manager = ContextManager(FakeModel(context_window_limit=2_000))
            >>> roles = ["user", "assistant"]
            >>> history = [{"role": roles[n % 2], "content": f"Turn {n}." + " " * 400} for n in range(41)]
            >>> arguments = {"reference": manager.fit(history).actions[0].reference, "search": "turn 7."}
            >>> call = ToolCall("call_1", "retrieve_offloaded", arguments)
            >>> print(manager.retrieve(call, history).content[0].text)
            [...Turn 7...
        """
        references = self._records.owned() if self.conversation_id is not None else None
        if history is not None:
            request = self._read(history, {}).request
            references = self._records.led_to(request.messages, self._checkpoints(request))
        window = min(limits_of(model).input for model in candidates(self.model))  # any of them may read it
        retriever = Retriever(self._records, window, self.model.count_part, references, history is not None)
        if isinstance(call, ToolCall):
            return retriever.answer(call)
        call, format = sdks.read_call(call)
        return sdks.write_result(retriever.answer(call), call, format, counter_of(self.model).target)

    async def aretrieve(self, call: Any, history: Messages | None = None) -> Any:
        """`retrieve`, without blocking the event loop."""
        return await threads.run_blocking(lambda: self.retrieve(call, history))

    def original(self, reference: str) -> Content:
        """Read offloaded content back, whole.

        Args:
            reference: From a marker or an `Action`.

        Returns:
            One block, or the messages that were taken out.

        Raises:
            StoreError: The store failed, or does not hold the content for this conversation.
        """
        store = self.store if self.conversation_id is None else self._records
        if not (record := stores.read_record(store, check_type(reference, str, "reference"))):
            raise stores.not_stored(reference)
        return record.content

    def delete(self, messages: Messages | None = None, **fields: Unpack[RequestFields]) -> None:
        """Delete what was offloaded from a conversation, with its summaries and its remembered cuts.

        Content that another conversation offloaded too stays until that one is deleted.

        Args:
            messages: The conversation, full or fitted. A manager from `conversation` needs none, and also
                deletes the branches that were edited away.
            **fields: Only for what release 0.2 stored: the `max_output_tokens` that its fits were given.

        Raises:
            InputError: There is neither a conversation's id nor a history to go by.
            StoreError: The store failed, or has no `delete`. Calling again finishes the job.
        """
        if messages is None and self.conversation_id is None:
            raise InputError("messages: give the history, or call manager.conversation(id).delete()")
        if messages is None:
            return self._records.delete((), ())
        request = self._read(messages, fields).request
        for model in candidates(self.model):  # cuts are remembered under the window that the fits went by
            drafts.learn_window(model, request)
        return self._records.delete(request.messages, self._checkpoints(request))

    @property
    def _records(self) -> Records:
        return Records(self.store, self.conversation_id, self._keeps_history, self._recent)

    def _new_fit(self, model: Model, history: SourcedRequest, index: int = 0, **how: Any) -> Fit:
        """`index` says which of a `FallbackModel`'s models this is. Two of them may have the same id."""
        limits = self._learned_limits.setdefault(index, {})
        return Fit(model, history, self._pipeline, self._records, limits, self._is_hopeful, **how)

    def _checkpoints(self, request: Request) -> Iterator[markers.Checkpoint]:
        """Those of this history under this manager's settings, and then under the defaults of release 0.2."""
        request = replace(request, messages=markers.recognize(request.messages, self.store)[0])
        for model in candidates(self.model):
            room, own = drafts.room_for(model, request, None)[0], self._pipeline.description
            yield from self._records.checkpoints(model, request, room, own).stored()
            for strategies in {own, *descriptions_of_0_2(self._summarizer)}:
                yield from Records(self.store).checkpoints(model, request, room, strategies).stored()

    def _read(self, messages: Messages, fields: RequestFields) -> SourcedRequest:
        counter, rest = counter_of(self.model), dict(fields)
        system, tools = rest.pop("system", None), rest.pop("tools", None)
        history = read_history(messages, system=system, tools=tools, prefer=counter.format)
        return replace(history, request=counter.read(history.request, **rest)) if rest else history

    def _with_usage(self, history: SourcedRequest, last: tuple[FitResult, Any]) -> SourcedRequest:
        """Put a response's usage on the last reply. A projection checks that it describes this history."""
        if not (isinstance(last, Sequence) and len(last) == 2 and isinstance(last[0], FitResult)):
            raise InputTypeError("last: expected a pair of the previous fit's result and the response to it")
        sent, usage = counter_of(self.model).read(last[0].request, tools=last[0].tools), read_usage(last[1])
        if (index := last_reply(history.request)) is None:
            return history
        messages = list(history.request.messages)
        messages[index] = self.model.attach_usage(messages[index], usage, sent)
        return replace(history, request=replace(history.request, messages=tuple(messages)))


class _Sending(Attempts):
    """One `generate` or `stream`. It fits for each model that is tried, and further after each refusal."""

    def __init__(
        self, manager: ContextManager, messages: Messages, options: JsonObject | None, fields: RequestFields
    ) -> None:
        with reporting_failure(manager.model, "fit"):
            self._history = manager._read(messages, fields)
        super().__init__(manager.model, self._history.request, options)
        self._manager, self._is_fitted = manager, False

    async def run_step(self, step: Callable[..., Any], *arguments: Any) -> Any:
        return await threads.run_blocking(partial(step, *arguments))

    def next_call(self) -> tuple[Model, Request]:
        while not self._is_fitted:
            try:
                with reporting_failure(self.model, "fit"):
                    self._fit = self._manager._new_fit(
                        self.model, self._history, self.index, options=self.options, sends=True
                    ).run()
                self._is_fitted = True
            except ProviderError as error:
                self.failed(error, "fit")
        self.report(FitEvent, result=self._fit.result)
        counter, request = counter_of(self.model), self._fit.result.request
        # To write a prompt to the cache costs extra, which a single question would never earn back.
        if counter.cache is None and last_reply(self.request) is not None:
            request = counter.with_cache_points(request, True, self.options)
        return self._manager.model, self.addressed(request)

    def recover(self, error: ProviderError) -> None:
        """Fit further if the request was too large, or else go on to the next model, if there is one."""
        if self.has_begun:
            return self.failed(error)
        try:
            with reporting_failure(self.model, "fit", known=error):
                return self._fit.recover(error)
        except ProviderError as final:
            self._is_fitted = False
            return self.failed(final)

    def finish(self, reply: Reply) -> FittedReply:
        return self._fit.finish(super().finish(reply))

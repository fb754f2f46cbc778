"""The three kinds of cache that the package uses. They never change an answer, so any entry may be missing.

`Memo` and `PrefixCache` keep no message alive. Each cache is freed with what holds it, such as a model.
They take no lock: threads that race may compute a value twice, and a forked process can use them at once.
"""

import operator
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_SHORTEST_WORTH_RESUMING = 8


def shared_length(one: Iterable[Any], other: Iterable[Any], is_same: Callable[[Any, Any], bool]) -> int:
    """How many items two sequences start with that are the same. It takes no step in Python for each."""
    return operator.indexOf(chain(map(is_same, one, other), [False]), False)


class Memo(Generic[V]):
    """A value for each frozen object, found by identity and freed with the object.

    A value must not refer to its own object, or neither would be freed.
    """

    def __init__(self) -> None:
        self._values: dict[int, V] = {}
        self._watchers: dict[int, weakref.ref[object]] = {}

    def get(self, source: object) -> V | None:
        return self._values.get(id(source))

    def get_each(self, sources: Iterable[object]) -> list[V | None]:
        return list(map(self._values.get, map(id, sources)))

    def map(self, compute: Callable[[Any], V], sources: Sequence[object]) -> list[V]:
        """A value for each source. Only those that have none yet cost a step in Python."""
        values: list[Any] = self.get_each(sources)
        position = 0
        for _ in range(values.count(None)):
            position = values.index(None, position)
            values[position] = self.put(sources[position], compute(sources[position]))
        return values

    def put(self, source: object, value: V) -> V:
        if (key := id(source)) not in self._watchers:
            self._watchers[key] = weakref.ref(source, partial(Memo._forget, weakref.ref(self), key))
        self._values[key] = value
        return value

    @staticmethod
    def _forget(memo: "weakref.ref[Memo[V]]", key: int, _: object) -> None:
        if alive := memo():
            alive._values.pop(key, None)
            alive._watchers.pop(key, None)


class PrefixCache(Generic[V]):
    """The latest result for each conversation, from which a history that starts the same can resume.

    Conversations are told apart by their first message. A value must not refer to any of the messages.
    """

    def __init__(self) -> None:
        self._latest: Memo[tuple[list[weakref.ref[object]], V]] = Memo()

    def resume(self, messages: Sequence[object]) -> tuple[int, V | None]:
        """The earlier result, after how many of the very same messages its history and this one share."""
        if not messages or (latest := self._latest.get(messages[0])) is None:
            return 0, None
        earlier, value = latest
        return shared_length(map(operator.call, earlier), messages, operator.is_), value

    def put(self, messages: Sequence[object], value: V) -> V:
        if len(messages) >= _SHORTEST_WORTH_RESUMING:
            self._latest.put(messages[0], (list(map(weakref.ref, messages)), value))
        return value


class BoundedCache(Generic[K, V]):
    """At most `size` values by key or, with `weigh`, values of at most that weight. The latest used stay.

    Values are kept in two generations, and the older is dropped whole. That needs no lock, where a strict
    order of use would.
    """

    def __init__(self, size: int, weigh: Callable[[V], int] = lambda _: 1) -> None:
        self._size, self._weigh = size, weigh
        self.clear()

    def clear(self) -> None:
        self._newer: dict[K, V] = {}
        self._older: dict[K, V] = {}
        self._newer_load = self._older_load = 0

    def get(self, key: K) -> V | None:
        if (value := self._newer.get(key)) is not None:
            return value
        older = self._older.get(key)
        return None if older is None else self.put(key, older)

    def put(self, key: K, value: V) -> V:
        if (replaced := self._newer.pop(key, None)) is not None:
            self._newer_load -= self._weigh(replaced)
        if (replaced := self._older.pop(key, None)) is not None:
            self._older_load -= self._weigh(replaced)
        if (weight := self._weigh(value)) > self._size:
            return value
        if self._newer and 2 * (self._newer_load + weight) > self._size:
            self._older, self._older_load = self._newer, self._newer_load
            self._newer, self._newer_load = {}, 0
        if self._older_load + self._newer_load + weight > self._size:
            self._older, self._older_load = {}, 0
        self._newer[key] = value
        self._newer_load += weight
        return value

    def __len__(self) -> int:
        return len(self._newer) + len(self._older)

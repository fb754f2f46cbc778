"""Where offloaded content is kept: the `Store` protocol, the four built-in stores, and the records in them.

Content is versioned JSON, stored under its own hash: its reference. All else that a manager notes in a store,
such as a checkpoint or a claim, is an entry: a small JSON object under a key that can be worked out again.
"""

import hashlib
import logging
import math
import os
import re
import sys
import threading
import time
import weakref
from collections.abc import Callable, Container, Iterable
from contextlib import nullcontext, suppress
from datetime import timedelta
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Protocol, Self, runtime_checkable

from tokenport.context.selection import Content, references_in, with_measurement
from tokenport.errors import InputError, InputTypeError, StoreError, check_seconds, check_type, require
from tokenport.files import write_atomically
from tokenport.json_values import present
from tokenport.messages import serialize
from tokenport.model import threads

_CONTENT_FORMAT = "tokenport-offload"
_REFERENCE = re.compile("[0-9a-f]{20}")
_TEMPORARY_FILES = f".{'[0-9a-f]' * 16}.tmp"
_STALE_SECONDS = 3_600
_MEMORY_BYTES = 32_000_000
_CACHE_BYTES = 256_000_000


@runtime_checkable
class Store(Protocol):
    """Where offloaded content is kept: text records, each under a reference of 20 hexadecimal digits.

    A store may also have `delete(reference)`, as the built-in ones do. One that forgets records unless they
    are read may say after how many seconds, as `expiry`. Fits then renew what their conversation refers to.
    """

    def put(self, reference: str, record: str) -> None:
        """Keep a record, or raise.

        Args:
            reference: Its key. Putting one again replaces its record.
            record: The text to keep.
        """

    def get(self, reference: str) -> str | None:
        """Read a record.

        Args:
            reference: Its key.

        Returns:
            The record, or `None` if there is none.
        """


def _remove_shared_file(path: str, maker: int) -> None:
    if os.getpid() == maker:  # a child that ends must leave the file to the others
        Path(path).unlink(missing_ok=True)


def _weight(record: str | None) -> int:
    """The bytes that a record takes in memory, with its key and its place in a dict."""
    return 0 if record is None else sys.getsizeof(record) + 128


class MemoryStore:
    """Keeps records for the life of the process. `save_conversation` saves them with the conversation.

    It holds at most 32 MB in memory. Older records move to a temporary file that has no name, and that ends
    with the process. Conversations whose caller keeps the history are only cached: beyond 256 MB of them,
    those that were fitted longest ago are forgotten. Nothing else is ever discarded.

    It cannot be pickled, since what a worker offloaded into its copy would be lost with the worker. When the
    process forks, the records move to a private temporary file that parent and child then share.
    """

    def __init__(self) -> None:
        self._records: dict[str, str] = {}
        self._size = 0
        """The bytes that `_records` takes."""
        self._path = ""
        """Of the shared file. SQLite keeps a database with no name in a private file, which it unlinks."""
        self._connection: Any = None
        self._cached: dict[str, int] = {}
        """The size of each conversation that is only cached, with the one used longest ago first."""
        with _lock:
            _memory_stores.add(self)

    def put(self, reference: str, record: str) -> None:
        """See `Store.put`."""
        with _lock:
            self._size += _weight(record) - _weight(self._records.get(reference))
            self._records[reference] = record
            if self._path:
                self._move_to_file()
            elif self._size > _MEMORY_BYTES:
                try:
                    self._move_to_file()
                except Exception as error:  # with no disk to write to, growing is better than losing anything
                    log_failure("a MemoryStore stays in memory", error)

    def get(self, reference: str) -> str | None:
        """See `Store.get`."""
        with _lock:
            if (record := self._records.get(reference)) is not None or not (self._connection or self._path):
                return record
            row = self._file().execute("SELECT record FROM records WHERE key = ?", [reference]).fetchone()
        return row[0] if row else None

    def delete(self, reference: str) -> None:
        """Remove the record under `reference`, if there is one."""
        with _lock:
            self._size -= _weight(self._records.pop(reference, None))
            if self._connection or self._path:
                self._file().execute("DELETE FROM records WHERE key = ?", [reference])

    def _file(self) -> Any:
        if not self._connection:
            import sqlite3

            file = sqlite3.connect(self._path, check_same_thread=False, isolation_level=None, timeout=30)
            self._close = weakref.finalize(self, file.close)
            file.executescript(
                "PRAGMA secure_delete = ON; PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS records (key PRIMARY KEY, record)"
            )
            self._connection = file
        return self._connection

    def _move_to_file(self) -> None:
        self._size = 0
        self._file().executemany("REPLACE INTO records VALUES (?, ?)", self._records.items())
        self._records = {}

    def _share(self) -> None:
        """Before a fork: keep the records where both processes will find them."""
        if not self._path:
            import tempfile

            self._move_to_file()
            descriptor, path = tempfile.mkstemp(prefix="tokenport-")
            os.close(descriptor)
            weakref.finalize(self, _remove_shared_file, path, os.getpid())
            self._file().execute("VACUUM INTO ?", [path])
            self._path = path
        if self._connection:  # SQLite forbids taking one across a fork
            self._close()
            self._connection = None

    def _use_as_cache(self, conversation: str, added: int = 0) -> None:
        with _lock:
            if size := self._cached.pop(conversation, 0) + added:
                self._cached[conversation] = size

    def _take_stale(self) -> str | None:
        """If the cache is over its size, the conversation to forget next."""
        with _lock:
            if sum(self._cached.values()) <= _CACHE_BYTES:
                return None
            del self._cached[oldest := next(iter(self._cached))]
            return oldest

    def __deepcopy__(self, memo: object) -> Self:
        """Frameworks copy their agents' settings. The copy must find what the original offloaded."""
        return self

    def __reduce__(self) -> NoReturn:
        raise InputTypeError(
            "a MemoryStore cannot go to another process, where what it took in would be lost; "
            "give the manager a store that both can reach, such as store=DirectoryStore(path)"
        )


_memory_stores: "weakref.WeakSet[MemoryStore]" = weakref.WeakSet()
# One for all stores, and held during a fork, so that no child starts in the middle of another thread's write.
_lock = threading.RLock()


def _before_fork() -> None:
    _lock.acquire()
    for store in list(_memory_stores):
        try:
            store._share()
        except Exception as error:
            log_failure("a forked process gets a copy of a MemoryStore, and will not share offloads", error)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release)


class DirectoryStore:
    """Keeps each record in a file that only its owner can read. Several processes may share the folder.

    Temporary files that a crashed writer left are removed once they are an hour old.

    Args:
        path: The folder, which is made at the first `put`.
    """

    _swept_at = 0.0

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    def put(self, reference: str, record: str) -> None:
        """See `Store.put`."""
        file = self.path / f"{check_reference(reference)}.json"
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(file, record, private=True)
        if (now := time.time()) > self._swept_at + _STALE_SECONDS:
            self._swept_at = now
            for temporary in self.path.glob(_TEMPORARY_FILES):
                with suppress(OSError):  # another process may have been first
                    if temporary.lstat().st_mtime < now - _STALE_SECONDS:
                        temporary.unlink()

    def get(self, reference: str) -> str | None:
        """See `Store.get`."""
        file = self.path / f"{reference}.json"
        if not is_reference(reference) or file.is_symlink():
            return None
        try:
            return file.read_bytes().decode()
        except FileNotFoundError:
            return None

    def delete(self, reference: str) -> None:
        """Remove the record under `reference`, if there is one."""
        (self.path / f"{check_reference(reference)}.json").unlink(missing_ok=True)


# Stores that several machines share


class RemoteStore:
    """Gives each call to a server a deadline, whatever the client's own timeouts and retries."""

    def __init__(self, prefix: str, timeout: float) -> None:
        self._prefix = check_type(prefix, str, "prefix")
        self._timeout = check_seconds(timeout, "timeout")

    def _call(self, reference: str, operation: Callable[[str], Any]) -> Any:
        """`operation` is given the reference with its prefix."""
        key = self._prefix + check_reference(reference)
        try:
            result = threads.within(self._timeout, lambda: operation(key))
        except Exception as error:
            raise StoreError(f"{type(self).__name__}: {error}") from error
        return result.decode(errors="replace") if isinstance(result, bytes) else result


class RedisStore(RemoteStore):
    """Keeps records in Redis or Valkey.

    Args:
        client: A `redis.Redis` or `redis.RedisCluster`. Async fits use it too, on a thread.
        prefix: What each key starts with.
        expiry: How long a record is kept after it was last written or read, in seconds or as a
            `timedelta`. `None` keeps it until it is deleted. Fits renew what their conversation refers to.
        timeout: Seconds to wait for each call.

    Raises:
        InputError: An argument has the wrong type or value.
    """

    def __init__(
        self,
        client: Any,
        *,
        prefix: str = "tokenport:",
        expiry: float | timedelta | None = None,
        timeout: float = 10.0,
    ) -> None:
        super().__init__(prefix, timeout)
        self._client = _check_client(client, "getex", "redis.Redis.from_url(url)")
        seconds = expiry.total_seconds() if isinstance(expiry, timedelta) else expiry
        self.expiry = None if seconds is None else check_seconds(seconds, "expiry")
        self._milliseconds = math.ceil(1_000 * self.expiry) if self.expiry else None

    def put(self, reference: str, record: str) -> None:
        """See `Store.put`. It raises a `StoreError` if the server refuses, or does not answer in time."""
        self._call(reference, lambda key: self._client.set(key, record.encode(), px=self._milliseconds))

    def get(self, reference: str) -> str | None:
        """See `Store.get`. Reading a record renews it."""
        return self._call(reference, self._read) if is_reference(reference) else None

    def delete(self, reference: str) -> None:
        """Remove the record under `reference`, if there is one."""
        self._call(reference, self._client.delete)

    def _read(self, key: str) -> Any:
        return self._client.getex(key, px=self._milliseconds) if self._milliseconds else self._client.get(key)


class S3Store(RemoteStore):
    """Keeps each record as an object in S3, or in a server that speaks its API.

    Args:
        bucket: The name of a bucket that exists.
        prefix: What each object's key starts with.
        client: A boto3 S3 client. Left out, one is made on first use from boto3's usual settings.
        timeout: Seconds to wait for each call.

    Raises:
        InputError: An argument has the wrong type or value.
        MissingDependencyError: No client was given, and boto3 is not installed.
    """

    def __init__(
        self, bucket: str, *, prefix: str = "tokenport/", client: Any = None, timeout: float = 30.0
    ) -> None:
        super().__init__(prefix, timeout)
        if not check_type(bucket, str, "bucket") or bucket.startswith("s3://"):
            raise InputError(
                f"bucket: expected a bucket's name, got {bucket!r}; a path in it goes in prefix="
            )
        self._bucket = bucket
        self._made = threads.Clients()
        self._given = None if client is None else _check_client(client, "put_object", "boto3.client('s3')")
        if client is None:
            _boto3()

    @property
    def _client(self) -> Any:
        # boto3's default session is not safe to share between threads.
        return self._given or self._made.shared(lambda: _boto3().Session().client("s3"))

    def put(self, reference: str, record: str) -> None:
        """See `Store.put`. It raises a `StoreError` if the server refuses, or does not answer in time."""
        content = {"Body": record.encode(), "ContentType": "application/json"}
        self._call(reference, lambda key: self._client.put_object(**self._object(key), **content))

    def get(self, reference: str) -> str | None:
        """See `Store.get`."""
        return self._call(reference, self._read) if is_reference(reference) else None

    def delete(self, reference: str) -> None:
        """Remove the record under `reference`, if there is one."""
        self._call(reference, lambda key: self._client.delete_object(**self._object(key)))

    def _read(self, key: str) -> Any:
        with suppress(self._client.exceptions.NoSuchKey):
            return self._client.get_object(**self._object(key))["Body"].read()

    def _object(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": f"{key}.json"}


def _check_client(client: Any, method: str, example: str) -> Any:
    if not hasattr(client, method):
        raise InputTypeError(f"client: expected a client such as {example}, got {type(client).__name__}")
    if hasattr(client, "__aenter__") and not hasattr(client, "__enter__"):
        raise InputTypeError(f"client: give a sync one, such as {example}; an async fit calls it on a thread")
    return client


def _boto3() -> Any:
    return require("boto3", install="boto3", extra="tokenport[s3]")


# Using any store


def check_store(store: object) -> Store:
    if not isinstance(store, Store):
        raise InputTypeError(
            f"store: expected a store such as DirectoryStore(path), got {type(store).__name__}"
        )
    if iscoroutinefunction(store.put) or iscoroutinefunction(store.get):
        raise InputTypeError("store: put and get must not be async; an async fit calls them on a thread")
    return store


def is_reference(text: object) -> bool:
    """References come from models, so nothing else is ever passed to a store."""
    return isinstance(text, str) and bool(_REFERENCE.fullmatch(text))


def check_reference(reference: str) -> str:
    if not is_reference(reference):
        raise InputError(f"reference: expected 20 hexadecimal digits, got {str(reference)[:40]!r}")
    return reference


def key_for(text: str) -> str:
    """The key that a text names. Content is stored under the key of its own record: its reference."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]


def read(store: Store, reference: str) -> str | None:
    """`store.get`, with any failure of a user's own store as a `StoreError`."""
    if not is_reference(reference):
        return None
    try:
        record = store.get(reference)
    except Exception as error:
        raise StoreError(f"could not read {reference} from the store: {error}") from error
    if not isinstance(record, str | None):
        raise StoreError(f"the store returned {type(record).__name__} for {reference}; get must return a str")
    return record


def read_entry(store: Store, key: str, format: str) -> dict[str, Any]:
    """Read what a manager noted beside the content. It is empty if it is missing or damaged."""
    return parse_entry(read(store, key), format)


def parse_entry(record: str | None, format: str) -> dict[str, Any]:
    try:
        return serialize.load(format, 1, record, "entry") if record else {}
    except InputError:
        return {}


def log_failure(what: str, error: BaseException) -> None:
    """Log only the error's class. A database's or a provider's message may quote the conversation."""
    while isinstance(error, StoreError) and error.__cause__:
        error = error.__cause__
    logging.getLogger("tokenport").warning("%s: %s", what, type(error).__name__)


# Offloaded content


class Record(NamedTuple):
    """Offloaded content, read back."""

    content: Content
    call: str
    """For a tool's result, the call that it answered, in words. Empty in what releases 0.1 and 0.2 stored."""


def to_record(content: Content, call: str = "") -> tuple[str, str]:
    """Return the reference and the record."""
    fields = present(content=serialize.encode(with_measurement(content, None)), call=call or None)
    record = serialize.dump(_CONTENT_FORMAT, 1, fields)
    return key_for(record), record


def read_record(store: Store, reference: str) -> Record | None:
    """Return what a reference stands for, or `None` if the store does not hold it."""
    if (record := read(store, reference)) is None:
        return None
    if key_for(record) != reference:
        raise StoreError(f"the record {reference} is damaged: it does not match its hash")
    try:
        document = serialize.load(_CONTENT_FORMAT, 1, record, reference)
        return Record(serialize.decode(document.get("content"), reference), document.get("call", ""))
    except InputError as error:
        raise StoreError(str(error)) from error


def not_stored(reference: str) -> StoreError:
    """Another conversation's content gets the same words, which so give nothing away."""
    return StoreError(
        f"nothing of this conversation is stored under {reference[:40]!r}: the content has expired or was "
        "deleted, or the reference was not copied exactly from its marker"
    )


Found = dict[str, Record | None]
"""Content by its reference. It is `None` where the store lacks it."""


def walk(store: Store, references: Iterable[str], known: Container[str] = (), *, skip: bool = False) -> Found:
    """These records and, since offloaded messages may hold markers, all that they refer to.

    What is `known` is not entered. With `skip`, a record that cannot be read counts as missing.
    """
    found: Found = {}
    for reference in (queue := list(references)):
        if reference not in found and reference not in known:
            found[reference] = None
            with suppress(StoreError) if skip else nullcontext():
                found[reference] = record = read_record(store, reference)
                queue += references_in(record.content if record else ())
    return found

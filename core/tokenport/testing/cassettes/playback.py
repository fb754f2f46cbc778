"""The player, which answers requests from a cassette, and the recorder, which writes one.

Many threads may use either at once. An SDK takes an exception in the midst of a request for an outage, and
retries. So the player raises only `CassetteMiss`, and the recorder keeps its complaints until `finish`.
"""

import hashlib
import re
import threading
import urllib.request
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

import pytest

from tokenport import errors
from tokenport.errors import InputError
from tokenport.recordings.cassettes import errors_at, other_release, read_exchanges, write_cassette
from tokenport.recordings.http import Exchange, HttpRequest, is_local
from tokenport.recordings.scrub import redact, scrub_exchange, scrub_request
from tokenport.testing.cassettes import transports
from tokenport.testing.cassettes.matching import MatchKey, diff_with_nearest, key_of, suggest_options
from tokenport.testing.cassettes.options import Address, Options
from tokenport.testing.plugin import SHARED_FOLDER, CassetteMiss

__tracebackhide__ = True  # pytest shows a miss in the test's frames, and none of these

_Traffic = TypeVar("_Traffic", bound=HttpRequest)


class Cassette(transports.Interceptor):
    """Knows which requests are shared, and how the user's filters change a request."""

    def __init__(self, path: Path, options: Options, test: pytest.Item | None) -> None:
        """`test` is the one that is running, whose `vcr_config` applies."""
        super().__init__(path)
        self.options, self.test = options, test
        self.memories: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        """What each model remembers of its native counts while this cassette is in use."""
        self._lock = threading.Lock()
        self._misses: list[CassetteMiss] = []

    @cached_property
    def filters(self) -> transports.VcrFilters:
        """Not before they are needed, since `vcr_config` may rely on fixtures that come later."""
        return transports.vcr_filters(self.test)

    @cached_property
    def open_hosts(self) -> set[Address]:
        """Where connections may go."""
        return {*self.options.passthrough, *map(Address, self.filters.ignored_hosts)}

    def open_to(self, host: str, port: int | None = None) -> list[Address]:
        """The open hosts that cover this one."""
        return [address for address in self.open_hosts.copy() if address.covers(Address(host, port))]

    def raise_first_miss(self, later: BaseException | None = None) -> None:
        """Raise the first miss again, in case the code under test caught it, and forget them all.

        `later` is what that code went on to raise. It may be a fault of its own, so it is shown too.
        """
        misses, self._misses = self._misses, []
        if not misses:
            return
        if later is not None and not isinstance(later, CassetteMiss):
            misses[0].__context__ = later
            misses[0].add_note(f"This miss was caught, and the {type(later).__name__} above came after it.")
        raise misses[0]

    @contextmanager
    def failing_on_a_miss(self) -> Iterator[None]:
        """Raise a miss that was caught in the block, even if that ends in a skip or in `sys.exit`."""
        try:
            yield
        except BaseException as error:
            if not isinstance(error, KeyboardInterrupt):
                self.raise_first_miss(error)
            raise
        self.raise_first_miss()

    @transports.naming_failure("redact")
    def _redacted(self, traffic: _Traffic) -> _Traffic:
        return reduce(redact, self.options.redact, traffic)

    def _keys(self, call: HttpRequest) -> list[MatchKey]:
        """Before and after the user's filters, since a cassette may be older than they are."""
        has_filters = self.options.redact or self.filters.is_configured
        versions = [call, self._redacted(self.filters.on_request(call))] if has_filters else [call]
        return [key_of(scrub_request(each, call), self.options) for each in versions]

    def _shared_path(self, call: HttpRequest) -> Path:
        """Each shared request has a file of its own, so parallel workers never merge their recordings."""
        saved = scrub_request(self._redacted(self.filters.on_request(call)), call)
        key, host = key_of(saved, self.options), urlsplit(saved.url).hostname
        digest = hashlib.sha256(f"{host} {key.target} ".encode() + key.body).hexdigest()[:12]
        last_step = key.target.partition("?")[0].rpartition("/")[2]
        name = re.sub(r"[^\w.-]", "_", f"{host}-{last_step}", flags=re.ASCII)[:80]
        return (self.options.shared_folder or self.path.parent / SHARED_FOLDER) / f"{name}-{digest}.yaml"

    def _shared_answer(self, call: HttpRequest) -> Exchange | None:
        return next(self._read(self._shared_path(call)), None) if _is_for(self.options.shared, call) else None

    def _read(self, path: Path) -> Iterator[Exchange]:
        return filter(None, map(self.filters.on_load, read_exchanges(path) if path.exists() else ()))


def _is_for(addresses: Iterable[Address], call: HttpRequest) -> bool:
    return any(address.covers(Address.of_url(call.url)) for address in addresses)


def _could_not_ask(error: Exception) -> bool:
    """Whether a key or an SDK was missing, so that another machine would make a request here."""
    lacks_key = isinstance(error, errors.AuthenticationError) and error.status is None
    return lacks_key or isinstance(error, errors.MissingDependencyError)


@dataclass
class _Recorded:
    exchange: Exchange
    keys: list[MatchKey]
    played: bool = False


class Player(Cassette):
    """Answers each request from the file. An exchange plays once, and equal requests play in order."""

    record_hint = "pass record=True to use_cassette"

    @cached_property
    def recorded(self) -> list[_Recorded]:
        return [_Recorded(exchange, self._keys(exchange)) for exchange in self._read(self.path)]

    def answer(self, call: HttpRequest) -> Exchange | None:
        try:
            if not _is_for(self.options.passthrough, call):
                keys = self._keys(call)
                with self._lock:
                    for recorded in self.recorded:
                        if not recorded.played and any(key in keys for key in recorded.keys):
                            recorded.played = True
                            return recorded.exchange
                # Only now, since an older cassette may hold a request that is shared or left out.
                if not self.filters.leaves_out(call):
                    return self._shared_answer(call) or self._explain_miss(call, keys[-1])
        except InputError as error:
            self.miss(str(error), "The request could not be looked up.")
        proxy = urllib.request.getproxies().get(urlsplit(call.url).scheme)
        self.open_hosts.update(Address.of_url(url)._replace(path="") for url in (call.url, proxy) if url)
        return None

    def filter_request(self, request: object) -> None:
        """Tells vcrpy to leave the response alone, if a request passes through aiohttp."""

    def append(self, request: object, response: object) -> None:
        """What passed through is not kept."""

    def miss(self, problem: str, remedy: str | None = None) -> NoReturn:
        remedy = remedy or f"To record it: {self.record_hint}"
        self._misses.append(error := CassetteMiss(f"{problem}\n\nCassette: {self.path}\n{remedy}"))
        raise error

    def count_failed(self, error: Exception) -> None:
        """A model is about to count offline. That hides a missing key or SDK, unless nothing was recorded."""
        if _could_not_ask(error) and not all(recorded.played for recorded in self.recorded):
            self.miss(
                f"A count fell back without making its request: {error}\n"
                "A replay needs the SDK, and for another provider's adapter a key, which may have any value."
            )

    def finish(self) -> list[str]:
        """End a replay that passed. Returns the recorded requests that were not made, each in a few words."""
        self.raise_first_miss()
        unplayed = [
            f"{recorded.keys[-1].target} (request {number} of {len(self.recorded)})"
            for number, recorded in enumerate(self.recorded, 1)
            if not (recorded.played or _is_for(self.options.shared, recorded.exchange))
        ]
        if self.options.strict and unplayed:
            self.miss("\n  ".join(["These recorded requests were never played:", *unplayed]))
        return unplayed

    def _explain_miss(self, call: HttpRequest, key: MatchKey) -> NoReturn:
        if _is_for(self.options.shared, call):
            self.miss(f"{key.target} is shared, and has no recording in {self._shared_path(call)}.")
        known = [recorded.keys[-1] for recorded in self.recorded]
        if times := known.count(key):
            self.miss(f"{key.target} was made more often than it was recorded ({times}x); each plays once.")
        if not known:
            state = "is empty" if self.path.exists() else "does not exist"
            self.miss(f"{key.target} has no recording: the cassette {state}.{self._stray_hint(call)}")
        options, like = suggest_options(key, [each.keys[-1] for each in self.recorded if not each.played])
        problem = f"{key.target} matches no recorded request.\n\n{diff_with_nearest(key, known, like)}"
        if options:
            self.miss(problem, f"It differs only in what varies from run to run. Add {options}")
        if release := other_release(self.path):
            problem += f"\n\nIt was recorded with {release}, which may have spelled a request differently."
        self.miss(problem + self._stray_hint(call))

    def _stray_hint(self, call: HttpRequest) -> str:
        """For a request that looks like no part of the test's own traffic."""
        parts = urlsplit(scrub_request(call).url)
        host, path = parts.hostname, parts.path
        known = [urlsplit(recorded.exchange.url) for recorded in self.recorded]
        is_new_host = known and all(each.hostname != host for each in known)
        if any(each.path == path for each in known) or not (is_new_host or call.method == "GET"):
            return ""
        return (
            f'\n\nIf a library fetches this once per process, record with shared=["{host}{path}"].\n'
            f'If it should reach its host in every run, add passthrough=["{host}"].'
        )


class Recorder(Cassette):
    """Lets each request through, and keeps a scrubbed copy of the exchange until `finish`."""

    def __init__(self, path: Path, options: Options, test: pytest.Item | None) -> None:
        super().__init__(path, options, test)
        self.peers: set[tuple[str, int]] = set()
        """The IP addresses and ports that were connected to."""
        self._kept: list[tuple[str, Exchange]] = []
        """Each scrubbed exchange, after the host that it really went to."""
        self._unanswered: set[MatchKey] = set()
        self._errors: list[str] = []
        self._warnings: list[str] = []

    def answer(self, call: HttpRequest) -> Exchange | None:
        """Only for a shared request that has its file."""
        with suppress(InputError):  # `append` meets the same error, and keeps it
            if self._is_recorded(call):
                if self.options.keeps_shared and (shared := self._shared_answer(call)):
                    return shared
                self._unanswered.add(key_of(scrub_request(call), self.options))
        return None

    def append(self, request: Any, response: dict[str, Any]) -> None:
        try:
            if self._is_recorded(call := transports.read_request(request)):
                self._keep(transports.read_exchange(request, response))
                self._unanswered.discard(key_of(scrub_request(call), self.options))
        except InputError as error:
            self._errors.append(str(error))

    def count_failed(self, error: Exception) -> None:
        """A model is about to count offline. An outage is only a warning: the test may be about that."""
        if _could_not_ask(error):
            self._errors.append(f"a count fell back without making its request: {error}")
        elif isinstance(error, errors.AuthenticationError | errors.RateLimitError | errors.UnavailableError):
            self._warnings.append(f"holds a count that fell back ({type(error).__name__})")

    def finish(self) -> list[str]:
        """End a recording that passed: write the cassette, unless it would not replay. None is unplayed."""
        with errors_at(f"{self.path} was not written"):
            if self._errors:
                raise InputError(self._errors[0])
            if self._unanswered:  # a fallback may have hidden that from the test, but the replay would miss
                raise InputError(f"{min(self._unanswered.copy()).target} got no complete response")
            if self._kept:
                self._write(self.path, self._kept.copy())
            elif self.path.exists():
                self._warnings.append("was left as it is: no request was made, or none that it would hold")
        for warning in dict.fromkeys(self._warnings):
            warnings.warn(f"{self.path} {warning}", stacklevel=1)
        return []

    def _is_recorded(self, call: HttpRequest) -> bool:
        host = Address.of_url(call.url).host
        # A cloud machine's source of credentials is no part of a test's traffic, and a replay never asks it.
        is_metadata = host.startswith(("169.254.", "fd00:ec2:")) or host == "metadata.google.internal"
        return not (is_metadata or _is_for(self.options.passthrough, call) or self.filters.leaves_out(call))

    def _keep(self, exchange: Exchange) -> None:
        if self.filters.has_own_writer and not self.options.redact:
            raise InputError(
                "vcrpy is set up with a serializer or a persister of your own, which cannot write this "
                "cassette. Give what it hides as redact=, or redact=str if it hides nothing"
            )
        if (filtered := self.filters.on_save(exchange)) is None:
            return
        saved = scrub_exchange(self._redacted(filtered), exchange, self.options.keep_headers)
        host = Address.of_url(exchange.url).host
        if _is_for(self.options.shared, exchange):
            # Written at once: the test may fail, and no later test will make the request.
            with errors_at(path := self._shared_path(exchange)):
                if exchange.status < 400 or not path.exists():
                    self._write(path, [(host, saved)])
            return
        self._kept.append((host, saved))
        # Parsed, since a filter may write the same JSON with other white space.
        before, after = (each.response_json() or each.response_body for each in (exchange, saved))
        # Only the SDK reads a reply that grants a token, and any token serves it in a replay.
        if before != after and not (isinstance(before, dict) and "access_token" in before):
            self._warnings.append(
                "holds a reply that scrubbing changed, so a replay gives the test other text than this run "
                f"did: {key_of(saved, self.options).target}"
            )

    def _write(self, path: Path, kept: list[tuple[str, Exchange]]) -> None:
        hosts, exchanges = zip(*kept, strict=True)
        peers = {ip for ip, port in self.peers.copy() if not self.open_to(ip, port)}
        write_cassette(path, exchanges, derive_label(hosts, peers, self.options.recorded_against))


def derive_label(hosts: Collection[str], peers: Collection[str], stated: str | None) -> str:
    """What a cassette was recorded against.

    Public hosts are the provider's. What runs on a local one, only the person recording knows.
    `hosts` are those in the URLs, and `peers` the addresses that were connected to.
    """
    ask = "say what answered there, with recorded_against="
    kinds = "'local-server' (a real model server) or 'stand-in' (a fake)"
    if local := sorted(filter(is_local, hosts)):
        if stated is None or stated.startswith("provider"):
            raise InputError(f"{local[0]} is not a provider's host: {ask}{kinds}")
        return stated
    if peers and all(map(is_local, peers)):  # a proxy, which may answer in the provider's name
        if stated is None:
            raise InputError(f"requests for {min(hosts)} went to {min(peers)}: {ask}'provider', {kinds}")
        return stated
    return stated if stated and stated.startswith("provider") else "provider"

"""Holding offline counts against the sizes that providers reported, and exporting those calls as rows."""

import hashlib
import json
import os
import re
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from tokenport.errors import InputError
from tokenport.files import write_atomically
from tokenport.formats import FORMATS
from tokenport.json_values import as_list, compact_json, present, without
from tokenport.messages import Media, Opaque, Reasoning, Request, ToolResult
from tokenport.recordings import calls, sources
from tokenport.recordings.calls import LOCAL_HOST, UNKNOWN_HOST, Conversations, RecordedCall, blocks_in
from tokenport.recordings.reader import comparable_calls, find_recordings
from tokenport.recordings.scrub import scrub_json
from tokenport.recordings.sources import Listener, Paths, Source, check_replaceable, plural, reporting
from tokenport.registry import adapter_names, get_model, split_name

_SEAL = "export_digest"
_HOSTED, _CONVERSATIONS = "hosted", "conversations"
_NAMELESS_HOSTS = {LOCAL_HOST: "not_provider", UNKNOWN_HOST: "other_host"}
"""Each with the reason to skip its calls, unless the user names their model."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Verdict:
    """One call's offline count, beside the size that was recorded.

    Attributes:
        place: The file, and the call's position in it.
        format: How the request was spelled.
        host: Who served it.
        model: The catalog's id for the model that answered.
        content: The kinds of content in the request, such as `tools` and `image`.
        method: How it was counted: `local` or `heuristic`.
        recorded: The provider's figure.
        counted: tokenport's figure.
        low: The low end of its range.
        high: The high end of its range.
    """

    place: str
    format: str
    host: str
    model: str
    content: list[str]
    method: str
    recorded: int
    counted: int
    low: int
    high: int
    error: float
    """As a share of the recorded size. Above zero, tokenport counts too many."""


@dataclass(frozen=True, kw_only=True)
class Figures:
    """How close the counts of some calls were. Each error is a share of the recorded size.

    Attributes:
        requests: The number of calls.
        mean_error: The mean absolute error.
        median_error: The median absolute error.
        p95_error: The absolute error that 95% of the calls stay within.
    """

    requests: int
    mean_error: float
    median_error: float
    p95_error: float
    bias: float
    """The mean signed error."""
    in_range: float
    """The share of calls whose recorded size is between `low` and `high`."""


@dataclass(frozen=True, kw_only=True)
class Audit:
    """What `audit` found. Heuristic counts say nothing about the estimators, so only `heuristic` has them."""

    overall: Figures | None
    """`None` if there was nothing to judge."""
    by_format: dict[str, Figures]
    """By how the request was spelled."""
    by_host: dict[str, Figures]
    """By who served it."""
    by_model: dict[str, Figures]
    """By the catalog's id for the model that answered."""
    by_content: dict[str, Figures]
    """By kind of content. Most calls are of several kinds."""
    heuristic: dict[str, Figures]
    """By model."""
    worst: list[Verdict]
    """Every call whose count was off, the worst first."""
    skipped: dict[str, int]
    """How many exchanges and files were not judged, for each reason."""


def audit(
    paths: Paths,
    *,
    model: str | None = None,
    export: str | os.PathLike[str] | None = None,
    listener: Listener | None = None,
) -> Audit:
    """Count recorded requests offline, and compare each count with the provider's. Nothing is sent.

    `model` names the model behind calls to a gateway, a local server or an opaque id. An adapter's name alone
    keeps each call's own id. `export` is a folder or a `.jsonl` file for the judged calls, which are scrubbed
    as cassettes are. It replaces nothing but an earlier export.

    Example:
        >>> import json, pathlib
        >>> from tokenport.recordings import audit
        >>> body = {"messages": [{"role": "user", "content": "Hi"}]}
        >>> row = {"api": "openai-chat", "model": "gpt-4o", "request": body, "input_tokens": 10}
        >>> _ = pathlib.Path("log.jsonl").write_text(json.dumps(row))
        >>> audit("log.jsonl").by_model["gpt-4o"].bias
        -0.2
    """
    listener, named, verdicts = listener or Listener(), _NamedModel(model), []
    files = [replace(each, may_guess=export is None) for each in find_recordings(paths, listener)]
    rows = None if export is None else _Export(os.fspath(export), files)
    for call in comparable_calls(files, listener):
        with reporting(listener, call.place):
            call = named.identify(call)
            if call.host in _NAMELESS_HOSTS:
                listener.skipped[_NAMELESS_HOSTS[call.host]] += 1
                continue
            verdicts.append(_judge(call))
            if rows:
                rows.add(call)
    if rows and verdicts:
        listener.tell("exported", f"{plural(rows.finish(), 'row')} to {export}")
    local = [each for each in verdicts if each.method != "heuristic"]
    return Audit(
        overall=_figures(local) if local else None,
        by_format=_grouped(local, lambda each: [each.format]),
        by_host=_grouped(local, lambda each: [each.host]),
        by_model=_grouped(local, lambda each: [each.model]),
        by_content=_grouped(local, lambda each: each.content),
        heuristic=_grouped(verdicts, lambda each: [each.model] if each.method == "heuristic" else []),
        worst=sorted((each for each in local if each.error), key=lambda each: -abs(each.error)),
        skipped=dict(listener.skipped.most_common()),
    )


class _NamedModel:
    """The model that the user names, for the calls that do not show who answered them."""

    def __init__(self, name: str | None) -> None:
        self._platform = self._model_id = None
        if name is not None:
            keeps_ids = name.strip().lower().removesuffix(":") in adapter_names()
            name = f"{name.removesuffix(':')}:any" if keeps_ids else name
            model, adapter = get_model(name, counting=calls.OFFLINE), split_name(name)[0]
            self._platform = adapter if adapter in calls.plugins() else model.platform
            self._model_id = None if keeps_ids else model.model_id

    def identify(self, call: RecordedCall) -> RecordedCall:
        """The call, with the host and the model that the user named in place of any that it lacks."""
        fields = {"model": self._model_id, "served_model": None} if self._model_id else {}
        if self._platform and call.host in _NAMELESS_HOSTS:
            host = calls.host_of_row(self._platform, call.format) or self._platform
            return call.with_fields(host=host, **fields)
        if fields and not (info := call.model().model_info()).family and not info.limits:  # such as an ARN
            return call.with_fields(**fields)
        return call


def _judge(call: RecordedCall) -> Verdict:
    count = call.count
    return Verdict(
        place=call.place,
        format=call.format,
        host=call.platform,
        model=call.model().model_info().id,
        content=content_kinds(call.request),
        method=count.method,
        recorded=call.input_tokens,
        counted=int(count),
        low=count.low,
        high=count.high,
        error=(count - call.input_tokens) / call.input_tokens,
    )


def content_kinds(request: Request) -> list[str]:
    """What a request holds that a count must model. Most requests are of several kinds."""
    blocks = list(blocks_in(request))
    media = sorted({block.kind for block in blocks if isinstance(block, Media)})
    thinks = request.thinking is not None and request.thinking.enabled
    kinds = {
        "system": request.system,
        "multi_turn": any(message.role == "assistant" for message in request.messages),
        "tools": request.tools,
        "tool_results": any(isinstance(block, ToolResult) for block in blocks),
        "schema": request.response_schema,
        "thinking": thinks or any(isinstance(block, Reasoning) for block in blocks),
    }
    return [*(media or ["text"]), *(kind for kind, found in kinds.items() if found)]


def _grouped(verdicts: Iterable[Verdict], keys: Callable[[Verdict], list[str]]) -> dict[str, Figures]:
    groups = defaultdict(list)
    for verdict in verdicts:
        for key in keys(verdict):
            groups[key].append(verdict)
    return {key: _figures(groups[key]) for key in sorted(groups)}


def _figures(verdicts: Sequence[Verdict]) -> Figures:
    errors = sorted(abs(each.error) for each in verdicts)
    return Figures(
        requests=len(errors),
        mean_error=statistics.fmean(errors),
        median_error=statistics.median(errors),
        p95_error=errors[int(len(errors) * 0.95)],
        bias=statistics.fmean(each.error for each in verdicts),
        in_range=statistics.fmean(each.low <= each.recorded <= each.high for each in verdicts),
    )


class _Export:
    """Judged calls as rows of counts. Nothing is written before `finish`, so a failed run loses nothing."""

    def __init__(self, target: str, files: Sequence[Source]) -> None:
        path, groups = Path(target), (*FORMATS, _HOSTED)
        if path.suffix.lower() in sources.LINES_SUFFIXES:
            self._paths = dict.fromkeys(groups, path)
        elif target in ("", "-") or path.is_file():
            wanted = "a folder, or a name that ends in .jsonl"
            raise InputError(f"export= needs {wanted}, and not the file {target!r}")
        else:
            self._paths = {group: path / "counts" / f"{group}.jsonl" for group in groups}
            self._paths[_CONVERSATIONS] = path / "conversations.jsonl"
            for one in files:  # whose rows would then be there twice
                if one.path and one.path.resolve().parent == (path / "counts").resolve():
                    raise InputError(f"{target} would be both read, as {one.name}, and written; give another")
        for each in dict.fromkeys(self._paths.values()):
            check_replaceable(each, files, _is_export)
        self._lines: defaultdict[str, list[str]] = defaultdict(list)
        self._ids: set[str] = set()
        self._followed = defaultdict[Source, Conversations](lambda: Conversations(whole_only=True))
        self._conversations: dict[tuple[Source, int], dict[str, Any]] = {}

    def add(self, call: RecordedCall) -> None:
        """A call that was recorded twice gives one row."""
        if not call.row["request"]:  # a span holds no body
            call = call.with_fields(request=call.model().render(call.request).body)
        row: dict[str, Any] = {"id": None, **scrub_json(without(call.row, _SEAL), call.exchange)}
        identity = [row.get(key) for key in ("api", "host", "backend", "model", "request", "input_tokens")]
        row["id"] = str(row["id"] or _digest(identity))
        row.setdefault("tags", _tags(call))
        row.setdefault("source", _source_of(call))
        caveats = _unseen_costs(call) if call.exchange else []
        if row["request"] != call.row["request"]:  # so it is no longer quite the request that was measured
            caveats.append("scrubbed")
        if caveats:
            row["caveats"] = sorted([*caveats, *map(str, as_list(row.get("caveats")))])
        if row["id"] not in self._ids:
            self._ids.add(row["id"])
            self._lines[_HOSTED if call.host else call.format].append(_line(row))
        if call.raw_usage:
            self._follow(call, row)

    def finish(self) -> int:
        """Write the files, and return the number of rows."""
        longer = (each for each in self._conversations.values() if len(each["calls"]) > 1)
        by_id = {_digest([call["id"] for call in each["calls"]]): each for each in longer}
        self._lines[_CONVERSATIONS] = [_line({"id": id, **each}) for id, each in by_id.items()]
        for path in dict.fromkeys(self._paths.values()):
            lines = (line for group, its in self._paths.items() if its == path for line in self._lines[group])
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path.resolve(), _sealed("".join(lines)), private=True)  # it holds whole prompts
        return len(self._ids)

    def _follow(self, call: RecordedCall, row: dict[str, Any]) -> None:
        key = call.source, self._followed[call.source].place(call)[0]
        new = present(api=row["api"], host=row.get("host"), model=row["model"], calls=[])
        turns = self._conversations.setdefault(key, new | {"source": row["source"]})["calls"]
        turn = {"id": row["id"], "input_tokens": row["input_tokens"], "usage": scrub_json(call.raw_usage)}
        if not turns or turns[-1]["id"] != row["id"]:  # a retry is no new turn
            turns.append(turn)


def _sealed(text: str) -> str:
    """The lines, with a digest of them all as the last row's last field. Any edit breaks that seal."""
    return text and f'{text[:-2]},"{_SEAL}":"{_digest(text)}"}}\n'


def _is_export(path: Path) -> bool:
    text = path.read_text("latin-1")  # an export is ASCII, and any other file must merely differ
    return text == _sealed(text.rpartition(f',"{_SEAL}":')[0] + "}\n")


def _line(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")) + "\n"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def _tags(call: RecordedCall) -> list[str]:
    request = call.request
    parts = (request, *request.system, *request.tools, *blocks_in(request))
    return sorted([*content_kinds(request), *(["cache"] if any(part.cache for part in parts) else [])])


def _unseen_costs(call: RecordedCall) -> list[str]:
    """The caveats for parts of a request whose size only the provider knows."""
    request, body = call.request, compact_json(call.row["request"])
    thoughts = (block for block in blocks_in(request) if isinstance(block, Reasoning))
    is_signed = any(block.signature or block.redacted for block in thoughts)
    found = {
        "opaque_reasoning": is_signed or re.search(r'"thought_?[sS]ignature":', body),
        "builtin_tools": any(isinstance(tool, Opaque) for tool in request.tools),
        "deferred_tools": '"defer_loading":true' in body,
    }
    return [caveat for caveat, applies in found.items() if applies]


def _source_of(call: RecordedCall) -> dict[str, Any]:
    """Where the call was recorded. Validation leaves whole projects out, and tells them apart by `repo`."""
    source, path = call.source, call.source.path and call.source.path.resolve()
    number = int(call.position[1:].partition("[")[0])  # of its line or its exchange
    place = {"repo": "", "commit": None, "path": source.name, "index": number - 1}
    if not path:
        return place
    if not (root := sources.repository_of(path)):
        return place | {"repo": Path(source.folder or path.parent).resolve().name}
    # Only the end of the remote's URL is kept, as its start may hold a password.
    remote = re.search(r"([\w.-]+/[\w.-]+?)(?:\.git)?/?$", _git(root, "config", "remote.origin.url"))
    commit = _git(root, "rev-parse", "--verify", "--quiet", "HEAD") or None
    inner = path.relative_to(root).as_posix()
    return place | {"repo": remote[1] if remote else root.name, "commit": commit, "path": inner}


@cache  # each row asks twice, and git takes 7 ms to answer where auditing the row takes 2
def _git(root: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True)
    except OSError:  # git is not installed
        return ""
    return done.stdout.decode(errors="replace").strip()

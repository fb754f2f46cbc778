"""Making a model's calibration file, from its recorded calls or from requests that are sent to probe it.

This module chooses the requests and checks them. The search itself is in `counting`.
"""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from tokenport.counting.calibration import PARTS, parse_calibration
from tokenport.counting.regression import ADVISED_ROWS, CalibrationSearch, Row
from tokenport.errors import AuthenticationError, InputError, ProviderError, UnsupportedError
from tokenport.files import write_atomically
from tokenport.json_values import parse_json
from tokenport.messages import Request
from tokenport.messages.request import CHAT
from tokenport.model import Model, counter_of
from tokenport.model.counter import is_offline
from tokenport.reading import read_request
from tokenport.recordings.calls import ADAPTERS, REASONS, RecordedCall, adapter_of_row
from tokenport.recordings.reader import comparable_calls, find_recordings
from tokenport.recordings.sources import Listener, Paths, Source, check_replaceable, plural
from tokenport.registry import get_model, split_name

_COUNT_SECONDS = 60
_POOR_ERROR = 0.03


@dataclass(frozen=True, kw_only=True)
class Calibrated:
    """What `calibrate` found."""

    requests: int
    """How many different requests it learned from."""
    framing: str
    """The nearest built-in framing."""
    vocabulary: str
    """The nearest built-in vocabulary."""
    error: dict[str, float]
    """The `median`, `mean` and `worst`, on requests that the search did not see."""
    unseen: list[str]
    """The kinds of content that no request held, which are counted with a wider range."""
    notes: list[str]
    """What was skipped, and any warnings."""


def calibrate(
    paths: Paths = (),
    *,
    model: str,
    output: str | os.PathLike[str],
    probe: bool | Callable[[], bool] = False,
    listener: Listener | None = None,
) -> Calibrated:
    """Write a calibration for `model` to `output`, from 20 or more varied requests whose sizes it reported.

    Nothing is sent without `probe`, which makes 30 requests that a provider may charge for. If it is a
    function, it is asked first, once the listener has been told what would be sent. Only an earlier
    calibration is replaced, and nothing is written if any input is bad. It needs the `calibrate` extra.

    Example:
        >>> import json, pathlib
        >>> from tokenport import get_model
        >>> from tokenport.recordings import calibrate
        >>> def row(words):
        ...     body = {"messages": [{"role": "user", "content": "go " * words}]}
        ...     return {"api": "openai-chat", "model": "house", "request": body, "input_tokens": words + 20}
        >>> _ = pathlib.Path("log.jsonl").write_text("\\n".join(json.dumps(row(n)) for n in range(1, 7)))
        >>> calibrate("log.jsonl", model="openai-chat:house", output="house.json").requests
        6
        >>> get_model("openai-chat:house", calibration="house.json").count_tokens("go go").method
        'local'
    """
    if not (paths or probe):
        raise InputError("give cassettes, HAR files or rows of counts, or probe= to make the requests now")
    listener = listener or Listener()
    sources = find_recordings(paths, listener)
    _check_output(os.fspath(output), sources)
    adapter, model_id = split_name(model.strip())
    calls = _calls_of(model_id, _read(sources, listener), listener) if paths else []
    adapter = adapter or (_adapter_of(calls[0]) if calls else None)
    with get_model(f"{adapter}:{model_id}" if adapter else model, count_timeout=_COUNT_SECONDS) as opened:
        if opened.format is None:
            raise InputError(f"the adapter of {model} names no format, so its requests cannot be calibrated")
        calls = _served_like(opened, opened.format.name, calls, listener)
        reported = [(call.request, call.input_tokens) for call in calls]
        reported += probe_model(opened, model, listener, probe if callable(probe) else None) if probe else []
        found = CalibrationSearch(_distinct(opened, reported, listener), opened.format.name).calibrate()
    found = replace(found, about={"model": model, "tokenport": version("tokenport"), **found.about})
    text = json.dumps(found.document(), indent=2) + "\n"
    if problem := _fault_in(text):
        raise InputError(f"the reported sizes cannot be those of these requests ({problem})")
    write_atomically(Path(output).resolve(), text)

    requests, error = found.about["requests"], found.about["left_out_error"]
    if requests < ADVISED_ROWS:
        listener.tell("warning", f"{ADVISED_ROWS} varied requests are advised; record more, or add probe=")
    if error["median"] > _POOR_ERROR:
        causes = "the sizes may be of several models or of part of a prompt, or nothing built in is like it"
        advice = "With the model's own files, tokenizer= is exact"
        listener.tell("warning", f"the calibration is not close: {causes}. {advice}")
    return Calibrated(
        requests=requests,
        framing=found.framing,
        vocabulary=found.vocabulary,
        error=error,
        unseen=list(dict.fromkeys(part.phrase for name, part in PARTS.items() if name not in found.shown)),
        notes=list(listener.notes),
    )


def _fault_in(text: str | bytes) -> InputError | None:
    """Why this release would refuse the text as a calibration, if it would."""
    try:
        parse_calibration(parse_json(text))
    except InputError as error:
        return error
    return None


def _check_output(output: str, sources: Sequence[Source]) -> None:
    """Refuse a path that the file could not be written to, before any probe is paid for."""
    if output in ("", "-") or os.path.isdir(output):  # noqa: PTH112 - Path's raises for a name that is too long
        raise InputError("output= needs the name of a file, such as house-model.json")
    if not os.access(folder := Path(output).parent, os.W_OK) or not folder.is_dir():
        raise InputError(f"output= names a file in {folder}, which is not a folder that can be written to")
    # An earlier calibration may lie in a folder of recordings, where it is passed over and so is no input.
    named = [source for source in sources if not source.in_folder]
    check_replaceable(Path(output), named, lambda path: not _fault_in(path.read_bytes()))


def _read(sources: Sequence[Source], listener: Listener) -> list[RecordedCall]:
    calls = list(comparable_calls(sources, listener))
    for reason, number in listener.skipped.most_common():
        listener.tell("skipped", f"{number:,}: {REASONS[reason]}")
    if listener.errors:  # a file from part of the rows would pass for one from all
        raise InputError(f"nothing was written, because of {plural(listener.errors, 'bad input')}")
    if not calls:
        raise InputError("nothing to calibrate from: no usable request is recorded there")
    return calls


def _calls_of(model_id: str, calls: list[RecordedCall], listener: Listener) -> list[RecordedCall]:
    if own := [call for call in calls if model_id in (call.model_id, call.served_model)]:
        if others := len(calls) - len(own):
            listener.tell("skipped", f"{others:,}: sent to another model")
        return own
    if len(names := Counter(call.model_id for call in calls)) > 1:
        advice = f"give model= one of the recorded models: {_listed(names)}"
        raise InputError(f"no request went to {model_id!r}; {advice}")
    listener.tell("note", f"the requests went to {calls[0].model_id}, which is taken to be {model_id}")
    return calls


def _adapter_of(call: RecordedCall) -> str:
    return adapter_of_row(call.row) if call.format in ADAPTERS else call.host


def _listed(names: Counter[str]) -> str:
    return ", ".join(f"{name} ({number:,})" for name, number in names.most_common(10))


def _served_like(
    model: Model, format: str, calls: list[RecordedCall], listener: Listener
) -> list[RecordedCall]:
    """One model's framing differs between APIs and between hosts, so their rows must not be mixed."""
    kept = [call for call in calls if call.format == format]
    if calls and not kept:
        advice = f"which that adapter does not speak; try model= {_adapter_of(calls[0])}:{model.model_id}"
        raise InputError(f"the requests are in the format {calls[0].format}, {advice}")
    kept = [call for call in kept if call.platform == model.platform] or kept
    if len(hosts := sorted({call.platform for call in kept})) > 1:
        advice = "give one host's files, or model= HOST:ID"
        raise InputError(f"the requests went to {' and '.join(hosts)}; {advice}")
    if others := len(calls) - len(kept):
        listener.tell("skipped", f"{others:,}: sent through another API or host")
    # Only a warning, since the snapshots behind one id often count alike.
    if len(served := Counter(filter(None, (call.served_model for call in kept)))) > 1:
        advice = "If they count differently, give model= one of them"
        listener.tell("warning", f"the replies name several models: {_listed(served)}. {advice}")
    return kept


def _distinct(model: Model, reported: Sequence[tuple[Request, int]], listener: Listener) -> list[Row]:
    """Drop repeats. A calibration is judged on requests that it did not see, and a copy would show it one."""
    by_size: dict[int, list[object]] = {}
    rows = []
    for request, tokens in reported:
        prompt = request.messages, request.system, request.tools, request.response_schema, request.thinking
        if (prompt, request.tool_choice) not in (seen := by_size.setdefault(tokens, [])):
            seen.append((prompt, request.tool_choice))
            rows.append(Row(counter_of(model).prepare(request)[0], tokens))
    if repeats := len(reported) - len(rows):
        listener.tell("skipped", f"{repeats:,}: the same as an earlier request")
    return rows


# Probing


def probe_requests() -> dict[str, Request]:
    """The probes, by name: texts that tell vocabularies apart, and each part of a framing.

    They are kept as a batch of Chat Completions requests, which `tokenport count` can show. Similar ones
    stand apart there, because a calibration is judged by leaving out neighbouring requests.
    """
    lines = Path(__file__).with_name("probes.jsonl").read_bytes().splitlines()
    return {line["custom_id"]: read_request(line["body"], CHAT) for line in map(json.loads, lines)}


def probe_model(
    model: Model, name: str, listener: Listener, ask: Callable[[], bool] | None
) -> list[tuple[Request, int]]:
    """Send the probes, and return each one that the model took with its reported size."""
    if is_offline():
        raise InputError("probe= sends requests, which TOKENPORT_OFFLINE forbids")
    requests, natively = probe_requests(), counter_of(model).has_native
    model.counting = ("heuristic",)
    tokens = sum(model.count_tokens(request) for request in requests.values())
    replies = "as prompts for the shortest reply, which a provider charges for"
    way = f"to its token counter or, if it has none, {replies}" if natively else replies
    amount = f"{len(requests)} requests, of about {round(tokens, -2):,} tokens in all"
    listener.tell("probe", f"{amount}, go to {name}, {way}")
    if ask and not ask():
        raise InputError("nothing was sent")

    model.counting = ("native",)
    reported: list[tuple[Request, int]] = []
    for kind, request in requests.items():
        try:
            try:
                size = _count(model, request) if natively else _reply(model, request)
            except UnsupportedError:
                if reported or not natively:
                    raise
                listener.tell("probe", "it has no counter, so replies are used")
                natively, size = False, _reply(model, request)
        except (ProviderError, UnsupportedError, InputError) as error:
            # Any model takes the first request. A later one may hold what this model lacks.
            if not reported or isinstance(error, AuthenticationError):
                raise
            listener.tell("skipped", f"{kind}: {error}")
        else:
            reported.append((request, size))
    return reported


def _count(model: Model, request: Request) -> int:
    count = model.count_tokens(request)
    if any(note.code == "partly_estimated" for note in count.notes):
        raise UnsupportedError("the counter leaves part of it out")
    return int(count)


def _reply(model: Model, request: Request) -> int:
    if request.thinking and request.thinking.enabled:
        raise UnsupportedError("thinking may need a long reply")
    usage = model.generate(replace(request, max_output_tokens=1)).usage
    if not (usage and usage.input_tokens):
        raise UnsupportedError("the reply reports no input tokens")
    return usage.input_tokens

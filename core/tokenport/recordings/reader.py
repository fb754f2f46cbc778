"""From files to what they hold: the one way in for `count`, `convert`, `audit`, `calibrate` and `compare`.

A file becomes JSON values, and the first value that is known tells what kind of file it is. A recording goes
to `traffic` or `logs` for its calls, which are all that `read_calls` wants. A `Reader` takes any file: it
asks `classify` what each other value is, and reads a file without requests as the content of one message.

A fault in one line or exchange comes as an `InputError` among the results, so that the rest are still read.
"""

import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tokenport.counting.media import document_text, image_size
from tokenport.errors import InputError, MissingDependencyError, UnsupportedError, check_choice
from tokenport.files import NotTextError, decode_text
from tokenport.formats import FORMATS, Format
from tokenport.json_values import as_list, holds_prose, value_at, without
from tokenport.messages import ANTHROPIC, Media, Message, Note, Request, Text
from tokenport.messages.blocks import freeze, media_class, sniff_media_type
from tokenport.model import Model
from tokenport.model.counter import has_unseen_part
from tokenport.reading import as_request, read_request
from tokenport.reading.classify import Found, classify, is_json_rpc, is_mcp_tool
from tokenport.reading.detection import detect
from tokenport.recordings import calls, cassettes, sources
from tokenport.recordings.calls import BatchLine, Input, RecordedCall, Recording, is_row
from tokenport.recordings.http import MAX_BYTES
from tokenport.recordings.logs import log_of
from tokenport.recordings.sources import MAX_TEXT_BYTES, Listener, Opened, Source, UnusableError, Value
from tokenport.recordings.traffic import Embedding, Traffic, UnreadableCall, is_traffic

_Inputs = Iterable[Input | InputError]

_TOOLS_ALONE = Note("tools_alone", "the tools are counted in the smallest request that can carry them")
_MORE_PAGES = Note("more_tools", "the reply has a nextCursor, so the server has tools that are not counted")
_OFFICE = Note("office_text", "an Office document is taken as its text, without pictures or layout")

_GIVE_TEXT = "give --text to take it as text"

_MOST_FAULTS = 1_000
"""A file that starts with so many lines that cannot be read is of another kind, and is read no further."""
_RECORDING_WORDS = "interactions|request|entries|httprr|Uuid|sessionId|messageId|payload|resourceSpans"
_CASSETTE = re.compile(r"(?:^|\r)(?:tokenport_cassette:|(?:http_)?interactions:\s+-\s)", re.MULTILINE)
_MCP_EVENTS = r'\s*+(?:(?:event|id|retry|data)?:[^{\r\n]*+[\r\n]++)*+data: ?\{[^\r\n]*"(?:jsonrpc|tools)"'
# Names that people give to a part of the prompt, but no API does.
_PROMPT_LIKE = r"(?i)sys(tem)?_?(prompt|message|msg|instructions?)?|instructions?|preamble|tools?|history"
_OTHER_IMAGES = {b"BM": "image/bmp", b"II": "image/tiff", b"MM": "image/tiff"}
_MEDIA_SUFFIX = r"\.(png|jpe?g|gif|webp|heic|pdf|wav|mp3|m4a|flac|ogg|mp4|mov|webm|docx|xlsx|pptx)"
_OTHER_ENDPOINTS = r"/(?:moderations|classifications|images|videos|audio)\b"
_ANTHROPIC_ID = r"[a-zA-Z0-9_-]{1,64}"


# What every file goes through


def _reported(source: Source, listener: Listener, read: Callable[[Opened], Iterable[Any]]) -> Iterator[Any]:
    """What `read` finds in a file. The listener gets the errors, whether they were yielded or raised."""
    try:
        with source.open(listener) as file:
            for found in read(file):
                if isinstance(found, InputError):
                    listener.report(found)
                else:
                    yield found
    except InputError as error:
        if isinstance(error, UnusableError) and source.in_folder:
            listener.skip(str(error))
        else:
            listener.report(error)


def _cassette_values(file: Opened) -> Iterator[Value]:
    """The documents of a file that is not JSON: YAML, which needs the `testing` extra, or an httprr trace."""
    data, source = file.whole("a cassette"), file.source
    return map(Value, cassettes.load_documents(data, source.name, guess=source.may_guess))


def _look_ahead(values: Iterator[Value], kind_of: Callable[[Any], Any], most: int) -> tuple[list[Value], Any]:
    """The first values, two at least if there are as many, and the kind of the first that has one."""
    start, kind, size = [], None, 0
    for value in islice(values, most):
        start.append(value)
        kind, size = kind or kind_of(value.data), size + value.size
        if len(start) > 1 and (kind or size > MAX_TEXT_BYTES):
            break
    return start, kind


def _readable(found: Iterator[Any]) -> Iterator[Any]:
    """A file of which nothing can be read raises one error, and does not yield one a line."""
    errors: list[InputError] = []
    for each in islice(found, _MOST_FAULTS):
        if not isinstance(each, InputError):
            return chain(errors, [each], found)
        errors.append(each)
    if not errors:
        return found
    others = f" (nor can the next {sources.plural(len(errors) - 1, 'line')} be read)"
    raise InputError(f"{errors[0]}{others}") if len(errors) > 1 else errors[0]


def _recording_with(data: Any) -> type[Recording] | None:
    """What reads the kind of recording that has such a value, if any."""
    return next(filter(None, map(log_of, as_list(data))), Traffic if is_traffic(data) else None)


# Recordings alone


def read_calls(paths: sources.Paths, *, listener: Listener | None = None) -> Iterator[RecordedCall]:
    """Each call to a model in recordings, or folders of them. Nothing is sent.

    It reads cassettes, HAR files, rows of counts, the logs of Claude Code and Codex, and OTLP JSON.

    Calls that failed or reported no usage come too, with a `flaw`. Other traffic is passed over, and counted
    in the listener's `skipped`. Bad input raises `InputError`, unless the listener goes on past it.

    Example:
        >>> import json, pathlib
        >>> from tokenport.recordings import read_calls
        >>> body = {"messages": [{"role": "user", "content": "Hi"}]}
        >>> row = {"api": "openai-chat", "model": "gpt-4o", "request": body, "input_tokens": 8}
        >>> _ = pathlib.Path("log.jsonl").write_text(json.dumps(row))
        >>> [(call.place, call.input_tokens) for call in read_calls("log.jsonl")]
        [('log.jsonl:1', 8)]
    """
    listener = listener or Listener()
    return _calls_in_files(find_recordings(paths, listener), listener)


def find_recordings(paths: sources.Paths, listener: Listener) -> list[Source]:
    return sources.find_sources(paths, listener, cassettes.SUFFIXES)


def comparable_calls(named: Sequence[Source], listener: Listener) -> Iterator[RecordedCall]:
    """The calls whose reported size is that of the recorded request, and so can judge a count."""
    for call in _calls_in_files(named, listener):
        try:
            flaw = call.flaw or ("server_state" if has_unseen_part(call.count.notes) else None)
        except InputError:
            flaw = "unreadable"
        if flaw:
            listener.skipped[flaw] += 1
        else:
            yield call


def _calls_in_files(named: Sequence[Source], listener: Listener) -> Iterator[RecordedCall]:
    seen: set[Hashable] = set()
    with listener.progress(named):
        for source in named:
            yield from _reported(source, listener, lambda file: _readable(_calls_in_file(file, seen)))


def _calls_in_file(file: Opened, seen: set[Hashable]) -> Iterator[RecordedCall | InputError]:
    # A project's other YAML and JSON need not parse: it may be a template, or have comments.
    source, is_packed = file.source, file.source.name.endswith((".gz", ".zz"))
    if source.in_folder and not (is_packed or re.search(_RECORDING_WORDS, file.head)):
        file.skip("other_file", 1 if file.start else 0)
        return
    is_json = file.is_json and source.suffix not in (".yaml", ".yml")
    values = file.values() if is_json else _cassette_values(file)
    start, recording = _look_ahead(values, _recording_with, _MOST_FAULTS)
    if recording or not source.in_folder:
        for found in (recording or Traffic)(file, seen).calls(chain(start, values)):
            if isinstance(found, Embedding | UnreadableCall):
                file.skip("embedding" if isinstance(found, Embedding) else "unreadable")
            else:
                yield found
    elif all(isinstance(value.error, sources.BrokenJsonError) for value in start):
        yield from (value.error for value in start if value.error)
    else:  # a folder holds other JSON too
        file.skip("other_file")


# Any file


class Reader:
    """Turns files into inputs."""

    def __init__(
        self, format: str | None, *, as_text: bool, bare: bool = False, rewrites: bool = False
    ) -> None:
        """With `bare`, each file is text that gets no framing.

        With `rewrites`, the requests will be written out again, so JSON must be a request and no encoding is
        guessed.
        """
        if format and (as_text or bare):
            raise InputError(f"--format and {'--bare' if bare else '--text'} contradict each other: give one")
        formats = {**FORMATS, **{each.name: each for each in calls.own_formats(format).values()}}
        self._format = formats[check_choice(format, tuple(sorted(formats)), "--format")] if format else None
        self._as_text, self._bare, self._rewrites = as_text or bare, bare, rewrites
        self._strict = rewrites or bool(format)
        self._seen: set[Hashable] = set()

    def read(self, source: Source, listener: Listener) -> Iterator[Input]:
        """The requests in a file. Whatever is wrong with it goes to the listener."""
        return _reported(replace(source, may_guess=not self._rewrites), listener, self._read)

    def _read(self, file: Opened) -> _Inputs:
        source = file.source
        try:
            if not self._as_text and (values := self._values(file)):
                return self._read_values(values, file)
        except (InputError, MissingDependencyError) as error:
            # A repository holds JSON with comments, broken fixtures and code that starts as JSON does.
            if source.in_folder and not (self._strict or isinstance(error, UnusableError)):
                cause = re.split(r"; give --text| \(nor can", str(error).removeprefix(source.name))[0]
                note = Note("unreadable_as_text", f"{source.name} is counted as text: {cause.lstrip(': ')}")
                return [self._read_content(file, (note,) if source.suffix in cassettes.SUFFIXES else ())]
            if isinstance(error, sources.BrokenJsonError) and source.suffix not in sources.JSON_SUFFIXES:
                raise InputError(f"{error}; if it is prose, give --text") from None
            raise
        return [self._read_content(file, ())]

    def _values(self, file: Opened) -> Iterator[Value] | None:
        """`None` if the file is not meant as data."""
        source, name = file.source, file.source.name
        is_yaml = source.suffix in ("", ".yaml", ".yml") and _CASSETTE.search(file.head)
        if is_yaml or name.endswith((".yml.zz", ".yaml.zz")) or file.start.startswith(cassettes.HTTPRR_MARK):
            return _cassette_values(file)
        if re.match(_MCP_EVENTS, file.head):  # as `curl` saves an MCP server's answer
            events = ((at, line[5:]) for at, line in enumerate(file.lines(), 1) if line.startswith("data:"))
            return sources.values_on_lines(name, events)
        return file.values() if self._format or file.is_json else None

    def _read_values(self, values: Iterator[Value], file: Opened) -> _Inputs:
        source, (start, kind) = file.source, _look_ahead(values, _kind_of, 100)
        if not (kind or self._strict or any(value.error for value in start)):
            note = Note("json_as_text", f"JSON that is no request is counted as text: {source.name}")
            return [self._read_content(file, (note,))]
        values, numbered = chain(start, values), len(start) > 1 or source.suffix in sources.LINES_SUFFIXES
        if isinstance(kind, type):
            return _readable(_recorded_inputs(kind(file, self._seen).calls(values), file))
        if kind == "message":
            values, numbered = iter([_joined(source, values)]), False
        found = (_read_value(each, source, f":{each.line}" * numbered, self._format) for each in values)
        return _readable(chain.from_iterable(found))

    def _read_content(self, file: Opened, notes: tuple[Note, ...]) -> Input:
        source, is_office = file.source, file.start.startswith(b"PK\x03\x04")
        block = _read_block(file, is_office)
        request, texts = Request([Message("user", block)]), (block.text,) if isinstance(block, Text) else None
        if self._bare and not texts:
            raise UnusableError(f"{source.name}: it is not text, and --bare counts only text")
        # Such as a Git LFS pointer, or the error page of a failed download.
        if texts and not (is_office or self._as_text) and re.fullmatch(_MEDIA_SUFFIX, source.suffix):
            raise InputError(f"{source.name}: it holds text, not what its name says; {_GIVE_TEXT}")
        notes = (*notes, _OFFICE) if is_office else notes
        return Input(request, source=source, kind="content", texts=texts if self._bare else None, notes=notes)


def _recorded_inputs(recording: Iterator[Any], file: Opened) -> Iterator[Input | InputError]:
    """A recording's calls and requests for embeddings. The listener is told what else it held."""
    source, listener, has_calls = file.source, file.listener, False
    skipped_before, conversations = listener.skipped.copy(), calls.Conversations()
    for found in recording:
        if isinstance(found, RecordedCall):
            found.turn = conversations.place(found)
            yield _within_limit(found, len(found.exchange.request_body) if found.exchange else 0)
        elif isinstance(found, InputError):
            yield found
        elif classify(found.body.data).kind in ("embedding", "batch"):
            yield from _read_value(found.body, source, found.position, None)
        else:
            file.skip("embedding")
            continue
        has_calls = True
    others = listener.skipped - skipped_before
    if not (has_calls or (others["repeated"] and not source.in_folder)):
        # In a folder an empty session is skipped, and any other such file is counted as text.
        error = UnusableError if source.suffix in sources.LINES_SUFFIXES else InputError
        raise error(f"{source.name}: it records no call to a model; {_GIVE_TEXT}")
    for reason in ("unknown_line", "repeated", "no_usage", "unreadable"):
        if number := others.pop(reason, 0):
            listener.skip(f"{source.name}: {number:,}: {calls.REASONS[reason]}")
    if others and not source.in_folder:
        exchanges = sources.plural(others.total(), "exchange")
        listener.skip(f"{source.name}: {exchanges} other than calls to a model")


def _kind_of(data: Any) -> type[Recording] | str | None:
    """What reads such a recording, or else what `classify` says, unless that is `other`."""
    # Rows of counts are taken as plain requests here, for which they need no size.
    if (recording := _recording_with(data)) and not any(map(is_row, as_list(data))):
        return recording
    if (kind := _classify(data).kind) == "other":
        return None
    # The lines of an MCP session are joined, as those of a conversation are.
    return "message" if is_json_rpc(data) else kind


def _classify(data: Any) -> Found:
    """`classify`, which also knows rows of counts."""
    if isinstance(data, list) and any(map(is_row, data)):
        return Found("batch", data)
    return Found("request", data["request"]) if is_row(data) else classify(data)


def _joined(source: Source, values: Iterable[Value]) -> Value:
    """A message on each line makes one request, so here a bad line spoils the whole."""
    messages, size, most = [], 0, sources.MAX_VALUES // 4
    for value in values:
        if value.error:
            raise value.error
        messages.append(value.data)
        if (size := size + value.size) > MAX_BYTES:
            raise sources.too_large(source.name, MAX_BYTES)
        if len(messages) > most:
            raise InputError(f"{source.name}: more than {most:,} messages, the limit for one request")
    return Value(messages, size=size)


def _within_limit(found: Input, size: int) -> Input | InputError:
    """`size` is that of the JSON, in which media is spelled in base64."""
    if size > MAX_TEXT_BYTES:
        media = (block.data or b"" for block in calls.blocks_in(found.request) if isinstance(block, Media))
        if size - sum(map(len, media)) * 4 // 3 > MAX_TEXT_BYTES:
            return sources.too_large(found.place, MAX_TEXT_BYTES, "the text of one request")
    return found


def _read_block(file: Opened, is_office: bool) -> Text | Media:
    """A file as the content of a message: text, an image, a PDF, audio, video or an Office document."""
    name, head = file.source.name, file.start[:65_536]
    media_type, is_binary = sniff_media_type(head), re.search(rb"[\x00-\x08]", head) is not None
    if file.rest and not (media_type or is_binary):
        raise sources.too_large(name, MAX_TEXT_BYTES, "text")
    data, text = file.whole("one request", InputError if media_type else UnusableError), None
    if is_office:
        text = document_text(data)
    elif not (media_type and (b"\0" in head or media_type == "application/pdf")):
        # Prose may start as a media file does: "GIF89a is a format". Only decoding it tells.
        try:
            text = decode_text(data, guess=file.source.may_guess or bool(media_type))
        except NotTextError:
            pass
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    if text is None:
        if not media_type and is_binary and image_size(data):
            media_type = _OTHER_IMAGES.get(data[:2], "image/heif")
        if media_type:
            return media_class(media_type)(data, media_type=media_type, name=Path(name).name)
        if not is_binary:  # a prompt, most likely, so it is never skipped
            raise InputError(f"{name}: not text in a known encoding; save it as UTF-8")
        kinds = "an image, a PDF, audio, video or a readable DOCX, XLSX or PPTX file"
        raise UnusableError(f"{name}: not text in a known encoding, nor {kinds}")
    if file.rest and not is_office:
        raise sources.too_large(name, MAX_TEXT_BYTES, "text")
    if not text.strip():
        raise UnusableError(f"{name}: it is empty")
    return Text(text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a"))  # DOS ends with Ctrl-Z


# One JSON value


def _read_value(value: Value, source: Source, position: str, given: Format | None) -> _Inputs:
    """The request that a value is, or each of those that it lists.

    A broken line is no request either, as its data is `None`, and its own error then says why.
    """
    items = [(position, value.data, whole := _classify(value.data))]
    if whole.kind == "batch":
        items = [(f"{position}[{index}]", item, _classify(item)) for index, item in enumerate(whole.content)]
    for place, data, found in items:
        try:
            line = _batch_line(data, *found.batch_keys) if found.batch_keys else None
            read = _read_request(data, found, given)
        except (InputError, UnsupportedError) as error:
            yield value.error or InputError(f"{source.name}{place}: {error}")
        else:
            read.source, read.position, read.batch_line = source, place, line
            # Programs log bare bodies one after another, whereas a batch is yet to be sent.
            read.is_recorded |= bool(place and not line)
            read.notes += tuple(_unread_in_messages(read.request))
            yield _within_limit(read, value.size)


def _batch_line(fields: dict[str, Any], id_key: str, body_key: str) -> BatchLine:
    """Refuses a line that is nested too deeply, or whose body would only pass for a prompt."""
    freeze(without(fields, body_key), "the batch line")
    if isinstance(url := fields.get("url"), str) and re.search(_OTHER_ENDPOINTS, url):
        raise InputError(f"this is a request to {url[:60]}, not one to generate text or to embed it")
    return BatchLine(fields, fields.get(id_key), id_key, body_key)


def _read_request(data: Any, found: Found, given: Format | None) -> Input:
    format, model_id = given.name if given else None, _model_in(found.content) or _model_in(data)
    if given and format not in FORMATS and data is not None:
        return Input(read_request(data, given), format, model_id)
    match found.kind:
        case _ if is_row(data):
            adapter, host = calls.adapter_of_row(data), str(data.get("host") or "")
            request = read_request(found.content, format or data["api"])
            return Input(request, data["api"], _model_in(data), adapter=adapter, is_recorded=True, host=host)
        case "tools":
            return _read_tools(data, found)
        case "embedding":
            texts = _texts_to_embed(found.content)
            request = Request([Message("user", text) for text in texts if isinstance(text, str)])
            return Input(request, found.format, model_id, kind="embedding", texts=texts)
        case "reply":  # it would be read as a request of one message, and get a count that means nothing
            raise InputError("this is a model's reply, not a request")
        case "conversation" | "saved":
            return Input(read_request(found.content, format), format, model_id)
        case "request":
            request = read_request(data, format)
            if not (request.messages or request.system or request.tools):
                raise InputError("the request is empty: it has no messages, system prompt or tools")
            notes = tuple(_unread_fields(data, found.content, request))
            return Input(request, format or _format_of(found.content), model_id, notes=notes)
    raise InputError(f"valid JSON, but not a request: {_described(data)}; {_GIVE_TEXT}")


def _model_in(body: Any) -> str | None:
    named = value_at(body, "model") or value_at(body, "modelId")
    return (named.strip() or None) if isinstance(named, str) else None


def _format_of(body: dict[str, Any]) -> str | None:
    """`None` for a body that holds a framework's messages, which are in no format."""
    try:
        return detect(without(body, "tools") if any(map(is_mcp_tool, as_list(body.get("tools")))) else body)
    except InputError:
        return None


def _read_tools(data: Any, found: Found) -> Input:
    if not found.content:
        failure = next(filter(None, (value_at(reply, "error.message") for reply in as_list(data))), None)
        raise InputError("the MCP server " + (f"answered: {failure}" if failure else "lists no tools"))
    if is_json_rpc(next(iter(data))) and any(_classify(each).kind == "request" for each in data):
        raise InputError("it holds requests beside an MCP server's replies; put them in files of their own")
    request = as_request(".", tools=found.content)
    notes = (_TOOLS_ALONE, *_unread_fields(data if isinstance(data, dict) else {}, found.content, request))
    notes = (_MORE_PAGES, *notes) if found.has_more_tools else notes
    return Input(request, model_id=_model_in(data), kind="tools", notes=notes)


def _texts_to_embed(body: dict[str, Any]) -> tuple[str | int, ...]:
    """Each input of a request for embeddings: its text or, if it is given as tokens, their number."""
    inputs: list[Any]
    match body:
        case {"content": {"parts": list(parts)}}:
            texts = [part.get("text") if isinstance(part, dict) else None for part in parts]
            inputs = ["".join(map(str, texts))] if all(isinstance(text, str) for text in texts) else [None]
        case {"input": [int(), *_] as one} | {"input": str(one)} | {"inputText": one}:
            inputs = [one]
        case _:
            inputs = body.get("input") or body.get("texts") or []
    if not inputs:
        raise InputError("the request is empty: it has nothing to embed")
    for index, each in enumerate(inputs):
        if not (isinstance(each, str) or (isinstance(each, list) and set(map(type, each)) == {int})):
            raise InputError(f"input[{index}]: only text and lists of tokens are counted for embeddings")
    return tuple(each if isinstance(each, str) else len(each) for each in inputs)


def _described(data: Any) -> str:
    match data:
        case dict():
            return f"an object with {_listed(list(data)[:6])}" if data else "an empty object"
        case str():
            return "JSON that was encoded twice" if data.startswith(("{", "[")) else "a string"
    return "a list without messages" if isinstance(data, list) else json.dumps(data)[:30]


def _listed(keys: Iterable[str]) -> str:
    return ", ".join(repr(key[:30]) for key in keys)


def _unread_fields(data: dict[str, Any], read: Any, request: Request) -> Iterator[Note]:
    """A note for each field that looks meant for the prompt, but is not counted. `read` is what was."""
    unread = {key: value for fields in request.extras.values() for key, value in fields.items()}
    beside = {} if data is read else {key: value for key, value in data.items() if not _holds(value, read)}
    if isinstance(text := value_at(read, "input"), str) and re.match(r'(?s)\s*[\[{].{0,200}"role"', text):
        advice = "are counted as text; if a tracing tool saved them so, decode it first"
        yield Note("json_as_text", f"'input' is a string, so the messages in it {advice}")
    for key, value in (unread | beside).items():
        # The count has its own note for prose that is nested in a field of the body.
        is_prose = (key in beside or isinstance(value, str)) and holds_prose(value)
        if is_prose or (value and re.fullmatch(_PROMPT_LIKE, key)):
            yield Note("field_not_counted", f"{key[:30]!r} is no field of the request, so it is not counted")


def _holds(value: Any, part: Any) -> bool:
    """Whether `part` is the value, or one of its fields."""
    return bool(value == part) or (isinstance(value, dict) and part in value.values())


def _unread_in_messages(request: Request) -> Iterator[Note]:
    """A note for each field of a message that the format lacks, and that holds prose."""
    extras = (fields for message in request.messages for fields in message.extras.values())
    for key in dict.fromkeys(key for fields in extras for key in fields if holds_prose(fields[key])):
        yield Note("field_not_counted", f"{key[:30]!r} is no field of a message, so it is not counted")


# Writing a request out again


def convert(found: Input, model: Model, *, unwrap: bool) -> tuple[dict[str, Any], list[Note]]:
    """The request's body for another model, and what was lost or changed.

    A line of a batch becomes a line of that provider's batches, with the same id, unless `unwrap` is set.
    """
    if found.kind == "embedding":
        raise InputError("this asks for embeddings, and only requests to generate are converted")
    rendered = model.render(found.request)
    body, notes = dict(rendered.body), [*found.notes, *rendered.notes]
    if (old := found.batch_line) is None or unwrap or model.format is None:
        return body, notes
    format = FORMATS.get(model.format.name)  # an outsider's format keeps the line's own keys
    id_key, body_key = (format and format.batch_keys) or (old.id_key, old.body_key)
    if (model.format.name, model.platform) == (ANTHROPIC, "vertex"):
        body_key = "request"
    if format and not format.batch_keys:
        notes.append(Note("batch_envelope", f"{format.name} has no known envelope, so the old one is kept"))
    line = {} if old.id is None else {id_key: old.id}
    if format and format.batch_url:
        line |= {"method": "POST", "url": format.batch_url}
    if id_key == "custom_id" and old.id is None:
        notes.append(Note("batch_id", "the line has no id, and the new batch needs a custom_id"))
    elif body_key == "params" and not re.fullmatch(_ANTHROPIC_ID, str(old.id)):
        notes.append(Note("batch_id", "Anthropic takes a custom_id of up to 64 letters, digits, _ and -"))
    others = without(old.fields, old.id_key, old.body_key, *(("method", "url") if format else ()))
    if others and body_key != old.body_key:
        dropped, others = _listed(others), {}
        notes.append(Note("batch_field_dropped", f"{dropped} of the batch line has no place in the new one"))
    return {**line, **others, body_key: body}, notes

"""Offloaded content as text, and the tool with which a model pages through it or searches it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate, chain, islice, zip_longest
from typing import NamedTuple

from tokenport.context.selection import Content, as_ordinary, call_of
from tokenport.context.stores import Record, Store, not_stored, read_record, walk
from tokenport.counting.media import document_text, pdf_page_texts, read_pdf
from tokenport.counting.text import head
from tokenport.errors import InputError, StoreError
from tokenport.json_values import compact_json, escaped_in_json
from tokenport.messages import Block, Document, Json, JsonObject, Media, Message, Opaque, Request, Text, Tool
from tokenport.messages.blocks import ToolCall, ToolResult

# Longer lines count as several, so that a line range can reach into minified JSON.
_LINE_WIDTH = 200
_LINE = re.compile(f"[^\n]{{0,{_LINE_WIDTH}}}\n|[^\n]{{1,{_LINE_WIDTH}}}")

_PAGE_TOKENS = 10_000
_SEARCH_TOKENS = 1_400
_EXCERPT_WIDTH = 100
_MOST_NAMED_ARGUMENTS = 4
_MOST_NAMED_GAPS = 3
_MOST_UNNUMBERED_PAGES = 48

RETRIEVAL_TOOL = Tool(
    "retrieve_offloaded",
    "Read or search content that was moved out of this conversation to save room, and left an "
    "[offloaded ...] marker. Give a reference to read it, or search alone to look through all of it.",
    {
        "type": "object",
        "properties": {
            "reference": {"type": "string", "description": "The reference in a marker or a hit."},
            "start_line": {"type": "integer", "description": "The first line to show, from 1."},
            "end_line": {"type": "integer", "description": "The last line to show."},
            "search": {"type": "string", "description": "Words in any order, exact text, or a simple regex."},
        },
    },
)


def is_offered(request: Request) -> bool:
    return any(getattr(tool, "name", None) == RETRIEVAL_TOOL.name for tool in request.tools)


class Line(NamedTuple):
    """A line of offloaded content."""

    text: str
    reference: str
    number: int
    source: str
    """What it is part of, such as `result of read_file(path=a.py)`."""
    file: Media | None
    """The image or scan that it stands for."""


@dataclass(frozen=True)
class Retriever:
    """Answers one call to the retrieval tool."""

    store: Store
    """As one conversation sees it."""
    window: int
    size_of: Callable[[Media], int]
    references: Iterable[str] | None
    """All of this conversation's, or `None` if neither an id nor a history says which that is."""
    only_these: bool
    """Whether the model may read no other reference, even if the store holds it."""

    def answer(self, call: ToolCall) -> ToolResult:
        """A model's mistake gets a failed result that it can act on, never an exception."""
        try:
            return ToolResult(call.id, self._blocks(call.arguments), name=RETRIEVAL_TOOL.name)
        except (InputError, StoreError) as error:
            return ToolResult(call.id, str(error), is_error=True, name=RETRIEVAL_TOOL.name)

    def _blocks(self, arguments: JsonObject) -> list[Text | Media]:
        reference, query = str(arguments.get("reference") or "").strip(), str(arguments.get("search") or "")
        if not reference:
            if self.references is None or not query.strip():
                can_search = ", or words to search for" * (self.references is not None)
                raise InputError(f"give the reference from an [offloaded ...] marker{can_search}")
            return [Text(self._search(query, self.references))]
        record = read_record(self.store, reference)
        if not record or (self.only_these and reference not in (self.references or ())):
            raise not_stored(reference)
        first, last = _line_number(arguments, "start_line") or 1, _line_number(arguments, "end_line")
        if query.strip():
            return [Text(self._search(query, [reference], slice(first - 1, last)))]
        return self._page(reference, list(_lines(reference, record)), first, last)

    def _page(self, reference: str, lines: list[Line], first: int, last: int | None) -> list[Text | Media]:
        total = max(1, len(lines))
        if first > total or (last or first) < first:
            raise InputError(f"that range is empty: {reference} has lines 1 to {total}")
        shown = [line.text for line in lines[first - 1 : last]]
        end = first - 1 + self._how_many_fit(shown, _PAGE_TOKENS)
        text, more = "".join(shown[: end - first + 1]), f"; go on with start_line={end + 1}"
        if end == total:
            text, more = text.removesuffix("\n"), ""
        blocks: list[Text | Media] = [Text(f"[{reference}, lines {first} to {end} of {total}{more}]\n{text}")]
        room = largest = self.window // 4
        left_out = []
        for number, file in ((line.number, line.file) for line in lines[first - 1 : end] if line.file):
            if (size := self.size_of(file)) <= room:
                blocks.append(file)
                room -= size
            else:
                left_out.append(f"{number}{' (too large to show at all)' if size > largest else ''}")
        if left_out:
            blocks.append(Text(f"[files left out; ask for each by its line: {', '.join(left_out)}]"))
        return blocks

    def _search(self, query: str, references: Iterable[str], within: slice = slice(None)) -> str:
        """Search these records and all that they refer to. `within` narrows the lines of the first."""
        found = walk(self.store, references, skip=True)
        lines = [line for reference, record in found.items() if record for line in _lines(reference, record)]
        first, numbers = next(iter(found), None), range(1, len(lines) + 1)[within]
        lines = [line for line in lines if line.reference != first or line.number in numbers]

        hits = find(query, [line.text for line in lines])
        passages = list(_around(hits, lines))
        shown = self._how_many_fit(passages, _SEARCH_TOKENS)
        answer = "".join(passages[:shown])
        if shown < len(passages):
            answer += "[more lines match; narrow the search, or give a reference and start_line]"
        if gaps := [reference for reference, record in found.items() if not record]:
            named = ", ".join(gaps[:_MOST_NAMED_GAPS]) + " and others" * (len(gaps) > _MOST_NAMED_GAPS)
            outcome = "" if hits else "; nothing matches in the rest"
            answer += f"[not searched, as expired, deleted or unreadable: {named}{outcome}]"
        return answer or f"[no line of the offloaded content matches {query[:80]!r}]"

    def _how_many_fit(self, texts: list[str], most_tokens: int) -> int:
        """How many of these, from the first on, an answer has room for. It is at least one."""
        kept = len(head("".join(texts), min(most_tokens, self.window // 8)))
        return max(1, bisect_right(list(accumulate(map(len, texts))), kept))


def _around(hits: Sequence[range], lines: Sequence[Line]) -> Iterator[str]:
    """Each hit with the lines around it, as grep shows them, under the name of what it came from."""
    matching, shown, previous = set(chain.from_iterable(hits)), set[int](), ""
    for hit in hits:
        if hit.start in shown:
            continue
        line = lines[hit.start]
        near = range(max(0, hit.start - _CONTEXT), min(len(lines), hit.stop + _CONTEXT))
        new = [at for at in near if at not in shown and lines[at].reference == line.reference]
        title = f"[reference {line.reference}: {line.source}]\n"
        text = title if title != previous else "--\n" * (new[0] - 1 not in shown)
        for at in new:
            # A match that runs on into the next part of a long line is shown in one piece.
            runs_on = at in hit[1:] and at > new[0] and not lines[at - 1].text.endswith("\n")
            label = f"{lines[at].number}{':' if at in matching else '-'} "
            text = (text[:-1] if runs_on else text + label) + lines[at].text.removesuffix("\n") + "\n"
        yield text
        shown.update(new)
        previous = title


def _lines(reference: str, record: Record) -> Iterator[Line]:
    """A record's lines, each with the call or the message that it is part of."""
    calls: dict[str, str] = {}
    blocks: list[Block | Json]
    number = 0
    for part in record.content:
        if isinstance(part, Message):
            blocks, role = [Text(f"{part.role}:"), *part.content], f"{part.role} message"
        else:
            blocks, role = [part], type(part).__name__.lower()
        for block in map(as_ordinary, blocks):
            source = f"result of {record.call}" if record.call else role
            if isinstance(block, ToolCall):
                calls[block.id] = describe_call(block)
                source = f"call to {calls[block.id]}"
            elif isinstance(block, ToolResult):
                call = calls.get(block.call_id) or record.call or block.name or "a tool"
                source = f"result of {call}, id {excerpt(block.call_id)}"
            for text, file in passages([block], isinstance(part, Message)):
                for at, line in enumerate(split_lines(text + "\n")):
                    yield Line(line, reference, number := number + 1, source, None if at else file)


def split_lines(text: str) -> list[str]:
    """The lines that markers count, previews name and the tool takes."""
    return _LINE.findall(text)


def count_lines(content: Content) -> int:
    return max(1, sum(len(split_lines(text + "\n")) for text, _ in passages(content)))


def _line_number(arguments: JsonObject, name: str) -> int | None:
    if (value := arguments.get(name)) is None:
        return None
    try:
        # Models write 3, 3.0 and "3", and some count from 0.
        return max(1, int(value))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a whole number, not {str(value)[:40]!r}") from None


# Searching, by exact text, by a pattern, or by words in any order. Words are ranked by SQLite's full-text
# search (BM25), in an index that lives for one search. So there is nothing to keep in step with a store, and
# nothing to delete with a conversation.

# How many lines on each side of a hit count as around it.
_CONTEXT = 2
_MOST_HITS = 500
_LONGEST_QUERY = 300
_PATTERN_SECONDS = 2
# Enough of the next line to finish a word that the split of a long line has broken.
_OVERLAP = 40

# Words are parted at underscores and at changes of case, so `retry delay` finds `maxRetryDelay`. Chinese,
# Japanese and Thai put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"\\[nrt]|([A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z{_UNSPACED}]+|[{_UNSPACED}])")
# Such a word is also indexed whole, so `keyerror` finds `KeyError`.
_MIXED_CASE = re.compile(r"(?<![A-Za-z])(?=[A-Z]*+[a-z]++[A-Z]|[A-Z]{2,}+[a-z])[A-Za-z]+")
_TERM = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\s|*{_UNSPACED}]+|(?<![{_UNSPACED}])[{_UNSPACED}])")

# Code and logs are full of `a || b`, `ls | wc` and `[ERROR]`, which as patterns match nearly every line.
_LOOKS_LIKE_PATTERN = re.compile(r"\*|[^\s|]\|[^\s|]|\.[+?]|\\[bdsw.(\[]|^\^|\$$|\[\^?\w-\w|\][+{]")
# A time limit does not cover compiling, which writes out counted repeats, or the memory that recursion takes.
_NOT_SIMPLE = re.compile(r"\(\?(?!:|i\))|[)}]\{|\{[\d,]*\d{3}")
# As in `test_*.py`. After a class, a group or an escape, a star repeats that.
_WILDCARD = re.compile(r"(?<![.\])\\])(?<!\\.)\*+")


def find(query: str, lines: Sequence[str]) -> list[range]:
    """The indices of the lines that match, best first. A match may run over several.

    Lines with the exact text, or else the pattern, come first, and then those with all of its words in or
    around them. Only if there are none of either do some of the words suffice.
    """
    query, text = query[:_LONGEST_QUERY], "".join(lines)
    ends = list(accumulate(map(len, lines)))
    matches = list(islice(re.finditer(_spellings(query), text, re.IGNORECASE), _MOST_HITS * 100))
    exact = {}
    for start, stop in [match.span() for match in matches] or _pattern_spans(query, text):
        first = bisect_right(ends, start)
        exact[first] = range(first, min(first + _CONTEXT, bisect_right(ends, stop - 1)) + 1)
    ranks: dict[int, int] = {}
    for index in _ranked(query, lines, needs_all=bool(exact)):
        # A line beside a better hit mostly matches by that one's words, and is shown with it anyway.
        near = range(index - _CONTEXT, index + _CONTEXT + 1)
        if index in exact or not any(at in exact or at in ranks for at in near):
            ranks[index] = len(ranks)
    hits = sorted({*exact, *ranks}, key=lambda at: (at not in exact, ranks.get(at, len(ranks)), at))
    # The same line from a file that was read five times must not crowd out the others.
    firsts = set({lines[index]: index for index in reversed(hits)}.values())
    hits.sort(key=lambda index: (index not in exact, index not in firsts))
    return [exact.get(index) or range(index, index + 1) for index in hits[:_MOST_HITS]]


def _spellings(text: str) -> str:
    """A pattern for the text as it is, and as it stands in a JSON string, even one inside another."""
    spellings = {text, re.sub(r'(?<=":) |(?<=,) (?=")', "", text)}  # structured results are shown compactly
    spellings = spellings.union(*map(escaped_in_json, spellings))
    return "|".join(map(re.escape, sorted(spellings, key=lambda each: (-len(each), each))))


def _pattern_spans(query: str, text: str) -> list[tuple[int, int]]:
    """Where the query matches as a regular expression. Nowhere, if it is not a simple one."""
    import regex

    if not _LOOKS_LIKE_PATTERN.search(query) or _NOT_SIMPLE.search(query):
        return []
    pattern = _WILDCARD.sub(".*", query.replace(r"\|", "|").strip("*").removeprefix(".*"))  # grep's `a\|b`
    try:
        matches = regex.finditer(pattern, text, regex.IGNORECASE | regex.MULTILINE, timeout=_PATTERN_SECONDS)
        return [match.span() for match in islice(matches, _MOST_HITS * 100) if match[0]]
    except regex.error:
        return []
    except TimeoutError:
        raise InputError("that pattern takes too long: use a simpler one, or plain words") from None


def _ranked(query: str, lines: Sequence[str], *, needs_all: bool) -> Iterator[int]:
    import sqlite3

    # Each term is a quoted phrase of letters and digits, so nothing in it is read as the query's syntax.
    terms = dict.fromkeys(_words(pair or term) for pair, term in _TERM.findall(query))
    if not (phrases := [f'"{term}"' for term in terms if term]):
        return
    pairs = zip_longest(lines, lines[1:], fillvalue="")
    texts = (line if line.endswith("\n") else line + following[:_OVERLAP] for line, following in pairs)
    words = [" ".join([_words(text), *_MIXED_CASE.findall(text)]) for text in texts]
    around = (" ".join(words[max(0, at - _CONTEXT) : at + _CONTEXT + 1]) for at in range(len(words)))
    any_word, all_words = f"line: ({' OR '.join(phrases)})", " AND ".join(phrases)
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE lines USING fts5(line, around, content='', tokenize='porter')")
        rows = zip(range(len(words)), words, around, strict=True)
        index.executemany("INSERT INTO lines (rowid, line, around) VALUES (?, ?, ?)", rows)
        select = "SELECT rowid FROM lines(?) ORDER BY bm25(lines, 4, 1), rowid LIMIT ?"
        found = index.execute(select, (f"{any_word} AND {all_words}", _MOST_HITS)).fetchall()
        if not (found or needs_all):
            some_words = f"{any_word} AND ({' OR '.join(phrases)})"
            found = index.execute(select, (some_words, _MOST_HITS)).fetchall()
    yield from (rowid for (rowid,) in found)


def _words(text: str) -> str:
    return " ".join(filter(None, _WORD.findall(text)))


# Content as text, which previews and summaries are made from too


def describe_call(call: ToolCall) -> str:
    """The tool and what it was called on, such as `read_file(path=src/app.py)`.

    A text of several lines, such as a file's content, says less than a path or a query, and gets less room.
    """
    # A marker says nothing of the call, and half of its reference would only mislead.
    given = {name: value for name, value in call.arguments.items() if not str(value).startswith("[offloaded")}
    texts = {name: value for name, value in given.items() if isinstance(value, str)}
    texts = texts or {name: compact_json(value) for name, value in given.items()}
    # The order given is not used, since some databases change it.
    long = sorted(name for name in texts if "\n" in texts[name])
    names = [*sorted(texts.keys() - long), *long[:1]][:_MOST_NAMED_ARGUMENTS]
    values = (excerpt(texts[name], _EXCERPT_WIDTH // (1 + (name in long))) for name in names)
    arguments = ", ".join(f"{excerpt(name)}={value}" for name, value in zip(names, values, strict=True))
    return f"{excerpt(call.name)}({arguments})"


def call_answered(block: Block, messages: Sequence[Message], index: int) -> str:
    """The call that a block of `messages[index]` answers, in words. Empty unless the block is a result."""
    call = isinstance(result := as_ordinary(block), ToolResult) and call_of(result, messages, index)
    return describe_call(call) if call else ""


def excerpt(text: str, width: int = _EXCERPT_WIDTH) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: 10 * width].split())
    return line if len(line) <= width else line[:width] + "…"


def transcript(content: Content) -> str:
    return "\n".join(text for text, _ in passages(content))


def passages(content: Content, in_message: bool = False) -> Iterator[tuple[str, Media | None]]:
    """Yield the transcript's passages, each with the file that it stands for if text cannot show that.

    Reasoning is left out, since only the model that made it may read it.
    """
    for given in content:
        match part := given if isinstance(given, Message) else as_ordinary(given):
            case Message():
                yield f"{part.role}:", None
                yield from passages(part.content, in_message=True)
            case Text():
                yield part.text, None
            case Json():
                yield compact_json(part.value), None
            case ToolCall() if part.arguments and not in_message:
                yield f"[call to {part.name}]", None
                for name, value in part.arguments.items():
                    yield f"{name}: {value if isinstance(value, str) else compact_json(value)}", None
            case ToolCall():
                yield f"[call to {part.name}] {part.raw_arguments or compact_json(part.arguments)}", None
            case ToolResult():
                if in_message:
                    yield f"[{'error from' if part.is_error else 'result of'} {part.name or 'a tool'}]", None
                yield from passages(part.content)
            case Media():
                text = _text_of(part)
                label = " ".join(filter(None, [part.kind, part.name or part.url]))
                yield (f"[{label}]\n{text}", None) if text else (f"[{label}]", part)
            case Opaque():
                yield compact_json(part.data), None


def _text_of(media: Media) -> str | None:
    """A document's text. Counting reads only a sample of a long PDF, so that is read again, page by page."""
    if not (isinstance(media, Document) and media.data):
        return None
    if not (pdf := read_pdf(media.data)):
        return document_text(media.data, media.media_type)
    if len(pdf.page_texts) == pdf.pages <= _MOST_UNNUMBERED_PAGES:
        return "\n".join(pdf.page_texts).strip()
    texts = [text.strip() for text in pdf_page_texts(media.data)]
    pages = [f"[page {number}]\n{text}" for number, text in enumerate(texts, 1)]
    if len(texts) < pdf.pages:
        pages.append(f"[pages {len(texts) + 1} to {pdf.pages} could not be read]")
    return "\n".join(pages) if any(texts) else None

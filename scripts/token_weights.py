"""Learning a weight for each o200k token so that their sum estimates another tokenizer's count."""

import argparse
import gzip
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import text_corpus
from scipy import sparse
from scipy.sparse.linalg import lsqr

from tokenport.counting.text import vocabularies
from tokenport.counting.text.tokenizer import Tokenizer

Count = Callable[[str], int]

TRAINING_LENGTHS, SHORT, LONG = range(20, 500), range(20, 200), range(2000, 4000)
_RIDGE = 0.4
_SMALL_COUNT = 3  # keeps the shortest samples from ruling the regression

_LETTER, _GAP = r"[^\W\d_]", r"[\t-@\[-`{-~]"
_STEP = rf"(?<={_LETTER}){_GAP}{{1,40}}{_LETTER}{{1,20}}(?={_GAP})"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path, help="a folder outside the repository for Debian's packages")
    parser.add_argument("--recordings", type=Path, help="a folder of real requests to measure on as well")
    parser.add_argument("--measure-only", action="store_true", help="leave the tables as they are")
    return parser


def learn(
    estimate: vocabularies.Weighted,
    truth: Count,
    corpus: Path,
    prepare: Callable[[str], str] = str,
    more_texts: Sequence[str] = (),
) -> None:
    """Write the estimate's table. `prepare` is what its counter does to a text before splitting it."""

    def occurrences(texts: list[str]) -> sparse.csr_array:
        ids = [vocabularies.encoding(estimate.vocabulary).encode_ordinary(text) for text in texts]
        starts = np.cumsum([0, *map(len, ids)])
        columns = np.fromiter(chain.from_iterable(ids), np.int32)
        return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(texts), len(tokens)))

    tokens = list(vocabularies.ranks(estimate.vocabulary.table))
    texts = [*_training_texts(corpus), *more_texts]
    # A text costs the sum of its steps from the end of one word to the end of the next. Learning from
    # those as well keeps one token from taking the blame for another's error.
    steps = Counter(step for text in texts for step in re.findall(_STEP, text))
    counts = np.array([*map(truth, texts), *(truth("a" + step) - truth("a") for step in steps)])
    importance = np.sqrt(np.array([1] * len(texts) + list(steps.values())) / (counts + _SMALL_COUNT))
    found = occurrences([*map(prepare, texts), *steps])
    weights = _solve(found, counts, importance, *_priors(tokens, truth))

    unseen = [text for _, text in _held_out(corpus)]
    estimated = np.maximum(
        1, np.floor(occurrences([*map(prepare, unseen)]) @ weights / vocabularies.PARTS + 0.5)
    )
    errors = _error_bounds(unseen, np.abs([truth(text) for text in unseen] - estimated) / estimated)
    content = json.dumps({"version": 1, "errors": errors}).encode() + b"\n" + weights.tobytes()
    (Path(vocabularies.__file__).parent / "data" / estimate.file).write_bytes(gzip.compress(content, mtime=0))


def _priors(tokens: list[bytes], truth: Count) -> tuple[np.ndarray, sparse.csr_array]:
    """What each token costs alone, and traits by which to correct the tokens that the corpus lacks."""
    texts = [token.decode(errors="ignore") for token in tokens]
    alone, ending_a_word, inside_a_word = (
        np.array([truth(probe.format(text)) for text in texts], float) for probe in ("{}", "q{}", "q{}q")
    )
    numbers: dict[tuple[object, ...], int] = {}
    kinds = [numbers.setdefault(_kind(token), len(numbers)) for token in tokens]
    ranks = np.arange(len(tokens))
    traits = [
        np.ones(len(tokens)),
        alone - 1,
        ending_a_word - alone - 1,
        inside_a_word - alone - 2,
        np.minimum([len(token) for token in tokens], 12) / 4,
        np.log(ranks + 300) - 11,
    ]
    return alone, sparse.hstack([sparse.csr_array((trait, (ranks, kinds))) for trait in traits], "csr")


def _kind(token: bytes) -> tuple[object, ...]:
    try:
        text = token.decode()
    except UnicodeDecodeError:
        return "part of a character", len(token), token[0] >> 4
    letters = [character for character in text if character.isalpha()]
    if not letters:
        return unicodedata.category(text[-1]), text[0] == " ", text.isascii()
    alphabet = unicodedata.name(max(letters), "?").split()[0]
    return (
        alphabet,
        text.isascii(),
        text[0] == " ",
        text[0].isalpha(),
        letters[0].isupper(),
        letters[-1].isupper(),
    )


def _solve(
    occurrences: sparse.csr_array,
    counts: np.ndarray,
    importance: np.ndarray,
    weights: np.ndarray,
    traits: sparse.csr_array,
) -> np.ndarray:
    """Ridge regression from the priors. No token may be free, or a long text could count as nothing."""
    effects = sparse.hstack([sparse.eye_array(len(weights)), traits], "csr")
    free = np.ones(len(weights))
    for _ in range(3):  # each pass makes up for the weights that the last one left at a bound
        movable = sparse.diags_array(free) @ effects
        design = sparse.diags_array(importance) @ occurrences @ movable
        scale = 1 / np.sqrt(design.multiply(design).sum(axis=0) + _RIDGE)  # lsqr converges far sooner
        system = sparse.vstack(
            [design @ sparse.diags_array(scale), sparse.diags_array(scale * _RIDGE**0.5)], "csr"
        )
        residuals = np.concatenate([importance * (counts - occurrences @ weights), np.zeros(len(scale))])
        unbounded = weights + movable @ (scale * lsqr(system, residuals, iter_lim=120)[0])
        weights = unbounded.clip(1 / vocabularies.PARTS, 255 / vocabularies.PARTS)
        free *= weights == unbounded
    return np.round(weights * vocabularies.PARTS).astype(np.uint8)


def _error_bounds(texts: list[str], errors: np.ndarray) -> dict[str, list[float]]:
    """For each script, a bias that covers 95% of long texts, and the noise that short ones add to it."""
    scripts = np.array([vocabularies.script(text) for text in texts])
    lengths = np.array([len(text) for text in texts])
    bounds = {}
    for script in sorted(set(scripts)):
        long, short = (scripts == script) & (lengths > 1000), (scripts == script) & (lengths <= 1000)
        bias = np.quantile(errors[long], 0.95)
        noise = np.sqrt(np.quantile((errors[short] ** 2 - bias**2) * lengths[short], 0.95))
        bounds[str(script)] = [round(bias, 4), round(noise, 3)]
    return bounds


@cache
def _training_texts(corpus: Path) -> list[str]:
    return [
        text
        for source in text_corpus.TRAINING
        for text in text_corpus.excerpts(source, corpus, TRAINING_LENGTHS)
    ]


@cache
def _held_out(corpus: Path) -> list[tuple[str, str]]:
    samples = []
    for source in text_corpus.HELD_OUT:
        for text in text_corpus.excerpts(source, corpus, LONG):
            script = f", {vocabularies.script(text)}" if source.kind == "languages" else ""
            samples.append((source.kind + script, text))
        fewer = source._replace(kilobytes=source.kilobytes // 8)
        samples += [
            (f"short {source.kind.partition(',')[0]}", text)
            for text in text_corpus.excerpts(fewer, corpus, SHORT)
        ]
    return samples


def report(
    tokenizer: Tokenizer,
    truth: Count,
    corpus: Path,
    recordings: Path | None,
    more_samples: Sequence[tuple[str, str]] = (),
) -> None:
    """Print the error of the shipped counter on text that it was not learned from."""
    rows = defaultdict(list)
    recorded = text_corpus.recorded(recordings) if recordings else []
    for kind, text in (*_held_out(corpus), *recorded, *more_samples):
        count, expected = tokenizer.count(text), max(1, truth(text))
        rows[kind].append((count / expected - 1, abs(count - expected) <= count * tokenizer.error(text)))
    print(f"\n{tokenizer.name:32} texts   mean    p95   bias  exact  within error()")
    for kind, row in sorted(rows.items()):
        errors, covered = np.array(row).T
        sizes = f"{abs(errors).mean():6.1%} {np.quantile(abs(errors), 0.95):6.1%} {errors.mean():+6.1%}"
        print(f"{kind:32} {len(row):5} {sizes} {(errors == 0).mean():6.0%} {covered.mean():6.0%}")

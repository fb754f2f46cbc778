import re
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from random import Random

import pytest
import tiktoken
from tiktoken_ext import openai_public

from tokenport.counting.text import tokenizer, vocabularies
from tokenport.counting.text.tokenizer import once
from tokenport.counting.text.vocabularies import TOKENIZERS

FRAGMENTS = [*" \n\r\t'\"/,.:\\_-=，。é中\u0301\xa0\x1c٣", "  ", "a", "Word", "ABC", "s", "'ll", "7", "1234"]


def tricky(seed):
    """Mostly fragments at whose edges tokens may form, with some characters from all of Unicode."""
    random = Random(seed)
    rare = [chr(random.randrange(*span)) for span in [(0x80, 0xD800), (0xE000, 0x20000)] * 4]
    return "".join(random.choices(FRAGMENTS + rare, k=random.randrange(20, 80)))


@pytest.fixture(scope="module", params=["o200k", "cl100k"])
def ours_and_tiktokens(request):
    """tiktoken's own definition of the vocabulary, given our table where it would download one."""
    tokenizer = TOKENIZERS[request.param]

    def load(url, expected_hash):
        assert expected_hash == sha256(vocabularies.tiktoken_file(tokenizer.name)).hexdigest()
        return vocabularies.ranks(tokenizer.name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(openai_public, "load_tiktoken_bpe", load)
        return tokenizer, tiktoken.Encoding(**getattr(openai_public, tokenizer.name)())


def test_counts_equal_tiktokens(ours_and_tiktokens):
    ours, theirs = ours_and_tiktokens
    for text in map(tricky, range(100)):
        assert ours.count(text) == len(theirs.encode_ordinary(text)), ascii(text)


def test_every_place_that_a_long_text_may_be_cut_is_between_tokens(ours_and_tiktokens):
    encode = ours_and_tiktokens[1].encode_ordinary
    for text in map(tricky, range(100)):
        for gap in re.finditer(tokenizer._BETWEEN_TOKENS, text):
            assert encode(text[: gap.end()]) + encode(text[gap.end() :]) == encode(text), ascii(text)


@pytest.mark.parametrize(
    "unit", ["It's 12 o'clock.\n\n  ", '{"a":[1,22,333]},', "天气很好，我们去公园。", "7"]
)
def test_a_long_text_counts_as_it_does_whole(ours_and_tiktokens, unit):
    ours, theirs = ours_and_tiktokens
    text = unit * (3 * tokenizer.PIECE // len(unit))
    assert len(list(tokenizer.pieces(text))) > 1
    assert ours.count(text) == len(theirs.encode_ordinary(text))


@pytest.mark.slow
def test_a_long_text_needs_less_memory_than_its_own_size():
    text = " ".join(f"item{number}" for number in range(200_000))
    TOKENIZERS["o200k"].count("load the table")
    tracemalloc.start()
    try:
        TOKENIZERS["o200k"].count(text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(text)


def test_racing_threads_load_once():
    loads = []

    @once
    def load(name):
        loads.append(name)
        time.sleep(0.02)
        return object()

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(load, ["table"] * 8))) == 1
    assert loads == ["table"]


def test_nothing_is_loaded_before_the_first_count():
    script = """
import sys
from tokenport.counting.text import model_files, vocabularies
print([name for name in ("tiktoken", "ctok", "numpy") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"

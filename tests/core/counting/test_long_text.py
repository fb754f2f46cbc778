"""Long machine text, such as agents' tool results hold."""

import copy
import inspect
import json
import multiprocessing
import re
import sys
import threading
import time
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from random import Random

import pytest

from scripts.measure_long_text import KINDS, counts, history, lines_of
from tokenport import Message, Model, get_model
from tokenport.adapter import OPENAI_CHAT, Family, Profile, Tokenizer
from tokenport.counting import text as batch
from tokenport.counting.text.tokenizer import once
from tokenport.counting.text.vocabularies import TOKENIZERS

needs_ctok = pytest.mark.skipif(not find_spec("ctok"), reason="ctok needs Python 3.12")


class Sampled(Model):
    """Its fast tokenizer finds a token in each x, and its precise one finds another in each y."""

    class family(Family):
        name = "sampled"
        seen = []  # noqa: RUF012

        def profile(self, target):
            precise = Tokenizer("precise", lambda text: self.seen.append(len(text)) or len(text))
            return Profile(tokenizer=Tokenizer("fast", lambda text: text.count("x"), precise=precise))

    family, format = family(), OPENAI_CHAT


@cache
def letters(size, seed=0):
    return "".join(Random(seed).choices("xy", [9, 1], k=size))


@pytest.mark.parametrize("parts", [1, 41, 1501])
def test_samples_correct_the_fast_tokenizer_for_little_work(parts):
    texts = [letters(400_000 // parts, seed) for seed in range(parts)]
    Sampled.family.seen.clear()
    count = Sampled("m", context_window_limit=10**7).count_tokens(history(texts))
    truth = sum(map(len, texts))
    assert count == pytest.approx(truth, rel=0.01)
    assert count.low <= truth <= count.high < 1.02 * truth
    assert sum(Sampled.family.seen) < truth / 5


def test_a_long_system_prompt_is_sampled_too():
    count = Sampled("m", context_window_limit=10**7).count_tokens("x", system=letters(100_000))
    assert count == pytest.approx(100_001, rel=0.01)


def test_a_long_bare_text_is_sampled_too():
    model, text = Sampled("m"), letters(400_000)
    count = model.count_text(text)
    assert count.low <= 400_000 <= count.high < 408_000
    assert 0.97 * 100_000 < len(model.truncate_text(text, 100_000)) <= 100_000


def test_near_the_limit_everything_is_counted_precisely():
    text = letters(100_000)
    model = Sampled("m", context_window_limit=10**7)
    assert model.count_tokens(text) != 100_000
    for limit, fits in ((100_000, True), (99_999, False)):
        model.context_window_limit = limit
        count = model.count_tokens(text)
        assert (count, model.fits(count)) == (100_000, fits)


def test_far_past_the_limit_nothing_is_counted_precisely():
    model = Sampled("m", context_window_limit=100_000)
    model.count_tokens("x")  # a first count tries the tokenizers out
    Sampled.family.seen.clear()
    assert not model.fits(model.count_tokens(history([letters(4_000, seed) for seed in range(100, 141)])))
    assert Sampled.family.seen == []


@pytest.mark.parametrize(
    ("size", "error", "limit", "is_sampled"),
    [
        (200_000, 0.12, 10**6, False),
        (100_000, 0.12, 10**6, True),
        (200_000, 0.2, 10**6, True),
        (200_000, 0.12, 236_000, True),
    ],
    ids=["long and far", "short", "doubtful", "possibly near"],
)
def test_a_long_request_is_sampled_only_if_its_range_calls_for_it(size, error, limit, is_sampled):
    seen = []
    precise = Tokenizer("precise", lambda text: seen.append(len(text)) or len(text))
    fast = Tokenizer("fast", lambda text: text.count("x"), error=lambda _: error, precise=precise)

    class Doubtful(Sampled):
        family = type(Sampled.family)()
        family.profile = lambda target: Profile(tokenizer=fast)

    model = Doubtful("m", context_window_limit=limit)
    model.count_tokens("x")  # a first count tries the tokenizers out
    seen.clear()
    count = model.count_tokens(history([letters(size // 25, seed) for seed in range(25)]))
    assert count.low <= size <= count.high
    assert bool(seen) == is_sampled


def test_the_range_covers_a_word_that_is_repeated_thousands_of_times():
    # Gemini's vocabulary has `msubsup` as one token, and this text has 44,000 in all.
    text = "Wait, is it `msubsup` or `msubsup`?\n`msubsup` is what I see.\n" * 2_000
    count = get_model("gemini:gemini-3.8-flash").count_text(text)
    assert count.low <= 44_000 <= count.high


def test_a_sampled_count_does_not_depend_on_earlier_counts():
    warm = Sampled("m", context_window_limit=10**7)
    messages = history([letters(3_000, seed) for seed in range(41)]).messages
    for variant in (messages[:21], messages, (Message("user", "xy"), *messages[1:]), messages[2:]):
        cold = Sampled("m", context_window_limit=10**7).count_tokens(copy.deepcopy(variant))
        count = warm.count_tokens(variant)
        assert (count, count.low, count.high) == (cold, cold.low, cold.high)


@needs_ctok
@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_machine_text_on_claude_is_in_range_with_ctok_and_without(kind):
    request = history(["\n".join(lines_of(kind, 40_000, seed=1))])
    (truth, _, _), (tokens, low, high), (_, least, most) = counts("claude-sonnet-5-5", request)
    assert tokens == pytest.approx(truth, rel=0.025)
    assert low - truth / 200 <= truth <= high + truth / 200
    assert least <= truth <= most


@pytest.mark.slow
def test_a_log_that_is_just_too_long_for_claude_does_not_fit():
    model = get_model("claude-haiku-4-5", counting=["local"])
    log = "\n".join(lines_of("access log", 352_000, seed=0))
    if find_spec("ctok"):
        assert 200_000 < pytest.importorskip("ctok").token_count(log, "4.5") < 206_000
    assert not model.fits(model.count_tokens(log))


def test_only_machine_text_widens_the_range_of_a_weight_table():
    usual = TOKENIZERS["gemini"].bias("Hello")
    for text in (
        "It rained, so we stayed in. " * 20,
        '{"name":"Ann","tags":["a","b"]},' * 20,
        "नमस्ते दुनिया " * 50,
        inspect.getsource(Family),
    ):
        assert TOKENIZERS["gemini"].bias(text) < 2.5 * usual
    assert TOKENIZERS["gemini"].bias("\n".join(lines_of("coloured tests", 5_000, seed=0))) > 0.12


@needs_ctok
@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        lambda r: "YOU ARE A HELPFUL ASSISTANT THAT ANALYZES DOCUMENTS.",
        lambda r: json.dumps(r.choices([True, False, None, [], {}], k=12)),
        lambda r: "".join(r.choices("acdefghiklmnpqrstvwy", k=60)),
        lambda r: "".join(chr(r.randrange(0x1D400, 0x1D433)) for _ in range(12)),
        lambda r: "total" + "\xa0" * r.randrange(12),
    ],
    ids=["capitals", "flags", "protein", "mathematical letters", "no-break spaces"],
)
@pytest.mark.parametrize("generation", ["3.0", "4.8"])
def test_a_weight_table_allows_for_repeated_words_and_rare_characters(line, generation):
    random, table = Random(0), TOKENIZERS[f"claude-{generation}"]
    text = "\n".join(line(random) for _ in range(200))
    assert table.precise.count(text) == pytest.approx(table.count(text), rel=table.bias(text))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_process_forked_while_another_thread_imports_a_tokenizer_can_load_it(tmp_path, monkeypatch):
    (tmp_path / "slow_tokenizer.py").write_text("import time\ntime.sleep(0.2)\n", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    load = once(import_module)

    (loader := threading.Thread(target=load, args=["slow_tokenizer"])).start()
    while "slow_tokenizer" not in sys.modules and loader.is_alive():
        time.sleep(0.001)
    child = multiprocessing.get_context("fork").Process(target=load, args=["slow_tokenizer"], daemon=True)
    child.start()
    child.join(20)
    child.kill()
    del sys.modules["slow_tokenizer"]
    assert child.exitcode == 0


@pytest.mark.slow
@pytest.mark.parametrize("tokenizer", [TOKENIZERS["o200k"], TOKENIZERS["cl100k"]], ids=lambda each: each.name)
def test_the_fast_engine_gives_tiktokens_counts(tokenizer, monkeypatch):
    pytest.importorskip("gigatoken")
    monkeypatch.setattr(batch, "_characters_so_far", batch.Counter())
    assert batch.fastest_count(tokenizer, 1_000) == tokenizer.count
    count = batch.fastest_count(tokenizer, batch.WORTH_LOADING)
    assert count != tokenizer.count

    random = Random(0)
    alphabet = [*" \n\r\t'.,/0123456789aAsStT", *map(chr, random.sample(range(0x1FFFF), 3_000))]
    weights = [100] * (len(alphabet) - 3_000) + [1] * 3_000
    texts = ["".join(random.choices(alphabet, weights, k=random.randrange(60))) for _ in range(5_000)]
    settled = [each for each in map(chr, range(0x20000)) if re.fullmatch(batch._SETTLED, each)]
    texts += [f"{each}'t a{each}A.s 12{each}34" for each in settled]
    texts += ["\U00032475’t", "<|endoftext|>", "a\ud800b", " " * 200_000 + "x", "x" * 200_000]
    texts += ["\n".join(lines_of(kind, 3_000, seed=0)) for kind in KINDS]
    assert [text for text in texts if count(text) != tokenizer.count(text)] == []

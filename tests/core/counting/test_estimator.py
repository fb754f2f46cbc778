import copy
import random

import pytest

from tokenport import Message, Model, Reasoning, ToolCall, ToolResult, get_model
from tokenport.adapter import Family, Profile, Tokenizer
from tokenport.counting import text as batch
from tokenport.messages.caches import BoundedCache


def model_with(tokenizer, **profile):
    class Plain(Family):
        name = "plain"

        def profile(self, target):
            return Profile(tokenizer=tokenizer, **profile)

    class Custom(Model):
        family = Plain()

    return Custom("custom")


def test_constants_and_their_spreads_add_to_the_text():
    model = model_with(
        Tokenizer("characters", len), constants={"message": 3, "request": 2}, spreads={"message": 1}
    )
    count = model.count_tokens([Message("user", "abcde"), Message("assistant", "abc")])
    assert (count, count.low, count.high, count.method) == (16, 14, 18, "local")
    assert count.breakdown == {"system": 0, "tools": 0, "messages": 8, "framing": 8}


def test_a_bounded_constant_ranges_between_its_bounds():
    model = model_with(Tokenizer("characters", len), constants={"message": 9}, bounds={"message": (0, 10)})
    count = model.count_tokens([Message("user", "abcde"), Message("assistant", "abc")])
    assert (count, count.low, count.high) == (26, 8, 28)


def test_counting_again_tokenizes_only_what_is_new():
    seen = []
    model = model_with(Tokenizer("spy", lambda text: seen.append(text) or 1))
    history = [Message("user", "one"), Message("assistant", "two")]
    model.count_tokens(history)
    assert model.count_tokens([*history, Message("user", "three")]) == 3
    assert seen[seen.index("one") :] == ["one", "two", "three"]


def test_the_precise_tokenizer_counts_the_first_32_kb_whole():
    seen = []
    precise = Tokenizer("precise", lambda text: seen.append(text) or len(text))
    model = model_with(Tokenizer("fast", len, precise=precise))
    messages = [Message("user", letter * 10_000) for letter in "abcde"]
    assert model.count_tokens(messages) == 50_000
    assert [text[0] for text in seen if len(text) == 10_000] == ["a", "b", "c"]
    assert model.count_tokens(messages[::-1], system="s" * 10_000) == 60_000
    assert [text[0] for text in seen if len(text) == 10_000] == ["a", "b", "c", "s", "e", "d"]


@pytest.mark.parametrize("cores", [1, 4])
def test_a_large_batch_counts_the_same_on_any_number_of_threads(monkeypatch, cores):
    monkeypatch.setattr(batch, "_usable_cores", lambda: cores)
    monkeypatch.setattr(batch, "_counted", BoundedCache(50))
    texts = ["x" * length for length in range(2_000, 2_200)]
    assert batch.count_texts(Tokenizer("characters", len), texts) == {
        text: (len(text), 0, 0) for text in texts
    }
    assert len(batch._counted) <= 50


@pytest.mark.parametrize("name", ["claude-sonnet-4-5", "gpt-5", "gemini-3-flash-preview"])
def test_a_count_never_depends_on_the_counts_before_it(name):
    rng, model = random.Random(name), get_model(name, counting=["local"])
    messages = [Message("user", "Go.")]
    for turn in range(25):
        reasoning = Reasoning("Hm.", signature="c2ln", tokens=90, model=name, format=model.format.name)
        if rng.random() < 0.7:
            call = ToolCall(f"call_{turn}", "read")
            answer = ToolResult(call.id, f"result {turn} " * rng.choice([1, 500]))
            messages += [Message("assistant", [reasoning, call]), Message("user", answer)]
        else:
            messages += [Message("assistant", [reasoning, "Done."]), Message("user", f"Next {turn}.")]
        if rng.random() < 0.2:
            cut = rng.randrange(1, len(messages), 2)
            del messages[cut : cut + 2]
        system = rng.choice(["Be brief.", "Be brief.", "Be long. " * 900])
        fresh = get_model(name, counting=["local"]).count_tokens(copy.deepcopy(messages), system=system)
        assert vars(model.count_tokens(messages, system=system)) == vars(fresh)

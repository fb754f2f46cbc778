"""One meaning of `Usage`, wherever a server or a framework puts its figures."""

import pytest

from tokenport import Usage, read_usage

CACHED = Usage(input_tokens=1000, output_tokens=5, cache_read_tokens=900)
REASONED = Usage(input_tokens=10, output_tokens=25, reasoning_tokens=20)
CHAT = {"prompt_tokens": 1000, "completion_tokens": 5, "total_tokens": 1005}
SHORT = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 35}


@pytest.mark.parametrize(
    ("raw", "usage"),
    [
        ({"inputTokens": 1000, "outputTokens": 5, "totalTokens": 1005, "cacheReadInputTokens": 900}, CACHED),
        ({"inputTokens": 100, "outputTokens": 5, "totalTokens": 1005, "cacheReadInputTokens": 900}, CACHED),
        ({"inputTokens": 100, "outputTokens": 5, "totalTokens": 105, "cacheReadInputTokens": 900}, CACHED),
        ({"input_tokens": 1000, "output_tokens": 5, "input_token_details": {"cache_read": 900}}, CACHED),
        ({**CHAT, "prompt_cache_hit_tokens": 900}, CACHED),
        ({**CHAT, "cached_tokens": 900}, CACHED),
        ({**CHAT, "cache_read_input_tokens": 900}, CACHED),
        ({**CHAT, "prompt_tokens": 100, "cache_read_input_tokens": 900}, CACHED),
        (
            {"choices": [], "x_groq": {"usage": {**CHAT, "prompt_tokens_details": {"cached_tokens": 900}}}},
            CACHED,
        ),
        ({**SHORT, "completion_tokens_details": {"reasoning_tokens": 20}}, REASONED),
        ({**SHORT, "completion_tokens": 25, "completion_tokens_details": {"reasoning_tokens": 20}}, REASONED),
        (SHORT, REASONED),
    ],
)
def test_the_same_call_has_the_same_usage(raw, usage):
    assert read_usage(raw) == usage


@pytest.mark.parametrize("cached", [158, 416])
def test_groks_prompt_is_the_same_however_much_of_a_hidden_prompt_was_cached(cached):
    figures = {"prompt_tokens": 249, "completion_tokens": 40, "total_tokens": 289, "num_sources_used": 0}
    usage = read_usage({**figures, "prompt_tokens_details": {"cached_tokens": cached}})
    assert (usage.input_tokens, usage.cache_read_tokens) == (249, min(cached, 249))


@pytest.mark.slow
def test_the_frameworks_own_objects_are_read():
    from agents.usage import Usage as AgentsUsage
    from pydantic_ai.usage import RequestUsage

    request = read_usage(RequestUsage(input_tokens=1000, output_tokens=5, cache_read_tokens=900))
    run = read_usage(AgentsUsage(requests=2, input_tokens=1000, output_tokens=5, total_tokens=1005))

    assert (request.input_tokens, request.cache_read_tokens, request.summed) == (1000, 900, False)
    assert (run.input_tokens, run.output_tokens, run.summed) == (1000, 5, True)


def test_usages_add_up():
    both = Usage(input_tokens=1010, output_tokens=30, cache_read_tokens=900, reasoning_tokens=20, summed=True)

    assert CACHED + REASONED == sum([CACHED, REASONED]) == sum([CACHED, REASONED], Usage()) == both
    assert sum([CACHED], Usage()) == CACHED
    with pytest.raises(TypeError):
        CACHED + 1


def test_usage_in_a_wrapper_is_read_apart_from_what_is_around_it():
    figures = {"input_tokens": 10, "output_tokens": 2}
    saved = {"role": "assistant", "content": "Hi", "metadata": {"usage": figures}}
    groqs = {"choices": [], "service_tier": "flex", "x_groq": {"usage": {"prompt_tokens": 10}}}

    assert read_usage(saved) == read_usage(figures)
    assert (read_usage(groqs).input_tokens, read_usage(groqs).service_tier) == (10, "flex")

import json
import warnings

import numpy as np
import pytest

from tokenport import Limits, Model, Thinking, TokenCount, UnknownModelWarning, Usage, get_model
from tokenport.adapter import served_limits

OPAQUE_ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/"


def test_an_unknown_model_gets_the_default_and_one_warning_that_names_the_option():
    model = get_model(OPAQUE_ARN + "warns")
    assert (model.context_window_limit, model.limits.source) == (200_000, "default")
    with pytest.warns(UnknownModelWarning, match="context_window_limit=") as caught:
        utilizations = [
            each.estimate_utilization(300_000) for each in (model, model, get_model(model.model_id))
        ]
    assert utilizations == [1.5] * 3
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("options", "limit", "source"),
    [
        ({"context_window_limit": 50_000}, 50_000, "override"),
        ({"base_model": "claude-opus-4-7"}, 1_000_000, "catalog"),
        ({"base_model": "claude-opus-4-7", "context_window_limit": 50_000}, 50_000, "override"),
    ],
)
def test_a_given_limit_or_base_model_wins_without_a_warning(options, limit, source):
    model = get_model(OPAQUE_ARN + "silent", **options)
    with warnings.catch_warnings(action="error"):
        assert model.estimate_utilization(input_tokens=limit // 2) == 0.5
    assert model.limits.source == source


@pytest.mark.parametrize(
    ("name", "output_tokens", "ceiling"),
    [
        ("gpt-5", 0, 272_000),
        ("gpt-5", 128_000, 272_000),
        ("claude-sonnet-4-5", 0, 200_000),
        ("claude-sonnet-4-5", 16_000, 184_000),
        ("gemini-2.5-pro", 60_000, 1_048_576),
    ],
)
def test_the_ceiling_is_the_input_cap_less_any_shared_output(name, output_tokens, ceiling):
    assert get_model(name).fits(ceiling, output_tokens)
    assert not get_model(name).fits(ceiling + 1, output_tokens)


def test_a_reply_longer_than_the_model_can_write_does_not_fit():
    model = get_model("gemini-2.5-pro")
    assert (model.fits(1_000, 65_536), model.fits(1_000, 65_537)) == (True, False)


def test_numpys_integers_become_plain_ones():
    model, five = get_model("claude-sonnet-4-5", context_window_limit=np.int64(10)), np.int64(5)
    assert (model.estimate_utilization(five), model.fits(five, five)) == (0.5, True)
    assert json.dumps(model.render("a", max_output_tokens=five).body["max_tokens"]) == "5"
    kept = (
        Limits(five).input,
        Usage(input_tokens=five).input_tokens,
        Thinking(budget_tokens=five).budget_tokens,
    )
    assert json.dumps(kept) == "[5, 5, 5]"


def test_fits_goes_by_the_top_of_the_range():
    assert not Model("m", context_window_limit=100).fits(TokenCount(90, method="local", high=101))


def test_only_an_explicit_refresh_asks_the_provider_and_an_override_still_wins():
    class Provider(Model):
        def fetch_limits(self):
            return Limits(4_096, total=4_096)

    model = Provider("gpt-4o")
    assert model.context_window_limit == 128_000
    assert (
        model.refresh_limits()
        == model.limits
        == Limits(4_096, total=4_096, output=model.limits.output, source="provider")
    )
    assert Provider("gpt-4o", context_window_limit=9).refresh_limits().input == 9
    assert Model("gpt-4o").refresh_limits().source == "catalog"


def test_an_adapter_brings_its_own_catalog():
    class Acme(Model):
        catalog = {"acme-1": Limits(64_000)}  # noqa: RUF012

    assert (
        Acme("acme-1").limits == Acme("tuned", base_model="acme-1").limits == Limits(64_000, source="catalog")
    )


@pytest.mark.parametrize("name", ["ollama:llama3", "vllm:gemma-2-9b-it", "openai-chat:gemma-2-9b-it"])
def test_an_open_model_whose_server_has_not_answered_gets_no_more_than_its_makers_window(name):
    assert get_model(name).context_window_limit == 8_192


def test_a_lora_adapter_has_the_window_of_the_model_that_it_runs_on():
    listed = [
        {"id": "base", "max_model_len": 4_096},
        {"id": "tuned", "parent": "base", "max_model_len": None},
    ]
    assert served_limits("tuned", lambda path: {"data": listed}).input == 4_096
    assert served_limits("other", lambda path: {"data": listed}) is None


def test_a_listed_window_may_be_written_as_a_float():
    assert served_limits("a", lambda path: {"data": [{"id": "a", "max_model_len": 4_096.0}]}).input == 4_096

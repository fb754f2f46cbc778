import json
import pickle
import tomllib
from pathlib import Path

import pytest

from tokenport import errors
from tokenport.formats.failures import provider_error

WORDINGS = tomllib.loads(Path(__file__).with_name("error_wordings.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("message", "size", "limit"),
    [
        ("prompt is too long: 210000 tokens > 200000 maximum", 210_000, 200_000),
        (
            "input length and `max_tokens` exceed context limit: 190000 + 16000 > 200000, decrease",
            190_000,
            200_000,
        ),
        ("The model returned the following errors: Input is too long for requested model.", None, None),
        ("too many total text bytes: 9500000 > 9000000", None, None),
        ("Your input exceeds the context window of this model.", None, None),
        (
            "This model's maximum context length is 8192 tokens. "
            "However, your messages resulted in 9,001 tokens.",
            9001,
            8192,
        ),
        (
            "Input tokens exceed the configured limit of 272000 tokens. "
            "Your messages resulted in 280000 tokens.",
            280_000,
            272_000,
        ),
        (
            "The input token count (1250074) exceeds the maximum number of tokens allowed (1048576).",
            1_250_074,
            1_048_576,
        ),
        ("The input token count exceeds the maximum number of tokens allowed 1048576.", None, 1_048_576),
        (
            "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it",
            5000,
            4096,
        ),
        (
            "This model's maximum context length is 4096 tokens. However, you requested 96 output tokens "
            "and your prompt contains at least 4001 input tokens",
            4001,
            4096,
        ),
        ("invalid params, context window exceeds limit (2013)", None, None),
        ("This model's maximum context length is 128K tokens", None, None),
        ("This model's maximum context length is 1.5 million tokens", None, None),
    ],
)
def test_an_overflow_is_known_by_its_words_and_gives_its_numbers(message, size, limit):
    error = provider_error(message, status=400)

    assert (type(error), error.input_tokens, error.limit) == (errors.ContextOverflowError, size, limit)


def test_llama_cpp_gives_its_numbers_in_fields():
    body = {
        "error": {"code": 400, "type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}
    }
    error = provider_error("no room", body=body)

    assert (error.status, error.input_tokens, error.limit) == (400, 5000, 4096)


@pytest.mark.parametrize(
    ("message", "status", "code", "kind"),
    [
        (
            "Too many tokens, please wait before trying again.",
            400,
            "ThrottlingException",
            errors.RateLimitError,
        ),
        (
            "Request too large for gpt-4o on tokens per min (TPM): input tokens exceed",
            429,
            None,
            errors.RateLimitError,
        ),
        (
            "max_tokens: 100000 > 64000, which is the maximum allowed",
            400,
            "invalid_request_error",
            errors.InvalidRequestError,
        ),
        ("Request exceeds the maximum allowed number of bytes.", 413, None, errors.RequestTooLargeError),
        ("Request payload size exceeds the limit: 20971520 bytes.", 400, None, errors.RequestTooLargeError),
        (
            "API key not valid. Please pass a valid API key.",
            400,
            "INVALID_ARGUMENT",
            errors.AuthenticationError,
        ),
        ("Expired", 400, "ExpiredTokenException", errors.AuthenticationError),
        ("No such model", 400, "model_not_found", errors.ModelNotFoundError),
        ("Model is not ready", 408, "ModelTimeoutException", errors.UnavailableError),
        ("Overloaded", 529, None, errors.UnavailableError),
        ("Bad gateway", 502, "invalid_response", errors.UnavailableError),
        ("Overloaded", 200, "overloaded_error", errors.UnavailableError),
        ("Bad input", 200, "validationException", errors.InvalidRequestError),
        ("No such model", 200, "not_found_error", errors.ModelNotFoundError),
        ("Something new", None, None, errors.UnavailableError),
    ],
)
def test_an_error_gets_its_kind(message, status, code, kind):
    assert type(provider_error(message, status=status, code=code)) is kind


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ({"message": "Please try again in 1m2.5s.", "headers": {"Retry-After": "3"}}, 3.0),
        ({"message": "Please try again in 1m2.5s."}, 62.5),
        ({"message": "Please try again in 250ms."}, 0.25),
        ({"message": "Rate limit is exceeded. Try again in 59 seconds."}, 59.0),
        ({"message": "Quota", "body": [{"error": {"details": [{"retryDelay": "48s"}]}}]}, 48.0),
        ({"message": "Please try again in 1h2m3.5s."}, 3723.5),
        ({"message": "Please try again in 7m."}, 420),
        ({"message": "Please retry after 500 milliseconds."}, 0.5),
        ({"message": "Try again in 2 days 3 hours 5 minutes."}, 183_900),
        ({"message": "Try again in 1 hour and 1 sec, or buy 20 more."}, 3601),
        ({"message": "Your quota will reset after 3h19m30s."}, 11_970),
        ({"message": "Rate limit of 24 per 60s exceeded. Please wait 9 seconds before retrying."}, 9),
        ({"message": "", "body": {"details": [{"metadata": {"quotaResetDelay": "39m47.5s"}}]}}, 2387.5),
        ({"message": "Try again in 1h", "body": {"error": {"resets_in_seconds": 3599}}}, 3599),
        ({"message": "Slow down", "headers": {"x-ms-retry-after-ms": "1500"}}, 1.5),
        ({"message": "Try again in 2 months, or after 3 messages"}, None),
        ({"message": "Spend cap reached"}, None),
    ],
)
def test_a_rate_limit_says_how_long_to_wait(options, seconds):
    assert provider_error(**options, status=429).retry_after == seconds


def limit(name, remaining, reset):
    return {name.format("remaining"): remaining, name.format("reset"): reset}


SPENT = limit("x-ratelimit-{}-tokens", "0", "6m0s")


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ({"headers": SPENT | limit("x-ratelimit-{}-requests", "7", "9h")}, 360),
        ({"headers": SPENT | limit("x-ratelimit-{}-requests-day", "0", "4000.5")}, 4000.5),
        ({"headers": SPENT | {"retry-after": "0"}}, 0),
        ({"headers": SPENT, "body": {"message": "Please try again in 2s."}}, 2),
        ({"headers": limit("anthropic-ratelimit-tokens-{}", "0", "2027-01-15T08:01:00Z")}, 60),
        ({"headers": limit("x-ratelimit-{}", "0", "soon")}, None),
        ({"body": {"error": {"metadata": {"headers": limit("X-RateLimit-{}", "0", "1800000090000")}}}}, 90),
        ({"body": {"error": {"resets_at": 1_800_000_030}}}, 30),
        ({"body": {"error": {"resets_at": 1_700_000_000}}}, 0),
    ],
)
def test_without_an_asked_wait_it_lasts_until_the_spent_limits_reset(options, seconds, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1_800_000_000.0)

    assert provider_error("", **options, status=429).retry_after == seconds


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("Incorrect API key provided: {}. You can find", "hunter2"),
        ("bad key {}", "sk-ant-" + "x" * 20),
        ("Consumer 'api_key:{}' has been suspended", "AIza" + "x" * 35),
        ("GET /v1/models?key={}&alt=sse", "x" * 12),
        ("Credential={}/20260101/us-east-1", "AKIA" + "X" * 16),
        ("header was Bearer {}", "x" * 24),
    ],
)
def test_no_key_is_repeated_in_an_error(template, secret):
    error = provider_error(template.format(secret), status=401)

    assert str(error) == template.format("[redacted]")


@pytest.mark.parametrize("wording", WORDINGS["overflow"], ids=lambda wording: wording["message"][:40])
@pytest.mark.parametrize("status", [400, 500, None])
def test_an_overflow_is_known_in_other_servers_words(wording, status):
    error = provider_error(wording["message"], status=status)

    assert type(error) is errors.ContextOverflowError
    assert (error.input_tokens, error.limit) == (wording.get("input"), wording.get("limit"))


@pytest.mark.parametrize(
    ("kind", "message"), [(kind, each) for kind, messages in WORDINGS["other"].items() for each in messages]
)
def test_other_refusals_are_not_taken_for_an_overflow(kind, message):
    error = provider_error(message, status=400, code="invalid_request_error")

    assert type(error).__name__.lstrip("_") == kind


def test_too_much_media_is_a_request_too_large_and_still_an_invalid_one():
    error = pickle.loads(
        pickle.dumps(provider_error("Too much media: 0 pages + 110 images > 100", status=400))
    )

    assert isinstance(error, errors.RequestTooLargeError)
    assert isinstance(error, errors.InvalidRequestError)


TOO_LONG = {"error": {"type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8 maximum"}}


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, {"error": {"message": "Provider returned error", "metadata": {"raw": json.dumps(TOO_LONG)}}}),
        (None, {"error": {"code": 502, "metadata": {"raw": TOO_LONG["error"]["message"]}}}),
        (500, {"error": {"message": json.dumps(TOO_LONG)}}),
        (500, {"error": json.dumps(TOO_LONG)}),
        (422, {"detail": [{"msg": TOO_LONG["error"]["message"], "input": "hello"}]}),
        (413, {"detail": TOO_LONG}),
        (200, json.dumps([TOO_LONG]).encode()),
    ],
)
def test_an_error_that_a_gateway_wraps_is_read(status, body):
    error = provider_error("", status=status, body=body)

    assert (type(error), error.input_tokens, error.limit) == (errors.ContextOverflowError, 9, 8)
    assert "prompt is too long" in str(error)
    assert "{" not in str(error)


@pytest.mark.parametrize(
    ("inner", "kind"),
    [(400, errors.InvalidRequestError), (429, errors.RateLimitError), (401, errors.UnavailableError)],
)
def test_a_gateways_500_takes_the_kind_of_a_wrapped_refusal_of_the_request(inner, kind):
    body = {"error": {"message": "Upstream failed", "metadata": {"raw": json.dumps({"code": inner})}}}

    error = provider_error("", status=502, body=body)

    assert (type(error), error.status) == (kind, 502)


def test_input_that_an_error_quotes_does_not_decide_its_kind():
    body = {"detail": [{"loc": ["body", "n"], "msg": "Field required", "input": "The prompt is too long"}]}

    error = provider_error("", status=422, body=body)

    assert (type(error), str(error)) == (errors.InvalidRequestError, "Field required: at body.n")


@pytest.mark.parametrize("body", [None, 5, [], [[]], {"error": [1]}, {"error": {"code": {}}}, "{", b"\xff"])
def test_any_body_gives_an_error(body):
    assert type(provider_error("", status=400, body=body)) is errors.InvalidRequestError


def test_groqs_status_for_no_capacity_may_be_retried():
    assert type(provider_error("Flex tier capacity exceeded", status=498)) is errors.UnavailableError


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (403, "Key limit exceeded (monthly limit)", errors.RateLimitError),
        (413, "Request body too large for o1-mini model. Max size: 4000 tokens", errors.ContextOverflowError),
        (500, "Error: Jinja Exception: System message must be at the beginning.", errors.InvalidRequestError),
    ],
)
def test_the_wording_wins_over_a_misleading_status(status, message, kind):
    assert type(provider_error(message, status=status)) is kind


def test_a_redirect_says_why_it_was_not_followed():
    error = provider_error("Error code: 307", status=307)

    assert (type(error), error.status) == (errors.UnavailableError, 307)
    assert "set the base URL" in str(error)

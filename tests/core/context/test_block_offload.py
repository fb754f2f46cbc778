import pytest

from tests.core.context.histories import markers, step, tool_loop, words
from tests.media import png
from tokenport import (
    CachePoint,
    ContextManager,
    Image,
    InputError,
    Message,
    Offload,
    Request,
    Text,
    ToolCall,
    ToolResult,
)
from tokenport.testing import FakeModel


def fit(request, *strategies):
    return ContextManager(FakeModel(), strategies).fit(request)


def changed(request, result):
    return [
        i
        for i, (old, new) in enumerate(zip(request.messages, result.request.messages, strict=True))
        if old != new
    ]


def test_a_large_result_becomes_a_preview_of_its_two_ends_whatever_the_utilization():
    request = tool_loop(1, 5_000)
    manager = ContextManager(FakeModel(), [Offload.truncate("tool_results").when(threshold=1_500)])

    result = manager.fit(request)

    original, shrunk = request.messages[2].content[0], result.request.messages[2].content[0]
    text = shrunk.content[0].text
    assert "step 0 line 1 of" in text
    assert text.endswith(original.content[0].text.rstrip()[-40:])
    assert 500 < manager.model.count_part(shrunk) < 800
    assert shrunk.call_id == "call_0"
    (action,) = result.actions
    assert (action.method, action.scope, action.messages) == ("truncate", "block", (2,))
    assert action.tokens_saved == result.before - result.after
    assert action.reference in text
    assert manager.original(action.reference) == (original,)


@pytest.mark.parametrize("threshold", [40, 100, 750, 1_000])
@pytest.mark.parametrize(
    "text", [words(3_000), " " * 40_000 + "end", "語" * 9_000, "\ud83d" * 9_000], ids=range(4)
)
@pytest.mark.slow
def test_a_preview_is_below_the_threshold_and_valid_utf8(threshold, text):
    request = Request([*tool_loop(1, 1).messages[:2], Message("user", ToolResult("call_0", text))])
    shrunk = fit(request, Offload.truncate().when(threshold=threshold)).request.messages[2].content[0]
    assert FakeModel().count_part(shrunk) < threshold
    assert shrunk.content[0].text.encode()


def test_a_block_at_the_threshold_stays():
    assert not fit(tool_loop(1, 500), Offload.drop().when(threshold=500)).actions
    assert fit(tool_loop(1, 501), Offload.drop().when(threshold=500)).actions


def test_a_dropped_result_keeps_its_call_id_its_error_flag_and_its_cache_point():
    request = Request([Message("user", "Go."), *step(0, 900, is_error=True, cache=CachePoint())])
    dropped = fit(request, Offload.drop().when(threshold=100)).request.messages[2].content[0]
    assert (dropped.call_id, dropped.is_error, dropped.cache) == ("call_0", True, CachePoint())
    assert "step 0" not in dropped.content[0].text


MIXED = Request(
    [
        Message("user", words(900, "task")),
        *step(1, 900, "search"),
        *step(2, 900, "read", is_error=True),
        Message("assistant", words(900, "answer")),
        Message("user", [words(900, "aside"), Image(png(900, 900))]),
        Message("assistant", "Noted."),
        Message("user", words(900, "prompt")),
    ]
)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        (Offload.drop(), [2, 4, 5, 6]),
        (Offload.drop("tool_results"), [2, 4]),
        (Offload.drop("failed_results"), [4]),
        (Offload.drop(tools=["search"]), [2]),
        (Offload.drop("tool_results", tools="read"), [4]),
        (Offload.drop("tool_results", exclude_tools=["search"]), [4]),
        (Offload.drop(exclude_tools=["search"]), [4, 5, 6]),
        (Offload.drop("tool_results", tools=[]), []),
        (Offload.drop("user_text"), [0, 6, 8]),
        (Offload.drop("assistant_text"), [5]),
        (Offload.drop("media"), [6]),
    ],
)
def test_each_target_takes_only_its_own_blocks(strategy, expected):
    assert changed(MIXED, fit(MIXED, strategy.when(threshold=500))) == expected


def test_truncating_a_result_keeps_its_screenshot_and_aiming_at_media_takes_it():
    screenshot = Image(png(1_500, 1_000))
    result = ToolResult("call_0", [words(2_000), screenshot])
    request = Request([*tool_loop(1, 1).messages[:2], Message("user", result)])

    truncated = fit(request, Offload.truncate("tool_results").when(threshold=1_000))
    assert truncated.request.messages[2].content[0].content[1] == screenshot

    text, marker = (
        fit(request, Offload.drop("media").when(threshold=1_000)).request.messages[2].content[0].content
    )
    assert text == result.content[0]
    assert marker.offloaded.kind == "media"


@pytest.mark.parametrize(
    ("preserve_recent", "kept"), [(0, 0), (1, 1), (1.0, 1), (3, 3), (0.7, 7), (0.01, 1), (50, 10)]
)
def test_preserve_recent_is_a_count_or_a_share_of_matching_messages(preserve_recent, kept):
    request = tool_loop(10, 300)
    strategy = Offload.drop("tool_results").when(threshold=100, preserve_recent=preserve_recent)
    result = fit(request, strategy)
    assert changed(request, result) == list(range(2, 2 * (10 - kept) + 1, 2))
    assert not fit(result.request, strategy).actions


def test_a_shrunk_block_is_measured_again_by_later_strategies():
    request = tool_loop(1, 5_000)
    truncate = Offload.truncate().when(threshold=1_500)
    assert [a.method for a in fit(request, truncate, Offload.drop().when(threshold=1_000)).actions] == [
        "truncate"
    ]

    first, second = fit(request, truncate, Offload.drop().when(threshold=200)).actions
    assert (first.method, second.method) == ("truncate", "drop")
    assert first.reference == second.reference


def test_real_output_that_looks_like_a_marker_is_still_truncated():
    strategy = Offload.truncate().when(threshold=1_500)
    marker = fit(tool_loop(1, 5_000), strategy).request.messages[2].content[0].content[0].text
    lookalike = Message("user", ToolResult("call_0", marker + words(5_000)))
    assert fit(Request([*tool_loop(1, 1).messages[:2], lookalike]), strategy).after < 1_000


def test_an_arriving_message_gets_what_a_fit_would_give_it():
    request = tool_loop(2, 3_000)
    manager = ContextManager(FakeModel(), [Offload.truncate(tools=["search"]).when(threshold=1_500)])
    arrived = manager.fit_message(request.messages[-1], request.messages[:-1])
    assert manager.original(arrived.content[0].offloaded.reference) == request.messages[-1].content
    assert arrived == manager.fit(request).request.messages[-1]


def test_a_custom_strategy_only_says_what_stays():
    class ErrorLines(Offload):
        method = "errors"

        def shorten(self, text, max_tokens):
            return "\n".join(line for line in text.splitlines() if "ERROR" in line)

    log = words(900) + "\nERROR disk full\n" + words(900)
    request = Request(
        [
            Message("user", "Go."),
            Message("assistant", ToolCall("a", "logs")),
            Message("user", ToolResult("a", log)),
        ]
    )
    result = fit(request, ErrorLines("tool_results").when(threshold=500))
    (marker,) = markers(result.request)
    assert marker.content[0].text.splitlines()[1:] == ["ERROR disk full"]
    assert result.actions[0].method == "errors"


def test_pinned_messages_stay_whole():
    request = Request(
        [Message("user", "Go."), Message("assistant", Text(words(900)), pinned=True), Message("user", "On.")]
    )
    assert fit(request, Offload.drop().when(threshold=10)).request == request


@pytest.mark.parametrize(
    ("conditions", "complaint"),
    [
        ({}, "set threshold= .* utilization="),
        ({"preserve_recent": 4}, "set threshold="),
        ({"threshold": -1}, "threshold: must be at least 0"),
        ({"utilization": float("nan")}, "utilization: must be finite"),
        ({"utilization": "high"}, "utilization: expected a number"),
        ({"threshold": 1, "preserve_recent": -1}, "preserve_recent: must be finite and not negative"),
        ({"threshold": 1, "preserve_recent": float("inf")}, "preserve_recent: must be finite"),
        ({"threshold": 1, "preserve_recent": 2.5}, "whole count or a share"),
        ({"utilization": 0.5, "target": 0.8}, "target"),
        ({"threshold": 1, "target": 0.5}, "target"),
    ],
)
def test_bad_conditions_name_their_cause(conditions, complaint):
    with pytest.raises(InputError, match=complaint):
        Offload.drop().when(**conditions)


def test_a_strategy_without_conditions_or_with_an_unknown_target_is_refused():
    with pytest.raises(InputError, match=r"strategies\[0\]: add .when"):
        ContextManager(FakeModel(), [Offload.drop()])
    with pytest.raises(InputError, match="expected one of everything, tool_use, tool_results"):
        Offload.drop("results")


def test_a_strategy_may_have_an_attribute_named_settings():
    class Fixed(Offload):
        def __init__(self, shown):
            super().__init__("tool_results")
            self.settings = {"shown": shown}

        def shorten(self, text, max_tokens):
            return self.settings["shown"]

    fit = ContextManager(FakeModel(), [Fixed("all is well").when(threshold=100)]).fit(tool_loop(1, 500))
    assert "all is well" in fit.request.messages[2].tool_results[0].content[0].text

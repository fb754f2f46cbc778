import json
from dataclasses import asdict
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tokenport import InputError, Usage, get_model
from tokenport.recordings import compare
from tokenport.recordings.report import WORDS

SONNET, HAIKU, GPT = "claude-sonnet-4-6", "claude-haiku-4-5", "gpt-5.4"
POLICY = "".join(f"Rule {n}: answer politely, and check the order first.\n" for n in range(150))
POINT = {"type": "ephemeral"}


def offline(name, **options):
    return get_model(name, counting=["local", "heuristic"], **options)


def tool(name, **properties):
    return {"name": name, "input_schema": {"type": "object", "properties": properties}}


def history(steps, size=20):
    messages = [{"role": "user", "content": "Find my order."}]
    for n in range(steps):
        call = {"type": "tool_use", "id": f"toolu_{n}", "name": "search", "input": {"query": f"order {n}"}}
        result = {"type": "tool_result", "tool_use_id": f"toolu_{n}", "content": f"parcel {n} " * size}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return messages


def body(steps=0, **changes):
    tools = [tool("search", query={}, limit={}), tool("refund")]
    usual = {"model": SONNET, "max_tokens": 1024, "system": POLICY, "tools": tools, "cache_control": POINT}
    return {key: value for key, value in (usual | {"messages": history(steps)} | changes).items() if value}


def size(request):
    return int(offline(SONNET).count_tokens(request))


def entry(request, read=0, minute=0, reply="Done.", output=5, status=200, path="messages"):
    rest = "cache_creation_input_tokens" if "cache_control" in json.dumps(request) else "input_tokens"
    usage = {"input_tokens": 0, "cache_read_input_tokens": read, "output_tokens": output}
    content = [{"type": "text", "text": reply}] if isinstance(reply, str) else reply
    answer = {"role": "assistant", "content": content, "usage": usage | {rest: size(request) - read}}
    return exchange(f"https://api.anthropic.com/v1/{path}", request, answer, minute, status)


def exchange(url, request, answer, minute=0, status=200):
    return {
        "startedDateTime": f"2026-05-04T10:{minute:02}:00Z",
        "request": {"method": "POST", "url": url, "postData": {"text": json.dumps(request)}},
        "response": {"status": status, "content": {"text": json.dumps(answer)}},
    }


def cached_run(requests):
    reads = [0, *map(size, requests)]
    return [entry(request, read) for request, read in zip(requests, reads, strict=False)]


@pytest.fixture
def run(tmp_path):
    def run(entries, *models, **options):
        (tmp_path / "a.har").write_text(json.dumps({"log": {"entries": entries}}))
        return compare(tmp_path / "a.har", models or [SONNET], **options)

    return run


def codes(findings):
    return {each.code: each.calls for each in findings}


def test_the_recorded_cost_is_that_of_each_usage_and_its_own_model_repeats_it(run):
    first, second = size(body(0)), size(body(1))
    usages = [
        Usage(input_tokens=first, cache_write_tokens=first, output_tokens=5),
        Usage(
            input_tokens=second, cache_read_tokens=first, cache_write_tokens=second - first, output_tokens=5
        ),
    ]

    found = run(cached_run([body(0), body(1)]))

    (own,) = found.models
    assert found.recorded.cost_usd == pytest.approx(sum(map(offline(SONNET).estimate_cost, usages)))
    assert own.cost_usd == pytest.approx(found.recorded.cost_usd)
    assert own.uncached_cost_usd == pytest.approx(offline(SONNET).estimate_cost(first + second, 10))
    assert (own.calls, own.input_tokens, own.cache_read_tokens) == (2, first + second, first)
    assert found.cache_misses == []


def test_an_automatic_cache_reads_in_steps_until_its_entry_lapses(run):
    first = offline(GPT).count_tokens(body(0))

    soon, late = (run([entry(body(0)), entry(body(1), minute=minute)], GPT) for minute in (1, 30))

    assert soon.models[0].cache_read_tokens == first // 128 * 128
    assert late.models[0].cache_read_tokens == 0


def test_a_prefix_below_the_minimum_is_not_cached(run):
    sonnet, haiku = run(cached_run([body(0), body(1)]), SONNET, HAIKU).models

    assert sonnet.cache_read_tokens > 0
    assert (haiku.cache_read_tokens, haiku.cost_usd) == (0, pytest.approx(haiku.uncached_cost_usd))


def test_an_entry_for_an_hour_outlasts_a_pause_and_costs_more(run):
    def own(point):
        return run([entry(body(n, cache_control=point), minute=30 * n) for n in range(2)]).models[0]

    long = own(POINT | {"ttl": "1h"})

    assert (own(POINT).cache_read_tokens, long.cache_read_tokens) == (0, size(body(0)))
    assert long.cost_usd > 2 * offline(SONNET).estimate_cost(size(body(0)))


def test_requests_without_points_are_priced_as_sent_and_with_points(run):
    (own,) = run([entry(body(n, cache_control=None)) for n in range(4)]).models

    assert own.cost_usd == pytest.approx(own.uncached_cost_usd)
    assert own.cached_cost_usd < own.cost_usd / 2


EDITED = history(2)
EDITED[2] = {
    "role": "user",
    "content": [{"type": "tool_result", "tool_use_id": "toolu_0", "content": "gone"}],
}
SEARCH, REFUND = body()["tools"]


@pytest.mark.parametrize(
    ("changes", "minute", "cause", "detail"),
    [
        ({"tools": [SEARCH, tool("refund", id={})]}, 0, "tool", "the tool refund changed"),
        ({"tools": [tool("search", limit={}, query={}), REFUND]}, 0, "tool", "the tool search changed"),
        ({"tools": [SEARCH, REFUND, tool("close")]}, 0, "tool", "the tool close was added"),
        ({"tools": [SEARCH]}, 0, "tool", "the tool refund was removed"),
        ({"tools": [REFUND, SEARCH]}, 0, "tool", "the tool refund moved"),
        ({"system": POLICY.replace("Rule 70: answer", "It is 10:02")}, 0, "system", "at: It is 10:02"),
        ({"tool_choice": {"type": "any"}}, 0, "setting", "the setting tool_choice was added"),
        ({"messages": EDITED}, 0, "message", "message 3 (a result of search)"),
        ({}, 20, "expired", "20.0 minutes"),
        ({"cache_control": None}, 0, "no_cache_point", "the request has no cache point"),
        ({}, 1, "unknown", "the prefix was the same"),
    ],
)
def test_a_miss_has_its_first_cause_and_its_cost(run, changes, minute, cause, detail):
    found = run([entry(body(1)), entry(body(2, **changes), minute=minute)])

    (miss,) = found.cache_misses
    assert (miss.place[-2:], miss.cause) == ("#2", cause)
    assert detail in miss.detail
    rate = 1 if cause == "no_cache_point" else 1.25
    assert miss.cost_usd == pytest.approx(offline(SONNET).estimate_cost(miss.reusable_tokens) * (rate - 0.1))


def test_a_miss_below_the_minimum_says_so(run):
    (miss,) = run([entry(body(n, model=HAIKU)) for n in range(2)]).cache_misses

    assert (miss.cause, "4,096" in miss.detail) == ("below_minimum", True)


def test_separate_questions_miss_for_want_of_a_point_after_what_they_share(run):
    def ask(question, **changes):
        return entry(body(messages=[{"role": "user", "content": question}], **changes))

    marked = {"system": [{"type": "text", "text": POLICY, "cache_control": POINT}], "cache_control": None}

    assert [miss.cause for miss in run([ask("Why?"), ask("When?")]).cache_misses] == ["no_cache_point"]
    assert run([ask("Why?", **marked), ask("When?", **marked)]).models[0].cache_read_tokens > 1_500
    assert run([ask("Why?"), ask("When?", system="Other words. " * 900, tools=None)]).cache_misses == []


@pytest.mark.parametrize("name", [SONNET, GPT, "gemini-3.8-flash"])
def test_a_folded_conversation_counts_as_its_whole_requests_do(run, monkeypatch, name):
    monkeypatch.setattr("tokenport.recordings.windows._MOST_COUNTED", 8)
    monkeypatch.setattr("tokenport.recordings.windows._LEFT_UNFOLDED", 4)
    requests = [body(n, system=None) for n in range(14)]
    requests.append(body(system=None, messages=[*EDITED, *history(14)[5:]]))

    (totals,) = run([entry(request) for request in requests], name).models

    assert totals.input_tokens == pytest.approx(sum(map(offline(name).count_tokens, requests)), rel=0.002)


def test_replies_are_counted_again_with_the_same_thinking(run):
    text, thought = (
        "The parcel left on Monday. " * 40,
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
    )
    said = offline(SONNET).count_text(text)

    found = run(
        [entry(body(), reply=[thought, {"type": "text", "text": text}], output=said + 900)], GPT, "gpt-4o"
    )

    thinker, plain = found.models
    assert plain.output_tokens == pytest.approx(offline("gpt-4o").count_text(text), abs=2)
    assert thinker.output_tokens == pytest.approx(plain.output_tokens + 900, abs=5)
    assert thinker.output_low < thinker.output_tokens < thinker.output_high
    assert codes(found.assumptions)["thinking"] == 1


def test_overflows_are_counted_and_a_fit_ends_them(run):
    requests = [body(messages=history(n, size=300)) for n in range(8)]
    small = offline(SONNET, context_window_limit=6_000)

    (totals,) = run(cached_run(requests), small, fit=True).models

    assert totals.overflows == sum(not small.fits(small.count_tokens(each), 1024) for each in requests) > 0
    assert totals.fullest == pytest.approx(size(requests[-1]) / 6_000)
    assert (totals.fitted.calls, totals.fitted.overflows) == (8, 0)
    assert totals.fitted.input_tokens < totals.input_tokens


def test_losses_are_apart_from_notes_and_count_requests(run):
    (gpt,) = run([entry(body(n, top_k=5 * (n < 2))) for n in range(3)], GPT).models

    assert codes(gpt.losses) == {"field_dropped": 2}
    assert "best_case" in codes(gpt.notes)


def test_every_loss_is_a_documented_note():
    docs = "".join(path.read_text("utf-8") for path in (Path(__file__).parents[3] / "docs").glob("*.md"))

    assert [code for code in WORDS["losses"] if f"`{code}`" not in docs] == []


def test_an_unknown_price_is_never_zero(run):
    found = run([entry(body()), entry(body(model="claude-of-our-own"))], "ollama:qwen3:8b", GPT)

    assert (found.recorded.cost_usd, found.models[0].cost_usd, found.models[1].change) == (None, None, None)
    assert codes(found.assumptions)["no_price"] == 1
    assert "unknown" in found.markdown()
    assert "$0.0000" not in found.html()


def chain(*ids):
    for id, before in ids:
        request = {"model": GPT, "input": "word " * 3_000, "previous_response_id": before}
        output = [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "OK"}]}
        ]
        usage = {"input_tokens": 6_020 if before else 3_007, "output_tokens": 2}
        answer = {"id": id, "object": "response", "status": "completed", "output": output, "usage": usage}
        yield exchange("https://api.openai.com/v1/responses", request, answer)


@pytest.mark.parametrize(("before", "unknown"), [("resp_1", 0), ("resp_lost", 1)])
def test_a_held_chain_is_rebuilt_or_marked_unknown(run, before, unknown):
    small = offline(HAIKU, context_window_limit=5_000)

    (totals,) = run(list(chain(("resp_1", None), ("resp_2", before))), small).models

    assert (totals.overflows, totals.unknown_calls) == (1, unknown)
    assert totals.input_tokens == pytest.approx(9_027, rel=0.2)


def test_what_was_not_a_billed_chat_is_left_out(run):
    refusal = {"error": {"message": "prompt is too long: 250000 tokens > 200000 maximum"}}
    others = [
        exchange(
            "https://api.openai.com/v1/embeddings", {"model": "text-embedding-3-small", "input": "a"}, {}
        ),
        exchange("https://api.anthropic.com/v1/messages/count_tokens", body(), {"input_tokens": 9}),
        exchange("https://api.anthropic.com/v1/messages", body(), refusal, status=400),
    ]

    found = run([entry(body()), *others])

    assert (found.recorded.calls, found.models[0].calls, found.recorded.overflows) == (1, 1, 1)
    assert codes(found.skipped) == {"embedding": 1, "counted": 1, "error": 1}
    with pytest.raises(InputError, match="nothing to compare: 1 skipped"):
        run(others)


def test_a_model_that_would_send_is_refused(run):
    with pytest.raises(InputError, match="would send the prompts"):
        run([entry(body())], get_model(SONNET))


def test_it_shows_what_fills_a_conversation(run):
    found = run(cached_run([body(n) for n in range(3)]))

    (growth,) = found.conversations
    assert set(growth.parts) == {"system", "tool", "message", "call", "result:search"}
    assert [sum(sizes) for sizes in zip(*growth.parts.values(), strict=True)] == pytest.approx(
        [size(body(n)) for n in range(3)], abs=3
    )
    assert {(each.tool, each.call) for each in found.largest_results} == {
        ("search", f"order {n}") for n in (0, 1)
    }
    assert [(each.name, each.calls) for each in found.unused_tools] == [("refund", 3)]


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names = set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}


def test_users_text_stays_text_and_prompts_stay_out(run):
    odd, key = '"><img src=x>|[a](http://b) @c\x1b\u202e', "sk-ant-api03-" + "aB3dE5" * 15
    messages = json.loads(
        json.dumps(history(3)).replace("search", json.dumps(odd)[1:-1]).replace("order 1", key)
    )
    requests = [body(messages=messages[: 2 * n + 1], tools=[tool(odd), tool(f"{odd}2")]) for n in range(4)]

    found = run(cached_run(requests))

    page, markdown = found.html(), found.markdown()
    assert "&lt;img src=x&gt;" in page
    assert not Tags(page).names & {"img", "script", "link", "src", "href"}
    assert r"\<img src=x\>\|\[a\](http:&#8288;//b) @&#8288;c" in markdown
    for text in (page, markdown):
        assert not any(each in text for each in ("\x1b", "\u202e"))
    for text in (page, markdown, json.dumps(asdict(found))):
        assert not any(each in text for each in (key[:40], "Rule 1", "parcel"))


def rows(tmp_path, *fields):
    usual = {"api": "anthropic-messages", "model": "claude-sonnet-4-5", "request": body(), "input_tokens": 9}
    (path := tmp_path / "rows.jsonl").write_text("\n".join(json.dumps(usual | each) for each in fields))
    return path


@pytest.mark.parametrize("advisor", ["claude-sonnet-4-5", "claude-opus-4-6"])
def test_each_step_of_a_call_has_its_own_price(tmp_path, advisor):
    figures = {"input_tokens": 150_000, "output_tokens": 10}  # two together would pay the long-context rate
    steps = [{"type": "message", **figures}, {"type": "advisor_message", "model": advisor, **figures}]
    found = compare(rows(tmp_path, {"usage": figures | {"iterations": steps}}), [GPT]).recorded
    expected = sum(offline(name).estimate_cost(Usage(**figures)) for name in ("claude-sonnet-4-5", advisor))
    assert (found.cost_usd, found.uncached_cost_usd) == pytest.approx((expected, expected))

import asyncio
import hashlib
import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from memrepro.core.errors import ModelError, RunStopped
from memrepro.gateway.faults import classify, error_in
from memrepro.gateway.live import StopSignal, Throttle
from memrepro.gateway.wire import chat, read_events
from support.provider import PASSING_FAULTS, Provider, chunks_of, events, mixed_faults, tool_call

KEY = "sk-test-0123456789abcdef"


def refusal(status, body, **headers):
    return lambda _: web.json_response(body, status=status, headers=headers)


def once(first):
    replies = iter([first])
    return lambda body: next(replies, lambda _: "ok")(body)


async def test_1540_questions_end_the_same_under_30_percent_faults(start, provider):
    provider.reply = lambda body: hashlib.sha256(body["messages"][0]["content"].encode()).hexdigest()[:20]

    async def answer_and_judge(rig, number):
        with rig.gateway.channel() as channel:
            trace = rig.begin(channel, question=str(number))
            answer = await channel.chat("answer", [{"role": "user", "content": f"Q{number}"}], stream=True)
            return answer, await channel.chat("judge", [{"role": "user", "content": answer}]), trace.failures

    async def run():
        rig = await start(concurrency=32)
        return rig, await asyncio.gather(*(answer_and_judge(rig, number) for number in range(1540)))

    _, clean = await run()
    provider.requests.clear()
    provider.metered_calls = provider.input_tokens = provider.output_tokens = 0
    provider.fault = mixed_faults(0.3, seed=1)
    rig, faulty = await run()

    assert faulty == clean
    assert len(set(map(str, clean))) == 1540
    faults = [seen.fault for seen in provider.requests if seen.fault]
    assert set(faults) == set(PASSING_FAULTS)
    assert 0.28 < len(faults) / len(provider.requests) < 0.32
    usage = rig.usage
    assert (usage.input_tokens, usage.output_tokens) == (provider.input_tokens, provider.output_tokens)
    assert (usage.calls, usage.unknown_calls) == (
        len(provider.requests),
        len(provider.requests) - provider.metered_calls,
    )


@pytest.mark.parametrize(
    ("status", "error", "code"),
    [
        (401, {"message": "Incorrect API key"}, "bad-key"),
        (400, {"message": "Please pass a valid API key", "status": "INVALID_ARGUMENT"}, "bad-key"),
        (402, {"message": "Insufficient credits"}, "quota"),
        (200, {"code": 402, "message": "Insufficient credits"}, "quota"),
        (429, {"type": "insufficient_quota"}, "quota"),
        (429, {"code": "credit_balance_exhausted"}, "quota"),
        (429, {"code": "project_spend_limit_exceeded"}, "quota"),
        (429, {"code": "organization_usage_limit_exceeded"}, "quota"),
        (
            429,
            {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
            "quota",
        ),
        (400, {"message": "You have reached your specified API usage limits."}, "quota"),
        (403, {"code": "AccountOverdueError"}, "quota"),
        (429, {"code": "SetLimitExceeded"}, "quota"),
        (429, {"code": "QuotaExceeded"}, "quota"),
        (404, {"code": "InvalidEndpointOrModel.NotFound"}, "not-found"),
        (307, {}, "not-found"),
        (400, {"code": "unsupported_value", "param": "temperature"}, "refused-parameter"),
    ],
)
async def test_a_fault_that_every_call_would_meet_stops_the_run_at_once(start, provider, status, error, code):
    provider.reply = refusal(status, {"error": error}, location=f"{provider.url}/elsewhere")
    rig = await start(concurrency=1)
    results = await asyncio.gather(*(rig.say() for _ in range(5)), return_exceptions=True)
    assert results == [await rig.gateway.stopped()] * 5
    assert [call.fault for call in rig.calls] == [code]
    assert len(provider.requests) == 1
    assert "resumes" in rig.gateway.stop_reason.remedy


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (400, {"error": {"code": "context_length_exceeded"}}, "context-overflow"),
        (400, {"error": {"type": "exceed_context_size_error", "n_ctx": 4096}}, "context-overflow"),
        (
            400,
            {"object": "error", "message": "This model's maximum context length is 8192"},
            "context-overflow",
        ),
        (
            200,
            {"error": {"code": 502, "metadata": {"error_type": "context_length_exceeded"}}},
            "context-overflow",
        ),
        (403, {"error": {"message": "Your input was flagged"}}, "moderation"),
        (400, {"error": {"code": "InputTextSensitiveContentDetected"}}, "moderation"),
        (400, [{"error": {"message": "odd"}}], "bad-request"),
        (422, {"detail": "odd"}, "bad-request"),
    ],
)
async def test_a_fault_of_one_request_fails_only_that_request(start, provider, status, body, code):
    provider.reply = once(refusal(status, body))
    rig = await start()
    with pytest.raises(ModelError, match=code):
        await rig.say()
    assert await rig.say() == "ok"
    assert (len(provider.requests), len(rig.trace.failures)) == (2, 1)


@pytest.mark.parametrize(
    ("first", "code"),
    [
        (refusal(429, {"error": {"code": "slow_down"}}), "rate-limit"),
        (refusal(429, {"error": {"code": "RateLimitExceeded.EndpointRPMExceeded"}}), "rate-limit"),
        (refusal(429, {"error": {"code": "RequestBurstTooFast"}}), "rate-limit"),
        (refusal(429, {"error": {"code": "ServerOverloaded"}}), "overloaded"),
        (refusal(409, {}), "provider-error"),
        (refusal(500, {"error": "runner stopped"}), "provider-error"),
        (refusal(200, {"choices": []}), "bad-reply"),
        (refusal(200, None), "bad-reply"),
        (lambda _: {"content": "Half", "finish_reason": "error"}, "provider-error"),
        (lambda _: events([{"choices": [{"delta": {"content": "Half"}}]}]), "cut-reply"),
        (
            lambda _: events([{"choices": [{"delta": {"content": "Half"}}]}, {"error": {"code": 429}}]),
            "rate-limit",
        ),
        (lambda _: " ", "empty-reply"),
        (lambda _: "<think>never closed", "empty-reply"),
    ],
)
async def test_a_passing_fault_is_retried_unseen(start, provider, first, code):
    provider.reply = once(first)
    rig = await start()
    assert await rig.say() == "ok"
    assert ([call.fault for call in rig.calls], rig.trace.failures) == ([code, None], [])


async def test_a_provider_that_forbids_a_retry_is_obeyed(start, provider):
    provider.reply = refusal(500, {}, **{"x-should-retry": "false"})
    with pytest.raises(ModelError):
        await (await start()).say()
    assert len(provider.requests) == 1


async def test_a_silent_provider_times_out(start, provider):
    provider.delay = 60
    rig = await start(chat={"timeout": 0.02})
    with pytest.raises(ModelError, match="timeout"):
        await rig.say()
    assert rig.usage.unknown_calls == 5


async def test_a_model_that_is_down_is_not_waited_for_again_until_it_answers(start, provider):
    rig = await start()

    async def attempts_until_failure():
        provider.requests.clear()
        provider.fault = lambda body: "500"
        with pytest.raises(ModelError):
            await rig.say()
        return len(provider.requests)

    assert [await attempts_until_failure() for _ in range(2)] == [12, 2]
    provider.fault = lambda body: None
    await rig.say()
    assert await attempts_until_failure() == 12


async def test_a_server_that_is_gone_stops_the_run_and_costs_nothing(start):
    with Provider() as gone:
        pass
    rig = await start(chat={"base_url": gone.url})
    with pytest.raises(RunStopped, match="unreachable"):
        await rig.say()
    assert (rig.usage.usd, sum(call.charged_tokens for call in rig.calls)) == (0, 0)


def test_retry_after_in_each_form():
    def wait(**headers):
        return classify(429, {}, "", {name.replace("_", "-"): value for name, value in headers.items()}).wait

    assert wait(retry_after="7") == 7
    assert wait(retry_after="7", retry_after_ms="250") == 0.25
    assert wait(retry_after=format_datetime(datetime.now(UTC) + timedelta(seconds=100))) == pytest.approx(
        100, abs=30
    )
    assert wait(retry_after="soon") == wait(retry_after="-4") == wait(retry_after="nan") == 0


async def test_retry_after_holds_back_every_call_to_that_provider(start, provider):
    provider.reply = once(refusal(429, {}, **{"retry-after": "100"}))
    rig = await start(concurrency=1)
    asking = [asyncio.create_task(rig.say()) for _ in range(3)]
    while not rig.trace.calls:
        await asyncio.sleep(0.005)
    done, _ = await asyncio.wait(asking, timeout=0.2)
    assert (done, len(provider.requests)) == (set(), 1)


async def test_a_very_long_retry_after_stops_the_run(start, provider):
    provider.reply = refusal(429, {}, **{"retry-after": "86400"})
    with pytest.raises(RunStopped, match="86400 s"):
        await (await start()).say()


async def test_a_stop_ends_other_requests_waits(start, provider):
    provider.fault = lambda body: body["messages"][0]["content"]
    rig = await start(chat={"backoff": 600})
    results = await asyncio.gather(rig.say("500"), rig.say("401"), return_exceptions=True)
    assert results == [rig.gateway.stop_reason] * 2


async def test_concurrency_settles_near_a_providers_limit(start, provider):
    provider.delay = 0.005
    provider.fault = lambda body: "429" if provider.in_flight >= 4 else None
    rig = await start(concurrency=64, chat={"backoff": 0.001})
    assert await asyncio.gather(*(rig.say() for _ in range(300))) == ["ok"] * 300
    assert len(provider.requests) < 600


async def test_the_throttle_halves_once_for_a_burst_and_grows_back():
    throttle = Throttle(8, StopSignal())

    async def width():
        inside, release = [], asyncio.Event()

        async def hold():
            async with throttle.slot():
                inside.append(1)
                await release.wait()

        holders = [asyncio.create_task(hold()) for _ in range(20)]
        await asyncio.sleep(0)
        admitted = len(inside)
        for holder in holders:
            holder.cancel()
        await asyncio.wait(holders)
        return admitted

    assert await width() == 8
    for _ in range(8):
        throttle.limited(sent_at=0, wait=0)
    assert await width() == 4
    for _ in range(100):
        throttle.succeeded()
    assert await width() == 8


@pytest.mark.parametrize(
    "said",
    [
        "<think>WRONG?</think>\n\nCORRECT",
        "WRONG?</think>CORRECT",
        {"content": "CORRECT", "reasoning": "WRONG?"},
        {"content": "<think>WRONG?</think>CORRECT", "reasoning_content": "WRONG?"},
    ],
)
async def test_thoughts_are_kept_apart_from_the_answer(start, provider, said):
    provider.reply = lambda body: said
    rig = await start()
    assert await rig.say() == "CORRECT"
    assert rig.calls[0].reply["message"]["reasoning_content"] == "WRONG?"


@pytest.mark.parametrize(
    ("said", "params"),
    [
        ({"content": "<think>on and on"}, {}),
        ({"content": '{"label": "COR'}, {"response_format": {"type": "json_object"}}),
        ({"tool_calls": [{"id": "a", "function": {"name": "search", "arguments": '{"q'}}]}, {}),
    ],
)
async def test_a_length_stop_with_nothing_usable_fails_and_is_paid_for(start, provider, said, params):
    provider.reply = lambda body: said | {"finish_reason": "length"}
    rig = await start()
    with pytest.raises(ModelError, match=r"length-stop.*profile\.answer\.max_output_tokens"):
        await rig.say(**params)
    assert (rig.usage.calls, rig.usage.output_tokens) == (1, provider.output_tokens)


async def test_a_length_stop_with_text_is_a_warning(start, provider):
    provider.reply = lambda body: {"content": "In May, when", "finish_reason": "length"}
    rig = await start()
    assert await rig.say() == "In May, when"
    assert (rig.trace.warnings, rig.trace.failures) == (["length-stop"], [])


async def test_a_prompt_cut_to_the_servers_window_fails(start, provider):
    provider.extra = {"usage": {"prompt_tokens": 4096, "completion_tokens": 1}}
    rig = await start()
    assert await rig.say("word " * 4000 + " " * 50_000) == "ok"
    with pytest.raises(ModelError, match="read 4,096 tokens of a prompt of 6,000 words"):
        await rig.say("word " * 6000)
    assert await (await start(chat={"check_prompt": False})).say("word " * 6000) == "ok"


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {},
        {"prompt_tokens": 0},
        {"prompt_tokens": -5},
        {"prompt_tokens": "9"},
        {"prompt_tokens": 9, "cost": -1},
    ],
)
async def test_missing_or_impossible_usage_is_unknown_and_stays_reserved(start, provider, usage):
    provider.extra = {"usage": usage}
    rig = await start(chat={"price": {"input": 1, "output": 1}})
    assert await rig.say() == "ok"
    sent, ended = rig.records
    assert (ended.usage.unknown_calls, ended.usage.usd) == (1, None)
    assert ended.charged_usd == sent.charged_usd > 0


@pytest.mark.parametrize(
    "echo",
    [
        refusal(401, {"error": {"message": f"{KEY} is wrong, as is sk-test-****cdef\x1b[2J"}}),
        refusal(400, {"detail": "x" * 280 + KEY}),
        lambda _: web.Response(status=400, text=f"<p>Bearer {KEY}</p>", headers={"x-request-id": KEY}),
        lambda _: f"Your key is {KEY}.",
        lambda _: tool_call("note", text=KEY),
    ],
)
async def test_an_echoed_key_goes_no_further(start, provider, monkeypatch, echo):
    monkeypatch.setenv("MEMREPRO_API_KEY", KEY)
    provider.reply, provider.extra = echo, {"model": KEY, "system_fingerprint": KEY}
    rig = await start()
    result = await asyncio.gather(rig.say(stream=True), return_exceptions=True)
    everything = repr((result, rig.records, rig.trace, rig.gateway.stop_reason))
    assert provider.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "[redac" in everything
    assert not any(part in everything for part in ("sk-test", "cdef\\", "\\x1b"))


@pytest.mark.parametrize("key", ["", "sk-two\nlines-of-key"])
async def test_an_unusable_key_stops_the_run_before_any_call(start, provider, monkeypatch, key):
    monkeypatch.setenv("OUR_KEY", key)
    with pytest.raises(RunStopped, match="OUR_KEY") as stop:
        await (await start(chat={"key_variable": "OUR_KEY"})).say()
    assert "sk-two" not in str(stop.value)
    assert not provider.requests


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "429", "error", "quota"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["error", "code", "type", "message", "metadata", "choices"]), inner)
    ),
)


BY_STATUS = {
    302: "not-found",
    400: "bad-request",
    401: "bad-key",
    402: "quota",
    408: "timeout",
    413: "context-overflow",
    418: "bad-request",
    429: "rate-limit",
    500: "provider-error",
    503: "overloaded",
}


@given(JSON, st.sampled_from(list(BY_STATUS)))
def test_an_error_with_no_known_code_is_classed_by_its_status_whatever_its_shape(body, status):
    assert classify(status, error_in(body) or {}, "", {}).code == BY_STATUS[status]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"error": "it broke"}, "provider-error"),
        ({"error": {"code": "429"}}, "rate-limit"),
        ([{"error": {"type": "invalid_request_error"}}], "bad-request"),
        ({"object": "error", "code": 401}, "bad-key"),
        ({"choices": [{"error": {"code": 500, "metadata": {"error_type": "payment_required"}}}]}, "quota"),
    ],
)
def test_an_error_sent_with_http_200_is_classed_by_what_it_holds(body, code):
    assert classify(200, error_in(body), "", {}).code == code


@given(st.text(), st.text(), st.sampled_from(["\n", "\r\n", "\r"]))
def test_a_stream_reads_as_the_whole_reply_would(text, argument, newline):
    message = tool_call("search", query=argument) | {"content": text}
    whole = {"choices": [{"message": message, "finish_reason": "tool_calls"}]}
    lines = [
        ": comment",
        "",
        *(line for c in chunks_of(whole) for line in (f"data:{json.dumps(c, ensure_ascii=False)}", "")),
    ]
    joined = chat.join_stream(read_events(newline.join(lines).encode()))
    assert chat.read_reply(joined) == chat.read_reply(whole)

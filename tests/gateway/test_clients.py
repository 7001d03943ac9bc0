"""The official clients, in each format that the gateway serves, on a chat-completions provider."""

import asyncio
import json
from functools import partial

import aiohttp
import openai
import pytest

from memrepro import Model
from memrepro.gateway.gateway import Gateway
from support.provider import tool_call, vector_of

HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
QUERY = {"query": "café “Zürich” 東京"}
TOOL_LOOP = [
    {"role": "system", "content": "Be brief."},
    *HELLO,
    {"role": "assistant", "content": "", "tool_calls": ["checked apart"]},
    {"role": "tool", "tool_call_id": "call_search", "content": "found"},
]
streamed = pytest.mark.parametrize("stream", [False, True])


def search_then_answer(body):
    return "It is in Zürich." if body["messages"][-1]["role"] == "tool" else tool_call("search", **QUERY)


def assert_tool_loop_arrived(provider):
    body = provider.requests[-1].body
    [call] = body["messages"][2]["tool_calls"]
    body["messages"][2]["tool_calls"] = ["checked apart"]
    assert body["messages"] == TOOL_LOOP
    assert (call["id"], json.loads(call["function"]["arguments"])) == ("call_search", QUERY)
    assert body["tools"] == [{"type": "function", "function": {"name": "search", "parameters": SCHEMA}}]
    assert body["model"] == "scripted"


@streamed
async def test_chat_completions(start, provider, stream):
    provider.reply = search_then_answer
    rig = await start()
    api = rig.openai().chat.completions

    async def ask(messages):
        tools = [{"type": "function", "function": {"name": "search", "parameters": SCHEMA}}]
        if not stream:
            return await api.create(model="any", messages=messages, tools=tools)
        options = {"include_usage": True}
        async with api.stream(model="any", messages=messages, tools=tools, stream_options=options) as events:
            return await events.get_final_completion()

    first = await ask(TOOL_LOOP[:2])
    calls = [call.model_dump() for call in first.choices[0].message.tool_calls]
    second = await ask([*TOOL_LOOP[:2], TOOL_LOOP[2] | {"tool_calls": calls}, TOOL_LOOP[3]])

    assert second.choices[0].message.content == "It is in Zürich."
    assert (
        first.usage.prompt_tokens + second.usage.prompt_tokens
        == provider.input_tokens
        == rig.usage.input_tokens
    )
    assert len(rig.trace.requests) == 2
    assert_tool_loop_arrived(provider)


@streamed
async def test_messages(start, provider, stream):
    provider.reply = search_then_answer
    rig = await start()
    api = rig.anthropic().messages

    async def ask(messages):
        tools = [{"name": "search", "input_schema": SCHEMA}]
        system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
        request = {"model": "any", "max_tokens": 99, "system": system, "messages": messages, "tools": tools}
        request["thinking"] = {"type": "disabled"}
        if not stream:
            return await api.create(**request)
        async with api.stream(**request) as events:
            return await events.get_final_message()

    first = await ask(HELLO)
    result = {"type": "tool_result", "tool_use_id": first.content[0].id, "content": "found"}
    second = await ask(
        [*HELLO, {"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    )

    assert (first.stop_reason, second.stop_reason) == ("tool_use", "end_turn")
    assert second.content[0].text == "It is in Zürich."
    assert first.usage.output_tokens + second.usage.output_tokens == provider.output_tokens
    assert rig.calls[0].adjustments == ["dropped thinking"]
    assert_tool_loop_arrived(provider)


@streamed
async def test_responses(start, provider, stream):
    provider.reply = search_then_answer
    api = (await start()).openai().responses

    async def ask(items):
        tools = [{"type": "function", "name": "search", "parameters": SCHEMA}]
        request = {"model": "any", "instructions": "Be brief.", "input": items, "tools": tools}
        if not stream:
            return await api.create(**request)
        async with api.stream(**request) as events:
            return await events.get_final_response()

    first = await ask("Hello")
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "found"}
    second = await ask([*HELLO, first.output[0].model_dump(), result])

    assert second.output_text == "It is in Zürich."
    assert first.usage.input_tokens + second.usage.input_tokens == provider.input_tokens
    assert_tool_loop_arrived(provider)


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}, {"dimensions": 3}])
async def test_embeddings(start, options):
    reply = (
        await (await start()).openai("embed").embeddings.create(model="any", input=["tea", "rain"], **options)
    )
    size = options.get("dimensions", 8)
    assert [row.embedding for row in reply.data] == [vector_of("tea", size), vector_of("rain", size)]


async def post(url, headers, body):
    async with aiohttp.ClientSession() as session, session.post(url, headers=headers, data=body) as response:
        return response.status, await response.json()


async def test_an_ark_client_on_a_plain_embedder(start):
    rig = await start()
    body = json.dumps({"input": [{"type": "text", "text": "tea"}]})
    _, reply = await post(f"{rig.url('embed')}/embeddings/multimodal", {"x-api-key": rig.channel.token}, body)
    assert reply["data"]["embedding"] == vector_of("tea", 8)


async def test_only_an_open_channels_token_is_served(start, provider):
    rig = await start()
    with rig.gateway.channel() as closed:
        rig.begin(closed)
    url, body = f"{rig.url()}/chat/completions", json.dumps({"messages": HELLO})
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"x-api-key": closed.token}):
        assert (await post(url, headers, body))[0] == 401
    for path in ("answer/v1/embeddings", "nobody/v1/chat/completions", "api/tags"):
        url = f"http://127.0.0.1:{rig.gateway.port}/{path}"
        assert (await post(url, {"x-api-key": rig.channel.token}, body))[0] == 404
    assert not provider.requests


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("chat/completions", "{"),
        ("chat/completions", "[]"),
        ("chat/completions", '{"messages": []}'),
        ("chat/completions", '{"messages": [{"role": "user", "content": 5}]}'),
        ("chat/completions", '{"messages": [{"role": "user"}], "temperature": NaN}'),
        ("chat/completions", '{"messages": [{"role": "user"}], "n": 9}'),
        ("messages", '{"messages": [{"role": "user", "content": "x"}], "tools": [{"type": "web_search"}]}'),
        ("responses", '{"input": "x", "previous_response_id": "resp_1"}'),
    ],
)
async def test_a_request_that_cannot_be_served_is_a_failure_that_the_harness_sees(
    start, provider, route, body
):
    rig = await start()
    status, reply = await post(f"{rig.url()}/{route}", {"x-api-key": rig.channel.token}, body)
    assert (status, reply["error"]["code"]) == (400, "bad-request")
    assert len(rig.trace.failures) == 1
    assert not provider.requests


async def test_a_client_does_not_retry_after_the_gateway_has(start, provider):
    provider.fault = lambda body: "500"
    rig = await start(chat={"attempts": 3})
    with pytest.raises(openai.InternalServerError):
        await rig.openai().chat.completions.create(model="any", messages=HELLO)
    assert len(provider.requests) == 3


async def test_a_call_is_finished_and_attributed_though_its_client_hung_up(start, provider):
    provider.delay = 0.3
    rig = await start()
    asking = asyncio.create_task(rig.openai().chat.completions.create(model="any", messages=HELLO))
    while not provider.requests:
        await asyncio.sleep(0.005)
    asking.cancel()
    later = rig.begin(question="q2")
    await rig.channel.idle()
    assert [(call.status, call.origin.question) for call in rig.trace.calls] == [("ok", "q1")]
    assert not later.calls


async def test_leaving_records_what_was_in_flight(start, endpoints_of, provider):
    provider.delay = 60
    records = []
    async with Gateway(endpoints_of(), record=records.append) as gateway:
        with gateway.channel() as channel:
            (await start()).begin(channel)
            asking = asyncio.create_task(channel.chat("answer", HELLO))
            while not provider.requests:
                await asyncio.sleep(0.005)
    await asyncio.wait([asking])
    sent, ended = records
    assert (sent.status, ended.status, ended.fault) == ("sent", "error", "cancelled")
    assert ended.charged_tokens == sent.charged_tokens > 0


async def test_a_plugins_client_is_metered_ignores_a_proxy_and_leaves_retries_to_the_gateway(
    start, provider, monkeypatch
):
    rig = await start(chat={"attempts": 2})
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", provider.url)
    model = Model(rig.url("extract"), rig.channel.token, "scripted")
    with model.client() as client:
        ask = partial(asyncio.to_thread, client.chat.completions.create, model=model.name, messages=HELLO)
        assert (await ask()).choices[0].message.content == "ok"
        provider.fault = lambda _: "500"
        with pytest.raises(openai.InternalServerError, match="provider-error"):
            await ask()
    assert [(call.role, call.status) for call in rig.calls] == [
        ("extract", "ok"),
        *[("extract", "error")] * 2,
    ]
    assert (client.max_retries, client.timeout) == (0, None)

import itertools

import pytest
from aiohttp import web

from memrepro.core.calls import TapeEntry
from memrepro.core.errors import RunStopped
from memrepro.gateway.budget import Caps
from memrepro.gateway.profiles import replay_endpoints
from memrepro.gateway.tape import Tape, tape_entry
from support.provider import tool_call, vector_of

TOOLS = [{"type": "function", "function": {"name": "search"}}]


@pytest.fixture
def replay(start, endpoints_of, provider):
    """A gateway that plays what another recorded, after a trip through JSON."""

    async def replay(recorded, edit=lambda text: text):
        lines = [edit(tape_entry(call).model_dump_json()) for call in recorded.calls if call.status == "ok"]
        tape = Tape(map(TapeEntry.model_validate_json, lines))
        provider.reply = lambda body: pytest.fail("a replay called the provider")
        models = {role: endpoint.spec for role, endpoint in endpoints_of().items()}
        rig = await start(endpoints=replay_endpoints(models), tape=tape)
        rig.tape, rig.lines = tape, lines
        return rig

    return replay


def turns(*texts):
    return [{"role": "user", "content": text} for text in texts]


async def test_a_tool_loop_replays_from_another_folder(start, provider, replay):
    nameless = tool_call("search", query="tea")
    del nameless["tool_calls"][0]["id"]  # so the gateway makes one up
    provider.reply = lambda body: "Green." if len(body["messages"]) > 1 else nameless

    async def converse(rig, home):
        rig.channel.aliases[home] = "home"
        api = rig.openai().chat.completions
        messages = turns(f"A secret question, asked in {home}/work")
        [call] = (await api.create(model=home, messages=messages, tools=TOOLS)).choices[0].message.tool_calls
        messages += [
            {"role": "assistant", "tool_calls": [call.model_dump()]},
            {"role": "tool", "tool_call_id": call.id},
        ]
        return call.id, (await api.create(model=home, messages=messages)).choices[0].message.content

    recorded = await start()
    first = await converse(recorded, 'C:\\Temp\\é"1')
    rig = await replay(recorded)
    assert await converse(rig, "/tmp/other") == first
    assert (rig.usage, rig.tape.unused(), len(provider.requests)) == (recorded.usage, [], 2)
    assert "secret" not in "".join(rig.lines)


async def test_a_responses_conversation_replays(start, replay):
    async def converse(rig):
        api = rig.openai().responses
        first = await api.create(model="any", input="Hello")
        second = await api.create(model="any", input=[*turns("Hello"), *first.output, *turns("Again")])
        return second.output_text

    recorded = await start()
    assert await converse(recorded) == await converse(await replay(recorded))


async def test_equal_requests_get_their_own_questions_replies(start, provider, replay):
    numbers = itertools.count()
    provider.reply = lambda body: str(next(numbers))

    async def ask(rig, *questions):
        return [rig.begin(question=question) and await rig.say() for question in questions]

    recorded = await start()
    assert await ask(recorded, "a", "a", "b") == ["0", "1", "2"]
    rig = await replay(recorded)
    assert await ask(rig, "b", "a") == ["2", "0"]
    assert [entry.reply["message"]["content"] for entry in rig.tape.unused()] == ["1"]


async def test_embeddings_replay_in_any_order(start, replay):
    recorded = await start()
    vectors = {text: await recorded.channel.embed([text]) for text in "abc"}
    rig = await replay(recorded)
    assert {text: await rig.channel.embed([text]) for text in "cab"} == vectors


async def test_a_batch_that_ark_took_singly_replays(start, provider, replay):
    provider.reply = lambda body: web.json_response({"data": {"embedding": vector_of(body["input"], 1024)}})
    recorded = await start("ark")
    vectors = await recorded.channel.embed(["a", "b"])
    rig = await replay(recorded)
    assert await rig.channel.embed(["a", "b"]) == vectors
    with pytest.raises(RunStopped, match=r"text 1 differs.*changed"):
        await rig.channel.embed(["a", "changed"])


async def test_the_hash_ignores_caps_rules_and_streaming(start):
    plain, ruled = await start(), await start("openai", chat={"model": "gpt-5"}, caps=Caps(max_usd=9))
    await plain.say(temperature=0)
    await ruled.say(temperature=0, stream=True)
    assert plain.calls[0].request_hash == ruled.calls[0].request_hash


@pytest.mark.parametrize(
    ("messages", "params", "report"),
    [
        (turns("one", "two!", "three"), {}, r'message 2 differs.*"two!"'),
        (turns("one", "two ", "three"), {}, "message 2 differs"),
        (turns("one", "two", "three", "four"), {}, r'message 4 differs.*"four"'),
        (turns("one", "two"), {}, "message 3 of the nearest taped request is missing"),
        (turns("one", "two", "three"), {"temperature": 1}, r"settings differ.*temperature"),
        (turns("one", "two", "three"), {"max_tokens": 10**6}, "settings differ"),
        (turns("one", "two", "three"), {"tools": TOOLS}, r"settings differ.*search"),
    ],
)
async def test_any_change_of_content_is_a_divergence(start, replay, messages, params, report):
    recorded = await start()
    for texts in (["unrelated"], ["one", "two", "three"]):
        await recorded.channel.chat("answer", turns(*texts))
    rig = await replay(recorded)
    with pytest.raises(
        RunStopped, match=f"arm arm, case case, stage answer, question q1, role answer: .*{report}"
    ):
        await rig.channel.chat("answer", messages, **params)
    assert await rig.gateway.stopped()


async def test_an_alias_equates_a_process_with_a_container_and_nothing_else(start, replay):
    recorded = await start()
    recorded.channel.aliases["/tmp/a"] = "/state"
    said = await recorded.say("Look in /tmp/a/notes")
    assert await (await replay(recorded)).say("Look in /state/notes") == said
    for changed in ("Look in /state/other", "Look in /tmp/b/notes"):
        with pytest.raises(RunStopped, match="message 1 differs"):
            await (await replay(recorded)).say(changed)


async def test_another_case_does_not_get_this_ones_replies(start, replay):
    recorded = await start()
    await recorded.say()
    rig = await replay(recorded)
    rig.begin(case="other")
    with pytest.raises(RunStopped, match="the tape has no such call"):
        await rig.say()


async def test_a_damaged_reply_is_reported(start, replay):
    recorded = await start()
    await recorded.say()
    with pytest.raises(RunStopped, match="damaged"):
        await (await replay(recorded, lambda line: line.replace('"message"', '"massage"'))).say()

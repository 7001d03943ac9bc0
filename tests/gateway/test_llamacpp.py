"""A real llama.cpp server behind the gateway. It needs the `llamacpp` group, and downloads 270 MB once."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from memrepro.core.errors import ModelError
from memrepro.gateway.budget import Caps
from memrepro.gateway.profiles import resolve_profile

pytestmark = pytest.mark.llamacpp

SERVER = Path(__file__).parents[1] / "support" / "llama_server.py"
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory):
    command = [sys.executable, SERVER, tmp_path_factory.mktemp("llama")]
    env = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
    ) as server:
        address = server.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:"), "llama.cpp did not start: see its output"
        yield f"{address}/v1"


@pytest.fixture
async def rig(start, llama_url):
    settings = {"chat": {"max_output_tokens": 24, "set": {"temperature": 0}}}
    profile = resolve_profile(None, base_url=llama_url, model="smollm2", overrides=settings)
    return await start(endpoints=profile.endpoints, caps=Caps(tokens=100_000))


async def test_every_official_client_gets_the_models_answer(rig):
    openai, anthropic = rig.openai(), rig.anthropic()
    plain = await openai.chat.completions.create(model="any", messages=QUESTION)
    async with openai.chat.completions.stream(model="any", messages=QUESTION) as stream:
        chat = "".join([event.delta async for event in stream if event.type == "content.delta"])
    async with anthropic.messages.stream(model="any", max_tokens=64_000, messages=QUESTION) as stream:
        message = await stream.get_final_text()
    response = await openai.responses.create(model="any", input=QUESTION)

    assert all(
        "Paris" in text for text in (plain.choices[0].message.content, chat, message, response.output_text)
    )
    assert (rig.usage.calls, rig.usage.unknown_calls, rig.trace.failures) == (4, 0, [])
    assert rig.usage.input_tokens == 4 * plain.usage.prompt_tokens


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wire", ["messages", "responses"])
async def test_the_other_wires_against_its_own_routes(start, llama_url, rig, wire, stream):
    settings = {"chat": {"wire": wire, "max_output_tokens": 24}}
    profile = resolve_profile(None, base_url=llama_url, model="smollm2", overrides=settings)
    other = await start(endpoints=profile.endpoints)
    assert "Paris" in await other.channel.chat("answer", QUESTION, temperature=0, stream=stream)
    await rig.channel.chat("answer", QUESTION)
    assert other.usage.input_tokens == rig.usage.input_tokens


async def test_the_gateways_output_limit_holds(rig):
    await rig.say("Write a long story about a lighthouse.", stream=True)
    assert (rig.usage.output_tokens, rig.trace.warnings) == (24, ["length-stop"])


async def test_the_reservation_covers_text_of_one_token_a_byte(rig):
    await rig.say("ᚠ𓀀" * 40)
    sent, ended = rig.records
    assert 200 < ended.charged_tokens <= sent.charged_tokens


@pytest.mark.parametrize("stream", [False, True])
async def test_an_overflow_fails_once(rig, stream):
    with pytest.raises(ModelError, match="context-overflow"):
        await rig.say("word " * 2000, stream=stream)
    assert rig.usage.calls == 1

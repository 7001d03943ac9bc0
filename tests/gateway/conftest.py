from contextlib import AsyncExitStack

import anthropic
import openai
import pytest

from memrepro.core.calls import Origin, total_usage
from memrepro.core.manifests import overlay
from memrepro.gateway.gateway import Gateway
from memrepro.gateway.profiles import resolve_profile
from support.provider import Provider


class Rig:
    """A gateway with one channel open, and the ledger that it writes to."""

    def __init__(self, stack):
        self.stack = stack
        self.records = []

    async def start(self, endpoints, **options):
        self.gateway = await self.stack.enter_async_context(
            Gateway(endpoints, record=self.records.append, **options)
        )
        self.channel = self.stack.enter_context(self.gateway.channel())
        self.trace = self.begin()
        return self

    def begin(self, channel=None, **origin):
        origin = {"arm": "arm", "case": "case", "stage": "answer", "question": "q1"} | origin
        return (channel or self.channel).begin(Origin(**origin))

    @property
    def calls(self):
        return list({call.id: call for call in self.records}.values())

    @property
    def usage(self):
        return total_usage(call.usage for call in self.calls)

    def url(self, role="answer"):
        return f"http://127.0.0.1:{self.gateway.port}/{role}/v1"

    def openai(self, role="answer"):
        client = openai.AsyncOpenAI(base_url=self.url(role), api_key=self.channel.token)
        self.stack.push_async_callback(client.close)
        return client

    def anthropic(self):
        client = anthropic.AsyncAnthropic(base_url=self.url().removesuffix("/v1"), api_key=self.channel.token)
        self.stack.push_async_callback(client.close)
        return client

    async def say(self, text="Hello", role="answer", **params):
        return await self.channel.chat(role, [{"role": "user", "content": text}], **params)


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("MEMREPRO", "OPENAI", "OPENROUTER", "ANTHROPIC", "GEMINI", "ARK"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def endpoints_of(provider):
    """A profile's endpoints, all moved to the scripted provider, with no waits between retries."""

    def build(profile=None, chat={}, embed={}):  # noqa: B006
        here = {"base_url": provider.url, "backoff": 0}
        models = {} if profile else {"model": "scripted"}
        embedder = {} if profile in ("ark", "openai", "openrouter") else {"model": "embedder"}
        overrides = {"chat": overlay(here | models, chat), "embed": overlay(here | embedder, embed)}
        return resolve_profile(profile, overrides=overrides).endpoints

    return build


@pytest.fixture
async def start(endpoints_of):
    async with AsyncExitStack() as stack:

        async def start(profile=None, chat={}, embed={}, endpoints=None, **options):  # noqa: B006
            return await Rig(stack).start(endpoints or endpoints_of(profile, chat, embed), **options)

        yield start

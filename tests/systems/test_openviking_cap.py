"""The cap over a real backend's own calls, while the harness keeps the gateway full."""

import asyncio
import random
from contextlib import suppress
from datetime import datetime

import pytest

from memrepro.core.calls import Origin
from memrepro.core.errors import RunStopped, ServiceError
from memrepro.gateway.budget import Caps
from memrepro.gateway.gateway import Gateway
from memrepro.gateway.profiles import resolve_profile
from memrepro.runtime.process import ProcessRuntime
from memrepro.runtime.service import Service
from memrepro.systems.openviking import OpenViking
from support.models import DIMENSIONS, is_extraction

pytestmark = pytest.mark.services
IN_FLIGHT = 64
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))]


async def flood(gateway, rng):
    with gateway.channel() as channel, suppress(RunStopped):
        channel.begin(Origin(arm="a", case="c", stage="answer"))
        for _ in range(500):
            await channel.chat("answer", [{"role": "user", "content": "word " * rng.randint(10, 900)}])


async def extract(stack):
    viking = OpenViking(stack)
    with suppress(ServiceError):
        for number in range(500):
            text = f"[LoCoMo session: session_{number}]\n[Ana]: I bought kayak {number}."
            await viking.write(f"s{number}", text, datetime(2023, 5, 1))
            await viking.extract(f"s{number}")


@pytest.mark.parametrize("seed", SEEDS)
async def test_spending_never_passes_the_cap(tmp_path, models, seed):
    rng = random.Random(seed)
    cap = rng.uniform(0.6, 1.0)
    price = {"input": 1, "output": 1}
    settings = {
        "chat": {"price": price, "max_output_tokens": 512},
        "embed": {"price": price, "dimensions": DIMENSIONS},
    }
    endpoints = resolve_profile(
        None, base_url=models.url, model="m", embed_model="e", overrides=settings
    ).endpoints
    runtime, service, calls = ProcessRuntime(), Service.load("openviking", "0.3.22"), {}
    await runtime.prepare([service])

    def record(call):
        calls[call.id] = call

    async with Gateway(endpoints, record=record, concurrency=IN_FLIGHT, caps=Caps(max_usd=cap)) as gateway:
        with gateway.channel() as channel:
            channel.begin(Origin(arm="a", case="c", stage="ingest"))
            specs = {role: endpoint.spec for role, endpoint in endpoints.items()}
            stack = runtime.stack([service], tmp_path, gateway.port)
            async with stack.running(
                {"models": specs, "token": channel.token, "clock": "2026-05-29T12:00:00Z"}
            ):
                models.delay = 0.15
                extraction = asyncio.create_task(extract(stack))
                while not any(is_extraction(seen.body) for seen in models.requests):
                    assert not extraction.done()
                    await asyncio.sleep(0.05)
                await asyncio.gather(*(flood(gateway, rng) for _ in range(IN_FLIGHT)))
                assert "--max-usd" in (await gateway.stopped()).cause
                extraction.cancel()
                await asyncio.wait([extraction])

    billed = (models.input_tokens + models.output_tokens) / 1e6
    assert 0.9 * cap < billed <= cap
    assert models.most_in_flight >= IN_FLIGHT
    assert sum(call.usage.usd for call in calls.values()) == pytest.approx(billed)
    assert {call.role for call in calls.values()} == {"answer", "extract", "embed"}

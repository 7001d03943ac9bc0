"""The keyless model. It is a provider, not a system under test, so it always runs as a process."""

import tomllib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from memrepro.core.digests import digest
from memrepro.core.download import Pinned, fetch
from memrepro.core.models import ModelSpec, Role
from memrepro.core.paths import COMPOSE
from memrepro.core.plan import Pin
from memrepro.runtime.process import ProcessRuntime
from memrepro.runtime.service import Service


def is_needed(models: Mapping[Role, ModelSpec]) -> bool:
    return any(model.provider == "embedded" for model in models.values())


def weights_for(models: Mapping[Role, ModelSpec]) -> dict[str, Pinned]:
    served = {role: model.model for role, model in models.items() if model.provider == "embedded"}
    wanted = {"embedder": "embed" in served, "reader": served.get("answer", "rehearsal") != "rehearsal"}
    table = tomllib.loads((COMPOSE / "embedded" / "weights.toml").read_text("utf-8"))
    return {name: Pinned(**pin) for name, pin in table.items() if wanted[name.removesuffix("_tokenizer")]}


def pin() -> Pin:
    """Its rules decide its replies, so they are part of its identity."""
    sources = sorted({*COMPOSE.glob("embedded/*.*"), *COMPOSE.glob("*/rules.py")})
    config = digest([source.read_text("utf-8") for source in sources])
    return Service.load("embedded").pin().model_copy(update={"config_sha256": config})


@asynccontextmanager
async def serving(models: Mapping[Role, ModelSpec], owner: Path) -> AsyncIterator[str]:
    """Start the models that these roles need, and yield the server's address."""
    service, runtime = Service.load("embedded"), ProcessRuntime()
    await runtime.prepare([service])
    weights = {name: str(fetch(pinned)) for name, pinned in weights_for(models).items()}
    stack = runtime.stack([service], owner, gateway_port=0)
    async with stack.running({"weights": weights, "compose": COMPOSE}):
        yield stack.url(service.name)

"""Services as processes: the same locks in private environments. It cannot enforce isolation.

The embedded models are served this way under either runtime.
"""

import asyncio
import io
import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import tomllib
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import filelock  # its async lock is slow to import, and loads on first use
import psutil
from uv import find_uv_bin

from memrepro.core.calls import ModelSpec, Role
from memrepro.core.digests import digest
from memrepro.core.download import Pinned, fetch
from memrepro.core.errors import InputError
from memrepro.core.network import tool_variables
from memrepro.core.paths import COMPOSE, cache_dir
from memrepro.core.plan import Pin
from memrepro.core.results import Image, ResourceUse
from memrepro.runtime import installer
from memrepro.runtime.archives import unpack
from memrepro.runtime.commands import run
from memrepro.runtime.leases import Lease
from memrepro.runtime.service import Service
from memrepro.runtime.stack import ROOT, STATE, STOP_SECONDS, Stack

# Below the range given to outgoing connections, one of which could take a port before its service does.
_ports = itertools.cycle(random.Random().sample(range(20_000, 32_000), 12_000))


class ProcessRuntime:
    name: Literal["docker", "process"] = "process"

    def __init__(self, docker_problem: str | None = None) -> None:
        self.docker_problem = docker_problem
        self.images: dict[str, Image] = {}

    async def is_prepared(self, service: Service) -> bool:
        if service.has_own_image:
            reason = f", and {self.docker_problem}" if self.docker_problem else ""
            cause = f"{service.name} is an image, which runs only in Docker{reason}"
            raise InputError(cause, remedy="Start Docker, and give --runtime docker.")
        return (environment_of(service) / "complete").exists()

    async def prepare(self, services: Iterable[Service]) -> None:
        for service in services:
            environment = environment_of(service)
            environment.parent.mkdir(parents=True, exist_ok=True)
            async with filelock.AsyncFileLock(f"{environment}.lock"):
                if not await self.is_prepared(service):
                    await _install(service, environment)

    def stack(self, services: Sequence[Service], owner: Path, gateway_port: int) -> Stack:
        return ProcessStack(services, Lease.take(owner), gateway_port)


class ProcessStack(Stack):
    def __init__(self, services: Sequence[Service], lease: Lease, gateway_port: int) -> None:
        super().__init__(services, lease, gateway_port)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.ports = {service.name: _free_port() for service in services}
        self._folder = lease.make_folder()
        if os.geteuid() == 0:  # a service that gives up root must still reach its own folder
            self._folder.chmod(0o711)
        for service in services:
            self.aliases[str(self._folder / service.name)] = STATE
            self.aliases[str(environment_of(service))] = ROOT
            self.aliases[self.url(service.name)] = f"http://127.0.0.1:{service.recipe.port}"

    async def log(self, name: str) -> bytes:
        return (self._folder / f"{name}.log").read_bytes()

    async def alive(self, name: str) -> bool:
        return self.processes[name].poll() is None

    async def _resource_use(self, name: str) -> ResourceUse | None:
        """Memory is the sum of its processes' resident sets, so a page that they share counts for each."""
        if not await self.alive(name):
            return None
        with suppress(psutil.Error):  # one of them has just ended
            root = psutil.Process(self.processes[name].pid)
            family = [root, *root.children(recursive=True)]
            return ResourceUse(
                peak_memory_bytes=sum(process.memory_info().rss for process in family),
                # User and system time, its own and that of its children that have ended.
                cpu_seconds=sum(sum(process.cpu_times()[:4]) for process in family),
            )
        return None

    async def _start(self, values: Mapping[str, Any], snapshot: Path | None) -> None:
        values = {**values, "ports": self.ports, "gateway": f"http://127.0.0.1:{self.gateway_port}"}
        for service in self.services:
            state = self._folder / service.name
            launch = service.launch(
                state=str(state), programs=str(environment_of(service) / "bin"), values=values
            )
            state.mkdir(mode=0o700)
            (self._folder / f"{service.name}.log").touch(mode=0o600)
            unpack(self._initial_state(service, launch, snapshot), state)
            with (self._folder / f"{service.name}.log").open("wb") as log:
                process = self.processes[service.name] = subprocess.Popen(
                    launch.command,
                    env=launch.environment,
                    cwd=state,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            self.lease.add_process(process.pid)

    async def _stop_and_read(self, service: Service) -> bytes:
        process = self.processes[service.name]
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(process.wait, STOP_SECONDS)
        process.kill()
        await asyncio.to_thread(process.wait)
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            await asyncio.to_thread(archive.add, self._folder / service.name, ".")
        return buffer.getvalue()

    async def _close(self) -> None:
        for service in self.services:
            if service.recipe.abort_signal and (process := self.processes.get(service.name)):
                process.send_signal(signal.Signals[service.recipe.abort_signal])
                with suppress(subprocess.TimeoutExpired):
                    await asyncio.to_thread(process.wait, STOP_SECONDS)
        await super()._close()
        for process in self.processes.values():
            await asyncio.to_thread(process.wait)


def environment_of(service: Service) -> Path:
    return cache_dir() / "environments" / f"{service.label}-{service.lock_sha256[:12]}"


def is_needed(models: Mapping[Role, ModelSpec]) -> bool:
    return any(model.provider == "embedded" for model in models.values())


def weights_for(models: Mapping[Role, ModelSpec]) -> dict[str, Pinned]:
    served = {role: model.model for role, model in models.items() if model.provider == "embedded"}
    wanted = {
        "embedder": "embed" in served,
        "reranker": "rerank" in served,
        "reader": served.get("answer", "rehearsal") != "rehearsal",
    }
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


async def _install(service: Service, environment: Path) -> None:
    conda = service.lock_folder / f"{service.label}{installer.CONDA}"
    if conda.exists() and (problem := installer.platform_problem(conda)):
        remedy = f"`nox -s lock -- {service.label}` adds each platform that conda-forge has them for."
        raise InputError(problem, remedy=remedy)
    shutil.rmtree(environment, ignore_errors=True)
    # -P, or the modules beside the installer would hide others of the same name.
    script = (sys.executable, "-P", installer.__file__)
    title = f"installing {service.label} for {installer.this_platform()}"
    options = (
        [] if service.is_bundled else ["--no-build"]
    )  # a stranger's package runs no code beside our keys
    await run(
        *script,
        find_uv_bin(),
        service.lock_folder / service.label,
        environment,
        *options,
        title=title,
        seconds=None,
        variables=tool_variables(),
    )
    for path, pinned in service.weights.items():
        (environment / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(fetch(pinned), environment / path)
    (environment / "complete").touch()


def _free_port() -> int:
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := next(_ports)))
            return port

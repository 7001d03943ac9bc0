"""Services as containers: a Compose project per case, whose only network is a shared loopback."""

import asyncio
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from memrepro.core.errors import ServiceError
from memrepro.core.results import Image
from memrepro.runtime.archives import SERVICE_USER
from memrepro.runtime.commands import CommandError, run, tail
from memrepro.runtime.images import Build
from memrepro.runtime.leases import Lease
from memrepro.runtime.service import Launch, Service
from memrepro.runtime.stack import ROOT, STATE, STOP_SECONDS, Stack
from memrepro.runtime.tunnel import Tunnel

GATEWAY_PORT = 4000
CONFINED = {
    "cap_drop": ["ALL"],
    "init": True,
    "pids_limit": 2048,
    "pull_policy": "never",
    "read_only": True,
    "security_opt": ["no-new-privileges:true"],
    "user": f"{SERVICE_USER}:{SERVICE_USER}",
}


async def docker_problem() -> str | None:
    """Why containers cannot be used, or None if they can."""
    needs = {"no Docker engine answers": ("ps", "--quiet")}
    needs |= {f"Docker lacks its {plugin} plugin": (plugin, "version") for plugin in ("compose", "buildx")}
    for problem, command in needs.items():
        try:
            await run("docker", *command, seconds=20)
        except CommandError:
            return problem
    return None


class DockerRuntime:
    name: Literal["docker", "process"] = "docker"
    docker_problem: str | None = None

    def __init__(self) -> None:
        self.images: dict[str, Image] = {}

    async def is_prepared(self, service: Service) -> bool:
        return bool(await Build.of(service).image_id())

    async def prepare(self, services: Iterable[Service]) -> None:
        for build in map(Build.of, [None, *services]):
            if build.label not in self.images:
                self.images[build.label] = await build.ensure()

    def stack(self, services: Sequence[Service], owner: Path, gateway_port: int) -> Stack:
        return DockerStack(services, Lease.take(owner), gateway_port)


class DockerStack(Stack):
    _relay: asyncio.subprocess.Process | None = None
    _tunnel: asyncio.Task[None] | None = None

    @property
    def parts(self) -> list[str]:
        return ["relay", *super().parts]

    def container(self, name: str) -> str:
        return f"{self.lease.name}-{name}"

    async def log(self, name: str) -> bytes:
        try:
            return await run("docker", "logs", self.container(name), with_stderr=True)
        except CommandError:
            return b"(the container is gone)"

    async def alive(self, name: str) -> bool:
        return bool(await run("docker", "ps", "--quiet", f"--filter=name={self.container(name)}"))

    async def _start(self, values: Mapping[str, Any], snapshot: Path | None) -> None:
        ports = {service.name: service.recipe.port for service in self.services}
        values = {**values, "ports": ports, "gateway": f"http://127.0.0.1:{GATEWAY_PORT}"}
        launches = [
            service.launch(state=STATE, programs=f"{ROOT}/bin", values=values) for service in self.services
        ]
        # Compose would read "$" as the start of a variable.
        project = json.dumps(self._project(launches)).replace("$", "$$")
        self.lease.add_project()
        await run("docker", "compose", "--project-directory=/", "--file=-", "create", stdin=project.encode())
        await self._dial_relay()
        for service, launch in zip(self.services, launches, strict=True):
            container = self.container(service.name)
            state = self._initial_state(service, launch, snapshot)
            await run("docker", "cp", "-", f"{container}:{STATE}", stdin=state)
            await run("docker", "start", container)

    def _project(self, launches: Sequence[Launch]) -> dict[str, Any]:
        ports = [GATEWAY_PORT, *(service.recipe.port for service in self.services)]
        containers: dict[str, dict[str, Any]] = {
            "relay": {
                "image": Build.of(None).tag,
                "command": ["python3", "/opt/tunnel.py", *map(str, ports)],
                "network_mode": "none",
                "stdin_open": True,
                "logging": {"driver": "none"},  # its output is the traffic
            }
        }
        for service, launch in zip(self.services, launches, strict=True):
            containers[service.name] = {
                "image": Build.of(service).tag,
                "command": launch.command,
                "environment": launch.environment,
                "working_dir": STATE,
                "network_mode": "service:relay",
                "volumes": [STATE],
                "tmpfs": ["/tmp"],
            }
        labels = {"memrepro.run": str(self.lease.owner)}
        named = {
            name: {**CONFINED, **own, "container_name": self.container(name), "labels": labels}
            for name, own in containers.items()
        }
        return {"name": self.lease.name, "services": named}

    async def _dial_relay(self) -> None:
        pipe = asyncio.subprocess.PIPE
        command = ("docker", "start", "--attach", "--interactive", self.container("relay"))
        relay = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        assert relay.stdin and relay.stdout and relay.stderr  # noqa: PT018
        self._relay = relay
        tunnel = Tunnel(relay.stdout, relay.stdin, {GATEWAY_PORT: self.gateway_port}, first_id=1)
        try:
            await tunnel.greet()
        except asyncio.IncompleteReadError:
            raise ServiceError("the relay did not start", remedy=tail(await relay.stderr.read())) from None
        self._tunnel = asyncio.create_task(tunnel.serve())
        self.ports = {service.name: await tunnel.forward(service.recipe.port) for service in self.services}

    async def _stop_and_read(self, service: Service) -> bytes:
        await run("docker", "stop", "-t", str(STOP_SECONDS), self.container(service.name))
        return await run("docker", "cp", f"{self.container(service.name)}:{STATE}/.", "-")

    async def _close(self) -> None:
        try:
            await super()._close()
        finally:
            if self._relay:
                with suppress(ProcessLookupError):
                    self._relay.kill()
                await self._relay.wait()
            if self._tunnel:
                await self._tunnel

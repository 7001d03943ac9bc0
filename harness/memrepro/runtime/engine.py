"""The Docker engine, through its SDK. Compose, builds and the relay's pipe are left to the CLI."""

import asyncio
import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from memrepro.core.results import ResourceUse
from memrepro.runtime.commands import COMMAND_SECONDS, CommandError, run

if TYPE_CHECKING:
    from docker import APIClient

PING_SECONDS = 20
THREADS = 32
PROJECT_LABEL = "com.docker.compose.project"
Value = TypeVar("Value")

# The SDK is synchronous, and a stop can take long, so it does not share the event loop's few threads.
_threads = ThreadPoolExecutor(THREADS)


class _NotFound(CommandError):
    """The engine has no such container or image."""


class Engine:
    def __init__(self, api: "APIClient") -> None:
        self._api = api

    @classmethod
    async def connect(cls) -> Self:
        """The CLI says where the engine is, so that Compose and the SDK cannot reach different ones."""
        [context] = json.loads(await run("docker", "context", "inspect", seconds=PING_SECONDS))
        return cls(await _call("answer", partial(_connect, context)))

    async def image_id(self, tag: str) -> str:
        """Empty if there is no such image."""
        with suppress(_NotFound):
            return str((await _call(f"inspect {tag}", partial(self._api.inspect_image, tag)))["Id"])
        return ""

    async def is_running(self, container: str) -> bool:
        with suppress(_NotFound):
            found = await _call(f"inspect {container}", partial(self._api.inspect_container, container))
            return bool(found["State"]["Running"])
        return False

    async def log(self, container: str) -> bytes:
        return await _call(f"read the log of {container}", lambda: self._api.logs(container))

    async def start(self, container: str, folder: str, tar: bytes) -> None:
        """With `tar` unpacked in its `folder`."""
        await _call(f"copy files to {container}", partial(self._api.put_archive, container, folder, tar))
        await _call(f"start {container}", partial(self._api.start, container))

    async def stop(self, container: str, seconds: int) -> None:
        await _call(f"stop {container}", partial(self._api.stop, container, seconds))

    async def read_folder(self, container: str, folder: str) -> bytes:
        """Its contents, as a tar file."""
        return await _call(
            f"copy files from {container}",
            lambda: b"".join(self._api.get_archive(container, f"{folder}/.")[0]),
        )

    async def resource_use(self, container: str) -> ResourceUse | None:
        reading = partial(self._api.stats, container, stream=False, one_shot=True)
        return read_stats(await _call(f"measure {container}", reading))

    async def remove_project(self, project: str) -> None:
        listing = partial(self._api.containers, all=True, filters={"label": f"{PROJECT_LABEL}={project}"})
        for container in await _call("list containers", listing):
            removal = partial(self._api.remove_container, container["Id"], v=True, force=True)
            with suppress(_NotFound):
                await _call(f"remove a container of {project}", removal)


def read_stats(stats: Any) -> ResourceUse | None:
    """None for a container that has stopped, or where the engine accounts for no memory.

    Memory is the working set at this moment, as `docker stats` shows it: all but idle file cache.
    The peak that cgroup v1 reports is not used, since it counts that cache and cgroup v2 reports none.
    """
    memory = stats.get("memory_stats", {})
    nanoseconds = stats.get("cpu_stats", {}).get("cpu_usage", {}).get("total_usage")
    if not (memory.get("usage") and nanoseconds):
        return None
    kinds = memory.get("stats", {})
    idle_cache = kinds.get("total_inactive_file", kinds.get("inactive_file", 0))  # cgroup v1, v2
    if idle_cache >= memory["usage"]:  # the two are not read at the same instant
        return None
    return ResourceUse(peak_memory_bytes=memory["usage"] - idle_cache, cpu_seconds=nanoseconds / 1e9)


def _connect(context: dict[str, Any]) -> "APIClient":
    import docker

    endpoint = context["Endpoints"]["docker"]
    # Only the default context is described by variables.
    variables = dict(os.environ) if context["Name"] == "default" else {}
    if context["Name"] != "default" and context["TLSMaterial"]:
        variables["DOCKER_CERT_PATH"] = f"{context['Storage']['TLSPath']}/docker"
        variables["DOCKER_TLS_VERIFY"] = "" if endpoint["SkipTLSVerify"] else "1"
    variables["DOCKER_HOST"] = endpoint["Host"]
    client = docker.from_env(
        environment=variables, timeout=PING_SECONDS, max_pool_size=THREADS, use_ssh_client=True
    )
    client.ping()
    client.api.timeout = COMMAND_SECONDS
    return client.api


async def _call(action: str, work: Callable[[], Value]) -> Value:
    from docker.errors import DockerException, NotFound

    try:
        return await asyncio.get_running_loop().run_in_executor(_threads, work)
    except (DockerException, OSError) as error:
        failure = _NotFound if isinstance(error, NotFound) else CommandError
        raise failure(f"Docker failed to {action}: {error}", remedy="Run `memrepro doctor`.") from None

"""The services of one case, and what the two runtimes have in common."""

import asyncio
import io
import tarfile
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Protocol

import aiohttp

from memrepro.core.errors import InputError, ServiceError
from memrepro.core.results import Image
from memrepro.runtime.commands import finish, tail
from memrepro.runtime.leases import Lease
from memrepro.runtime.service import Launch, Service

START_SECONDS = 600
STOP_SECONDS = 20  # then SIGKILL: OpenViking 0.3.22 can hang on its way out
SERVICE_USER = 65532
STATE = "/state"
ROOT = "/opt/venv"  # where an image holds its environment
Folders = Mapping[str, Mapping[str, Path]]  # service -> path in its state -> the folder to copy there


class Stack(ABC):
    """Services in start order. A snapshot is a folder with one tar file for each."""

    def __init__(self, services: Sequence[Service], lease: Lease, gateway_port: int) -> None:
        self.services = services
        self.lease = lease
        self.gateway_port = gateway_port
        self.ports: dict[str, int] = {}  # where the harness reaches each service
        self.aliases: dict[str, str] = {}  # strings that differ from run to run -> stable ones
        self._folders: Folders = {}

    def url(self, name: str) -> str:
        return f"http://127.0.0.1:{self.ports[name]}"

    @asynccontextmanager
    async def running(
        self, values: Mapping[str, Any], snapshot: Path | None = None, folders: Folders | None = None
    ) -> AsyncIterator[None]:
        self._folders = folders or {}
        try:
            await finish(self._start(values, snapshot))
            for service in self.services:
                await self._wait_until_ready(service)
            yield
        finally:
            await finish(self._close())

    async def save(self, snapshot: Path) -> None:
        """Stop the services, so that their files are whole, and keep their memory."""
        snapshot.mkdir(parents=True)
        for service in reversed(self.services):
            state = await self._stop_and_read(service)
            await asyncio.to_thread(_write_memory, service, state, snapshot / f"{service.name}.tar")

    async def failure(self, name: str, cause: str) -> ServiceError:
        return ServiceError(cause, remedy=f"The log of {name} ends:\n{tail(await self.log(name))}")

    @abstractmethod
    async def log(self, name: str) -> bytes: ...

    @abstractmethod
    async def alive(self, name: str) -> bool: ...

    @abstractmethod
    async def _start(self, values: Mapping[str, Any], snapshot: Path | None) -> None: ...

    @abstractmethod
    async def _stop_and_read(self, service: Service) -> bytes:
        """A tar file of the service's state folder."""

    async def _close(self) -> None:
        await self.lease.release()

    def _initial_state(self, service: Service, launch: Launch, snapshot: Path | None) -> bytes:
        buffer = io.BytesIO(initial_state(service, launch, snapshot))
        with tarfile.open(fileobj=buffer, mode="a") as archive:
            for path, folder in self._folders.get(service.name, {}).items():
                _add_folder(archive, folder.resolve(), path)
        return buffer.getvalue()

    async def _wait_until_ready(self, service: Service) -> None:
        deadline = time.monotonic() + START_SECONDS
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60)) as client:
            while time.monotonic() < deadline:
                for _ in range(10):
                    with suppress(aiohttp.ClientError, OSError):
                        if await self._is_ready(service, client):
                            return
                    await asyncio.sleep(0.2)
                if not await self.alive(service.name):
                    raise await self.failure(service.name, f"{service.label} exited while starting")
        raise await self.failure(service.name, f"{service.label} was not ready after {START_SECONDS} s")

    async def _is_ready(self, service: Service, client: aiohttp.ClientSession) -> bool:
        if service.recipe.ready:
            async with client.get(self.url(service.name) + service.recipe.ready) as reply:
                return reply.ok
        reader, writer = await asyncio.open_connection("127.0.0.1", self.ports[service.name])
        try:  # the relay accepts any connection, and hangs up if nothing listens behind it
            return bool(await asyncio.wait_for(reader.read(1), 0.5))
        except TimeoutError:
            return True
        finally:
            writer.close()


class Runtime(Protocol):
    name: Literal["docker", "process"]
    images: dict[str, Image]

    async def is_prepared(self, service: Service) -> bool: ...

    async def prepare(self, services: Iterable[Service]) -> None:
        """Build whatever is missing or out of date."""

    def stack(self, services: Sequence[Service], owner: Path, gateway_port: int) -> Stack: ...


def initial_state(service: Service, launch: Launch, snapshot: Path | None) -> bytes:
    """A tar file of the service's config files and, from a snapshot, its memory."""
    files = {path: text.encode() for path, text in launch.files.items()}
    folders: set[str] = set()
    if snapshot:
        with tarfile.open(snapshot / f"{service.name}.tar") as memory:
            for member in memory:
                if member.name.startswith("/") or ".." in PurePosixPath(member.name).parts:
                    raise ServiceError(f"the snapshot holds a path outside its folder: {member.name}")
                if member.isdir():
                    folders.add(member.name)
                elif member.isfile() and (content := memory.extractfile(member)):
                    files[member.name] = content.read()
    folders.update(str(parent) for path in files for parent in PurePosixPath(path).parents[:-1])
    return tar_of(files, folders)


def unpack(tar: bytes, folder: Path) -> None:
    """For archives that memrepro made. Python has no filter for them before 3.11.4."""
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)


def tar_of(files: Mapping[str, bytes], folders: Iterable[str] = ()) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path in [*sorted(folders), *sorted(files)]:
            archive.addfile(_member(path, files.get(path)), io.BytesIO(files.get(path, b"")))
    return buffer.getvalue()


def _add_folder(archive: tarfile.TarFile, folder: Path, path: str) -> None:
    def own(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        source = folder / PurePosixPath(member.name).relative_to(path)
        if source.name == ".git":
            return None
        if member.issym() and (
            member.linkname.startswith("/") or not source.resolve().is_relative_to(folder)
        ):
            raise InputError(
                "this link is absolute or leaves its folder", file=source, remedy="Replace it with a copy."
            )
        member.uid = member.gid = SERVICE_USER
        member.uname = member.gname = ""
        member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
        return member

    for parent in reversed(PurePosixPath(path).parents[:-1]):
        archive.addfile(_member(str(parent), None))
    archive.add(folder, path, filter=own)


def _member(path: str, content: bytes | None) -> tarfile.TarInfo:
    member = tarfile.TarInfo(path)
    member.uid = member.gid = SERVICE_USER
    member.size = len(content or b"")
    member.type, member.mode = (tarfile.DIRTYPE, 0o755) if content is None else (tarfile.REGTYPE, 0o644)
    return member


def _write_memory(service: Service, state: bytes, target: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(state)) as source, tarfile.open(target, "w") as memory:
        for member in source:
            path = PurePosixPath(member.name)
            if any(path.is_relative_to(kept) for kept in service.recipe.keep):
                member.name = str(path)
                memory.addfile(member, source.extractfile(member) if member.isfile() else None)

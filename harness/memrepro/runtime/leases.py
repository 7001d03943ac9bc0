"""A written record of what a stack made, so that exactly that can be removed, even after `kill -9`."""

import json
import os
import secrets
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from memrepro.core.paths import cache_dir
from memrepro.runtime.commands import CommandError
from memrepro.runtime.engine import Engine

VERSION = 1  # a record that states none is of version 1


class Lease:
    """Its owner holds a file lock, which the system frees when the owner dies."""

    def __init__(self, record: Path) -> None:
        self.name = record.stem
        self._record = record
        self._lock = FileLock(record.with_suffix(".lock"), thread_local=False)
        self._lock.acquire(blocking=False)

    @classmethod
    def take(cls, owner: Path) -> "Lease":
        folder = cache_dir() / "leases"
        folder.mkdir(parents=True, exist_ok=True)
        lease = cls(folder / f"memrepro-{secrets.token_hex(6)}.jsonl")
        lease._note(version=VERSION, owner=str(owner))
        return lease

    @classmethod
    def abandoned(cls) -> Iterator["Lease"]:
        for record in sorted((cache_dir() / "leases").glob("*.jsonl")):
            with suppress(Timeout):
                yield cls(record)

    @property
    def owner(self) -> Path | None:
        return next(map(Path, self._noted("owner")), None)

    def make_folder(self) -> Path:
        folder = Path(tempfile.gettempdir()).resolve() / self.name
        self._note(folder=str(folder))
        folder.mkdir(mode=0o700)
        return folder

    def add_process(self, pid: int) -> None:
        # Ids are reused, so the start time tells our process from a later one.
        with suppress(psutil.NoSuchProcess):
            self._note(process=[pid, psutil.Process(pid).create_time()])

    def add_project(self) -> None:
        self._note(project=self.name)

    async def release(self) -> None:
        for pid, started in self._noted("process"):
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if abs(psutil.Process(pid).create_time() - started) < 2:
                    os.killpg(pid, signal.SIGKILL)
        for project in self._noted("project"):
            await (await Engine.connect()).remove_project(project)
        for folder in self._noted("folder"):
            shutil.rmtree(folder, ignore_errors=True)
        self._record.unlink(missing_ok=True)
        self._lock.release()
        self._record.with_suffix(".lock").unlink(missing_ok=True)

    def _note(self, **entry: Any) -> None:
        with self._record.open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")

    def _noted(self, kind: str) -> list[Any]:
        try:
            lines = self._record.read_text("utf-8").splitlines(keepends=True)
        except FileNotFoundError:  # its owner released it a moment ago
            return []
        entries = [json.loads(line) for line in lines if line.endswith("\n")]
        return [entry[kind] for entry in entries if kind in entry]


async def clean(owner: Path | None = None) -> list[str]:
    """Release what dead runs left, or only what those in the folder `owner` left."""
    released, stuck = [], None
    for lease in Lease.abandoned():
        if owner in (None, lease.owner):
            try:
                await lease.release()
                released.append(lease.name)
            except CommandError as error:  # the engine is down; the lease stays for a later try
                stuck = error
    if stuck and owner is None:
        raise CommandError(stuck.cause, remedy="Start Docker, and run `memrepro clean` again.")
    return released

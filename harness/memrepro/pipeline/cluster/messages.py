"""What the coordinator and a worker tell each other. Dask's queues carry these, pickled."""

import io
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memrepro.core.calls import Role
from memrepro.core.errors import MemreproError, RunStopped
from memrepro.core.plan import Hashes
from memrepro.core.results import Image
from memrepro.gateway.budget import Charge
from memrepro.pipeline.entries import Entry, Ingested
from memrepro.pipeline.snapshots import snapshot_in
from memrepro.plan.job import Job
from memrepro.protocols.templates import Templates
from memrepro.runtime.archives import unpack

PING_SECONDS = 5
SILENCE_SECONDS = 120  # then each side takes the other for lost


@dataclass(frozen=True)
class Hello:
    task: int


@dataclass(frozen=True)
class LedgerWrite:
    """A ledger entry. An ingest's brings its snapshot along."""

    entry: Entry
    stage_hash: str
    subject: str
    snapshot: bytes = b""  # a tar file

    @classmethod
    def of(cls, entry: Entry, stage_hash: str, subject: str, run: Path) -> "LedgerWrite":
        packed = io.BytesIO()
        if isinstance(entry, Ingested):
            with tarfile.open(fileobj=packed, mode="w") as archive:
                archive.add(folder := snapshot_in(run, entry.attempt), str(folder.relative_to(run)))
        return cls(entry, stage_hash, subject, packed.getvalue())

    def unpack(self, run: Path) -> None:
        if self.snapshot:
            unpack(self.snapshot, run)


@dataclass(frozen=True)
class Assignment:
    job: Job  # of these cases and arms alone
    start: str
    hashes: dict[str, Hashes]
    prompts: Templates
    runtime: str
    done_before: list[LedgerWrite]


@dataclass(frozen=True)
class Reserve:
    number: int
    bound: Charge
    role: Role


@dataclass(frozen=True)
class Grant:
    number: int
    held: Charge


@dataclass(frozen=True)
class Settle:
    number: int
    charged: Charge


@dataclass(frozen=True)
class Advance:
    arm: str
    stage: str
    steps: int


@dataclass(frozen=True)
class Event:
    level: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class Ping:
    pass


@dataclass(frozen=True)
class Stop:
    reason: RunStopped


@dataclass(frozen=True)
class Done:
    error: MemreproError | None
    images: dict[str, Image]

"""What the coordinator and a worker tell each other. Dask's queues carry these, pickled."""

from dataclasses import dataclass, field
from pathlib import Path

from memrepro.benchmarks.protocols import Templates
from memrepro.core.errors import MemreproError, RunStopped
from memrepro.core.models import Stage
from memrepro.core.results import Image
from memrepro.gateway.budget import Charge
from memrepro.run.entries import Entry, Hashes, Ingested
from memrepro.run.job import Job
from memrepro.run.snapshots import snapshot_in

PING_SECONDS = 5
SILENCE_SECONDS = 120  # then each side takes the other for lost


@dataclass(frozen=True)
class Hello:
    task: int


@dataclass(frozen=True)
class Filed:
    """A ledger entry. An ingest's brings its snapshot along."""

    entry: Entry
    settings_hash: str
    subject: str
    files: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: Entry, settings_hash: str, subject: str, run: Path) -> "Filed":
        if not isinstance(entry, Ingested):
            return cls(entry, settings_hash, subject)
        folder = snapshot_in(run, entry.attempt)
        paths = (path for path in folder.rglob("*") if path.is_file())
        return cls(
            entry, settings_hash, subject, {str(path.relative_to(run)): path.read_bytes() for path in paths}
        )

    def unpack(self, run: Path) -> None:
        for name, content in self.files.items():
            (run / name).parent.mkdir(parents=True, exist_ok=True)
            (run / name).write_bytes(content)


@dataclass(frozen=True)
class Assignment:
    job: Job  # of these cases and arms alone
    hashes: dict[str, Hashes]
    prompts: Templates
    runtime: str
    done_before: list[Filed]


@dataclass(frozen=True)
class Reserve:
    number: int
    bound: Charge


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
    stage: Stage
    steps: int


@dataclass(frozen=True)
class Say:
    message: str
    alarm: bool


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

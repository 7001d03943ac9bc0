"""What a job must fetch or build before it can start."""

import tomllib
from dataclasses import dataclass

from memrepro.core.download import Pinned, cached
from memrepro.core.paths import LOCKFILES
from memrepro.plan.job import Job
from memrepro.runtime import process
from memrepro.runtime.process import ProcessRuntime
from memrepro.runtime.service import Service
from memrepro.runtime.stack import Runtime


@dataclass(frozen=True)
class Missing:
    files: list[Pinned]
    services: list[tuple[Runtime, Service]]

    @property
    def file_bytes(self) -> int:
        return sum(pinned.size or 0 for pinned in self.files)

    @property
    def package_bytes(self) -> int:
        megabytes = tomllib.loads((LOCKFILES / "locks.toml").read_text("utf-8"))
        return (
            sum(megabytes.get(service.label, {}).get("download_mb", 0) for _, service in self.services)
            * 10**6
        )


async def find_missing(job: Job, runtime: Runtime, *, models: bool = True) -> Missing:
    wanted = [(runtime, service) for service in job.services()]
    files: list[Pinned] = []
    if models and process.is_needed(job.plan.models):
        wanted.insert(0, (ProcessRuntime(), Service.load("embedded")))
        files = [pinned for pinned in process.weights_for(job.plan.models).values() if not cached(pinned)]
    return Missing(
        files, [(host, service) for host, service in wanted if not await host.is_prepared(service)]
    )

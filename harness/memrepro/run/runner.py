"""Carry a job out: open the ledger, start the model and the gateway, and run the stages."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

from memrepro import __version__
from memrepro.benchmarks.protocols import resolve_prompts
from memrepro.core.errors import InputError, RunStopped
from memrepro.core.results import Image, Provenance
from memrepro.gateway.budget import Budget
from memrepro.gateway.gateway import Gateway
from memrepro.gateway.tape import Tape
from memrepro.run.bench import Bench, Progress
from memrepro.run.entries import Started
from memrepro.run.hashes import differences, stage_hashes
from memrepro.run.job import Job
from memrepro.run.ledger import Ledger, open_ledger
from memrepro.run.metering import metered_gateway
from memrepro.run.provenance import commit_and_dirty
from memrepro.run.result import last_start
from memrepro.run.stages import Pipeline
from memrepro.runtime import embedded
from memrepro.runtime.leases import clean
from memrepro.runtime.stack import Runtime


async def execute(
    job: Job, runtime: Runtime, progress: Progress, tape: Tape | None = None
) -> RunStopped | None:
    """Return the reason if the gateway stopped the run early."""
    async with open_bench(job, runtime, progress, tape) as bench:
        await Pipeline(bench).run()
        return bench.gateway.stop_reason


@asynccontextmanager
async def open_bench(
    job: Job, runtime: Runtime, progress: Progress, tape: Tape | None = None
) -> AsyncIterator[Bench]:
    prompts = resolve_prompts(job.plan.protocol)
    with open_ledger(job.folder, write=True) as ledger:
        await clean(job.folder.resolve())
        source = tape or Budget(job.caps, job.endpoints, ledger.calls())
        async with open_gateway(job, runtime, ledger, source) as gateway:
            ledger.add(started := starting(job, runtime.name, runtime.images))
            yield Bench(job, started.hashes, prompts, ledger, gateway, runtime, progress)


@asynccontextmanager
async def open_gateway(
    job: Job, runtime: Runtime, ledger: Ledger, source: Tape | Budget
) -> AsyncIterator[Gateway]:
    """Have the services and the models ready. With a tape, no provider is called."""
    if runtime.name != "docker" and any(arm.stock_tools for arm in job.plan.arms.values()):
        cause = "stock tools include a shell, so they run only in containers"
        raise InputError(cause, remedy="Start Docker, or add --set 'arms.*.stock_tools=false'.")
    if services := job.services():
        await runtime.prepare(services)
    tape, budget = (source, None) if isinstance(source, Tape) else (None, source)
    async with AsyncExitStack() as exits:
        if tape is None and embedded.is_needed(job.plan.models):
            url = await exits.enter_async_context(embedded.serving(job.plan.models, job.folder.resolve()))
            job = replace(job, profile=job.profile.with_embedded_at(url))
        gateway = metered_gateway(
            ledger,
            job.endpoints,
            concurrency=job.concurrency,
            budget=budget,
            tape=tape,
            serve=job.has_callers,
        )
        yield await exits.enter_async_context(gateway)


def changes_since_last_run(job: Job, runtime: str) -> list[str]:
    """The settings that differ from those last used in the job's folder, if that stops work being reused."""
    if (before := last_start(job.folder)) is None:
        return []
    after = starting(job, before.provenance.runtime if runtime == "auto" else runtime, {})
    if all(before.hashes.get(arm, hashes).judge == hashes.judge for arm, hashes in after.hashes.items()):
        return []
    plans = [
        {
            **started.provenance.plan.model_dump(mode="json", exclude={"questions"}),
            "runtime": started.provenance.runtime,
        }
        for started in (before, after)
    ]
    return list(differences(plans[0], plans[1]))


def arms_left_out(job: Job) -> list[str]:
    """Those of the folder's last run that this one does not name."""
    before = last_start(job.folder)
    return [arm for arm in before.hashes if arm not in job.plan.arms] if before else []


def runtime_to_resume(job: Job) -> str | None:
    """That of the folder's last run. `auto` keeps it, or a stopped Docker would have a run paid for twice."""
    if job.plan.keyless or (before := last_start(job.folder)) is None:
        return None
    had_services = any(name != "embedded" and ":" not in name for name in before.provenance.plan.pins)
    return before.provenance.runtime if had_services else None


def starting(job: Job, runtime: str, images: dict[str, Image]) -> Started:
    commit, dirty = commit_and_dirty()
    provenance = Provenance(
        memrepro=__version__,
        commit=commit,
        dirty=dirty,
        started=datetime.now(UTC).replace(microsecond=0),
        runtime="docker" if runtime == "docker" else "process",
        plan=job.plan,
        images=images,
    )
    return Started(
        provenance=provenance,
        hashes={arm: stage_hashes(job.plan, arm, runtime) for arm in job.plan.arms},
        categories=job.categories,
        shard=job.shard,
        data=str(job.data.resolve()),
    )

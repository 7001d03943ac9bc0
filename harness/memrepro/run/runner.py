"""Carry a job out: open the ledger, start the model and the gateway, and run the stages."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from memrepro.benchmarks.protocols import resolve_prompts
from memrepro.core.errors import InputError, RunStopped
from memrepro.gateway.budget import Budget
from memrepro.gateway.gateway import Gateway
from memrepro.gateway.tape import Tape
from memrepro.run.bench import Bench, Progress
from memrepro.run.job import Job
from memrepro.run.ledger import Ledger, open_ledger
from memrepro.run.metering import metered_gateway
from memrepro.run.stages import Pipeline
from memrepro.run.starts import begin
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
            started = begin(job, ledger, runtime.name, runtime.images, runtime.docker_problem)
            yield Bench(job, started.id, started.hashes, prompts, ledger, gateway, runtime, progress)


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

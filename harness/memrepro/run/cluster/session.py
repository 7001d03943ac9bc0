"""Reaching the cluster, and finding out what its workers can run."""

from memrepro import __version__
from memrepro.core.code import package_digest
from memrepro.core.errors import InputError, MemreproError, RunStopped
from memrepro.run.bench import Progress
from memrepro.run.job import Job
from memrepro.run.ledger import open_ledger
from memrepro.run.starts import begin
from memrepro.runtime.choice import choose_runtime

CONNECT_SECONDS = 30


async def execute_on(address: str, job: Job, runtime: str, progress: Progress) -> RunStopped | None:
    try:
        from distributed import Client

        from memrepro.run.cluster.coordinator import Coordinator
    except ImportError:
        raise InputError("Dask is not installed", remedy='Install memrepro with its "dask" extra.') from None
    with open_ledger(job.folder, write=True) as ledger:
        try:
            client = await Client(address, asynchronous=True, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, TypeError, ValueError, RuntimeError) as error:
            remedy = "Give a scheduler's address, such as tcp://10.0.0.5:8786. See docs/reference/cluster.md."
            raise InputError(
                f"cannot reach the scheduler ({error})", place="--cluster", remedy=remedy
            ) from None
        async with client:
            try:
                if not await client.nthreads():
                    progress.alarm("Waiting for the cluster's first worker.")
                    await client.wait_for_workers(1)
                offers = await client.run(_offer, runtime, on_error="return")
                started = begin(job, ledger, _common_runtime(offers), {})
                stop = await Coordinator(job, started, ledger, progress, client).run()
            except OSError as error:
                raise MemreproError(
                    f"the run was cut off ({error})", remedy="The same command resumes."
                ) from None
    if stop is None or isinstance(stop, RunStopped):
        return stop
    raise stop


async def _offer(runtime: str) -> tuple[str, str]:
    return package_digest(), (await choose_runtime(runtime)).name


def _common_runtime(offers: dict[str, tuple[str, str] | Exception]) -> str:
    runtimes = set()
    for worker, offer in offers.items():
        if isinstance(offer, MemreproError):
            raise InputError(offer.cause, place=f"worker {worker}", remedy=offer.remedy)
        if isinstance(offer, Exception) or offer[0] != package_digest():
            raise InputError(
                f"lacks this very copy of memrepro {__version__}",
                place=f"worker {worker}",
                remedy="Install it there.",
            )
        runtimes.add(offer[1])
    return "docker" if runtimes == {"docker"} else "process"

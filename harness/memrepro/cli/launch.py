"""From a job to its end: say what will happen, ask if it costs money, and run it with progress."""

import sys
from collections.abc import Iterable

import typer

from memrepro.benchmarks.catalog import find_benchmark
from memrepro.cli.claims import print_best_reachable
from memrepro.cli.progress import Bars, provide
from memrepro.cli.signals import interruptible
from memrepro.cli.terminal import err
from memrepro.core.calls import Role
from memrepro.core.errors import InputError, RunStopped
from memrepro.gateway.budget import Caps
from memrepro.gateway.profiles import Profile
from memrepro.gateway.tape import Tape
from memrepro.plan.job import Job
from memrepro.plan.protocol import require_prompts
from memrepro.run.downloads import Missing, find_missing
from memrepro.run.runner import execute
from memrepro.run.starts import forecast, runtime_to_resume
from memrepro.runtime.choice import choose_runtime

RUNTIME_NOTES = {
    "docker": "docker (containers with no network)",
    "process": "process (locked environments, but isolation is not enforced)",
}


def launch(job: Job, runtime_name: str, *, yes: bool, tape: Tape | None = None) -> RunStopped | None:
    runtime = interruptible(choose_runtime(_settled(job, runtime_name)))
    missing = interruptible(find_missing(job, runtime, models=tape is None))
    how = RUNTIME_NOTES[runtime.name] + (
        f", since {runtime.docker_problem}" if runtime.docker_problem else ""
    )
    describe(job, how, _downloads(missing), spends=job.profile.paid and tape is None)
    _forecast(job, runtime.name)
    if tape is None:
        _foresee(job)
        confirm_spending(job.profile, job.plan.models, yes=yes, billed=job.billed)
    require_prompts(job.plan.protocol)
    provide(missing)
    with Bars() as progress:
        return interruptible(execute(job, runtime, progress, tape))


def launch_on_cluster(job: Job, address: str, runtime_name: str, *, yes: bool) -> RunStopped | None:
    from memrepro.run.cluster.coordinator import execute_on

    runtime_name = _settled(job, runtime_name)
    describe(job, f"{runtime_name}, on the cluster's workers", "", spends=job.profile.paid)
    _forecast(job, runtime_name)
    _foresee(job)
    confirm_spending(job.profile, (), yes=yes, billed=job.billed)  # the keys are the workers'
    require_prompts(job.plan.protocol)
    with Bars() as progress:
        return interruptible(execute_on(address, job, runtime_name, progress))


def _settled(job: Job, runtime: str) -> str:
    """`auto` is left only where it is for the machine to decide."""
    if runtime != "auto":
        return runtime
    return (runtime_to_resume(job) or "auto") if job.services() else "process"


def _forecast(job: Job, runtime: str) -> None:
    for line in forecast(job, runtime):
        err.print(line)


def _foresee(job: Job) -> None:
    if not job.trial:
        print_best_reachable(job.plan)
    if job.profile.paid:
        err.print("`memrepro estimate`, with the same flags, projects the price without spending.")


def describe(job: Job, runtime: str, downloads: str, *, spends: bool) -> None:
    plan = job.plan
    questions = sum(len(case.items) for case in job.cases)
    systems = ", ".join(service.label for service in job.services())
    caps = [f"${job.caps.max_usd:g}"] if job.caps.max_usd is not None else []
    caps += [f"{job.caps.tokens:,} tokens"] if job.caps.tokens is not None else []
    facts = {
        "Arms": ", ".join(plan.arms),
        "Models": f"{job.profile.name}: "
        + ", ".join(f"{role} {spec.model}" for role, spec in plan.models.items()),
        "Data": f"{plan.dataset.label}; {questions:,} questions from {_cases(job)}",
        "Runtime": f"{runtime}; {systems}" if systems else "no service beyond the model",
        "Download": downloads,
        "Cap": " and ".join(caps) or ("none: add --max-usd or --token-budget" if spends else ""),
    }
    err.print(f"{plan.experiment}{': a short keyless trial' if job.trial else ''}", style="bold")
    err.print("\n".join(f"  {name:<9}{fact}" for name, fact in facts.items() if fact))
    if job.trial and plan.dataset.sample:
        title = find_benchmark(plan.dataset.benchmark).title
        err.print(f"{title} could not be downloaded, so this trial uses the bundled sample.", style="yellow")
    for notice in job.notices:
        err.print(notice, style="yellow")
    if job.trial:
        err.print(f"The real thing: memrepro run {plan.experiment} --profile openai --max-usd 50")


def warn_if_uncapped(profile: Profile, caps: Caps) -> None:
    if profile.paid and caps.max_usd is None and caps.tokens is None:
        err.print("There is no cap: add --max-usd or --token-budget.")


def confirm_spending(profile: Profile, roles: Iterable[Role], *, yes: bool, billed: bool = False) -> None:
    if unset := profile.missing_keys(roles):
        raise InputError(
            f"{', '.join(unset)} is not set",
            remedy="Export it, or put it in a .env file. `memrepro doctor` lists all that a run lacks.",
        )
    if yes or not (profile.paid or billed):
        return
    if not sys.stdin.isatty():
        raise InputError(
            "this spends money, and there is no terminal to ask in", remedy="Add --yes to go on."
        )
    typer.confirm("This spends money. Go on?", err=True, abort=True)


def _cases(job: Job) -> str:
    return job.cases[0].id if len(job.cases) == 1 else f"{len(job.cases)} cases"


def _downloads(missing: Missing) -> str:
    sizes = {"model weights": missing.file_bytes, "packages": missing.package_bytes}
    parts = [f"{size / 1e6:,.0f} MB of {name}" for name, size in sizes.items() if size]
    unsized = "the services' packages, once" if missing.services else "nothing more"
    return f"about {' and '.join(parts)}, once" if parts else unsized

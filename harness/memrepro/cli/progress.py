"""What a command that calls models says on stderr: its plan, the question before spending, and progress."""

import sys
from collections import Counter
from collections.abc import Iterable
from typing import Self

import typer
from rich import progress as bars

from memrepro.benchmarks.catalog import find_benchmark
from memrepro.cli.output import print_best_reachable
from memrepro.cli.terminal import err, printable
from memrepro.core.calls import Role, Stage
from memrepro.core.download import fetch
from memrepro.core.errors import InputError, RunStopped
from memrepro.core.tasks import interruptible
from memrepro.gateway.budget import Caps
from memrepro.gateway.profiles import Profile
from memrepro.gateway.tape import Tape
from memrepro.plan.job import Job
from memrepro.plan.protocol import require_prompts
from memrepro.run.downloads import Missing, find_missing
from memrepro.run.runner import execute
from memrepro.run.starts import forecast, runtime_to_resume
from memrepro.runtime.choice import choose_runtime

WARNINGS_SHOWN = 12
LOGGED_STEPS = 4
_LABEL = bars.TextColumn("{task.description}", markup=False)


class Bars:
    def __init__(self) -> None:
        columns = (_LABEL, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
        self._shown = err.is_terminal
        self._bars = bars.Progress(*columns, console=err, disable=not self._shown)
        self._tasks: dict[tuple[str, Stage], bars.TaskID] = {}
        self._totals: dict[tuple[str, Stage], int] = {}
        self._done: Counter[tuple[str, Stage]] = Counter()
        self._warnings = 0

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._bars.stop()
        if self._warnings > WARNINGS_SHOWN:
            err.print(f"... and {self._warnings - WARNINGS_SHOWN} more warnings.", style="yellow")

    def expect(self, arm: str, stage: Stage, total: int) -> None:
        self._totals[arm, stage] = total
        self._tasks[arm, stage] = self._bars.add_task(printable(f"{arm} {stage}"), total=total)

    def advance(self, arm: str, stage: Stage, steps: int = 1) -> None:
        total, before = self._totals[arm, stage], self._done[arm, stage]
        done = self._done[arm, stage] = before + steps
        if self._shown:
            self._bars.advance(self._tasks[arm, stage], steps)
        elif steps and done * LOGGED_STEPS // total > before * LOGGED_STEPS // total:
            err.print(f"{arm} {stage}: {done}/{total}")

    def warn(self, message: str) -> None:
        self._warnings += 1
        if self._warnings <= WARNINGS_SHOWN:
            err.print(message, style="yellow")

    def alarm(self, message: str) -> None:
        err.print(message, style="red")


def provide(missing: Missing) -> None:
    """Download and build what is missing."""
    columns = (_LABEL, bars.BarColumn(), bars.DownloadColumn(), bars.TimeRemainingColumn())
    if missing.files:
        with bars.Progress(*columns, console=err) as display:
            task = display.add_task("model weights", total=missing.file_bytes)
            for pinned in missing.files:
                fetch(pinned, lambda size: display.advance(task, size))
    for runtime, service in missing.services:
        err.print(f"{'Building the image of' if runtime.name == 'docker' else 'Installing'} {service.label}")
        with err.status(""):
            interruptible(runtime.prepare([service]))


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

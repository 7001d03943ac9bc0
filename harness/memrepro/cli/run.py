"""The commands that run systems: `run`, `estimate`, `check`, `replay` and `merge`."""

import os
import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memrepro.cli import options, terminal
from memrepro.cli.terminal import JsonFlag, err, out, print_json
from memrepro.core.errors import InputError, MemreproError

KEYLESS = "A keyless run tests the plumbing. It neither confirms nor refutes a published score."


def run(
    experiment: options.Experiment,
    arm: options.Arms = None,
    profile: options.Profile = None,
    protocol: options.Protocol = None,
    pins: options.Pins = None,
    data: options.Data = None,
    sample: options.Samples = None,
    count: options.Count = None,
    subset: options.Subset = None,
    full: options.Full = False,
    seed: options.Seed = None,
    runtime: options.Runtime = None,
    out: options.Out = None,
    until: Annotated[str | None, typer.Option(help="Stop after this stage: ingest, answer or judge.")] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Reuse no earlier work. It stays in the folder.")
    ] = False,
    base_url: options.BaseUrl = None,
    model: options.Model = None,
    judge_model: options.JudgeModel = None,
    embed_model: options.EmbedModel = None,
    concurrency: options.Concurrency = None,
    max_usd: options.MaxUsd = None,
    token_budget: options.TokenBudget = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the cases on this Dask scheduler's workers.")
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run the Ith of N parts, for `merge`.")
    ] = None,
    assignments: options.Assignments = None,
    yes: options.Yes = False,
    as_json: JsonFlag = False,
) -> None:
    """Run an experiment. The same command resumes it."""
    flags = dict(locals())
    from memrepro.cli.output import print_run
    from memrepro.cli.progress import launch, launch_on_cluster
    from memrepro.plan.job import make_job
    from memrepro.plan.settings import read_request
    from memrepro.run.result import has_reached, load_run
    from memrepro.run.shards import shard_of

    request = read_request(experiment, flags, assignments or ())
    job, settings = make_job(request), request.settings
    if settings.shard:
        job = shard_of(job, settings.shard, own_folder=bool(settings.out))
    if settings.cluster:
        stopped = launch_on_cluster(job, settings.cluster, settings.runtime, yes=yes)
    else:
        stopped = launch(job, settings.runtime, yes=yes)
    print_run(result := load_run(job.folder), job.folder, as_json=as_json, brief=job.trial)
    closing, folder = err if as_json else terminal.out, shlex.quote(str(job.folder))
    if job.plan.keyless:
        closing.print(KEYLESS)
    if job.billed:
        closing.print(f"To delete what it stored in hosted memories: memrepro clean {folder}")
    if stopped:
        raise stopped
    if result.status == "complete":
        closing.print(f"The evidence is in {folder}. To share it: memrepro export {folder} --to DIR")
    elif job.until and has_reached(job.folder, job.until):
        closing.print(f"Stopped after {job.until}, as asked. The work so far is in {folder}.")
    else:
        err.print(
            f"The run in {folder} is {result.status}. The same command retries what failed.", style="red"
        )
        if any(row.failure in ("filtered", "refused") for row in result.rows):
            err.print(
                "A few questions that fail like this a second time are set aside, and the run completes."
            )
        if job.judging and any(row.status == "unjudged" and row.judge_reply for row in result.rows):
            err.print("If the judge again gives no clear verdict, name another with --judge-model.")
        raise typer.Exit(1)


if TYPE_CHECKING:
    from memrepro.plan.job import Job
    from memrepro.run.estimate import Projection


def estimate(
    experiment: options.Experiment,
    arm: options.Arms = None,
    profile: options.Profile = None,
    protocol: options.Protocol = None,
    pins: options.Pins = None,
    data: options.Data = None,
    sample: options.Samples = None,
    count: options.Count = None,
    subset: options.Subset = None,
    full: Annotated[bool, typer.Option("--full", hidden=True)] = True,
    seed: options.Seed = None,
    runtime: options.Runtime = None,
    out: options.Out = None,
    pilot: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Ask the real model N questions, under a cap.")
    ] = None,
    base_url: options.BaseUrl = None,
    model: options.Model = None,
    judge_model: options.JudgeModel = None,
    embed_model: options.EmbedModel = None,
    concurrency: options.Concurrency = None,
    max_usd: options.MaxUsd = None,
    token_budget: options.TokenBudget = None,
    assignments: options.Assignments = None,
    yes: options.Yes = False,
    as_json: JsonFlag = False,
) -> None:
    """Project the tokens, dollars and hours of the run with these flags, from a slice of it."""
    flags = dict(locals())
    from memrepro.cli.progress import launch
    from memrepro.plan.job import make_job
    from memrepro.plan.settings import read_request
    from memrepro.run.estimate import Projector, slice_job
    from memrepro.run.result import ingest_seconds, load_run, load_tape
    from memrepro.systems.catalog import requirements_of

    request = read_request(experiment, flags, assignments or ())
    target = make_job(request)
    job = slice_job(request, target, pilot)
    if stopped := launch(job, request.settings.runtime, yes=yes):
        raise stopped
    measured = load_run(job.folder)
    if measured.status != "complete":
        raise MemreproError(f"the slice is {measured.status}", remedy="Mend what failed, and run this again.")
    projector = Projector(
        target, job.cases[0], measured, load_tape(job.folder), ingest_seconds(job.folder), rehearsed=not pilot
    )
    arms, assumptions = list(projector.arms()), list(projector.assumptions())
    if pilot and not any(requirements_of(spec).external for spec in target.plan.arms.values()):
        assumptions.append(f"Give the run --out {job.folder} to reuse what the pilot paid for.")
    if warning := _short_cap(target, arms):
        err.print(warning, style="yellow")
    published = _published_tokens(target)
    if as_json:
        rows = [{**each.model_dump(), "published_input_tokens": published.get(each.name)} for each in arms]
        print_json({"basis": "pilot" if pilot else "rehearsal", "arms": rows, "assumptions": assumptions})
    else:
        _print(target, arms, published, assumptions)


def _short_cap(job: "Job", arms: list["Projection"]) -> str | None:
    usd = sum(arm.usage.usd or 0 for arm in arms)
    tokens = sum(arm.usage.input_tokens + arm.usage.output_tokens for arm in arms)
    for flag, cap, projected in (
        ("--max-usd", job.caps.max_usd, usd),
        ("--token-budget", job.caps.tokens, tokens),
    ):
        if cap is not None and projected > cap:
            return f"warning: the projection is above {flag}, so the run would stop early."
    return None


def _published_tokens(job: "Job") -> dict[str, int]:
    """What the publisher reports for each arm's answers, scaled to this run's number of questions."""
    from memrepro.results.claims import load_claim

    questions = sum(len(case.items) for case in job.cases)
    return {
        name: round(score.input_tokens * questions / claim.questions)
        for claim in map(load_claim, job.plan.claims)
        for name, spec in job.plan.arms.items()
        if (score := claim.score_for(spec)) and score.input_tokens and claim.questions
    }


def _print(job: "Job", arms: list["Projection"], published: dict[str, int], assumptions: list[str]) -> None:
    from memrepro.cli.output import print_table, say
    from memrepro.core.calls import Usage, total_usage
    from memrepro.gateway.budget import price_of
    from memrepro.scoring.wording import dollars

    def cells(usage: Usage) -> list[str]:
        counts = (usage.calls, usage.input_tokens, usage.output_tokens)
        return [*(f"{number:,}" for number in counts), dollars(usage.usd)]

    say(
        f"{job.plan.experiment} on {job.profile.endpoints['answer'].spec.model}: "
        f"{arms[0].questions:,} questions an arm",
        "bold",
    )
    rows = [[arm.name, *cells(arm.usage), f"{arm.hours:.2f}"] for arm in arms]
    rows.append(
        ["all", *cells(total_usage(arm.usage for arm in arms)), f"{sum(arm.hours for arm in arms):.2f}"]
    )
    print_table(["Arm", "Calls", "Tokens in", "Tokens out", "Cost", "Hours"], rows)
    if published:
        answerer = job.profile.endpoints["answer"]
        rows = [
            [name, f"{tokens:,}", f"{tokens // arms[0].questions:,}", dollars(price_of(answerer, tokens, 0))]
            for name, tokens in published.items()
        ]
        print_table(["Arm", "Published tokens in", "A question", "At this model's price"], rows)
    say("\n  - ".join(["\nAssumptions:", *assumptions]))


STYLES = {"pass": "green", "fail": "red", "unsupported": "yellow"}


def check(
    system: Annotated[str, typer.Argument(help="A memory, an agent, AGENT+MEMORY, or EXPERIMENT:ARM.")],
    profile: options.Profile = None,
    pins: options.Pins = None,
    runtime: options.Runtime = None,
    base_url: options.BaseUrl = None,
    model: options.Model = None,
    embed_model: options.EmbedModel = None,
    max_usd: options.MaxUsd = None,
    token_budget: options.TokenBudget = None,
    assignments: options.Assignments = None,
    yes: options.Yes = False,
    as_json: JsonFlag = False,
) -> None:
    """Put a system through the conformance suite."""
    flags = dict(locals())
    if not (profile or base_url or os.environ.get("MEMREPRO_PROFILE") or os.environ.get("MEMREPRO_BASE_URL")):
        flags["profile"] = "rehearsal"
    from memrepro.benchmarks.loaders.locomo import SAMPLE
    from memrepro.cli.progress import Bars, confirm_spending, provide
    from memrepro.core.tasks import interruptible
    from memrepro.plan.job import make_job
    from memrepro.plan.settings import find_subject, read_request
    from memrepro.run.conformance import ConformanceCheck, Suite
    from memrepro.run.downloads import find_missing
    from memrepro.run.runner import open_bench
    from memrepro.run.snapshots import delete_namespaces
    from memrepro.runtime.choice import choose_runtime

    def show(found: ConformanceCheck) -> None:
        line = f"{found.result:<13}{found.name}" + (f": {found.detail}" if found.detail else "")
        (err if as_json else out).print(line, style=STYLES[found.result])

    async def examine() -> list[ConformanceCheck]:
        async with open_bench(job, chosen, Bars()) as bench:
            try:
                return await Suite(bench, arm, show).run()
            finally:
                await delete_namespaces(job.folder)

    experiment, arm = find_subject(system)
    with tempfile.TemporaryDirectory(prefix="memrepro-check-") as folder:
        # The suite has its own facts, and prompts that ask an agent to keep them.
        own = {"arm": [arm], "out": Path(folder), "data": SAMPLE, "protocol": "locomo-notes"}
        request = read_request(experiment, flags | own, assignments or ())
        job = make_job(request.without("dataset", "sample", "count", "subset", "reuse", "cluster"))
        confirm_spending(job.profile, job.plan.models, yes=yes, billed=job.billed)
        chosen = interruptible(choose_runtime(request.settings.runtime))
        provide(interruptible(find_missing(job, chosen)))
        checks = interruptible(examine())
    ok = all(found.result != "fail" for found in checks)
    if as_json:
        print_json({"ok": ok, "runtime": chosen.name, "checks": [found.model_dump() for found in checks]})
    raise typer.Exit(0 if ok else 1)


def replay(
    export: Annotated[Path, typer.Argument(help="An export made with --tape.")],
    data: options.Data = None,
    runtime: options.Runtime = None,
    plugin: Annotated[
        list[str] | None, typer.Option(metavar="NAME=DIR", help="A plugin that the run was supplied with.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Rerun an export through the real services, with its tape instead of a provider."""
    from memrepro.cli.output import print_arms, say
    from memrepro.cli.progress import launch
    from memrepro.gateway.tape import Tape
    from memrepro.plan.identity import differences
    from memrepro.results.verify import read_export
    from memrepro.run.replay import outcome_differences, replay_job, usage_differences
    from memrepro.run.result import load_run, load_tape
    from memrepro.scoring.wording import arms_json, some

    recorded = read_export(export)
    if recorded.tape is None or recorded.result.provenance is None:
        raise InputError("it has no tape", file=export, remedy="Export the run again with --tape.")
    plan = recorded.result.provenance.plan
    with tempfile.TemporaryDirectory(prefix="memrepro-replay-") as folder:
        plugins = {name: Path(path) for name, _, path in (pair.partition("=") for pair in plugin or ())}
        job = replay_job(recorded.result.provenance, data, Path(folder), plugins)
        for change in differences(plan.model_dump(mode="json"), job.plan.model_dump(mode="json")):
            say(f"Not as recorded: {change}", "yellow", err)
        stopped = launch(job, runtime or "auto", yes=True, tape=Tape(recorded.tape))
        result, tape = load_run(job.folder), load_tape(job.folder)
    found = [*outcome_differences(recorded.result, result), *usage_differences(recorded.tape, tape)]
    found = [stopped.cause] if stopped else found
    if as_json:
        print_json({"ok": not found, "differences": found, "arms": arms_json(result)})
    elif found:
        say(f"The replay differs from the export: {some(found, 5)}", "red")
    else:
        print_arms(result, brief=True)
        say(
            f"Identical answers, verdicts and usage, from {len(tape):,} taped replies and no provider.",
            "green",
        )
    raise typer.Exit(1 if found else 0)


def merge(
    runs: Annotated[list[Path], typer.Argument(help="The folders that `run --shard I/N` wrote.")],
    to: Annotated[Path, typer.Option("--to", "--out", help="A new or empty folder for the whole run.")],
    as_json: JsonFlag = False,
) -> None:
    """Put a run's shards together into one run."""
    from memrepro.cli.output import print_run
    from memrepro.core.outputs import require_vacant
    from memrepro.run import shards
    from memrepro.run.result import load_run

    require_vacant(to, runs)
    missing = shards.merge(runs, to)
    print_run(result := load_run(to), to, as_json=as_json)
    if missing:
        err.print(f"These shards were not given: {', '.join(map(str, missing))}.", style="red")
    if result.status != "complete":
        err.print(f"The run is {result.status}. Its command with --out {to} and no --shard does the rest.")
        raise typer.Exit(1)

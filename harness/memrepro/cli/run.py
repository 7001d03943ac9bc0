"""`memrepro run`."""

import shlex
from typing import Annotated

import typer

from memrepro.cli import options, terminal
from memrepro.cli.terminal import JsonFlag, err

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
    from memrepro.cli.launch import launch, launch_on_cluster
    from memrepro.cli.outcome import print_run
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

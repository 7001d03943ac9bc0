"""`memrepro estimate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from memrepro.cli import options
from memrepro.cli.terminal import JsonFlag, err, print_json
from memrepro.core.errors import MemreproError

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
    from memrepro.cli.launch import launch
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
    from memrepro.cli.tables import print_table, say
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

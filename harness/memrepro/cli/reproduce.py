"""`memrepro reproduce`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memrepro.cli import options
from memrepro.cli.terminal import JsonFlag, err, print_json
from memrepro.core.errors import InputError

if TYPE_CHECKING:
    from memrepro.results.reproduce import Reproduction


def reproduce(
    claim: Annotated[
        str | None,
        typer.Argument(
            help="A built-in claim (see `memrepro list`) or a .toml file.",
            autocompletion=options.completing("claim"),
        ),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Every claim that needs no key.")] = False,
    rankings: Annotated[
        list[Path] | None, typer.Option(help="A copy of the publisher's rankings, instead of downloading it.")
    ] = None,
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
    repeats: options.Repeats = None,
    runtime: options.Runtime = None,
    out: options.Out = None,
    until: options.Until = None,
    fresh: options.Fresh = False,
    base_url: options.BaseUrl = None,
    model: options.Model = None,
    judge_model: options.JudgeModel = None,
    embed_model: options.EmbedModel = None,
    concurrency: options.Concurrency = None,
    max_usd: options.MaxUsd = None,
    token_budget: options.TokenBudget = None,
    cluster: options.Cluster = None,
    shard: options.Shard = None,
    assignments: options.Assignments = None,
    yes: options.Yes = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a published claim's own set-up, and show published beside measured."""
    flags = dict(locals())
    from memrepro.cli.progress import Bars, approval
    from memrepro.results import reproduce as rerun
    from memrepro.results.claims import load_claim

    if every == bool(claim):
        remedy = f"These need no key: {', '.join(rerun.keyless_claims())}."
        raise InputError("name one claim, or give --all", remedy=remedy)
    claims = {name: load_claim(name) for name in ([claim] if claim else rerun.keyless_claims())}
    rerun.require_published(list(claims.values()), rankings or ())
    done = []
    for name, each in claims.items():
        settings = rerun.settings_for(
            name, flags | {"out": out / name if out and every else out}, assignments or ()
        )
        if cost := rerun.cost_of(each, settings):
            err.print(cost, style="yellow")
        with Bars() as progress:
            done.append(rerun.reproduce(each, settings, approval(yes=yes), progress, rankings or ()))
        if not as_json:
            _print(done[-1])
        if stopped := done[-1].stopped:
            err.print(f"error: {stopped}", style="red")
    if as_json:
        print_json(
            {"claims": [{"version": 1, **_as_json(each)} for each in done]} if every else _as_json(done[0])
        )
    raise typer.Exit(
        0 if all(each.assessment.conclusion in ("reproduced", "consistent") for each in done) else 1
    )


def _as_json(done: "Reproduction") -> dict[str, Any]:
    from memrepro.scoring.wording import arms_json

    assessment, provenance = done.assessment, done.result.provenance
    figure = ("label", "metric", "published", "measured", "chance", "questions")
    return {
        "claim": assessment.claim.id,
        "verdict": assessment.conclusion,
        "run": str(done.folder),
        "runtime": provenance and provenance.runtime,
        "counts": assessment.claim.counts,
        "figures": [
            {name: getattr(check, name) for name in figure} | {"verdict": check.conclusion}
            for check in assessment.checks
        ],
        "deviations": [deviation.text for deviation in assessment.deviations],
        "rankings": [vars(each) for each in done.rankings],
        "arms": arms_json(done.result),
    }


def _print(done: "Reproduction") -> None:
    from memrepro.cli.output import print_blocks, say
    from memrepro.report.claims import describe_claim
    from memrepro.scoring.summary import summarise
    from memrepro.scoring.wording import caveats

    summaries = summarise(done.result)
    say("")
    print_blocks(describe_claim(done.assessment, summaries))
    for each in done.rankings:
        if each.same is None:
            say(f"{each.arm}: the publisher's rankings could not be downloaded. Give a copy with --rankings.")
        else:
            say(f"{each.arm}: {each.same:,} of {each.questions:,} rankings equal the published ones.")
    for line in caveats(done.result, summaries):
        say(line)
    say(f"The run is in {shlex.quote(str(done.folder))}.")

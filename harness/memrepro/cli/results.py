"""The commands that read results: `export`, `audit`, `compare` and `report`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memrepro.cli import options
from memrepro.cli.terminal import JsonFlag, err, out, print_json
from memrepro.core.errors import InputError


def export(
    run: Annotated[Path, typer.Argument(help="A complete run's folder.")],
    to: Annotated[Path, typer.Option(help="A new or empty folder.")],
    tape: Annotated[bool, typer.Option("--tape", help="Add every model reply, for `replay`.")] = False,
    judge_replies: Annotated[
        bool, typer.Option("--judge-replies", help="Add the judge's raw replies, for `audit` to parse again.")
    ] = False,
    answers: Annotated[
        bool, typer.Option("--answers", help="Add the answers about your own data. A tape holds them too.")
    ] = False,
    start: Annotated[
        int | None, typer.Option(metavar="N", help="The result of the folder's Nth start, not of its last.")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add what `calibrate --to` found of the run's judge.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="The run's dataset, if it has moved. Text in it is not private.")
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Text that looks private but may be published.")
    ] = None,
    submission: Annotated[
        bool, typer.Option("--submission", help="Write the leaderboard's file for each arm instead.")
    ] = False,
    trec: Annotated[
        bool, typer.Option("--trec", help="Write rankings and gold evidence as TREC files instead.")
    ] = False,
    eee: Annotated[
        str | None,
        typer.Option(
            metavar="ORGANISATION", help="Write Every Eval Ever's records instead, from that source."
        ),
    ] = None,
) -> None:
    """Write a folder from which anybody can recompute a run's scores."""
    from memrepro.core.outputs import is_run
    from memrepro.pipeline.result import last_complete_start, load_run, read_tape
    from memrepro.results.export import Public, export_eee, export_submissions, export_trec, is_own_data
    from memrepro.results.export import export as write_export
    from memrepro.results.judged import rejudged_file
    from memrepro.results.load import find_dataset

    if not is_run(run) or rejudged_file(run):
        raise InputError("not a run's folder", file=run, remedy="Name the folder that `memrepro run` wrote.")
    result = load_run(run, start)
    if result.status != "complete" and (earlier := last_complete_start(run)):
        err.print(f"The folder also holds a complete result, which --start {earlier} exports.")
    if submission + trec + (eee is not None) > 1:
        raise InputError("--submission, --trec and --eee each write another format", remedy="Give one.")
    if submission or trec or eee is not None:
        if tape or judge_replies or calibration:
            err.print(
                "warning: only an export holds a tape, judges' replies or a calibration.", style="yellow"
            )
        dataset = find_dataset(result, run, data)
        write = export_trec if trec else export_submissions
        names = (
            write(result, to, dataset)
            if eee is None
            else export_eee(result, to, eee, Public(dataset, allow or ()))
        )
        out.print(f"Wrote {', '.join(names)} in {to}")
        return
    seal = write_export(
        result,
        to,
        tape=read_tape(run, start) if tape else None,
        judge_replies=judge_replies,
        answers=answers,
        calibration=calibration,
        public=Public(
            find_dataset(result, run, data) if data else lambda: find_dataset(result, run), allow or ()
        ),
    )
    for included, what in ((tape, "the tape's replies"), (judge_replies, "the judge's replies")):
        if included:
            warning = f"warning: {what} can quote the dataset. Check its licence before you share them."
            err.print(warning, style="yellow")
    if is_own_data(result) and any(row.answer for row in result.rows):
        shared = "warning: an answer can repeat your data word for word. Read rows.jsonl before you share it."
        kept = "The answers are left out, since they can repeat your data. --answers adds them."
        err.print(shared if answers or tape else kept, style="yellow")
    if result.provenance and result.provenance.dirty:
        err.print("warning: the run was made from a checkout with uncommitted changes.", style="yellow")
    out.print(f"Exported {len(result.rows):,} rows to {to}\nSeal: {seal}")


if TYPE_CHECKING:
    from memrepro.results.audit import Audit, AuditedResult


def audit(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="[LABEL=]PATH...",
            help="Exports, runs, any project's result files, or a .toml list of them.",
        ),
    ],
    data: Annotated[
        Path | None, typer.Option(help="The dataset, to recompute F1. A cached copy is used unasked.")
    ] = None,
    claimed: options.Claimed = None,
    pairs: options.Pairs = None,
    errata: options.ErrataFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Check results and recompute every score, offline."""
    from memrepro.benchmarks.errata import named_errata
    from memrepro.results.audit import audit_all, readable
    from memrepro.results.inputs import read_inputs

    inputs = read_inputs(paths, pairs, claimed)
    outcomes = audit_all(inputs, data, named_errata(errata))
    first, *others = outcomes.values()
    if others:
        _show_all(outcomes, readable(inputs, outcomes), as_json=as_json)
    elif as_json:
        print_json(_as_json(first))
    else:
        _print(first)
    raise typer.Exit(0 if all(outcome.ok for outcome in outcomes.values()) else 1)


def _show_all(outcomes: "dict[str, Audit]", results: "list[AuditedResult]", *, as_json: bool) -> None:
    from memrepro.cli.output import print_blocks, print_findings, say
    from memrepro.report.standings import standings, standings_json
    from memrepro.scoring.wording import arms_json

    failed = [label for label, outcome in outcomes.items() if not outcome.ok]
    findings = [
        finding.model_copy(update={"message": f"{label}: {finding.message}"})
        for label, outcome in outcomes.items()
        for finding in outcome.findings
    ]
    if as_json:
        arms = [
            arm | {"name": each.arm_name(arm["name"])} for each in results for arm in arms_json(each.result)
        ]
        listed = [finding.model_dump() for finding in findings]
        print_json({"ok": not failed, "arms": arms, "findings": listed, "table": standings_json(results)})
        return
    print_blocks(standings(results))
    say("")
    for label, outcome in outcomes.items():
        if outcome.inferred or outcome.seal:
            say(f"{label}: {_read_as(outcome) if outcome.inferred else f'seal {outcome.seal}'}")
    print_findings(findings)
    if failed:
        say(f"Audit failed: {', '.join(failed)}.", "bold red")
    else:
        say(f"All {len(outcomes)} audits passed.", "bold green")


def _read_as(outcome: "Audit") -> str:
    return ", ".join(f"{role}={'+'.join(fields)}" for role, fields in outcome.inferred.items())


def _as_json(outcome: "Audit") -> dict[str, Any]:
    from memrepro.benchmarks.errata import without_errata
    from memrepro.report.requirements import requirements_json
    from memrepro.scoring.wording import arms_json

    body: dict[str, Any] = {
        "ok": outcome.ok,
        "arms": arms_json(outcome.result) if outcome.result else [],
        "findings": [finding.model_dump(mode="json") for finding in outcome.findings],
    }
    if outcome.result:
        body |= requirements_json(outcome.result)
    if outcome.inferred:
        body["inferred"] = outcome.inferred
    if outcome.result and (errata := outcome.errata):
        body["without_errata"] = {
            "credit": errata.credit,
            "arms": arms_json(without_errata(outcome.result, errata)),
        }
    if outcome.calibration:
        body["calibration"] = outcome.calibration.model_dump(mode="json")
    if outcome.rejudged:
        body["rejudged"] = outcome.rejudged.summary()
    return body


def _print(outcome: "Audit") -> None:
    from memrepro.cli.output import print_arms, print_blocks, print_claims, print_findings, say
    from memrepro.report import judges, tables

    if outcome.result:
        print_arms(outcome.result)
        for blocks in filter(None, (tables.errata(outcome.result, outcome.errata), judges.found_by(outcome))):
            say("")
            print_blocks(blocks)
        if outcome.ok:
            print_claims(outcome.result, outcome.assessments)
        say("")
    if outcome.inferred:
        say(f"Read as: {_read_as(outcome)}. Correct any with --map.\n")
    print_findings(outcome.findings)
    if not outcome.ok:
        say("Audit failed.", "bold red")
        return
    if outcome.inferred:
        say("This is a recount of what the file stores: no answer was judged again.")
    elif outcome.rejudged:
        say("Each verdict was held against the judge's reply. F1 was taken as stored.")
    elif outcome.result and any(row.ranking for row in outcome.result.rows):
        ranks = (
            "The gold was placed in each ranking again."
            if outcome.dataset
            else "Give --data to check the ranks."
        )
        say(f"Every figure was recomputed from the gold's ranks. {ranks}")
    elif outcome.dataset and outcome.result and all(row.answer is None for row in outcome.result.rows):
        say("Categories and evidence totals were recomputed. It holds no answers, so F1 was taken as stored.")
    elif outcome.dataset:
        say(f"F1, categories and evidence totals were recomputed from {outcome.dataset.info.label}.")
    else:
        say("Each row's F1 was taken as stored. Give --data to recompute it.")
    say("Audit passed." + (f" Seal: {outcome.seal}" if outcome.seal else ""), "bold green")


def compare(
    a: Annotated[Path, typer.Argument(metavar="[LABEL=]A[:ARM]", help="Anything that `audit` reads.")],
    b: Annotated[
        Path, typer.Argument(metavar="[LABEL=]B[:ARM]", help="Another. Repeat A to compare its own arms.")
    ],
    metric: options.Metric = None,
    fail_if_worse: Annotated[
        bool, typer.Option("--fail-if-worse", help="Exit 1 if B scores less than A.")
    ] = False,
    margin: Annotated[
        float | None,
        typer.Option(min=0, max=100, metavar="POINTS", help="The fall that --fail-if-worse allows."),
    ] = None,
    data: options.KnownData = None,
    pairs: options.Pairs = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare two results, question by question."""
    from memrepro.cli.output import print_comparison, say
    from memrepro.results.compare import compare_paths
    from memrepro.results.consistency import errors_in
    from memrepro.results.gate import regressions

    if margin is not None and not (fail_if_worse and math.isfinite(margin)):
        raise InputError(
            "it is a number of points, for --fail-if-worse", place="--margin", remedy="Give both."
        )
    found = compare_paths([a, b], pairs, data, metric)
    failures = regressions(found, margin or 0) if fail_if_worse else []
    if as_json:
        sides = {letter.lower(): name for letter, (name, _) in found.sides.items()}
        more = {"sides": sides, "findings": [each.model_dump() for each in found.findings]}
        print_json(found.comparison.model_dump(mode="json") | more | {"regressions": failures})
    else:
        print_comparison(found, brief=not metric)
    for reason in failures:
        say(f"Failed: {reason}.", "bold red", err)
    raise typer.Exit(0 if found.comparison.comparable and not (errors_in(found.findings) or failures) else 1)


def report(
    paths: Annotated[
        list[Path], typer.Argument(metavar="[LABEL=]PATH...", help="Anything that `audit` reads.")
    ],
    to: Annotated[Path, typer.Option(help="A file that ends in .html, .md, .tex, .svg or .csv.")],
    table: Annotated[
        bool, typer.Option("--table", help="In a .md file, only the table of arms by category.")
    ] = False,
    metric: options.Metric = None,
    charts: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each chart there, as an SVG file.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="The dataset, to show questions and golds. That is not shareable.")
    ] = None,
    claimed: options.Claimed = None,
    pairs: options.Pairs = None,
    errata: options.ErrataFlag = None,
) -> None:
    """Write a report on one or more results."""
    from memrepro.benchmarks.errata import named_errata
    from memrepro.cli.output import say
    from memrepro.report.document import Wishes, require_target, write_report
    from memrepro.results.inputs import read_inputs

    inputs, wishes = read_inputs(paths, pairs, claimed), Wishes(metric, table, charts)
    require_target(to, paths, data, Path(errata) if errata else None)  # before the errata are downloaded
    subjects = write_report(inputs, to, data, named_errata(errata), wishes)
    failed = [subject.label for subject in subjects if not subject.audit.ok]
    say(f"Wrote {to}" + (f", and its charts in {charts}" if charts else ""))
    if data and to.suffix.lower() in (".html", ".csv"):
        say("warning: it holds the dataset's text, so it is not shareable.", "yellow", err)
    if failed:
        say(f"error: the audit of {', '.join(failed)} failed. `memrepro audit` says why.", "red", err)
        raise typer.Exit(1)

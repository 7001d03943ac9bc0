"""`memrepro audit`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memrepro.cli import inputs
from memrepro.cli.terminal import JsonFlag, print_json

if TYPE_CHECKING:
    from memrepro.results.audit import Audit


def audit(
    path: Annotated[
        Path, typer.Argument(help="An export, a run, or any project's JSON, JSONL or CSV file or folder.")
    ],
    data: Annotated[
        Path | None, typer.Option(help="The dataset, to recompute F1. A cached copy is used unasked.")
    ] = None,
    claimed: inputs.Claimed = None,
    pairs: inputs.Pairs = None,
    errata: inputs.ErrataFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Check a result and recompute every score, offline."""
    from memrepro.results.audit import Percentage
    from memrepro.results.audit import audit as run_audit

    outcome = run_audit(
        path,
        data,
        claimed=None if claimed is None else Percentage.parse(claimed),
        mapping=inputs.mappings(pairs, [path])[path],
        errata=inputs.errata_from(errata),
    )
    if as_json:
        print_json(_as_json(outcome))
    else:
        _print(outcome)
    raise typer.Exit(0 if outcome.ok else 1)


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
    from memrepro.cli.tables import print_arms, print_blocks, print_findings, say
    from memrepro.report import judges, tables

    if outcome.result:
        print_arms(outcome.result)
        for blocks in filter(None, (tables.errata(outcome.result, outcome.errata), judges.found_by(outcome))):
            say("")
            print_blocks(blocks)
        say("")
    if outcome.inferred:
        read = (f"{role}={'+'.join(fields)}" for role, fields in outcome.inferred.items())
        say(f"Read as: {', '.join(read)}. Correct any with --map.\n")
    print_findings(outcome.findings)
    if not outcome.ok:
        say("Audit failed.", "bold red")
        return
    if outcome.inferred:
        say("This is a recount of what the file stores: no answer was judged again.")
    elif outcome.rejudged:
        say("Each verdict was held against the judge's reply. F1 was taken as stored.")
    elif outcome.dataset and outcome.result and all(row.answer is None for row in outcome.result.rows):
        say("Categories and evidence totals were recomputed. It holds no answers, so F1 was taken as stored.")
    elif outcome.dataset:
        say(f"F1, categories and evidence totals were recomputed from {outcome.dataset.info.label}.")
    else:
        say("Each row's F1 was taken as stored. Give --data to recompute it.")
    say("Audit passed." + (f" Seal: {outcome.seal}" if outcome.seal else ""), "bold green")

"""`memrepro compare`"""

from pathlib import Path
from typing import Annotated

import typer

from memrepro.cli import inputs
from memrepro.cli.terminal import JsonFlag, print_json


def compare(
    a: Annotated[Path, typer.Argument(help="Anything that `audit` reads.")],
    b: Annotated[Path, typer.Argument(help="Another. Repeat A to compare its own arms.")],
    data: inputs.Data = None,
    pairs: inputs.Pairs = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare two results, question by question."""
    from memrepro.cli.tables import print_blocks, print_findings, say
    from memrepro.report.comparison import describe
    from memrepro.results.compare import compare as compare_results
    from memrepro.results.compare import compare_arms, open_sides
    from memrepro.scoring.wording import headline

    fields = inputs.mappings(pairs, [a, b])
    paths = [a] if a.resolve() == b.resolve() else [a, b]
    sides = open_sides(paths, data, fields)
    labelled = list(zip(["A: ", "B: "] if sides[1:] else [""], sides, strict=True))
    comparison = compare_results(*sides) if sides[1:] else compare_arms(sides[0].result)
    findings = [
        finding.model_copy(update={"message": label + finding.message})
        for label, side in labelled
        for finding in side.findings
    ]
    if as_json:
        print_json(
            comparison.model_dump(mode="json") | {"findings": [each.model_dump() for each in findings]}
        )
    else:
        say("\n".join(label + headline(side.result) for label, side in labelled), "bold")
        print_blocks(describe(comparison))
        print_findings(findings)
    raise typer.Exit(0 if comparison.comparable else 1)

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
    from memrepro.evidence.compare import compare as compare_results
    from memrepro.evidence.compare import compare_arms
    from memrepro.evidence.load import load_with_findings
    from memrepro.report.comparison import describe
    from memrepro.scoring.wording import headline

    fields = inputs.mappings(pairs, [a, b])
    paths = [a] if a.resolve() == b.resolve() else [a, b]
    results, found = zip(*(load_with_findings(path, data, fields[path]) for path in paths), strict=True)
    sides = ["A: ", "B: "] if results[1:] else [""]
    comparison = compare_results(*results) if results[1:] else compare_arms(*results)
    findings = [
        finding.model_copy(update={"message": side + finding.message})
        for side, its in zip(sides, found, strict=True)
        for finding in its
    ]
    if as_json:
        print_json(
            comparison.model_dump(mode="json") | {"findings": [each.model_dump() for each in findings]}
        )
    else:
        say("\n".join(side + headline(result) for side, result in zip(sides, results, strict=True)), "bold")
        print_blocks(describe(comparison))
        print_findings(findings)
    raise typer.Exit(0 if comparison.comparable else 1)

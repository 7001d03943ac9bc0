"""`memrepro report`"""

from pathlib import Path
from typing import Annotated

import typer

from memrepro.cli import inputs
from memrepro.cli.terminal import err
from memrepro.core.errors import InputError


def report(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Anything that `audit` reads.")],
    to: Annotated[Path, typer.Option(help="A file that ends in .html, .md or .csv.")],
    data: Annotated[
        Path | None, typer.Option(help="The dataset, to show questions and golds. That is not shareable.")
    ] = None,
    claimed: inputs.Claimed = None,
    pairs: inputs.Pairs = None,
    errata: inputs.ErrataFlag = None,
) -> None:
    """Write a report on one or more results."""
    from memrepro.cli.tables import say
    from memrepro.report.document import require_target, write_report
    from memrepro.results.audit import Percentage

    if claimed and paths[1:]:
        raise InputError("--claimed is for one result", remedy="Report on that result alone.")
    require_target(to, paths, data, Path(errata) if errata else None)  # before the errata are downloaded
    claim = None if claimed is None else Percentage.parse(claimed)
    subjects = write_report(paths, to, data, inputs.mappings(pairs, paths), inputs.errata_from(errata), claim)
    failed = [subject.label for subject in subjects if not subject.audit.ok]
    say(f"Wrote {to}")
    if data and to.suffix.lower() != ".md":
        say("warning: it holds the dataset's text, so it is not shareable.", "yellow", err)
    if failed:
        say(f"error: the audit of {', '.join(failed)} failed. `memrepro audit` says why.", "red", err)
        raise typer.Exit(1)

"""`memrepro export`"""

from pathlib import Path
from typing import Annotated

import typer

from memrepro.cli.terminal import err, out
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
) -> None:
    """Write evidence from which anybody can recompute a run's scores."""
    from memrepro.results.export import Public, export_submissions, is_own_data
    from memrepro.results.export import export as write_export
    from memrepro.results.judged import rejudged_file
    from memrepro.results.load import find_dataset
    from memrepro.run.result import is_run, last_complete_start, load_run, read_tape

    if not is_run(run) or rejudged_file(run):
        raise InputError("not a run's folder", file=run, remedy="Name the folder that `memrepro run` wrote.")
    result = load_run(run, start)
    if result.status != "complete" and (earlier := last_complete_start(run)):
        err.print(f"The folder also holds a complete result, which --start {earlier} exports.")
    if submission:
        names = export_submissions(result, to, find_dataset(result, run, data))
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
    if is_own_data(result):
        shared = "warning: an answer can repeat your data word for word. Read rows.jsonl before you share it."
        kept = "The answers are left out, since they can repeat your data. --answers adds them."
        err.print(shared if answers or tape else kept, style="yellow")
    if result.provenance and result.provenance.dirty:
        err.print("warning: the run was made from a checkout with uncommitted changes.", style="yellow")
    out.print(f"Exported {len(result.rows):,} rows to {to}\nSeal: {seal}")

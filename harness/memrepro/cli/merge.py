"""`memrepro merge`."""

from pathlib import Path
from typing import Annotated

import typer

from memrepro.cli.terminal import JsonFlag, err


def merge(
    runs: Annotated[list[Path], typer.Argument(help="The folders that `run --shard I/N` wrote.")],
    to: Annotated[Path, typer.Option("--to", "--out", help="A new or empty folder for the whole run.")],
    as_json: JsonFlag = False,
) -> None:
    """Put a run's shards together into one run."""
    from memrepro.cli.outcome import print_run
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

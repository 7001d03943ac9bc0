"""`memrepro replay`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from memrepro.cli import options
from memrepro.cli.terminal import JsonFlag, err, print_json
from memrepro.core.errors import InputError


def replay(
    export: Annotated[Path, typer.Argument(help="An export made with --tape.")],
    data: options.Data = None,
    runtime: options.Runtime = None,
    plugin: Annotated[
        list[str] | None, typer.Option(metavar="NAME=DIR", help="A plugin that the run was supplied with.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Rerun an export through the real services, with its tape instead of a provider."""
    from memrepro.cli.launch import launch
    from memrepro.cli.tables import print_arms, say
    from memrepro.gateway.tape import Tape
    from memrepro.plan.identity import differences
    from memrepro.results.verify import read_export
    from memrepro.run.replay import outcome_differences, replay_job, usage_differences
    from memrepro.run.result import load_run, load_tape
    from memrepro.scoring.wording import arms_json, some

    recorded = read_export(export)
    if recorded.tape is None or recorded.result.provenance is None:
        raise InputError("it has no tape", file=export, remedy="Export the run again with --tape.")
    plan = recorded.result.provenance.plan
    with tempfile.TemporaryDirectory(prefix="memrepro-replay-") as folder:
        plugins = {name: Path(path) for name, _, path in (pair.partition("=") for pair in plugin or ())}
        job = replay_job(recorded.result.provenance, data, Path(folder), plugins)
        for change in differences(plan.model_dump(mode="json"), job.plan.model_dump(mode="json")):
            say(f"Not as recorded: {change}", "yellow", err)
        stopped = launch(job, runtime or "auto", yes=True, tape=Tape(recorded.tape))
        result, tape = load_run(job.folder), load_tape(job.folder)
    found = [*outcome_differences(recorded.result, result), *usage_differences(recorded.tape, tape)]
    found = [stopped.cause] if stopped else found
    if as_json:
        print_json({"ok": not found, "differences": found, "arms": arms_json(result)})
    elif found:
        say(f"The replay differs from the export: {some(found, 5)}", "red")
    else:
        print_arms(result, brief=True)
        say(
            f"Identical answers, verdicts and usage, from {len(tape):,} taped replies and no provider.",
            "green",
        )
    raise typer.Exit(1 if found else 0)

"""`memrepro calibrate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from memrepro.cli import inputs, options
from memrepro.cli.terminal import JsonFlag, err, print_json


def calibrate(
    labelled: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="Results or labelled files, whose verdicts are the reference."),
    ] = None,
    wrong: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Answers that are all meant to be wrong. Repeatable.")
    ] = None,
    no_decoys: Annotated[bool, Option("--no-decoys", help="Judge only the files that are named.")] = False,
    judges: Annotated[
        list[str] | None,
        Option(
            "--judge",
            "--judge-model",
            metavar="MODEL[@HOST]",
            help="Instead of the profile's judge. Repeatable.",
        ),
    ] = None,
    profile: options.Profile = None,
    base_url: options.BaseUrl = None,
    protocol: options.Protocol = None,
    data: options.Data = None,
    pairs: inputs.Pairs = None,
    count: Annotated[
        int | None, Option(min=1, help="Judge a seeded sample of this many from each set.")
    ] = None,
    seed: Annotated[int, Option(help="Seed of the decoys, and of the sample that --count draws.")] = 0,
    out: Annotated[Path, Option(help="Where verdicts are kept, to resume.")] = Path("runs/calibration"),
    to: Annotated[Path | None, Option(help="Write the record, for `export --calibration`.")] = None,
    concurrency: options.Concurrency = None,
    max_usd: options.MaxUsd = None,
    token_budget: options.TokenBudget = None,
    assignments: options.Assignments = None,
    yes: options.Yes = False,
    as_json: JsonFlag = False,
) -> None:
    """Measure how often judges accept wrong answers. The same command resumes."""
    flags = dict(locals())
    from memrepro.cli.hearing import choose_panel, conclude, hear
    from memrepro.cli.tables import print_blocks, say
    from memrepro.core.outputs import replace_file, require_apart, require_file, require_folder
    from memrepro.judges.calibrate import CALIBRATION, Sources, set_exam
    from memrepro.report.judges import calibration
    from memrepro.results.load import is_foreign

    paths = [*(labelled or ()), *(wrong or ())]
    require_folder(out, "judge", paths)
    if to:
        require_file(to, CALIBRATION, [*filter(is_foreign, paths), data])
        require_apart(to, out)
    panel = choose_panel(flags, judges or (), out)
    sources = Sources(labelled or (), wrong or (), inputs.mappings(pairs, paths), data, not no_decoys)
    exam = set_exam(sources, panel.protocol, count, seed)
    rulings, stopped = hear(panel, exam.tasks, yes=yes)
    record = exam.mark(rulings)
    if as_json:
        print_json(record.model_dump(mode="json"))
    else:
        print_blocks(calibration(record))
    if to:
        replace_file(to, record.model_dump_json(indent=2) + "\n")
        say(f"Wrote {to}", console=err)
    conclude(stopped, complete=not record.unjudged)

"""`memrepro rejudge`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from memrepro.cli import inputs, options
from memrepro.cli.terminal import JsonFlag, err, print_json


def rejudge(
    path: Annotated[Path, Argument(help="Anything that `audit` reads.")],
    out: Annotated[Path, Option(help="A folder for the new result and its ledger.")],
    judge: Annotated[
        str | None,
        Option("--judge", "--judge-model", metavar="MODEL[@HOST]", help="Instead of the profile's judge."),
    ] = None,
    profile: options.Profile = None,
    base_url: options.BaseUrl = None,
    protocol: options.Protocol = None,
    data: inputs.Data = None,
    pairs: inputs.Pairs = None,
    concurrency: options.Concurrency = None,
    max_usd: options.MaxUsd = None,
    token_budget: options.TokenBudget = None,
    assignments: options.Assignments = None,
    yes: options.Yes = False,
    as_json: JsonFlag = False,
) -> None:
    """Judge a result's answers again, so that it can be compared. The same command resumes."""
    flags = dict(locals())
    from memrepro.cli.hearing import choose_panel, conclude, hear
    from memrepro.cli.tables import print_arms, print_blocks, print_findings, say
    from memrepro.core.outputs import require_file, require_folder
    from memrepro.judges.rejudge import Rejudging, open_judgeable
    from memrepro.report.judges import rejudging
    from memrepro.results.judged import FILE_NAME, REJUDGED, write_rejudged
    from memrepro.scoring.wording import arms_json

    require_folder(out, "judge", [path])
    require_file(out / FILE_NAME, REJUDGED, [path], "--out")
    panel = choose_panel(flags, [judge] if judge else [], out)
    rehearing = Rejudging(open_judgeable(path, data, inputs.mappings(pairs, [path])[path]), panel.protocol)
    [rulings], stopped = hear(panel, rehearing.tasks, yes=yes)
    record = rehearing.record(rulings)
    write_rejudged(record, panel.folder)
    if as_json:
        arms = arms_json(record.result)
        facts = {"out": str(panel.folder), "status": record.result.status, "arms": arms}
        print_json(facts | record.summary() | record.model_dump(mode="json", include={"findings"}))
    else:
        print_arms(record.result)
        say("")
        print_blocks(rejudging(record))
        print_findings(record.findings)
    say(f"`audit`, `compare` and `report` open {panel.folder}.", console=err)
    conclude(stopped, complete=record.result.status == "complete")

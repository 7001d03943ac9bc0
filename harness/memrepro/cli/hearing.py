"""What `calibrate` and `rejudge` share: choosing judges, asking before spending, and judging."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from memrepro.cli.output import say
from memrepro.cli.progress import Bars, confirm_spending, warn_if_uncapped
from memrepro.cli.terminal import err
from memrepro.core.errors import RunStopped
from memrepro.core.tasks import interruptible
from memrepro.gateway.profiles import Profile
from memrepro.judges.runner import JudgeInput, JudgeSet, Verdicts, make_panel
from memrepro.plan.settings import read_model_request
from memrepro.report.judges import spending
from memrepro.scoring.judge import judge_name
from memrepro.scoring.wording import count

_MODEL_FLAGS = ("profile", "protocol", "base_url", "concurrency", "max_usd", "token_budget")


def choose_panel(flags: Mapping[str, Any], judges: Sequence[str], folder: Path) -> JudgeSet:
    return make_panel(read_model_request(flags, _MODEL_FLAGS), judges, folder)


def hear(
    panel: JudgeSet, tasks: Sequence[JudgeInput], *, yes: bool
) -> tuple[list[Verdicts], RunStopped | None]:
    waiting = [len(rulings.waiting(tasks)) for rulings in panel.rulings()]
    for judge, calls in zip(panel.judges, waiting, strict=True):
        say(
            f"{judge_name(judge.spec)}: {count(calls, 'call')} to make, under {panel.protocol.id}",
            console=err,
        )
    if any(waiting):
        # The judges differ only in model and host, so one speaks for the key and the bill of all.
        profile = Profile(panel.profile, {"judge": panel.judges[0]})
        warn_if_uncapped(profile, panel.caps)
        confirm_spending(profile, ["judge"], yes=yes)
    with Bars() as progress:
        stopped = interruptible(panel.sit(tasks, progress))
    heard = panel.rulings()
    for rulings in heard:
        say(f"{judge_name(rulings.judge)}: {spending(rulings.usage)} so far in {panel.folder}", console=err)
        for note in rulings.notes:
            say(f"{judge_name(rulings.judge)}: {note.message}", "yellow", err)
    return heard, stopped


def conclude(stopped: RunStopped | None, *, complete: bool) -> None:
    if stopped:
        raise stopped
    if not complete:
        err.print("Some answers have no verdict. The same command retries those that it can.", style="red")
        raise typer.Exit(1)

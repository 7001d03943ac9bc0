"""Progress on stderr: bars in a terminal, a line now and then in a log."""

from collections import Counter
from typing import Self

from rich import progress as bars

from memrepro.cli.signals import interruptible
from memrepro.cli.terminal import err, printable
from memrepro.core.calls import Stage
from memrepro.core.download import fetch
from memrepro.run.downloads import Missing

WARNINGS_SHOWN = 12
LOGGED_STEPS = 4
_LABEL = bars.TextColumn("{task.description}", markup=False)


class Bars:
    def __init__(self) -> None:
        columns = (_LABEL, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
        self._shown = err.is_terminal
        self._bars = bars.Progress(*columns, console=err, disable=not self._shown)
        self._tasks: dict[tuple[str, Stage], bars.TaskID] = {}
        self._totals: dict[tuple[str, Stage], int] = {}
        self._done: Counter[tuple[str, Stage]] = Counter()
        self._warnings = 0

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._bars.stop()
        if self._warnings > WARNINGS_SHOWN:
            err.print(f"... and {self._warnings - WARNINGS_SHOWN} more warnings.", style="yellow")

    def expect(self, arm: str, stage: Stage, total: int) -> None:
        self._totals[arm, stage] = total
        self._tasks[arm, stage] = self._bars.add_task(printable(f"{arm} {stage}"), total=total)

    def advance(self, arm: str, stage: Stage, steps: int = 1) -> None:
        total, before = self._totals[arm, stage], self._done[arm, stage]
        done = self._done[arm, stage] = before + steps
        if self._shown:
            self._bars.advance(self._tasks[arm, stage], steps)
        elif steps and done * LOGGED_STEPS // total > before * LOGGED_STEPS // total:
            err.print(f"{arm} {stage}: {done}/{total}")

    def warn(self, message: str) -> None:
        self._warnings += 1
        if self._warnings <= WARNINGS_SHOWN:
            err.print(message, style="yellow")

    def alarm(self, message: str) -> None:
        err.print(message, style="red")


def provide(missing: Missing) -> None:
    """Download and build what is missing."""
    columns = (_LABEL, bars.BarColumn(), bars.DownloadColumn(), bars.TimeRemainingColumn())
    if missing.files:
        with bars.Progress(*columns, console=err) as display:
            task = display.add_task("model weights", total=missing.file_bytes)
            for pinned in missing.files:
                fetch(pinned, lambda size: display.advance(task, size))
    for runtime, service in missing.services:
        err.print(f"{'Building the image of' if runtime.name == 'docker' else 'Installing'} {service.label}")
        with err.status(""):
            interruptible(runtime.prepare([service]))

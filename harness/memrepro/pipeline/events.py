"""What a run tells as it goes: progress to whoever watches, and one stream of events to `log.jsonl`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor

from memrepro.core.calls import Origin
from memrepro.core.outputs import LOG

Log = FilteringBoundLogger


class Progress:
    """Whoever watches a run. This one shows nothing."""

    def expect(self, subject: str, stage: str, total: int) -> None:
        pass

    def advance(self, subject: str, stage: str, steps: int = 1) -> None:
        pass

    def show(self, level: str, message: str) -> None:
        """A `warning` is about one question, so there may be too many to show."""


@contextmanager
def open_log(folder: Path, progress: Progress) -> Iterator[Log]:
    """An event's `message` can quote the dataset or a service, so it is shown and never written."""

    def show(_: object, level: str, event: EventDict) -> EventDict:
        if message := event.pop("message", None):
            progress.show(level, message)
        return event

    stamp = structlog.processors.TimeStamper(fmt="iso", key="time")
    with (folder / LOG).open("a", encoding="utf-8") as file:
        processors = (show, structlog.processors.add_log_level, stamp, structlog.processors.JSONRenderer())
        yield new_log(structlog.WriteLogger(file), *processors)


def new_log(sink: object, *processors: Processor) -> Log:
    """It takes nothing from structlog's global configuration, which a plugin may have set."""
    log: Log = structlog.make_filtering_bound_logger("info")(sink, processors, {})  # type: ignore[call-arg]
    return log


def about(log: Log, origin: Origin) -> Log:
    return log.bind(**origin.model_dump(exclude_defaults=True))


@contextmanager
def timed(log: Log) -> Iterator[None]:
    started = time.monotonic()
    log.info("stage-started")
    yield
    log.info("stage-finished", seconds=round(time.monotonic() - started, 3))

"""What the runner asks of every arm. Timing, retries and metering are the runner's, not an adapter's."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from memrepro.core.dataset import History, Hit, Question
from memrepro.core.plan import ArmSpec
from memrepro.core.record import NoOptions, Record
from memrepro.systems.memory import Contents
from memrepro.systems.setting import Needs, Setting


@dataclass(frozen=True)
class Answer:
    text: str | None  # as it was replied; None where the plan has no reader
    hits: Sequence[Hit] | None = None  # what a reader was shown
    ranking: Sequence[Hit] | None = None  # all that its search found, best first
    context_tokens: int | None = None
    warnings: Sequence[str] = ()


class Agent(Protocol):
    async def ingest(self, history: History) -> None:
        """Called once, or in a shared store once for each history, with session numbers that run on."""

    async def settle(self) -> Contents:
        """Wait until everything ingested can be recalled, or raise `ServiceError`."""

    async def probe(self, session: int, text: str) -> Sequence[str]:
        """What the memory has near some text of that session. No answering model is asked."""

    async def save(self, snapshot: Path) -> None:
        """Write the memory to a new folder. The agent is not used afterwards."""

    async def ask(self, question: Question) -> Answer: ...

    async def forget_question(self) -> bool:
        """Erase the last question, unless the arm has `keep_questions`.

        False if a trace of it remains, so that the snapshot must be restored.
        """


@dataclass(frozen=True)
class AgentKind:
    start: Callable[[Setting], AbstractAsyncContextManager[Agent]]
    needs: Callable[[ArmSpec], Needs]  # raises `InputError` for an arm that it cannot run
    memories: Sequence[str] | None = None  # None for one that reads from any module of `memories`
    options: type[Record] = NoOptions  # the arm's; with `memories` None, they are the memory's instead
    tracks: Sequence[str] = ("agent", "spec")

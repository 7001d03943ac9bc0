"""What is asked of a memory backend. Top-k and context budgets are enforced outside it."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from memrepro.core.dataset import History, Hit, Question
from memrepro.core.record import NoOptions, Record
from memrepro.core.results import Note
from memrepro.systems.setting import Needs, Setting

PROBED_HITS = 5


class Unsupported(Exception):
    """The system has no such operation."""


@dataclass(frozen=True)
class Contents:
    """What a memory holds once it has settled."""

    texts: Sequence[str]
    notes: Sequence[Note] = ()
    turn_ids: Collection[str] | None = None  # of the turns held word for word, where it knows them


class Memory(Protocol):
    async def ingest(self, history: History) -> None:
        """May be called again with later sessions. A session's number is never used twice."""

    async def settle(self) -> Contents:
        """Wait until everything ingested can be found, or raise `ServiceError`."""

    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        """Best first. It must store nothing."""

    async def forget(self, session: int) -> None:
        """Remove all that came from the session of that number, or raise `Unsupported`."""

    async def save(self, snapshot: Path) -> None:
        """Write the memory to a new folder. It is not used afterwards."""


@dataclass(frozen=True)
class MemoryKind:
    start: Callable[[Setting], AbstractAsyncContextManager[Memory]]
    needs: Needs
    options: type[Record] = NoOptions
    ranks: bool = True  # false for one that hands over all that it has, whatever the top-k
    preflight: Callable[[Mapping[str, Any]], object] | None = None  # raises if its connection is unusable
    discard: Callable[[Path], Awaitable[None]] | None = None  # deletes what a snapshot refers to elsewhere

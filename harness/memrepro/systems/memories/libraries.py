"""Memory libraries that are bundled, each in its own environment behind the sidecar protocol."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from memrepro.core.dataset import History
from memrepro.core.results import Note
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import Contents, Memory, MemoryAdapter, Requirements, SystemContext
from memrepro.systems.client import ServiceClient
from memrepro.systems.sidecar import Sidecar
from memrepro.systems.transcript import turn_lines

NAMESPACE = "memory"  # each case has services of its own, so one name will do
PART_CHARACTERS = 16_000  # where compose/sidecar cuts a session
SPLIT = Note(code="split", message=f"Long sessions were sent in parts of {PART_CHARACTERS:,} characters.")


def cognee() -> MemoryAdapter:
    """On its embedded SQLite, LanceDB and Ladybug databases."""
    return _bundled(
        ["cognee"],
        configured="cognee's default hybrid search runs without its own answering call or session cache. "
        "A hit is the passage, entity and fact of one rank. Dates are given only in the text.",
        patched="It tries a failing model call four times, not for four minutes.",
    )


def graphiti() -> MemoryAdapter:
    return _bundled(
        ["falkordb", "graphiti"],
        configured="Graphiti runs with its chat-completions client at temperature 0, one episode a session, "
        "and its plain search of facts, which has no reranking model.",
        patched="It tries an unreadable reply four times, as it does by default, but does not pause.",
    )


def langmem() -> MemoryAdapter:
    """Its background memory manager, on LangGraph's SQLite database."""
    return _bundled(
        ["langmem"],
        configured="LangMem may delete memories. Dates are given only in the text.",
        patched="The UUIDs in its prompts are seeded, so that a tape can be replayed.",
    )


def mem0() -> MemoryAdapter:
    """The open-source library, on PostgreSQL with pgvector."""
    return _bundled(
        ["postgres", "mem0"],
        patched="mem0's extraction prompt is given the session's date in place of today's.",
        configured="Its vector search is exact, not through an HNSW index.",
    )


class Library(Sidecar):
    def __init__(self, stack: Stack, notes: Sequence[Note]) -> None:
        super().__init__(ServiceClient(stack, stack.services[-1].name), NAMESPACE)
        self._stack = stack
        self._notes = list(notes)
        self._was_cut = False

    async def ingest(self, history: History) -> None:
        sizes = (
            sum(len(line) for turn in each.turns for line in turn_lines(turn)) for each in history.sessions
        )
        self._was_cut |= any(size > PART_CHARACTERS for size in sizes)
        await super().ingest(history)

    async def settle(self) -> Contents:
        return Contents((await super().settle()).texts, self._notes + [SPLIT] * self._was_cut)

    async def save(self, snapshot: Path) -> None:
        await self._stack.save(snapshot)


def _bundled(services: Sequence[str], **differences: str) -> MemoryAdapter:
    """The last service is the sidecar. Each difference from its maker's defaults is a note of that code."""
    notes = [Note(code=code, message=message) for code, message in differences.items()]

    @asynccontextmanager
    async def start(context: SystemContext) -> AsyncIterator[Memory]:
        async with context.services() as stack:
            yield Library(stack, notes)

    return MemoryAdapter(start, Requirements(services=services, roles=["extract", "embed"]))

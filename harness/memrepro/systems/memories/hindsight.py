"""Hindsight's own server, on PostgreSQL with pgvector. A session is a document in one bank."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from pydantic import Field

from memrepro.core.dataset import History, Question
from memrepro.core.interface import Hit
from memrepro.core.record import Record
from memrepro.core.results import Note
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import Contents, MemoryAdapter, Requirements, SystemContext
from memrepro.systems.client import ServiceClient, time_of
from memrepro.systems.transcript import session_header, turn_lines

BANK = "/v1/default/banks/memory"
PAGE = 1000
TOKENS_A_HIT = 4096  # recall has a token budget and no top-k; this much never cuts the list short
NOTES = [
    Note(
        code="configured",
        message="Hindsight has the run's embedder and reranker in place of its local ones.",
    ),
    Note(
        code="patched",
        message="Its ids and ties are not random and its vector search is exact, so that a tape replays.",
    ),
]


class HindsightOptions(Record):
    rerank_candidates: int = Field(default=300, gt=0)  # its own default


def hindsight() -> MemoryAdapter:
    @asynccontextmanager
    async def start(context: SystemContext) -> AsyncIterator[Hindsight]:
        async with context.services(dict(context.options(HindsightOptions))) as stack:
            memory = Hindsight(stack)
            if not context.snapshot:
                await memory.call("PUT", "", json={})
            yield memory

    needs = Requirements(services=["postgres", "hindsight"], roles=["extract", "embed", "rerank"])
    return MemoryAdapter(start, needs, HindsightOptions)


class Hindsight:
    def __init__(self, stack: Stack) -> None:
        self._client = ServiceClient(stack, "hindsight")
        self._stack = stack

    async def ingest(self, history: History) -> None:
        for session in history.sessions:
            lines = [session_header(session), *(line for turn in session.turns for line in turn_lines(turn))]
            item = {
                "content": "\n".join(lines),
                "timestamp": session.time.isoformat() if session.time_as_written else "unset",
                "document_id": f"session-{session.number}",
            }
            await self.call("POST", "/memories", json={"items": [item]})
            await self._consolidated()  # or its batches, and so its prompts, would depend on timing

    async def settle(self) -> Contents:
        await self._consolidated()
        texts: list[str] = []
        while True:
            page = await self.call("GET", "/memories/list", params={"limit": PAGE, "offset": len(texts)})
            if not page["items"]:
                return Contents(texts, NOTES)
            texts += [item["text"] for item in page["items"]]

    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        asked = {
            "query": question.text,
            "query_timestamp": question.asked_on.isoformat(),
            "max_tokens": top_k * TOKENS_A_HIT,
        }
        results = (await self.call("POST", "/memories/recall", json=asked))["results"]
        return [Hit(found["text"], time=time_of(found.get("mentioned_at"))) for found in results[:top_k]]

    async def forget(self, session: int) -> None:
        await self.call("DELETE", f"/documents/session-{session}")
        await self._consolidated()

    async def save(self, snapshot: Path) -> None:
        await self._stack.save(snapshot)

    async def call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        return await self._client.call(method, BANK + path, **options)

    async def _consolidated(self) -> None:
        """A failed consolidation is listed as a completed operation, and shows only in the statistics."""

        async def is_idle() -> bool:
            stats = await self.call("GET", "/stats", params={"refresh": "true"})
            if stats["failed_consolidation"] or stats["failed_operations"]:
                raise await self._client.failure("failed to consolidate the facts that it extracted")
            busy = any(stats["operations_by_status"].get(state) for state in ("pending", "processing"))
            return not (busy or stats["pending_consolidation"])

        await self._client.poll(is_idle, "finishing its consolidation")

"""Any HTTP service that speaks the sidecar protocol."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from memrepro.core.dataset import History, Hit, Question, Session, Turn
from memrepro.systems.adapter import PROBED_HITS, Contents
from memrepro.systems.remote import Remote
from memrepro.systems.sidecar import Sidecar

WITNESS_NAME = "Thistlewick"
WITNESS = Session(1, datetime(2023, 1, 1), "", (Turn("1", "Ines", f"My cottage is called {WITNESS_NAME}."),))


class HttpMemory(Remote):
    name = "http"
    billed = False
    _was_witnessed = False

    @cached_property
    def _sidecar(self) -> Sidecar:
        return Sidecar(self.client, self.namespace)

    @cached_property
    def _witness(self) -> Sidecar:
        """A second namespace of one fact. It tells a lost store from a memory that lets old sessions go."""
        return Sidecar(self.client, f"{self.namespace}-witness")

    async def open(self, *, new: bool) -> None:
        await self._sidecar.check_health()
        if new:
            await self._witness.ingest(History((WITNESS.turns[0].speaker,), (WITNESS,)))
            await self._witness.settle()
            self._was_witnessed = await self._has_witness()

    async def add(self, speakers: tuple[str, ...], session: Session) -> None:
        await self._sidecar.ingest(History(speakers, (session,)))

    async def settle(self) -> Contents:
        contents = await self._sidecar.settle()
        if self._was_witnessed and not await self._has_witness():
            raise await self.client.failure("lost its store during the ingest: was it restarted?")
        return contents

    async def _has_witness(self) -> bool:
        hits = await self._witness.search(Question(WITNESS.turns[0].text, WITNESS.time), PROBED_HITS)
        return any(WITNESS_NAME.lower() in hit.text.lower() for hit in hits)

    async def find(self, question: Question, top_k: int) -> Sequence[Hit]:
        return await self._sidecar.search(question, top_k)

    async def forget(self, session: int) -> None:
        await self._sidecar.forget(session)

    async def delete(self) -> None:
        """The protocol cannot drop a namespace, so that is left to the service's owner."""


MEMORY = HttpMemory.kind()

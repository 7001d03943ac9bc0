"""Any HTTP service that speaks the sidecar protocol."""

from collections.abc import Sequence
from functools import cached_property

from memrepro.core.dataset import History, Hit, Question, Session
from memrepro.systems.memory import Contents
from memrepro.systems.remote import Remote
from memrepro.systems.sidecar import Sidecar


class HttpMemory(Remote):
    name = "http"
    billed = False

    @cached_property
    def _sidecar(self) -> Sidecar:
        return Sidecar(self.client, self.namespace)

    async def open(self, *, new: bool) -> None:
        await self._sidecar.check_health()

    async def add(self, speakers: tuple[str, ...], session: Session) -> None:
        await self._sidecar.ingest(History(speakers, (session,)))

    async def settle(self) -> Contents:
        contents = await self._sidecar.settle()
        await super().settle()
        return contents

    async def find(self, question: Question, top_k: int) -> Sequence[Hit]:
        return await self._sidecar.search(question, top_k)

    async def forget(self, session: int) -> None:
        await self._sidecar.forget(session)

    async def delete(self) -> None:
        """The protocol cannot drop a namespace, so that is left to the service's owner."""


MEMORY = HttpMemory.kind()

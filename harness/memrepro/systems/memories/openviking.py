"""OpenViking on its own: each session is written and committed, and one search reads the memories."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from memrepro.core.dataset import History, Hit, Question
from memrepro.runtime.stack import Stack
from memrepro.systems.memory import Contents, MemoryKind, Unsupported
from memrepro.systems.openviking import OpenViking
from memrepro.systems.setting import Needs, Setting
from memrepro.systems.transcript import transcript


@asynccontextmanager
async def start(setting: Setting) -> AsyncIterator["VikingMemory"]:
    async with setting.services() as stack:
        viking = OpenViking(stack)
        async with aclosing(viking.client):
            await viking.drain()
            if setting.snapshot:
                await viking.check_restored(setting.snapshot)
            yield VikingMemory(viking, stack)


class VikingMemory:
    def __init__(self, viking: OpenViking, stack: Stack) -> None:
        self._viking = viking
        self._stack = stack

    async def ingest(self, history: History) -> None:
        for session in history.sessions:
            name = f"session-{session.number}"
            await self._viking.write(name, transcript(history.speakers, session), session.time)
            await self._viking.extract(name)

    async def settle(self) -> Contents:
        return await self._viking.contents()

    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        return [Hit(await self._viking.read(uri)) for uri in await self._viking.find(question.text, top_k)]

    async def forget(self, session: int) -> None:
        raise Unsupported("deleting a session leaves the memories that were extracted from it")

    async def save(self, snapshot: Path) -> None:
        await self._stack.save(snapshot)
        self._viking.save_probe(snapshot)


MEMORY = MemoryKind(start, Needs(services=["openviking"], roles=["extract", "embed"]))

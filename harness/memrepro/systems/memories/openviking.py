"""OpenViking on its own: each session is written and committed, and one search reads the memories."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import Field

from memrepro.core.dataset import History, Hit, Question, Session
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import Contents, MemoryAdapter, Requirements, SystemContext, Unsupported
from memrepro.systems.openviking import Account, OpenViking
from memrepro.systems.transcript import transcript, turn_lines

ROLES = ("user", "assistant")


class Options(Account):
    # "roles": a message for each turn, the first speaker's as the user's and the others' as the assistant's
    messages: Literal["transcript", "roles"] = "transcript"
    turns_per_commit: int | None = Field(default=None, gt=0)  # by default, a whole session


@asynccontextmanager
async def start(setting: SystemContext) -> AsyncIterator["VikingMemory"]:
    options = setting.options(Options)
    async with setting.services() as stack, OpenViking(stack, options).opened() as viking:
        yield VikingMemory(viking, stack, options)


class VikingMemory:
    def __init__(self, viking: OpenViking, stack: Stack, options: Options) -> None:
        self._viking = viking
        self._stack = stack
        self._options = options

    async def ingest(self, history: History) -> None:
        for session in history.sessions:
            size = self._options.turns_per_commit or len(session.turns)
            for first in range(0, len(session.turns), size):
                name = f"session-{session.number}" + f"-{first}" * bool(first)
                time = session.time + timedelta(seconds=first)
                await self._write(
                    name, history, replace(session, time=time, turns=session.turns[first : first + size])
                )
                await self._viking.extract(name)

    async def _write(self, name: str, history: History, session: Session) -> None:
        if self._options.messages == "transcript":
            await self._viking.write(name, transcript(history.speakers, session), session.time)
            return
        await self._viking.call("POST", "/sessions", json={"session_id": name})
        for index, turn in enumerate(session.turns):
            if turn.speaker in ROLES:
                role, text = turn.speaker, turn.text
            else:
                role, text = ROLES[(turn.speaker,) != history.speakers[:1]], "\n".join(turn_lines(turn))
            await self._viking.append(name, text, session.time + timedelta(seconds=index), role)

    async def settle(self) -> Contents:
        return await self._viking.contents()

    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        return [Hit(await self._viking.read(uri)) for uri in await self._viking.find(question.text, top_k)]

    async def forget(self, session: int) -> None:
        raise Unsupported("deleting a session leaves the memories that were extracted from it")

    async def save(self, snapshot: Path) -> None:
        await self._stack.save(snapshot)


MEMORY = MemoryAdapter(start, Requirements(services=["openviking"], roles=["extract", "embed"]), Options)

"""What the agents that fill their memory a session at a time have in common."""

from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path
from typing import Protocol

from memrepro.core.dataset import History, Session
from memrepro.core.errors import InputError
from memrepro.core.plan import ArmSpec
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import Contents, SystemContext


class Store(Protocol):
    async def add(self, speakers: tuple[str, ...], session: Session) -> None: ...

    async def contents(self) -> Contents: ...

    async def near(self, text: str) -> Sequence[str]: ...


def check_filling(arm: ArmSpec, ingest: str) -> None:
    if arm.session_search:
        raise InputError(f"session_search is a tool of hermes, not of {arm.agent}", remedy="Correct the arm.")
    if arm.memory != "none" and arm.ingest != ingest:
        cause = f'the {arm.memory} memory of {arm.agent} is filled only by ingest = "{ingest}"'
        raise InputError(cause, remedy="Correct the arm.")


class StoreAgent:
    """A subclass adds `ask`, which uses a new session each time and sets `tools_used`."""

    read_only_tools: Collection[str]

    def __init__(self, setting: SystemContext, stack: Stack, store: Store | None) -> None:
        self.setting = setting
        self.store = store
        self.question_sessions = (f"question-{number}" for number in count(1))
        self.tools_used: set[str] = set()
        self._stack = stack

    async def ingest(self, history: History) -> None:
        if self.store:
            for session in history.sessions:
                await self.store.add(history.speakers, session)

    async def settle(self) -> Contents:
        return await self.store.contents() if self.store else Contents([])

    async def probe(self, session: int, text: str) -> Sequence[str]:
        return await self.store.near(text) if self.store else []

    async def save(self, snapshot: Path) -> None:
        await self._stack.save(snapshot)

    async def forget_question(self) -> bool:
        """A question's transcript stays on disk, unindexed, where only the stock tools can read it."""
        return not self.setting.arm.stock_tools and self.tools_used.issubset(self.read_only_tools)


class LogTail:
    """These agents answer as usual when their memory fails, and say so only in their log."""

    def __init__(self, stack: Stack, service: str) -> None:
        self._stack = stack
        self._service = service
        self._read = 0

    async def new_lines(self) -> str:
        log = await self._stack.log(self._service)
        new, self._read = log[self._read :], log.rfind(b"\n") + 1
        return new.decode(errors="replace")

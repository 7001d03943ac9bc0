"""An agent that has no daemon, behind compose/shim. Its own memory is a folder that its tools write."""

from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from memrepro.core.dataset import History, Question
from memrepro.core.record import Record
from memrepro.core.results import Note
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import Answer, Contents, SystemContext
from memrepro.systems.client import ServiceClient
from memrepro.systems.transcript import transcript


class Outcome(Record):
    session: str
    reply: str
    tools: list[str]
    failed_tools: list[str]
    recall: str | None

    def succeeded(self, tools: Collection[str]) -> bool:
        return any(self.tools.count(tool) > self.failed_tools.count(tool) for tool in tools)


class ShimAgent:
    # The shim puts the memory folder back after a question, which undoes all that these can do.
    harmless_tools: Collection[str] = ()
    writing_tools: Collection[str] = ()

    def __init__(self, setting: SystemContext, stack: Stack) -> None:
        self.client = ServiceClient(stack, stack.services[-1].name, {})
        self._setting = setting
        self._stack = stack
        self._wrote: list[bool] = []  # for each session shown
        self._untouched = True

    async def ingest(self, history: History) -> None:
        for session in history.sessions:
            instructions = self._setting.prompts.render("ingest", date=session.time_as_written)
            outcome = await self._converse([transcript(history.speakers, session)], instructions)
            if session.retracts is None:
                self._wrote.append(outcome.succeeded(self.writing_tools))

    async def settle(self) -> Contents:
        if self._wrote and not any(self._wrote) and not self._setting.snapshot:
            raise await self.client.failure("wrote nothing to its memory in any session")
        empty = self._wrote.count(False)
        message = f"The agent wrote nothing to its memory in {empty} of {len(self._wrote)} sessions."
        notes = [Note(code="empty-extraction", message=message)] if empty else []
        return Contents((await self._call("GET", "/memory"))["texts"], notes)

    async def probe(self, session: int, text: str) -> Sequence[str]:
        return list((await self._call("GET", "/memory"))["texts"])

    async def save(self, snapshot: Path) -> None:
        await self._stack.save(snapshot)

    async def ask(self, question: Question) -> Answer:
        prompts, kept = self._setting.prompts, self._setting.arm.keep_questions
        outcome = await self._converse(
            [prompts.about(question)], prompts.render("instructions"), scratch=not kept
        )
        # The program's own logs of a question stay on disk, where only the stock tools can read them.
        erased = not self._setting.arm.stock_tools and set(outcome.tools).issubset(self.harmless_tools)
        self._untouched = kept or erased
        return Answer(outcome.reply, warnings=["tool-error"] * bool(outcome.failed_tools))

    async def forget_question(self) -> bool:
        return self._untouched

    async def _converse(
        self,
        messages: Sequence[str],
        instructions: str,
        *,
        scratch: bool = False,
        time: datetime | None = None,
    ) -> Outcome:
        """Hold one new session."""
        body = {"messages": messages, "instructions": instructions, "scratch": scratch}
        reply = await self._call("POST", "/session", json=body | {"time": time and time.isoformat()})
        return Outcome(**reply)

    async def _call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        status, reply = await self.client.send(method, path, **options)
        if status != 200:
            raise await self.client.failure(f"failed: {reply.get('error')}")
        return reply

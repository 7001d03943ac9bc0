"""The simplest agent: one search of a memory, and one model call over what fits the context budget."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path

from memrepro.core.dataset import History, Hit, Question
from memrepro.core.results import Note
from memrepro.systems.agent import AgentKind, Answer
from memrepro.systems.catalog import memory_kind
from memrepro.systems.memory import Contents, Memory, Unsupported
from memrepro.systems.setting import Setting


@asynccontextmanager
async def start(setting: Setting) -> AsyncIterator["Reader"]:
    async with memory_kind(setting.arm.memory).start(setting) as memory:
        yield Reader(setting, memory)


class Reader:
    def __init__(self, setting: Setting, memory: Memory) -> None:
        self.memory = memory
        self._setting = setting
        self._ranks = memory_kind(setting.arm.memory).ranks
        self._notes: dict[str, Note] = {}

    async def ingest(self, history: History) -> None:
        for retracts, sessions in groupby(history.sessions, key=lambda session: session.retracts):
            if retracts is None:
                await self.memory.ingest(replace(history, sessions=tuple(sessions)))
                continue
            try:
                await self.memory.forget(retracts)
            except Unsupported as reason:
                self._notes["forget"] = Note(code="unsupported", message=f"It cannot forget: {reason}.")

    async def settle(self) -> Contents:
        contents = await self.memory.settle()
        return replace(contents, notes=[*contents.notes, *self._notes.values()])

    async def save(self, snapshot: Path) -> None:
        await self.memory.save(snapshot)

    async def ask(self, question: Question) -> Answer:
        arm = self._setting.arm
        found = (await self.memory.search(question, arm.top_k))[: arm.top_k if self._ranks else None]
        sizes = accumulate(len(hit.text) for hit in found)
        shown = [hit for hit, size in zip(found, sizes, strict=True) if size <= arm.context_chars]
        fields = {
            "context": _context(shown),
            "question": question.text,
            "date": f"{question.asked_on:%Y-%m-%d}",
        }
        prompt = self._setting.prompts.render("reader", **{**question.details, **fields})
        text = await self._setting.channel.chat(
            "answer", [{"role": "user", "content": prompt}], **self._setting.protocol.reading.request
        )
        return Answer(text.strip(), shown, self._ranks, warnings=["context-cut"] * (len(shown) < len(found)))

    async def forget_question(self) -> bool:
        return True


def _context(hits: Sequence[Hit]) -> str:
    sessions = groupby(
        hits, key=lambda hit: hit.header or (f"[Session: {hit.time:%d %B, %Y}]" if hit.time else "")
    )
    lines = (line for header, group in sessions for line in (header, *(hit.text for hit in group)))
    return "\n".join(filter(None, lines))


AGENT = AgentKind(start, lambda arm: memory_kind(arm.memory).needs, tracks=("single-turn", "rag", "spec"))

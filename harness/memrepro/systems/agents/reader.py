"""The simplest agent: one search of a memory, and one model call over what fits the context budget."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from memrepro.core.dataset import History, Hit, Question
from memrepro.core.errors import InputError, unknown_name
from memrepro.core.plan import ArmSpec
from memrepro.core.protocol import Task
from memrepro.core.results import Note
from memrepro.protocols.templates import BARE_QUESTION, task_prompt
from memrepro.systems.adapter import (
    PROBED_HITS,
    AgentAdapter,
    Answer,
    Contents,
    Memory,
    Requirements,
    SystemContext,
    Unsupported,
)
from memrepro.systems.catalog import find_memory
from memrepro.systems.context import Context, fit
from memrepro.systems.formatters import Page
from memrepro.systems.rankers import Bm25, Dense, best_first

RERANKERS = ("bm25", "dense")


@asynccontextmanager
async def start(setting: SystemContext) -> AsyncIterator["Reader"]:
    async with find_memory(setting.arm.memory).start(setting) as memory:
        yield Reader(setting, memory)


class Reader:
    def __init__(self, setting: SystemContext, memory: Memory) -> None:
        self.memory = memory
        self._setting = setting
        self._ranks = find_memory(setting.arm.memory).ranks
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

    async def probe(self, session: int, text: str) -> Sequence[str]:
        hits = await self.memory.search(Question(text, self._setting.clock.replace(tzinfo=None)), PROBED_HITS)
        return [hit.text for hit in hits]

    async def save(self, snapshot: Path) -> None:
        await self.memory.save(snapshot)

    async def ask(self, question: Question) -> Answer:
        setting, reading = self._setting, self._setting.protocol.reading
        found = await self._search(replace(question, text=question.details.get(BARE_QUESTION, question.text)))
        context = fit(Page(found, self._ranks, question, setting.prompts), reading, setting.arm)
        reply = None
        if setting.protocol.answered:
            task = reading.tasks.get(question.details.get("task", ""), Task())
            messages = self._messages(question, context, own_prompt=task.reader is not None)
            reply = await setting.channel.chat("answer", messages, **reading.request | task.request)
        warnings = ["context-cut"] * (len(context.hits) < len(found))
        return Answer(reply, context.hits, found if self._ranks else None, context.tokens, warnings)

    async def forget_question(self) -> bool:
        return True

    async def _search(self, question: Question) -> Sequence[Hit]:
        arm = self._setting.arm
        if not self._ranks:
            return await self.memory.search(question, arm.top_k)
        wanted = max(arm.top_k, self._setting.protocol.reading.candidates) if arm.rerank else arm.top_k
        found = (await self.memory.search(question, wanted))[:wanted]
        if arm.rerank and found:
            ranker = Dense(self._setting.channel) if arm.rerank == "dense" else Bm25()
            await ranker.index([hit.text for hit in found])
            found = [found[index] for index in await best_first(ranker, question.text)]
        return found[: arm.top_k]

    def _messages(self, question: Question, context: Context, *, own_prompt: bool) -> list[dict[str, str]]:
        prompts, reading, fields = self._setting.prompts, self._setting.protocol.reading, context.fields
        if (frame := "context" if context.hits else "empty") in reading.prompts:
            fields = fields | {"context": prompts.about(question, frame, **fields)}
        name = task_prompt(question.details["task"], "reader") if own_prompt else "reader"
        messages = [{"role": reading.role, "content": prompts.about(question, name, **fields)}]
        if "system" in reading.prompts:
            messages.insert(0, {"role": "system", "content": prompts.about(question, "system")})
        return messages


def needs(arm: ArmSpec) -> Requirements:
    memory = find_memory(arm.memory)
    if arm.rerank not in (None, *RERANKERS):
        raise unknown_name("rerank", str(arm.rerank), RERANKERS)
    if arm.rerank and not memory.ranks:
        raise InputError(f"{arm.memory} makes no search to rerank", remedy="Remove the arm's rerank.")
    return replace(memory.needs, answer_roles=["embed"]) if arm.rerank == "dense" else memory.needs


AGENT = AgentAdapter(start, needs, tracks=("single-turn", "rag", "spec"))

"""The simplest agent: one search of a memory, and one model call over what fits the context budget."""

from bisect import bisect_left
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from memrepro.core.calls import Role
from memrepro.core.dataset import Question
from memrepro.core.errors import InputError, unknown_name
from memrepro.core.interface import Hit
from memrepro.core.plan import ArmSpec
from memrepro.core.protocol import Reading, Task
from memrepro.protocols.templates import BARE_QUESTION, task_prompt
from memrepro.systems.adapter import (
    PROBED_HITS,
    AgentAdapter,
    Answer,
    Memory,
    Requirements,
    SystemContext,
)
from memrepro.systems.agents.holder import MemoryHolder
from memrepro.systems.catalog import find_memory
from memrepro.systems.formatters import Page, find_formatter
from memrepro.systems.rankers import Bm25, Dense, Scores, ranking
from memrepro.systems.tokens import count_tokens

RERANKERS: dict[str, list[Role]] = {"bm25": [], "dense": ["embed"], "cross-encoder": ["rerank"]}


def reader() -> AgentAdapter:
    @asynccontextmanager
    async def start(context: SystemContext) -> AsyncIterator[Reader]:
        async with find_memory(context.arm.memory).start(context) as memory:
            yield Reader(context, memory)

    return AgentAdapter(start, _requirements, tracks=("single-turn", "rag", "spec", "retrieval"))


@dataclass(frozen=True)
class Fitted:
    hits: Sequence[Hit]  # those that fit; a search's are best first, however they are shown
    fields: dict[str, str]  # {context}, and any other placeholder of the layout
    tokens: int


class Reader(MemoryHolder):
    def __init__(self, context: SystemContext, memory: Memory) -> None:
        super().__init__(memory)
        self._context = context
        self._ranks = find_memory(context.arm.memory).ranks

    async def probe(self, session: int, text: str) -> Sequence[str]:
        hits = await self.memory.search(Question(text, self._context.clock.replace(tzinfo=None)), PROBED_HITS)
        return [hit.text for hit in hits]

    async def ask(self, question: Question) -> Answer:
        context, reading = self._context, self._context.protocol.reading
        bare = question.details.get(BARE_QUESTION)
        found = await self._search(question if bare is None else replace(question, text=bare))
        best = found[: context.arm.top_k] if self._ranks else found
        fitted = fit(Page(best, self._ranks, question, context.prompts), reading, context.arm)
        reply = await self.reply(question, fitted) if context.protocol.answered else None
        warnings = ["context-cut"] * (len(fitted.hits) < len(best))
        return Answer(reply, fitted.hits, found if self._ranks else None, fitted.tokens, warnings)

    async def reply(self, question: Question, fitted: Fitted) -> str:
        reading = self._context.protocol.reading
        task = reading.tasks.get(question.details.get("task", ""), Task())
        messages = self._messages(question, fitted, own_prompt=task.reader is not None)
        return await self._context.channel.chat("answer", messages, **reading.request | task.request)

    async def forget_question(self) -> bool:
        return True

    async def _search(self, question: Question) -> Sequence[Hit]:
        """The retrieval track ranks more hits than a reader would be shown."""
        arm, protocol = self._context.arm, self._context.protocol
        if not self._ranks:
            return await self.memory.search(question, arm.top_k)
        depth = max(arm.top_k, protocol.retrieval.depth if protocol.retrieval else 0)
        candidates = max(arm.top_k, protocol.reading.candidates) if arm.rerank else 0
        found = list(await self.memory.search(question, max(depth, candidates)))
        if texts := [hit.text for hit in found[:candidates]]:
            found[:candidates] = [
                found[index] for index in ranking(await self._rescored(question.text, texts))
            ]
        return found[:depth]

    async def _rescored(self, query: str, texts: Sequence[str]) -> Scores:
        method, channel = self._context.arm.rerank, self._context.channel
        if method == "cross-encoder":
            return np.array(await channel.rerank(query, texts))
        ranker = Dense(channel) if method == "dense" else Bm25()
        await ranker.index(texts)
        return await ranker.scores(query)

    def _messages(self, question: Question, fitted: Fitted, *, own_prompt: bool) -> list[dict[str, str]]:
        prompts, reading, fields = self._context.prompts, self._context.protocol.reading, fitted.fields
        if (frame := "context" if fitted.hits else "empty") in reading.prompts:
            fields = fields | {"context": prompts.about(question, frame, **fields)}
        name = task_prompt(question.details["task"], "reader") if own_prompt else "reader"
        messages = [{"role": reading.role, "content": prompts.about(question, name, **fields)}]
        if "system" in reading.prompts:
            messages.insert(0, {"role": "system", "content": prompts.about(question, "system")})
        return messages


def fit(page: Page, reading: Reading, arm: ArmSpec) -> Fitted:
    """Fit hits into the arm's context budget. It is done here, so that memories cannot differ on it."""
    # A whole history is put in the order in which it survives, and shown the other way round.
    survival = None if page.ranked else _SURVIVAL.get(reading.overflow)

    def show(hits: Sequence[Hit]) -> Fitted:
        shown = hits[::-1] if survival else hits
        if reading.by_date:
            shown = sorted(shown, key=lambda hit: hit.time.isoformat() if hit.time else "")
        fields = find_formatter(reading.layout)(Page(shown, page.ranked, page.question, page.prompts))
        return Fitted(hits, fields, sum(map(count_tokens, fields.values())) if hits else 0)

    def overflows(hits: Sequence[Hit]) -> bool:
        if sum(len(hit.text) for hit in hits) > arm.context_chars:
            return True
        return arm.context_tokens is not None and show(hits).tokens > arm.context_tokens

    wanted = survival(page.hits) if survival else list(page.hits)
    if not overflows(wanted):
        return show(wanted)
    first_left_out = bisect_left(range(len(wanted)), True, key=lambda last: overflows(wanted[: last + 1]))
    kept = wanted[:first_left_out]
    if reading.overflow == "skip":
        for hit in wanted[first_left_out + 1 :]:
            if not overflows([*kept, hit]):
                kept.append(hit)
    return show(kept)


def _requirements(arm: ArmSpec) -> Requirements:
    memory = find_memory(arm.memory)
    if arm.rerank not in (None, *RERANKERS):
        raise unknown_name("rerank", str(arm.rerank), RERANKERS)
    if arm.rerank and not memory.ranks:
        raise InputError(f"{arm.memory} makes no search to rerank", remedy="Remove the arm's rerank.")
    return (
        replace(memory.requirements, answer_roles=RERANKERS[arm.rerank])
        if arm.rerank
        else memory.requirements
    )


def _closing_turns_first(hits: Sequence[Hit]) -> list[Hit]:
    sessions = groupby(hits, key=lambda hit: (hit.header, hit.time))
    return [hit for _, turns in sessions for hit in reversed(list(turns))]


_SURVIVAL: dict[str, Callable[[Sequence[Hit]], list[Hit]]] = {
    "keep-earliest": _closing_turns_first,
    "keep-latest": lambda hits: list(reversed(hits)),
}

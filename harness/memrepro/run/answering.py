"""Ask one store's questions, each of a memory that has seen no other question."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from memrepro.benchmarks.posing import pose
from memrepro.core.dataset import Item, Question
from memrepro.core.errors import ModelError, ServiceError
from memrepro.core.models import Origin, total_usage
from memrepro.core.results import Failure
from memrepro.gateway.channel import Channel
from memrepro.gateway.request import Trace
from memrepro.run.backlog import Asked
from memrepro.run.bench import Bench, together
from memrepro.run.entries import Answered, Ingested
from memrepro.run.ledger import new_attempt
from memrepro.run.stores import Store
from memrepro.run.tracing import trace_evidence
from memrepro.scoring.errors_as_answers import looks_like_error
from memrepro.scoring.metrics import Metrics, Outcome
from memrepro.systems.agent import Agent, Answer
from memrepro.systems.catalog import needs_of
from memrepro.systems.memories.oracle import RevealedQuestion

FAILURES_IN_A_ROW = 8  # then the case's other questions are left for a rerun
QUESTIONS_PER_COPY = 8  # fewer do not repay starting the services again
WHOLE_HISTORY_SHARE = 0.8  # a search that returns this much of the text has chosen nothing


class Interview:
    def __init__(
        self,
        bench: Bench,
        arm: str,
        store: Store,
        ingested: Ingested | None,
        on_answer: Callable[[Asked, str], None],
    ) -> None:
        self._bench, self._arm, self._store, self._on_answer = bench, arm, store, on_answer
        self._spec = bench.job.plan.arms[arm]
        self._snapshot = bench.snapshot(ingested.attempt) if ingested else None
        stored = ingested.stored if ingested else []
        self._stored = None if stored is None else set(stored)
        self._metrics = Metrics(bench.job.plan.protocol.metrics)
        self._turns = {case: {turn.id: turn for turn in each.turns} for case, each in store.histories.items()}
        self._characters = sum(len(turn.text) for history in store.contents() for turn in history.turns)
        self._waiting: deque[Asked] = deque()
        self._failures_in_a_row = 0
        self._lanes = 1

    async def run(self, questions: Sequence[Asked]) -> None:
        self._waiting.extend(questions)
        needs = needs_of(self._spec)
        if needs.services or needs.serial:  # a service keeps a question until it is erased
            await self._on_copies()
            return
        async with self._started() as (agent, channel):

            async def lane() -> None:
                while self._may_go_on():
                    await self._ask_next(agent, channel)

            await together(lane() for _ in questions[: self._bench.job.concurrency])

    async def _on_copies(self) -> None:
        """Further copies of the snapshot start in whatever room the other cases leave."""
        queued: set[asyncio.Task[None]] = set()

        async def copy() -> None:
            task = asyncio.current_task()
            assert task
            queued.add(task)
            async with self._bench.stacks:
                queued.discard(task)
                if len(self._waiting) >= QUESTIONS_PER_COPY * (self._lanes + 1) - 1:
                    self._lanes += 1
                    await self._lane()

        async def first() -> None:
            await self._lane()
            for task in queued:
                task.cancel()

        extra = 0 if self._spec.keep_questions else self._bench.job.copies - 1
        await together([*(copy() for _ in range(extra)), first()])

    async def _lane(self) -> None:
        while self._may_go_on():
            async with self._started() as (agent, channel):
                while self._may_go_on() and await self._ask_next(agent, channel):
                    pass

    @asynccontextmanager
    async def _started(self) -> AsyncIterator[tuple[Agent, Channel]]:
        async with AsyncExitStack() as exits:
            channel = exits.enter_context(self._bench.gateway.channel())
            starting = self._bench.agent(self._arm, channel, "answer", self._snapshot)
            trace = channel.begin(self._origin(self._store.id, None))
            yield await self._bench.watched(exits.enter_async_context(starting), channel, trace), channel

    def _may_go_on(self) -> bool:
        return (
            bool(self._waiting)
            and not self._bench.gateway.stop_reason
            and self._failures_in_a_row < FAILURES_IN_A_ROW
        )

    async def _ask_next(self, agent: Agent, channel: Channel) -> bool:
        """Record the outcome. Return whether the memory is still fit for another question."""
        case, item = self._waiting.popleft()

        async def exchange() -> tuple[Answer, float, bool]:
            started = time.monotonic()
            answer = await agent.ask(self._question(case, item))
            seconds = time.monotonic() - started
            return answer, seconds, await agent.forget_question() or self._spec.keep_questions

        async with self._bench.turns:
            trace = channel.begin(self._origin(case, item))
            try:
                answer, seconds, untouched = await self._bench.watched(exchange(), channel, trace)
            except ModelError as error:
                if not self._bench.gateway.stop_reason:
                    self._failures_in_a_row += 1
                    self._record_failure(item, trace, "model-error")
                    self._bench.progress.warn(f"{self._arm} {item.id}: {error.cause}")
                return False
        if looks_like_error(answer.text):
            self._record_failure(item, trace, "error-as-answer")
            raise ServiceError(f"{item.id} was answered with an error: {answer.text[:200]}")
        self._failures_in_a_row = 0
        shown = sum(len(hit.text) for hit in answer.hits or ())
        if answer.ranked and shown > WHOLE_HISTORY_SHARE * self._characters:
            trace.warn("whole-history")
        if not untouched:
            trace.warn("memory-write")
        self._record(item, self._scored((case, item), answer, trace, seconds))
        self._on_answer((case, item), answer.text)
        return untouched

    def _question(self, case: str, item: Item) -> Question:
        asked = pose(item, self._bench.job.plan.protocol, self._bench.prompts)
        if self._spec.memory != "oracle":
            return asked
        evidence = tuple(self._store.turn_id(case, turn) for turn in item.gold.evidence)
        return RevealedQuestion(asked.text, asked.asked_on, asked.details, evidence)

    def _scored(self, asked: Asked, answer: Answer, trace: Trace, seconds: float) -> Answered:
        case, item = asked
        hits = None if answer.hits is None else self._store.as_seen_from(case, answer.hits)
        history = self._store.histories[case]
        scores = self._metrics.measure(
            Outcome(item.question, item.gold, answer.text, hits, history, answer.ranked)
        )
        gold = [self._turns[case][turn] for turn in item.gold.evidence]
        stored = None
        if self._stored is not None:
            stored = [turn.id for turn in gold if self._store.turn_id(case, turn.id) in self._stored]
        return Answered(
            attempt=trace.origin.attempt,
            answer=answer.text,
            f1=scores.pop("f1", None),
            scores=scores,
            evidence=trace_evidence(gold, stored, hits if answer.ranked else None, trace.requests),
            context_tokens=answer.context_tokens,
            seconds=round(seconds, 3),
            usage=total_usage(call.usage for call in trace.calls),
            warnings=sorted({*trace.warnings, *answer.warnings}),
        )

    def _record_failure(self, item: Item, trace: Trace, failure: Failure) -> None:
        usage = total_usage(call.usage for call in trace.calls)
        self._record(item, Answered(attempt=trace.origin.attempt, failure=failure, usage=usage))

    def _record(self, item: Item, answered: Answered) -> None:
        self._bench.ledger.add(answered, self._bench.hashes[self._arm].answer, item.id)
        self._bench.progress.advance(self._arm, "answer")

    def _origin(self, case: str, item: Item | None) -> Origin:
        attempt = new_attempt(self._bench.hashes[self._arm].answer)
        question = item.id if item else None
        return Origin(arm=self._arm, case=case, stage="answer", question=question, attempt=attempt)

"""Ask a case's questions, each of a memory that has seen no other question, and record what happened."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from memrepro.core.calls import Origin, Usage, total_usage
from memrepro.core.dataset import Item, Question
from memrepro.core.errors import ModelError, ServiceError, UnfinishedReply
from memrepro.core.interface import Hit
from memrepro.core.results import Failure
from memrepro.core.tasks import together
from memrepro.gateway.request import Trace, require_finished_turn
from memrepro.pipeline.cases import Asked, CaseGroup, HitRecords
from memrepro.pipeline.context import Instance, RunContext
from memrepro.pipeline.entries import Answered, HitsSeen, Ingested, Probe, ResourcesUsed
from memrepro.pipeline.events import about
from memrepro.pipeline.ledger import new_attempt
from memrepro.pipeline.probing import check_probes
from memrepro.protocols.templates import render_question
from memrepro.scoring.recall import Haystack
from memrepro.scoring.replies import looks_like_error
from memrepro.systems.adapter import Answer, RevealedQuestion
from memrepro.systems.catalog import is_reader, requirements_of, without_search_options

FAILURES_IN_A_ROW = 8  # then the case's other questions are left for a rerun
QUESTIONS_PER_COPY = 8  # fewer do not repay starting the services again
QUESTIONS_PER_CHECK = 50  # the most that a copy answers between two checks of its memory
WHOLE_HISTORY_SHARE = 0.8  # a search that returns this much of the text has chosen nothing

# It is handed the question's place among those in flight, which it may keep by `pop_all`.
OnAnswer = Callable[[Asked, Answered, AsyncExitStack], None]


@dataclass(eq=False)
class _Copy:
    """One opening of the snapshot."""

    instance: Instance
    unchecked: list[str] = field(default_factory=list)  # the questions answered since its last check
    last_ranking: Sequence[Hit] | None = None


class AnswerStage:
    def __init__(
        self,
        run: RunContext,
        arm: str,
        group: CaseGroup,
        ingested: Ingested | None,
        records: Mapping[str, HitRecords],
        on_answer: OnAnswer,
    ) -> None:
        self._run, self._arm, self._group, self._on_answer = run, arm, group, on_answer
        self._records = records
        self._spec, self._hash = run.job.plan.arms[arm], run.hashes[arm].answer
        self._snapshot = run.snapshot(ingested.attempt) if ingested else None
        self._probes = ingested.probes if ingested and requirements_of(self._spec).canary else []
        if without_search_options(self._spec) != self._spec:  # they were taken with another search
            self._probes = [
                Probe(session=probe.session, query=probe.query, words=[]) for probe in self._probes
            ]
        # With no reader, to ask a resident again after a loss costs less than to keep checking it.
        self._checks_midway = run.job.plan.protocol.answered or not requirements_of(self._spec).resident
        self._characters = sum(len(turn.text) for history in group.contents() for turn in history.turns)
        self._waiting: deque[Asked] = deque()
        self._copies: list[_Copy] = []
        self._is_lost = False
        self._failures_in_a_row = 0
        self._open_copies = 1

    async def run(self, questions: Sequence[Asked]) -> None:
        self._waiting.extend(questions)
        try:
            await self._ask_all()
        finally:
            # Nothing says when the memory was lost, or that the other copies kept theirs.
            for copy in self._copies if self._is_lost else ():
                for question in copy.unchecked:
                    withdrawn = Answered(
                        attempt=new_attempt(self._hash), failure="invalid-case", usage=Usage()
                    )
                    self._run.ledger.add(withdrawn, self._hash, question)

    async def _ask_all(self) -> None:
        needs = requirements_of(self._spec)
        if needs.services or needs.serial:  # a service keeps a question until it is erased
            await self._on_copies()
            return
        async with self._started() as copy:

            async def worker() -> None:
                while self._may_go_on():
                    await self._ask_next(copy)

            await together(worker() for _ in range(min(len(self._waiting), self._run.job.concurrency)))
            await self._check(copy)

    async def _on_copies(self) -> None:
        """Further copies of the snapshot start in whatever room the other cases leave."""
        queued: set[asyncio.Task[None]] = set()

        async def copy() -> None:
            task = asyncio.current_task()
            assert task
            queued.add(task)
            async with self._run.case_slots:
                queued.discard(task)
                if len(self._waiting) >= QUESTIONS_PER_COPY * (self._open_copies + 1) - 1:
                    self._open_copies += 1
                    await self._work()

        async def first() -> None:
            await self._work()
            for task in queued:
                task.cancel()

        extra = 0 if self._spec.keep_questions else self._run.job.copies - 1
        await together([*(copy() for _ in range(extra)), first()])

    async def _work(self) -> None:
        while self._may_go_on():
            async with self._started() as copy:
                untouched = True
                while untouched and self._may_go_on():
                    untouched = await self._ask_next(copy)
                if untouched or is_reader(self._spec):  # an agent may have changed its memory itself
                    await self._check(copy)

    @asynccontextmanager
    async def _started(self) -> AsyncIterator[_Copy]:
        async with self._run.started(self._origin(self._group.id), "answer", self._snapshot) as instance:
            await check_probes(
                instance, self._origin(self._group.id), self._probes, "opened from its snapshot"
            )
            self._copies.append(copy := _Copy(instance))
            yield copy
        if instance.resources:
            self._run.ledger.add(ResourcesUsed(services=instance.resources), self._hash, self._group.id)

    async def _check(self, copy: _Copy) -> None:
        vouched = set(copy.unchecked)
        await self._probe(copy, self._probes)
        copy.unchecked = [question for question in copy.unchecked if question not in vouched]

    async def _probe(self, copy: _Copy, probes: Sequence[Probe]) -> None:
        if self._spec.keep_questions:  # they change what it finds
            return
        try:
            await check_probes(copy.instance, self._origin(self._group.id), probes, "after its questions")
        except ServiceError:
            self._is_lost = True
            raise

    async def _doubt(self, copy: _Copy, answer: Answer) -> None:
        """An emptied memory finds nothing, or says the same each time. Such an answer waits for a probe."""
        before, copy.last_ranking = copy.last_ranking, answer.ranking
        if self._probes and answer.ranking is not None and (not answer.ranking or answer.ranking == before):
            await self._probe(copy, self._probes[:1])

    def _may_go_on(self) -> bool:
        return (
            bool(self._waiting)
            and not self._run.gateway.stop_reason
            and self._failures_in_a_row < FAILURES_IN_A_ROW
        )

    async def _ask_next(self, copy: _Copy) -> bool:
        """Record the outcome. Return whether the memory is still fit for another question."""
        (case, item), instance = self._waiting.popleft(), copy.instance

        async def exchange() -> tuple[Answer, float, bool]:
            started = time.monotonic()
            answer = await instance.agent.ask(self._question(case, item))
            seconds = time.monotonic() - started
            return answer, seconds, await instance.agent.forget_question() or self._spec.keep_questions

        async with AsyncExitStack() as slot:
            await slot.enter_async_context(self._run.question_slots)
            trace, answer, untouched = instance.channel.begin(self._origin(case, item)), None, False
            try:
                try:
                    answer, seconds, untouched = await instance.do(exchange(), trace)
                except ServiceError:  # an agent may report its model's cut reply as its own failure
                    self._require_finished(trace, None)
                    raise
                self._require_finished(trace, answer)
                await self._doubt(copy, answer)
            except ModelError as error:
                self._record_failure(item, trace, error, answer)
                return untouched
            if answer.text and looks_like_error(answer.text):
                self._record(item, trace, reply=answer.text, failure="error-as-answer")
                raise ServiceError(f"{item.id} was answered with an error: {answer.text[:200]}")
            self._failures_in_a_row = 0
            happened = self._what_happened(case, answer, trace, untouched=untouched)
            answered = self._record(item, trace, seconds=round(seconds, 3), **happened)
            copy.unchecked.append(item.id)
            self._on_answer((case, item), answered, slot)
        if untouched and self._checks_midway and len(copy.unchecked) == QUESTIONS_PER_CHECK:
            await self._check(copy)
        return untouched

    def _question(self, case: str, item: Item) -> Question:
        asked = render_question(item, self._run.job.plan.protocol, self._run.prompts)
        if not self._spec.uses_gold:
            return asked
        evidence = tuple(self._group.turn_id(case, turn) for turn in item.gold.evidence)
        return RevealedQuestion(asked.text, asked.asked_on, asked.details, evidence)

    def _require_finished(self, trace: Trace, answer: Answer | None) -> None:
        replies = [reply for reply in trace.replies if reply.role == "answer"]
        if is_reader(self._spec):
            for reply in replies:
                reply.require_finished()
        elif answer:
            require_finished_turn(replies, answer.text or "")
        elif replies and replies[-1].unfinished != "tool-call" and (error := replies[-1].error):
            raise error

    def _what_happened(self, case: str, answer: Answer, trace: Trace, *, untouched: bool) -> dict[str, Any]:
        warnings = {*trace.warnings, *answer.warnings, *["memory-write"] * (not untouched)}
        happened: dict[str, Any] = {"reply": answer.text, "context_tokens": answer.context_tokens}
        if answer.hits is None:
            requests = Haystack.of_requests(trace.requests)
            happened["seen"] = [
                turn.id for turn in self._group.histories[case].turns if requests.contains(turn)
            ]
        else:
            happened["ranked"] = ranked = answer.ranking is not None
            happened |= self._hits(case, answer.ranking or answer.hits, answer.hits)
            is_read = ranked and not self._run.job.plan.protocol.retrieval
            if is_read and sum(len(hit.text) for hit in answer.hits) > WHOLE_HISTORY_SHARE * self._characters:
                warnings.add("whole-history")
            if ranked and not answer.ranking:
                warnings.add("no-hits")
        return happened | {"warnings": sorted(warnings)}

    def _hits(self, case: str, found: Sequence[Hit], shown: Sequence[Hit]) -> dict[str, Any]:
        keys, new = self._records[case].keys(found)
        if new:
            self._run.ledger.add(HitsSeen(hits=new), self._hash, case)
        if len(shown) == len(found):
            return {"keys": " ".join(keys)}
        fitting = set(map(id, shown))
        places = (place for place, hit in enumerate(found) if id(hit) in fitting)
        return {"keys": " ".join(keys), "shown": list(islice(places, len(shown)))}

    def _record_failure(self, item: Item, trace: Trace, error: ModelError, answer: Answer | None) -> None:
        if self._run.gateway.stop_reason:
            return
        failure: Failure = error.how if isinstance(error, UnfinishedReply) else "model-error"
        if error.code == "over-limit":  # it cost nothing, and says nothing of the next question
            failure = "over-limit"
        else:
            self._failures_in_a_row += 1
        before = self._run.ledger.find(Answered, self._hash, item.id)
        tries = before.tries + 1 if before and before.failure == failure else 1
        self._record(item, trace, reply=answer and answer.text, failure=failure, tries=tries)
        message = f"{self._arm} {item.id}: {error.cause}"
        about(self._run.log, trace.origin).warning("question-failed", failure=failure, message=message)

    def _record(self, item: Item, trace: Trace, **happened: Any) -> Answered:
        usage = total_usage(call.usage for call in trace.calls)
        answered = Answered(attempt=trace.origin.attempt, start=self._run.start, usage=usage, **happened)
        self._run.ledger.add(answered, self._hash, item.id)
        self._run.progress.advance(self._arm, "answer")
        return answered

    def _origin(self, case: str, item: Item | None = None) -> Origin:
        return self._run.origin(self._arm, case, "answer", item.id if item else None)

"""The pipeline: a canary per arm, then ingest, answer and judge per case. Only what is missing is done."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any

from memrepro.core.dataset import Case
from memrepro.core.errors import ModelError, RunStopped, ServiceError
from memrepro.core.models import Origin
from memrepro.run.answering import Interview
from memrepro.run.backlog import Asked, Backlog, announce, units
from memrepro.run.bench import Bench, together
from memrepro.run.canary import check_canary, needs_canary
from memrepro.run.entries import Validity
from memrepro.run.ingesting import ingest
from memrepro.run.judging import Judge
from memrepro.run.ledger import new_attempt
from memrepro.run.stores import Store
from memrepro.runtime.commands import CommandError


class Pipeline:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._job = job = bench.job
        self._judge = Judge(bench.gateway, bench.prompts, job.plan.protocol)
        self._backlog = Backlog(job, bench.hashes, bench.ledger)
        self._to_judge: asyncio.Queue[tuple[str, Asked, str] | None] = asyncio.Queue()
        self._sound = dict(bench.hashes)  # the arms whose canary has not failed

    async def run(self) -> None:
        announce(self._job, self._bench.progress)
        await together(map(self._canary, self._job.plan.arms))
        judges = self._job.concurrency if self._job.judging else 0

        async def answer() -> None:
            await together(self._store(arms, cases) for arms, cases in units(self._job, self._sound))
            for _ in range(judges):
                self._to_judge.put_nowait(None)

        await together([answer(), *(self._grade_as_they_come() for _ in range(judges))])

    async def _canary(self, arm: str) -> None:
        if not needs_canary(self._job.plan.arms[arm]):
            return
        unfinished = [case for case in self._job.cases if self._backlog.unanswered(arm, [case])]
        async with self._bench.stacks:
            passed = await self._guarded(check_canary(self._bench, arm), arm, unfinished, "the canary")
        if passed:
            self._bench.progress.advance(arm, "canary")
        else:
            del self._sound[arm]

    async def _store(self, arms: Sequence[str], cases: Sequence[Case]) -> None:
        async with self._bench.stacks:
            store = Store(cases)
            for arm in arms:
                await self._guarded(self._ingest_and_answer(arm, store), arm, cases, store.id)

    async def _ingest_and_answer(self, arm: str, store: Store) -> None:
        waiting, ingested = self._backlog.unanswered(arm, store.cases), None
        if self._job.plan.arms[arm].memory != "none":
            ingested = await ingest(self._bench, arm, store) if waiting else None
            self._bench.progress.advance(arm, "ingest", len(store.cases))
        if self._job.until == "ingest":
            return

        def pass_on(asked: Asked, answer: str) -> None:
            if self._job.judging and asked[1].id in self._backlog.graded[arm]:
                self._bench.progress.advance(arm, "judge")
            elif self._job.judging:
                self._to_judge.put_nowait((arm, asked, answer))

        for case in store.cases:
            for item in case.items:
                if (earlier := self._backlog.answers[arm].get(item.id)) is not None:
                    self._bench.progress.advance(arm, "answer")
                    pass_on((case.id, item), earlier)
        if waiting:
            await Interview(self._bench, arm, store, ingested, pass_on).run(waiting)

    async def _grade_as_they_come(self) -> None:
        while task := await self._to_judge.get():
            arm, (case, item), answer = task
            settings_hash = self._bench.hashes[arm].judge
            attempt = new_attempt(settings_hash)
            origin = Origin(arm=arm, case=case, stage="judge", question=item.id, attempt=attempt)
            async with self._bench.turns:
                if self._bench.gateway.stop_reason:
                    continue
                judged = await self._judge.grade(origin, item.question.text, item.gold, answer)
            self._bench.ledger.add(judged, settings_hash, item.id)
            self._bench.progress.advance(arm, "judge")
            if judged.problem and not self._bench.gateway.stop_reason:
                self._bench.progress.warn(f"{arm} {item.id} is unjudged: {judged.problem}")

    async def _guarded(
        self, work: Coroutine[Any, Any, None], arm: str, cases: Sequence[Case], what: str
    ) -> bool:
        """If `work` fails, `cases` are invalid rather than badly scored."""
        problem = None
        try:
            if self._bench.gateway.stop_reason:
                return False
            await work
        except (CommandError, ModelError, RunStopped, ServiceError) as error:
            if self._bench.gateway.stop_reason:  # not the system's fault
                return False
            problem = error.cause
            self._bench.progress.alarm(f"{arm} is invalid on {what}: {error}")
        finally:
            work.close()
        for case in cases:
            self._bench.ledger.add(Validity(problem=problem), self._bench.hashes[arm].answer, case.id)
        return problem is None

"""The pipeline: canary, ingest, answer, score and judge. Only what the ledger lacks is done."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import AsyncExitStack
from typing import Any

from memrepro.core.dataset import Case
from memrepro.core.errors import ModelError, RunStopped, ServiceError
from memrepro.core.tasks import task_group, together
from memrepro.pipeline.answer import AnswerStage
from memrepro.pipeline.canary import check_canary, check_judge, needs_canary
from memrepro.pipeline.cases import Asked, CaseGroup
from memrepro.pipeline.context import RunContext
from memrepro.pipeline.entries import CANARY, Answered, Judged, Scored, Validity
from memrepro.pipeline.events import about, timed
from memrepro.pipeline.ingest import ingest
from memrepro.pipeline.judge import Judge
from memrepro.pipeline.pending import PendingWork, announce, units
from memrepro.pipeline.score import Scorer
from memrepro.runtime.commands import CommandError


class Pipeline:
    _judging: asyncio.TaskGroup

    def __init__(self, run: RunContext) -> None:
        self._run, self._job = run, run.job
        self._judge = Judge(run.gateway, run.prompts, run.job.plan.protocol)
        self._pending = PendingWork(run.job, run.hashes, run.ledger)
        self._sound = dict(run.hashes)  # the arms whose canary has not failed

    async def run(self) -> RunStopped | None:
        """Return the reason if the gateway stopped the run early."""
        announce(self._job, self._run.progress)
        if self._job.until != "ingest":  # what is paid for comes first, in case a cap stops the run
            self._score_stored_answers()
            await self._judge_stored_answers()
        waiting = [arm for arm in self._job.plan.arms if self._pending.unanswered(arm, self._job.cases)]
        if waiting and self._job.judging and not self._run.gateway.replays:
            try:
                await check_judge(self._run, self._judge, waiting[0])
            except RunStopped as reason:
                return reason
        await together(map(self._canary, self._job.plan.arms))
        async with task_group() as self._judging:
            await together(self._run_cases(arms, cases) for arms, cases in units(self._job, self._sound))
        return self._run.gateway.stop_reason

    async def _run_cases(self, arms: Sequence[str], cases: Sequence[Case]) -> None:
        async with self._run.case_slots:
            group = CaseGroup(cases)
            for arm in arms:
                await self._guarded(self._steps(arm, group), arm, cases, group.id)

    async def _steps(self, arm: str, group: CaseGroup) -> None:
        """One arm on one memory: ingest, and then answer, score and judge each question."""
        run, waiting, ingested = self._run, self._pending.unanswered(arm, group.cases), None
        if self._job.plan.arms[arm].has_memory:
            ingested = await ingest(run, arm, group) if waiting else None
            run.progress.advance(arm, "ingest", len(group.cases))
        if self._job.until == "ingest" or not waiting:
            return
        scorer = Scorer(run, arm, group)
        searches: list[tuple[Asked, Answered]] = []

        def score(asked: Asked, answered: Answered, slot: AsyncExitStack) -> None:
            if not self._job.plan.protocol.answered:  # nothing waits for it, and all at once is much quicker
                searches.append((asked, answered))
                return
            scored = scorer.score(asked, answered)
            if self._job.judging:
                self._judging.create_task(judge(asked, scored, slot.pop_all()))

        async def judge(asked: Asked, scored: Scored, slot: AsyncExitStack) -> None:
            async with slot:  # the question's own, so that answers cannot run ahead of their verdicts
                await self._judge_answer(arm, asked, scored)

        with timed(run.log.bind(arm=arm, case=group.id, stage="answer", questions=len(waiting))):
            try:
                await AnswerStage(run, arm, group, ingested, scorer.records, score).run(waiting)
            finally:
                for asked, answered in searches:
                    scorer.score(asked, answered)

    async def _canary(self, arm: str) -> None:
        if not needs_canary(self._job, arm):
            return
        unfinished = [case for case in self._job.cases if self._pending.unanswered(arm, [case])]
        async with self._run.case_slots:
            passed = await self._guarded(check_canary(self._run, arm), arm, unfinished, CANARY)
        if passed:
            self._run.progress.advance(arm, "canary")
        else:
            del self._sound[arm]

    def _score_stored_answers(self) -> None:
        run = self._run
        for arms, cases in units(self._job, run.hashes):
            group = CaseGroup(cases)
            for arm in arms:
                run.progress.advance(arm, "answer", len(self._pending.answered(arm, cases)))
                if unscored := self._pending.unscored(arm, cases):
                    scorer = Scorer(run, arm, group)
                    for asked in unscored:
                        answered = run.ledger.find(Answered, run.hashes[arm].answer, asked[1].id)
                        assert answered
                        scorer.score(asked, answered)

    async def _judge_stored_answers(self) -> None:
        run, cases, waiting = self._run, self._job.cases, []
        for arm in self._job.plan.arms if self._job.judging else ():
            ungraded = self._pending.ungraded(arm, cases)
            run.progress.advance(arm, "judge", len(self._pending.answered(arm, cases)) - len(ungraded))
            waiting += [(arm, asked) for asked in ungraded]
        queue = iter(waiting)

        async def worker() -> None:
            for arm, asked in queue:
                scored = run.ledger.find(Scored, run.hashes[arm].score, asked[1].id)
                assert scored
                await self._judge_answer(arm, asked, scored)

        await together(worker() for _ in waiting[: self._job.concurrency])

    async def _judge_answer(self, arm: str, asked: Asked, scored: Scored) -> None:
        run, (case, item), stage_hash = self._run, asked, self._run.hashes[arm].judge
        if run.gateway.stop_reason:
            return
        origin = run.origin(arm, case, "judge", item.id)
        judged = await self._judge.grade(origin, item.question.text, item.gold, scored.answer or "")
        before = judged.unfinished and run.ledger.find(Judged, stage_hash, item.id)
        tries = before.tries + 1 if before and before.unfinished == judged.unfinished else 1
        judged = judged.model_copy(update={"of": scored.of, "start": run.start, "tries": tries})
        run.ledger.add(judged, stage_hash, item.id)
        run.progress.advance(arm, "judge")
        if judged.problem and not run.gateway.stop_reason:
            message = f"{arm} {item.id} is unjudged: {judged.problem}"
            about(run.log, origin).warning("unjudged", unfinished=judged.unfinished, message=message)

    async def _guarded(
        self, work: Coroutine[Any, Any, None], arm: str, cases: Sequence[Case], subject: str
    ) -> bool:
        """If `work` fails, `cases` are invalid rather than badly scored."""
        run, problem = self._run, None
        try:
            if run.gateway.stop_reason:
                return False
            await work
        except (CommandError, ModelError, RunStopped, ServiceError) as error:
            if run.gateway.stop_reason:  # not the system's fault
                return False
            problem, name = error.cause, "the canary" if subject is CANARY else subject
            message = f"{arm} is invalid on {name}: {error}"
            run.log.error("invalid", arm=arm, case=subject, error=type(error).__name__, message=message)
        finally:
            work.close()
        for case in cases:
            run.ledger.add(Validity(problem=problem), run.hashes[arm].answer, case.id)
        return problem is None

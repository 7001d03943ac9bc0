"""The pipeline: a canary per arm, then ingest, answer and score per case. Only what is missing is done."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from memrepro.core.calls import Origin
from memrepro.core.dataset import Case
from memrepro.core.errors import InputError, ModelError, RunStopped, ServiceError
from memrepro.core.tasks import task_group, together
from memrepro.gateway.budget import Budget
from memrepro.gateway.gateway import Gateway
from memrepro.gateway.tape import Tape
from memrepro.plan.job import Job
from memrepro.plan.protocol import resolve_prompts
from memrepro.run.answer import AnswerStage
from memrepro.run.canary import check_canary, needs_canary
from memrepro.run.cases import Asked, CaseGroup
from memrepro.run.context import Progress, RunContext, metered_gateway
from memrepro.run.entries import Answered, Judged, Scored, Validity
from memrepro.run.ingest import ingest
from memrepro.run.judge import Judge
from memrepro.run.ledger import Ledger, new_attempt, open_ledger
from memrepro.run.pipeline import PendingWork, announce, units
from memrepro.run.score import Scorer
from memrepro.run.starts import begin
from memrepro.runtime import process
from memrepro.runtime.commands import CommandError
from memrepro.runtime.leases import clean
from memrepro.runtime.stack import Runtime


class Pipeline:
    _verdicts: asyncio.TaskGroup

    def __init__(self, bench: RunContext) -> None:
        self._bench = bench
        self._job = job = bench.job
        self._judge = Judge(bench.gateway, bench.prompts, job.plan.protocol)
        self._backlog = PendingWork(job, bench.hashes, bench.ledger)
        self._sound = dict(bench.hashes)  # the arms whose canary has not failed

    async def run(self) -> None:
        announce(self._job, self._bench.progress)
        if self._job.until != "ingest":  # what is paid for comes first, in case a cap stops the run
            self._score_stored_answers()
            await self._judge_stored_answers()
        await together(map(self._canary, self._job.plan.arms))
        async with task_group() as self._verdicts:
            await together(self._store(arms, cases) for arms, cases in units(self._job, self._sound))

    def _score_stored_answers(self) -> None:
        bench = self._bench
        for arms, cases in units(self._job, bench.hashes):
            store = CaseGroup(cases)
            for arm in arms:
                bench.progress.advance(arm, "answer", len(self._backlog.answered(arm, cases)))
                if unscored := self._backlog.unscored(arm, cases):
                    scorer = Scorer(bench, arm, store)
                    for asked in unscored:
                        answered = bench.ledger.find(Answered, bench.hashes[arm].answer, asked[1].id)
                        assert answered
                        scorer.score(asked, answered)

    async def _judge_stored_answers(self) -> None:
        bench, cases, waiting = self._bench, self._job.cases, []
        for arm in self._job.plan.arms if self._job.judging else ():
            ungraded = self._backlog.ungraded(arm, cases)
            bench.progress.advance(arm, "judge", len(self._backlog.answered(arm, cases)) - len(ungraded))
            waiting += [(arm, asked) for asked in ungraded]
        queue = iter(waiting)

        async def lane() -> None:
            for arm, asked in queue:
                scored = bench.ledger.find(Scored, bench.hashes[arm].score, asked[1].id)
                assert scored
                await self._grade(arm, asked, scored)

        await together(lane() for _ in waiting[: self._job.concurrency])

    async def _canary(self, arm: str) -> None:
        if not needs_canary(self._job, arm):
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
            store = CaseGroup(cases)
            for arm in arms:
                await self._guarded(self._ingest_and_answer(arm, store), arm, cases, store.id)

    async def _ingest_and_answer(self, arm: str, store: CaseGroup) -> None:
        waiting, ingested = self._backlog.unanswered(arm, store.cases), None
        if self._job.plan.arms[arm].memory != "none":
            ingested = await ingest(self._bench, arm, store) if waiting else None
            self._bench.progress.advance(arm, "ingest", len(store.cases))
        if self._job.until == "ingest" or not waiting:
            return
        scorer = Scorer(self._bench, arm, store)

        async def grade(asked: Asked, scored: Scored, slot: AsyncExitStack) -> None:
            async with slot:  # the question's own, so that answers cannot run ahead of their verdicts
                await self._grade(arm, asked, scored)

        def score(asked: Asked, answered: Answered, slot: AsyncExitStack) -> None:
            scored = scorer.score(asked, answered)
            if self._job.judging:
                self._verdicts.create_task(grade(asked, scored, slot.pop_all()))

        await AnswerStage(self._bench, arm, store, ingested, score).run(waiting)

    async def _grade(self, arm: str, asked: Asked, scored: Scored) -> None:
        bench, (case, item), settings_hash = self._bench, asked, self._bench.hashes[arm].judge
        if bench.gateway.stop_reason:
            return
        origin = Origin(
            arm=arm, case=case, stage="judge", question=item.id, attempt=new_attempt(settings_hash)
        )
        judged = await self._judge.grade(origin, item.question.text, item.gold, scored.answer or "")
        before = judged.unfinished and bench.ledger.find(Judged, settings_hash, item.id)
        tries = before.tries + 1 if before and before.unfinished == judged.unfinished else 1
        judged = judged.model_copy(update={"of": scored.of, "start": bench.start, "tries": tries})
        bench.ledger.add(judged, settings_hash, item.id)
        bench.progress.advance(arm, "judge")
        if judged.problem and not bench.gateway.stop_reason:
            bench.progress.warn(f"{arm} {item.id} is unjudged: {judged.problem}")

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


async def execute(
    job: Job, runtime: Runtime, progress: Progress, tape: Tape | None = None
) -> RunStopped | None:
    """Return the reason if the gateway stopped the run early."""
    async with open_bench(job, runtime, progress, tape) as bench:
        await Pipeline(bench).run()
        return bench.gateway.stop_reason


@asynccontextmanager
async def open_bench(
    job: Job, runtime: Runtime, progress: Progress, tape: Tape | None = None
) -> AsyncIterator[RunContext]:
    prompts = resolve_prompts(job.plan.protocol)
    with open_ledger(job.folder, write=True) as ledger:
        await clean(job.folder.resolve())
        source = tape or Budget(job.caps, job.endpoints, ledger.calls())
        async with open_gateway(job, runtime, ledger, source) as gateway:
            started = begin(job, ledger, runtime.name, runtime.images, runtime.docker_problem)
            yield RunContext(job, started.id, started.hashes, prompts, ledger, gateway, runtime, progress)


@asynccontextmanager
async def open_gateway(
    job: Job, runtime: Runtime, ledger: Ledger, source: Tape | Budget
) -> AsyncIterator[Gateway]:
    """Have the services and the models ready. With a tape, no provider is called."""
    if runtime.name != "docker" and any(arm.stock_tools for arm in job.plan.arms.values()):
        cause = "stock tools include a shell, so they run only in containers"
        raise InputError(cause, remedy="Start Docker, or add --set 'arms.*.stock_tools=false'.")
    if services := job.services():
        await runtime.prepare(services)
    tape, budget = (source, None) if isinstance(source, Tape) else (None, source)
    async with AsyncExitStack() as exits:
        if tape is None and process.is_needed(job.plan.models):
            url = await exits.enter_async_context(process.serving(job.plan.models, job.folder.resolve()))
            job = replace(job, profile=job.profile.with_embedded_at(url))
        gateway = metered_gateway(
            ledger,
            job.endpoints,
            concurrency=job.concurrency,
            budget=budget,
            tape=tape,
            serve=job.has_callers,
        )
        yield await exits.enter_async_context(gateway)

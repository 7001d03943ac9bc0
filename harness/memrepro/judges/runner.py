"""Putting stored answers to one or more judges, through the gateway and the ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from memrepro.core.calls import Call, ModelSpec, Origin, Usage, total_usage
from memrepro.core.dataset import Gold
from memrepro.core.digests import digest
from memrepro.core.errors import InputError, RunStopped
from memrepro.core.outputs import is_run
from memrepro.core.paths import expand_home
from memrepro.core.protocol import Protocol
from memrepro.core.results import Note, Verdict
from memrepro.core.tasks import together
from memrepro.gateway.budget import Caps
from memrepro.gateway.endpoint import Endpoint
from memrepro.plan.identity import judge_identity
from memrepro.plan.job import HOSTED_CONCURRENCY, profile_of
from memrepro.plan.protocol import load_protocol, require_prompts, resolve_prompts
from memrepro.plan.settings import Request
from memrepro.run.context import Progress, metered_gateway
from memrepro.run.entries import Judged
from memrepro.run.judge import Judge
from memrepro.run.ledger import Ledger, is_attempt_under, new_attempt, open_side_ledger
from memrepro.run.usage import notes_on_all, passed_caps
from memrepro.scoring.judge import judge_name
from memrepro.scoring.tracing import PASS_MARK


@dataclass(frozen=True)
class JudgeInput:
    """One answer to be judged."""

    arm: str
    case: str
    id: str
    question: str
    gold: Gold
    answer: str

    @cached_property
    def key(self) -> str:
        """All that the default judge sees: equal answers are paid for once, and an edited one again."""
        return digest([self.question, self.gold.answer, self.answer])

    @cached_property
    def whole_key(self) -> str:
        """The same for the other graders, which may also see the category, a rubric or the evidence."""
        return digest([self.question, self.gold, self.answer])


@dataclass(frozen=True)
class Verdicts:
    """What the ledger holds of one judge."""

    judge: ModelSpec
    entries: dict[str, Judged]  # by task key
    usage: Usage
    method: str = "label"
    notes: Sequence[Note] = ()

    def key(self, task: JudgeInput) -> str:
        return task.key if self.method == "label" else task.whole_key

    def on(self, task: JudgeInput) -> Judged:
        return self.entries.get(self.key(task)) or Judged(attempt="", reply=None, verdict=None)

    def verdict(self, task: JudgeInput) -> Verdict | None:
        """A graded score accepts the answer from one half up."""
        score = self.on(task).score
        return None if score is None else "CORRECT" if score >= PASS_MARK else "WRONG"

    def waiting(self, tasks: Sequence[JudgeInput]) -> list[JudgeInput]:
        return list({self.key(task): task for task in tasks if self.on(task).score is None}.values())


@dataclass(frozen=True)
class JudgeSet:
    profile: str
    judges: list[Endpoint]
    protocol: Protocol
    folder: Path
    concurrency: int
    caps: Caps

    def rulings(self) -> list[Verdicts]:
        if not is_run(self.folder):
            return [Verdicts(judge.spec, {}, Usage(), self.protocol.grading.method) for judge in self.judges]
        with open_side_ledger(self.folder) as ledger:
            return [self._rulings(ledger, judge) for judge in self.judges]

    async def sit(self, tasks: Sequence[JudgeInput], progress: Progress) -> RunStopped | None:
        """Judge what has no verdict yet. Return the first reason for which a gateway stopped."""
        prompts, reasons = resolve_prompts(self.protocol), []
        with open_side_ledger(self.folder, write=True) as ledger:
            for endpoint in self.judges:
                spent = self._calls(ledger, self.judges)
                gateway = metered_gateway(
                    ledger, {"judge": endpoint}, concurrency=self.concurrency, caps=self.caps, spent=spent
                )
                async with gateway:
                    judge = Judge(gateway, prompts, self.protocol)
                    await self._hear(tasks, judge, endpoint, ledger, progress)
                reasons.append(gateway.stop_reason)
        return next(filter(None, reasons), None)

    async def _hear(
        self,
        tasks: Sequence[JudgeInput],
        judge: Judge,
        endpoint: Endpoint,
        ledger: Ledger,
        progress: Progress,
    ) -> None:
        name, settings_hash = judge_name(endpoint.spec), self._hash(endpoint)
        rulings = self._rulings(ledger, endpoint)
        waiting = rulings.waiting(tasks)
        if waiting:
            progress.expect(name, "judge", len(waiting))
        queue = iter(waiting)

        async def work() -> None:
            while not judge.gateway.stop_reason and (task := next(queue, None)):
                attempt = new_attempt(settings_hash)
                origin = Origin(
                    arm=task.arm, case=task.case, stage="judge", question=task.id, attempt=attempt
                )
                judged = await judge.grade(origin, task.question, task.gold, task.answer)
                ledger.add(judged, settings_hash, rulings.key(task))
                progress.advance(name, "judge")
                if judged.problem and not judge.gateway.stop_reason:
                    progress.warn(f"{name} left {f'{task.arm}/{task.id}'!r} unjudged: {judged.problem}")

        await together(work() for _ in range(min(self.concurrency, len(waiting))))

    def _rulings(self, ledger: Ledger, judge: Endpoint) -> Verdicts:
        usage = total_usage(call.usage for call in self._calls(ledger, [judge]))
        notes = [
            *notes_on_all(self._calls(ledger, [judge])),
            *passed_caps(self._calls(ledger, self.judges), self.caps.max_usd, self.caps.tokens),
        ]
        verdicts = ledger.latest(Judged, self._hash(judge))
        return Verdicts(judge.spec, verdicts, usage, self.protocol.grading.method, notes)

    def _calls(self, ledger: Ledger, judges: Sequence[Endpoint]) -> Iterator[Call]:
        hashes = [self._hash(judge) for judge in judges]
        for call in ledger.calls():
            if any(is_attempt_under(call.origin.attempt, each) for each in hashes):
                yield call

    def _hash(self, judge: Endpoint) -> str:
        return digest(judge_identity(judge, self.protocol))


def make_panel(request: Request, names: Sequence[str], folder: Path) -> JudgeSet:
    """With no `names`, the judge is the one that a run with these settings would have."""
    settings = request.settings
    named = [_endpoint(request, name) for name in names] or [_endpoint(request, settings.judge_model)]
    judges = list({digest(judge.spec): judge for judge in named}.values())
    caps = Caps(max_usd=settings.max_usd, tokens=settings.token_budget)
    for judge in judges:
        caps.check({"judge": judge})
    return JudgeSet(
        profile=Path(settings.profile or "custom").stem,
        judges=judges,
        protocol=_judging_protocol(request),
        folder=expand_home(folder),
        concurrency=settings.concurrency or HOSTED_CONCURRENCY,
        caps=caps,
    )


def _judging_protocol(request: Request) -> Protocol:
    protocol = load_protocol(request.settings.protocol, request.protocol_changes)
    if not protocol.judged:
        raise InputError(f"{protocol.id} has no judge", remedy="Choose another --protocol.")
    require_prompts(protocol)
    return protocol


def _endpoint(request: Request, name: str | None) -> Endpoint:
    """Only OpenRouter has hosts. Elsewhere an @ is part of a model's name."""
    whole = _resolve(request, name, {})
    model, _, host = (name or "").rpartition("@")
    if model and host and whole.spec.provider == "openrouter":
        return _resolve(request, model, {"host": host})
    return whole


def _resolve(request: Request, model: str | None, pinned: dict[str, str]) -> Endpoint:
    settings, changes = request.settings, request.profile_changes
    served = settings.model or (model if settings.base_url else None)
    if settings.base_url and not served:
        raise InputError("--base-url needs --judge", remedy="Name a model that the server offers.")
    settings = settings.model_copy(update={"model": served, "judge_model": model})
    changes = {**changes, "judge": {**changes.get("judge", {}), **pinned}}
    profile = profile_of(replace(request, settings=settings, profile_changes=changes))
    if "judge" not in profile.endpoints:
        raise InputError(
            f"the {profile.name} profile is keyless, so it has no judge",
            remedy="Add --profile openai (see `memrepro list`), or --base-url URL --judge MODEL.",
        )
    return profile.endpoints["judge"]

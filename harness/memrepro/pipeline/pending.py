"""What a run has to do, in the order in which it is done, and how much of it is done already."""

from collections.abc import Iterator, Mapping, Sequence

from memrepro.core.calls import Stage
from memrepro.core.dataset import Case
from memrepro.core.plan import Hashes
from memrepro.pipeline.canary import needs_canary
from memrepro.pipeline.cases import Asked
from memrepro.pipeline.entries import Answered, Judged, Scored, Validity
from memrepro.pipeline.events import Progress
from memrepro.pipeline.ledger import Ledger
from memrepro.plan.job import Job


def units(job: Job, hashes: Mapping[str, Hashes]) -> Iterator[tuple[list[str], Sequence[Case]]]:
    """The arms that share one ingest, with the cases in it. Case by case, so that arms stop level."""
    alike: dict[str, list[str]] = {}
    for arm, each in hashes.items():
        alike.setdefault(each.memory, []).append(arm)
    for position, case in enumerate(job.cases):
        for arms in alike.values():
            if not job.plan.arms[arms[0]].shared_store:
                yield arms, [case]
            elif position == 0:
                yield arms, job.cases


def announce(job: Job, progress: Progress, *, canaries: bool = True) -> None:
    for arm in job.plan.arms:
        if canaries and needs_canary(job, arm):
            progress.expect(arm, "canary", 1)
        for stage, total in _steps(job, arm, job.cases):
            progress.expect(arm, stage, total)


def _steps(job: Job, arm: str, cases: Sequence[Case]) -> Iterator[tuple[Stage, int]]:
    questions = sum(len(case.items) for case in cases)
    if job.plan.arms[arm].has_memory:
        yield "ingest", len(cases)
    if job.until != "ingest":
        yield "answer", questions
    if job.judging:
        yield "judge", questions


class PendingWork:
    """As the ledger stood when the run began."""

    def __init__(self, job: Job, hashes: Mapping[str, Hashes], ledger: Ledger) -> None:
        self._job = job
        self._answers: dict[str, dict[str, str | None]] = {}  # attempts, by arm and question; None if failed
        self._scored: dict[str, set[str]] = {}  # the attempts that have their scores
        self._graded: dict[str, set[str]] = {}
        self._invalid: dict[str, set[str]] = {}
        for arm, each in hashes.items():
            answers, verdicts = ledger.each(Answered, each.answer), ledger.each(Judged, each.judge)
            self._answers[arm] = {key: None if entry.failure else entry.attempt for key, entry in answers}
            self._scored[arm] = {entry.of for _, entry in ledger.each(Scored, each.score)}
            self._graded[arm] = {entry.of for _, entry in verdicts if entry.score is not None}
            self._invalid[arm] = {case for case, entry in ledger.each(Validity, each.answer) if entry.problem}

    def unanswered(self, arm: str, cases: Sequence[Case]) -> list[Asked]:
        """Those that failed before come last, so that one that always fails cannot block the rest."""
        answers = self._answers[arm]
        waiting = [(case.id, item) for case in cases for item in case.items if answers.get(item.id) is None]
        return sorted(waiting, key=lambda asked: asked[1].id in answers)

    def answered(self, arm: str, cases: Sequence[Case]) -> list[Asked]:
        return self._answered_but_for(arm, cases, set())

    def unscored(self, arm: str, cases: Sequence[Case]) -> list[Asked]:
        return self._answered_but_for(arm, cases, self._scored[arm])

    def ungraded(self, arm: str, cases: Sequence[Case]) -> list[Asked]:
        return self._answered_but_for(arm, cases, self._graded[arm]) if self._job.judging else []

    def skip_if_done(self, arms: Sequence[str], cases: Sequence[Case], progress: Progress) -> bool:
        for arm in arms:
            invalid = self._invalid[arm].intersection(case.id for case in cases)
            if invalid or any(left(arm, cases) for left in (self.unanswered, self.unscored, self.ungraded)):
                return False
        for arm in arms:
            for stage, steps in _steps(self._job, arm, cases):
                progress.advance(arm, stage, steps)
        return True

    def _answered_but_for(self, arm: str, cases: Sequence[Case], done: set[str]) -> list[Asked]:
        answers = self._answers[arm]
        return [
            (case.id, item)
            for case in cases
            for item in case.items
            if (attempt := answers.get(item.id)) and attempt not in done
        ]

"""Reading a run's result out of its ledger: the latest plan, and only work done under its hashes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from memrepro.core.errors import InputError
from memrepro.core.models import ROLES, Call, Role, Stage, TapeEntry, Usage, total_usage
from memrepro.core.record import digest
from memrepro.core.results import Arm, Note, Result, Row, ServedModel, Setup, Spend, Status
from memrepro.run.entries import Answered, CanaryPassed, Ingested, Judged, Started, Validity
from memrepro.run.ledger import FILE_NAME, Ledger, is_attempt_under, open_ledger

WARNINGS = {
    "context-cut": "had their context cut to the arm's budget",
    "length-stop": "had a reply cut at the output limit",
    "tool-error": "had a tool call that returned an error",
    "memory-write": "made the agent write to its memory, which was then restored from the snapshot",
}
SET_UPS = {
    "shared_store": "One memory held every case.",
    "keep_questions": "Questions and answers stayed in the memory, where later questions could find them.",
    "stock_tools": "The agent kept its stock tools.",
}


def is_run(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def last_start(folder: Path) -> Started | None:
    if not is_run(folder):
        return None
    with open_ledger(folder) as ledger:
        return ledger.latest(Started).get("")


def load_run(folder: Path) -> Result:
    with open_ledger(folder) as ledger:
        started = _last_start(ledger, folder)
        plan = started.provenance.plan
        calls = [call for call in ledger.calls() if _is_planned(call, started)]
        records = [ArmRecord(ledger, started, name) for name in plan.arms]
    arms = [record.arm(calls) for record in records]
    rows = [row for record in records for row in record.rows()]
    judge = plan.models.get("judge")
    setup = Setup(
        track=plan.track,
        dataset=plan.dataset,
        protocol=plan.protocol.id,
        protocol_sha256=digest(plan.protocol.model_dump(exclude={"description"})),
        judge=judge.model if judge else None,
    )
    provenance = started.provenance.model_copy(update={"served": _served(calls)})
    status = _status(arms, rows, judged=judge is not None)
    return Result(
        name=plan.experiment, status=status, setup=setup, arms=arms, rows=rows, provenance=provenance
    )


def load_tape(folder: Path) -> list[TapeEntry]:
    """The replies behind the result. Those of abandoned attempts are left out."""
    from memrepro.gateway.tape import tape_entry  # here, so that reading a result imports no server

    with open_ledger(folder) as ledger:
        started = _last_start(ledger, folder)
        attempts = {
            attempt for name in started.hashes for attempt in ArmRecord(ledger, started, name).attempts()
        }
        return [
            tape_entry(call)
            for call in ledger.calls(replies=True)
            if call.status == "ok"
            and _is_planned(call, started)
            and (
                call.origin.attempt in attempts
                or (call.origin.stage == "answer" and not call.origin.question)
            )
        ]


def has_reached(folder: Path, stage: str) -> bool:
    """Whether every case has come through `stage` and those before it."""
    with open_ledger(folder) as ledger:
        started = _last_start(ledger, folder)
        return all(ArmRecord(ledger, started, name).has_reached(stage) for name in started.hashes)


def ingest_seconds(folder: Path) -> dict[str, float]:
    with open_ledger(folder) as ledger:
        started = _last_start(ledger, folder)
        return {name: ArmRecord(ledger, started, name).ingest_seconds for name in started.hashes}


def dataset_path(folder: Path) -> Path | None:
    with open_ledger(folder) as ledger:
        path = Path(_last_start(ledger, folder).data)
    return path if path.exists() else None


class ArmRecord:
    """One arm's entries for the planned cases and questions."""

    def __init__(self, ledger: Ledger, started: Started, name: str) -> None:
        hashes, self._plan = started.hashes[name], started.provenance.plan
        self._name = name
        self._categories = started.categories
        self._canaries = ledger.latest(CanaryPassed, hashes.answer)
        self._verdicts = ledger.latest(Judged, hashes.judge)
        cases, questions = self._plan.questions, started.categories
        self._ingests = {
            case: entry for case, entry in ledger.latest(Ingested, hashes.ingest).items() if case in cases
        }
        self._answers = {
            key: entry for key, entry in ledger.latest(Answered, hashes.answer).items() if key in questions
        }
        traced = (each.evidence for each in self._answers.values() if each.evidence)
        self._cites = any(hits.reached and hits.stored is None for hits in traced)  # it names its sources
        validity = ledger.latest(Validity, hashes.answer)
        errors = {key for key, entry in self._answers.items() if entry.failure == "error-as-answer"}
        self._invalid = [
            case
            for case in cases
            if (case in validity and validity[case].problem) or errors.intersection(cases[case])
        ]

    @property
    def ingest_seconds(self) -> float:
        return sum(ingested.seconds for ingested in self._ingests.values())

    def attempts(self) -> Iterator[str]:
        for entries in (self._canaries, self._ingests, self._answers, self._verdicts):
            yield from (entry.attempt for entry in entries.values())

    def has_reached(self, stage: str) -> bool:
        if stage == "ingest":
            remembers = self._plan.arms[self._name].memory != "none"
            stores = 1 if self._plan.arms[self._name].shared_store else len(self._plan.questions)
            return not self._invalid and (not remembers or len(self._ingests) == stores)
        return all(
            row.status in (("graded", "unjudged") if stage == "answer" else ("graded",))
            for row in self.rows()
        )

    def arm(self, calls: Iterable[Call]) -> Arm:
        usages: dict[tuple[str, Stage, Role], list[Usage]] = defaultdict(list)
        own = [call for call in calls if call.origin.arm == self._name]
        for call in own:
            usages[call.origin.case, call.origin.stage, call.role].append(call.usage)
        spend = [
            Spend(case=key[0], stage=key[1], role=key[2], usage=total_usage(usages[key]))
            for key in sorted(usages)
        ]
        uses_gold = self._plan.arms[self._name].memory == "oracle"
        return Arm(
            name=self._name,
            uses_gold=uses_gold,
            spend=spend,
            invalid_cases=self._invalid,
            notes=[*self._notes(), *_mixed_models(own)],
        )

    def rows(self) -> Iterator[Row]:
        for case, questions in self._plan.questions.items():
            for question in questions:
                place = {
                    "arm": self._name,
                    "case": case,
                    "question": question,
                    "category": self._categories[question],
                }
                yield Row.model_validate(place | self._outcome(case, question))

    def _outcome(self, case: str, question: str) -> dict[str, object]:
        answered = self._answers.get(question)
        if answered and answered.failure:
            return {"status": "failed", "failure": answered.failure, "usage": answered.usage}
        if case in self._invalid or answered is None:
            return {"status": "failed", "failure": "invalid-case" if case in self._invalid else "not-run"}
        kept = ("answer", "f1", "scores", "evidence", "context_tokens", "seconds", "usage")
        outcome = {name: getattr(answered, name) for name in kept}
        if answered.evidence and answered.evidence.stored is None and not self._cites:
            outcome["evidence"] = None  # only its empty searches could be traced, and they are no sample
        if (judged := self._verdicts.get(question)) is None:
            return outcome | {"status": "unjudged"}
        return outcome | {
            "status": "unjudged" if judged.score is None else "graded",
            "verdict": judged.verdict,
            "score": judged.score,
            "judge_reply": judged.reply,
            "judge_scores": judged.scores,
        }

    def _notes(self) -> Iterator[Note]:
        arm = self._plan.arms[self._name]
        yield from (
            Note(code=name.replace("_", "-"), message=text)
            for name, text in SET_UPS.items()
            if getattr(arm, name)
        )
        if f"external:{self._name}" in self._plan.pins:
            message = "It runs elsewhere, so its version is unpinned and its own model calls are unmetered."
            yield Note(code="unpinned", message=message)
        cases: dict[Note, list[str]] = defaultdict(list)
        for case, ingested in sorted(self._ingests.items()):
            for note in ingested.notes:
                cases[note].append(case)
        for note, names in cases.items():
            if len(names) > 1 and len(names) == len(self._ingests):
                yield note
            else:
                yield from (Note(code=note.code, message=f"{case}: {note.message}") for case in names)
        paraphrased = sum(ingested.stored is None for ingested in self._ingests.values())
        if paraphrased and not self._cites:
            message = (
                f"Recall is not measured in {paraphrased} cases, where the memory paraphrased the turns."
            )
            yield Note(code="untraceable", message=message)
        warnings = Counter(code for answered in self._answers.values() for code in answered.warnings)
        for code, count in sorted(warnings.items()):
            yield Note(code=code, message=f"{count} questions {WARNINGS.get(code, f'raised {code}')}.")


def _last_start(ledger: Ledger, folder: Path) -> Started:
    if started := ledger.latest(Started).get(""):
        return started
    raise InputError("the run stopped before it began", file=folder, remedy="Run the same command again.")


def _is_planned(call: Call, started: Started) -> bool:
    origin = call.origin
    hashes = started.hashes.get(origin.arm)
    if hashes is None or not any(
        is_attempt_under(origin.attempt, value) for value in (hashes.ingest, hashes.answer, hashes.judge)
    ):
        return False
    if origin.question:
        return origin.question in started.categories
    return origin.stage == "canary" or origin.case in started.provenance.plan.questions


def _mixed_models(calls: Sequence[Call]) -> Iterator[Note]:
    """One name can hide two models: an alias that moved, or another server behind --base-url."""
    for role in ROLES:
        served = {call.served_model for call in calls if call.role == role and call.status == "ok"}
        if len(names := sorted(filter(None, served))) > 1:
            yield Note(code="mixed-models", message=f"The {role} role was served by {' and '.join(names)}.")


def _served(calls: Iterable[Call]) -> list[ServedModel]:
    counts = Counter(
        (call.role, call.served_model, call.served_host, tuple(call.adjustments))
        for call in calls
        if call.status == "ok"
    )
    return [
        ServedModel(role=role, model=model, host=host, adjustments=list(adjustments), calls=count)
        for (role, model, host, adjustments), count in sorted(counts.items(), key=str)
    ]


def _status(arms: Iterable[Arm], rows: Iterable[Row], *, judged: bool) -> Status:
    if any(arm.invalid_cases for arm in arms):
        return "invalid"
    wanted = "graded" if judged else "unjudged"
    return "complete" if all(row.status == wanted for row in rows) else "incomplete"

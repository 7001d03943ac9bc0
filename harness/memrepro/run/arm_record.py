"""One arm's rows and notes, from its entries for the planned cases and questions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from memrepro.core.results import Arm, Note, Row
from memrepro.run.entries import Answered, Ingested, Judged, Repaired, Started, Validity
from memrepro.run.ledger import Ledger
from memrepro.run.tally import Tally

WARNINGS = {
    "context-cut": "had their context cut to the arm's budget",
    "whole-history": "were shown search results about as long as the whole history, which tests no search",
    "length-stop": "had a reply cut at the output limit",
    "tool-error": "had a tool call that returned an error",
    "memory-write": "made the agent write to its memory, which was then restored from the snapshot",
}
SET_UPS = {
    "shared_store": "One memory held every case.",
    "keep_questions": "Questions and answers stayed in the memory, where later questions could find them.",
    "stock_tools": "The agent kept its stock tools.",
}
_ANSWERED = ("answer", "f1", "scores", "evidence", "context_tokens", "seconds", "usage")


class ArmRecord:
    def __init__(self, ledger: Ledger, started: Started, name: str) -> None:
        hashes, self._plan, self._name = started.hashes[name], started.provenance.plan, name
        self._categories = started.categories
        self._was_repaired = bool(ledger.latest(Repaired))
        self._warnings: Counter[str] = Counter()
        ingests = ledger.each(Ingested, hashes.ingest)
        # Of the turns that it holds, only whether they are known matters here.
        self._ingests = {
            case: entry.model_copy(update={"stored": entry.stored and []})
            for case, entry in ingests
            if case in self._plan.questions
        }
        validity = ledger.latest(Validity, hashes.answer)
        self._invalid: list[str] = []
        self.rows: list[Row] = []
        for case, questions in self._plan.questions.items():
            answers = [ledger.find(Answered, hashes.answer, question) for question in questions]
            erred = any(each and each.failure == "error-as-answer" for each in answers)
            if erred or (case in validity and validity[case].problem):
                self._invalid.append(case)
            for question, answered in zip(questions, answers, strict=True):
                self.rows.append(
                    self._row(case, question, answered, ledger.find(Judged, hashes.judge, question))
                )
        self._cites = any(
            row.evidence and row.evidence.reached and row.evidence.stored is None for row in self.rows
        )
        if not self._cites:  # then only its empty searches could be traced, and they are no sample
            untraced = (n for n, row in enumerate(self.rows) if row.evidence and row.evidence.stored is None)
            for n in untraced:
                self.rows[n] = self.rows[n].model_copy(update={"evidence": None})

    @property
    def ingest_seconds(self) -> float:
        return sum(ingested.seconds for ingested in self._ingests.values())

    def has_reached(self, stage: str) -> bool:
        if stage == "ingest":
            spec = self._plan.arms[self._name]
            stores = 1 if spec.shared_store else len(self._plan.questions)
            return not self._invalid and (spec.memory == "none" or len(self._ingests) == stores)
        return all(
            row.status in (("graded", "unjudged") if stage == "answer" else ("graded",)) for row in self.rows
        )

    def arm(self, tally: Tally) -> Arm:
        return Arm(
            name=self._name,
            uses_gold=self._plan.arms[self._name].memory == "oracle",
            spend=tally.spend(self._name),
            invalid_cases=self._invalid,
            notes=[
                *self._set_up_notes(),
                *self._ingest_notes(),
                *self._warning_notes(),
                *tally.mixed_models(self._name),
            ],
        )

    def _row(self, case: str, question: str, answered: Answered | None, judged: Judged | None) -> Row:
        fields: dict[str, Any] = {
            "arm": self._name,
            "case": case,
            "question": question,
            "category": self._categories[question],
        }
        self._warnings.update(answered.warnings if answered else ())
        if answered and answered.failure:
            return Row(**fields, status="failed", failure=answered.failure, usage=answered.usage)
        if (invalid := self._invalid[-1:] == [case]) or answered is None:
            return Row(**fields, status="failed", failure="invalid-case" if invalid else "not-run")
        fields |= {name: getattr(answered, name) for name in _ANSWERED}
        if judged:
            fields |= {
                "verdict": judged.verdict,
                "score": judged.score,
                "judge_reply": judged.reply,
                "judge_scores": judged.scores,
            }
        return Row(**fields, status="unjudged" if fields.get("score") is None else "graded")

    def _set_up_notes(self) -> Iterator[Note]:
        for option, message in SET_UPS.items():
            if getattr(self._plan.arms[self._name], option):
                yield Note(code=option.replace("_", "-"), message=message)
        if f"external:{self._name}" in self._plan.pins:
            message = "It runs elsewhere, so its version is unpinned and its own model calls are unmetered."
            yield Note(code="unpinned", message=message)
        if self._was_repaired:
            yield Note(code="repaired", message="The ledger was repaired, so its usage may be understated.")

    def _ingest_notes(self) -> Iterator[Note]:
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

    def _warning_notes(self) -> Iterator[Note]:
        for code, count in sorted(self._warnings.items()):
            yield Note(code=code, message=f"{count} questions {WARNINGS.get(code, f'raised {code}')}.")

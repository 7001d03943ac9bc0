"""One arm's rows and notes, from its entries for the planned cases and questions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from memrepro.core.calls import Unfinished
from memrepro.core.results import Arm, Note, ResourceUse, Row, Status, most_set_aside
from memrepro.gateway.request import WORDING
from memrepro.pipeline import version1
from memrepro.pipeline.entries import (
    Answered,
    Ingested,
    Judged,
    Repaired,
    ResourcesUsed,
    Scored,
    Started,
    Validity,
)
from memrepro.pipeline.ledger import Ledger
from memrepro.pipeline.usage import CALL_WARNINGS, UsageTotals
from memrepro.scoring.wording import count

WARNINGS = {
    "context-cut": "had their context cut to the arm's budget",
    "whole-history": "were shown search results about as long as the whole history, which tests no search",
    "no-hits": "got no search result",
    "length-stop": "had a reply cut at the protocol's own limit, or one that the agent went on from",
    "content-filter": "had a reply filtered, after which the agent went on",
    "tool-error": "had a tool call that returned an error",
    "memory-write": "made the agent write to its memory, which was then restored from the snapshot",
    "unreadable-choice": "had a reply that names no single option, which counts as wrong",
    "ran-out": "had too few hits to fill the largest budget; raise protocol.retrieval.depth",
    "abridged": "got a hit under a third as long as the turns that it names. Recall within a budget favours "
    "such hits, and only a reader can tell whether they kept the evidence",
    "overcited": "got a hit that names more turns than its text can stand for, so only its text was traced",
}
SET_UPS = {
    "shared_store": "One memory held every case.",
    "keep_questions": "Questions and answers stayed in the memory, where later questions could find them.",
    "stock_tools": "The agent kept its stock tools.",
}
TRACED_SHARE = 0.5  # with fewer of its hits traced to a turn, a memory's recall would be far too low

Work = tuple[Answered | None, Scored | None, Judged | None]


class ArmRecord:
    def __init__(self, ledger: Ledger, started: Started, name: str) -> None:
        self._ledger, self._started, self._name = ledger, started, name
        self._hashes, self._plan = started.hashes[name], started.provenance.plan
        self._warnings: Counter[str] = Counter()
        self._traced: list[float] = []
        self._stuck: dict[int, Unfinished] = {}  # by place in `rows`: unfinished on two tries in a row
        self.contributions: Counter[tuple[str, str]] = Counter()  # by start and kind of work
        # Of the turns that it holds, only whether they are known matters here.
        self._ingests = {
            case: entry.model_copy(update={"stored": entry.stored and [], "probes": [], "entries": []})
            for case, entry in ledger.each(Ingested, self._hashes.ingest)
            if case in self._plan.questions
        }
        self.contributions.update((entry.start, "ingests") for entry in self._ingests.values())
        validity = ledger.latest(Validity, self._hashes.answer)
        self._invalid: list[str] = []
        self.rows: list[Row] = []
        for case, questions in self._plan.questions.items():
            works = list(map(self._work_on, questions))
            erred = any(answered and answered.failure == "error-as-answer" for answered, _, _ in works)
            if erred or (case in validity and validity[case].problem):
                self._invalid.append(case)
            for question, work in zip(questions, works, strict=True):
                self.rows.append(self._row(case, question, work))
        self._cites = bool(self._traced) and fmean(self._traced) >= TRACED_SHARE
        for place, row in enumerate(self.rows):
            if row.evidence and row.evidence.stored is None and not self._cites:
                self.rows[place] = row.model_copy(update={"evidence": None, "ranking": None})
        if len(self._stuck) <= most_set_aside(len(self.rows)):
            for place, how in self._stuck.items():
                self.rows[place] = self.rows[place].model_copy(update={"set_aside": how})

    @property
    def status(self) -> Status:
        if self._invalid:
            return "invalid"
        return "complete" if self.has_reached("judge") else "incomplete"

    @property
    def ingest_seconds(self) -> float:
        return sum(ingested.seconds for ingested in self._ingests.values())

    def has_reached(self, stage: str) -> bool:
        if stage == "ingest":
            spec = self._plan.arms[self._name]
            stores = 1 if spec.shared_store else len(self._plan.questions)
            return not self._invalid and (not spec.has_memory or len(self._ingests) == stores)
        judged = stage == "judge" and "judge" in self._plan.models
        done = ("graded",) if judged else ("graded", "unjudged")
        return all(row.status in done or row.set_aside for row in self.rows)

    def arm(self, usage: UsageTotals, of_the_run: list[Note]) -> Arm:
        of_calls = list(usage.notes(self._name))
        return Arm(
            name=self._name,
            uses_gold=self._plan.arms[self._name].uses_gold,
            spend=usage.spend(self._name),
            resources=self._resources(),
            invalid_cases=self._invalid,
            notes=[
                *self._set_up_notes(),
                *self._ingest_notes(),
                *self._question_notes({note.code for note in of_calls} & CALL_WARNINGS.keys()),
                *of_calls,
                *of_the_run,
            ],
        )

    def _resources(self) -> dict[str, ResourceUse]:
        """By service: the highest peak of any one instance, and the CPU of all."""
        answering = (
            entry.services
            for case in self._plan.questions
            for entry in self._ledger.history(ResourcesUsed, self._hashes.answer, case)
        )
        uses: dict[str, list[ResourceUse]] = defaultdict(list)
        for services in (*(entry.resources for entry in self._ingests.values()), *answering):
            for service, use in services.items():
                uses[service].append(use)
        return {
            service: ResourceUse(
                peak_memory_bytes=max(use.peak_memory_bytes for use in its),
                cpu_seconds=round(sum(use.cpu_seconds for use in its), 3),
            )
            for service, its in sorted(uses.items())
        }

    def _work_on(self, question: str) -> Work:
        """A question's latest answer, with the scores and the verdict of that very answer."""
        ledger, hashes = self._ledger, self._hashes
        if not self._started.id:
            return version1.work_on(ledger, hashes, question)
        if (answered := ledger.find(Answered, hashes.answer, question, hits=False)) is None:
            return None, None, None
        scored = ledger.find(Scored, hashes.score, question)
        judged = ledger.find(Judged, hashes.judge, question) if "judge" in self._plan.models else None
        return (
            answered,
            scored if scored and scored.of == answered.attempt else None,
            judged if judged and judged.of == answered.attempt else None,
        )

    def _row(self, case: str, question: str, work: Work) -> Row:
        answered, scored, judged = work
        category, invalid = self._started.categories[question], self._invalid[-1:] == [case]
        fields: dict[str, Any] = {"arm": self._name, "case": case, "question": question, "category": category}
        fields["cluster"] = self._plan.clusters.get(case)
        if answered and answered.failure:
            if answered.failure in WORDING and answered.tries > 1:
                self._stuck[len(self.rows)] = answered.failure
            return Row(**fields, status="failed", failure=answered.failure, usage=answered.usage)
        if invalid or answered is None or scored is None:
            return Row(**fields, status="failed", failure="invalid-case" if invalid else "not-run")
        self._warnings.update([*answered.warnings, *scored.warnings])
        self._traced += [] if scored.traced is None else [scored.traced]
        self.contributions.update([(answered.start, "answers"), (scored.start, "scores")])
        fields |= {name: getattr(answered, name) for name in ("context_tokens", "seconds", "usage")}
        fields |= {
            name: getattr(scored, name)
            for name in ("answer", "f1", "scores", "chance", "evidence", "ranking")
        }
        if scored.accuracy is not None:
            fields |= {"verdict": "CORRECT" if scored.accuracy else "WRONG", "score": scored.accuracy}
        if judged:
            fields |= {"verdict": judged.verdict, "score": judged.score}
            fields |= {"judge_reply": judged.reply, "judge_scores": judged.scores}
            self.contributions[judged.start, "verdicts"] += judged.score is not None
            if judged.unfinished and judged.tries > 1:
                self._stuck[len(self.rows)] = judged.unfinished
        return Row(**fields, status="unjudged" if fields.get("score") is None else "graded")

    def _set_up_notes(self) -> Iterator[Note]:
        for option, message in SET_UPS.items():
            if getattr(self._plan.arms[self._name], option):
                yield Note(code=option.replace("_", "-"), message=message)
        yield from self._started.notes.get(self._name, ())
        if f"external:{self._name}" in self._plan.pins:
            message = "It runs elsewhere, so its version is unpinned and its own model calls are unmetered."
            yield Note(code="unpinned", message=message)
            if any(start != self._started.id for start, kind in self.contributions if kind != "scores"):
                message = (
                    "Some of its work is an earlier start's, and nothing shows that its code is the same."
                )
                yield Note(code="several-starts", message=message)
        if caveat := self._plan.protocol.caveat:
            yield Note(code="protocol", message=caveat)
        if self._ledger.latest(Repaired):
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
        if paraphrased and not self._cites and any(row.status != "failed" for row in self.rows):
            message = (
                f"Recall is not measured in {paraphrased} cases, where the memory paraphrased the turns."
            )
            yield Note(code="untraceable", message=message)

    def _question_notes(self, told_by_call: set[str]) -> Iterator[Note]:
        for code, questions in sorted(self._warnings.items()):
            if code not in told_by_call:
                what = WARNINGS.get(code, f"raised {code}")
                yield Note(code=code, message=f"{count(questions, 'question')} {what}.")
        failures = Counter(row.failure for row in self.rows)
        for how, wording in WORDING.items():
            if failures[how]:
                remedy = " Raise profile.answer.max_output_tokens." * (how == "cut")
                message = f"{count(failures[how], 'question')} failed, since the reply was {wording}.{remedy}"
                yield Note(code=f"reply-{how}", message=message)
        if aside := sum(bool(row.set_aside) for row in self.rows):
            message = (
                f"Set aside, with no finished reply or verdict in two tries: {count(aside, 'question')}."
            )
            yield Note(code="set-aside", message=message)

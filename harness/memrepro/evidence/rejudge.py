"""Replacing a result's verdicts with one judge's, so that results from anywhere can be compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from memrepro import __version__
from memrepro.core.errors import InputError
from memrepro.core.protocol import Protocol
from memrepro.core.results import Arm, Finding, Note, Result, Row, Status
from memrepro.evidence.judgeable import Judgeable
from memrepro.evidence.rejudged import VERSION, Rejudged
from memrepro.run.panel import Rulings, Task
from memrepro.scoring.agreement import Tally, tally, verdict_of
from memrepro.scoring.graders import label_graders
from memrepro.scoring.summary import group
from memrepro.scoring.wording import count

_ABOUT_ANSWERS = (
    "error-as-answer",
    "incomplete-coverage",
    "duplicate-rows",
    "selective-rerun",
    "unlike-dataset",
)


@dataclass(frozen=True)
class Rehearing:
    source: Judgeable
    protocol: Protocol

    @cached_property
    def rows(self) -> list[Row]:
        """Those that the protocol counts. Its categories say nothing about another benchmark."""
        result = self.source.result
        if result.setup.dataset is None or result.setup.dataset.benchmark != self.protocol.benchmark:
            return result.rows
        if rows := [row for row in result.rows if self.protocol.counts(row.category)]:
            return rows
        raise InputError("no answer is in the protocol's categories", remedy="Choose another --protocol.")

    @property
    def tasks(self) -> list[Task]:
        return [task for row in self.rows if (task := self.source.task(row))]

    def record(self, rulings: Rulings) -> Rejudged:
        before, grader = self.source.result, self.protocol.grading.method
        rows = [self._regraded(row, rulings) for row in self.rows]
        identity = {
            "protocol": self.protocol.id,
            "protocol_sha256": self.protocol.sha256,
            "judge": rulings.judge.model,
        }
        return Rejudged(
            format="memrepro-rejudged",
            version=VERSION,
            memrepro=__version__,
            verdict_key=self.protocol.verdict_key if grader in label_graders() else "",
            grader=grader,
            usage=rulings.usage,
            stored_judge=before.setup.judge,
            against_stored=dict(self._against_stored(rulings)),
            texts=self.source.texts,
            findings=list(self._findings()),
            result=Result(
                name=before.name if before.rejudged_by else f"{before.name} (re-judged)",
                status=_status(before, rows),
                setup=before.setup.model_copy(update=identity),
                arms=[_with_notes(arm, rulings.notes) for arm in before.arms],
                rows=rows,
                rejudged_by=rulings.judge,
            ),
        )

    def _regraded(self, row: Row, rulings: Rulings) -> Row:
        """No stored verdict survives, even on a row that cannot be judged again."""
        task = self.source.task(row)
        judged = rulings.on(task) if task else None
        score = judged.score if judged else None
        changes = {
            "status": "graded" if score is not None else "failed" if row.status == "failed" else "unjudged",
            "verdict": judged.verdict if judged else None,
            "score": score,
            "judge_scores": judged.scores if judged else {},
            "set_aside": row.set_aside if row.status == "failed" else None,
            "judge_reply": judged.reply if judged else None,
        }
        return row.model_copy(update=changes)

    def _against_stored(self, rulings: Rulings) -> Iterator[tuple[str, list[Tally]]]:
        for arm, rows in group(self.rows, lambda row: row.arm).items():
            if cases := tally(
                (self.source.cluster(row), stored, rulings.verdict(task))
                for row in rows
                if (stored := verdict_of(row.score)) and (task := self.source.task(row))
            ):
                yield arm, cases

    def _findings(self) -> Iterator[Finding]:
        yield from (finding for finding in self.source.findings if finding.code in _ABOUT_ANSWERS)
        if left_out := len(self.source.result.rows) - len(self.rows):
            message = f"left out {count(left_out, 'row')} in categories that the protocol does not count"
            yield Finding(code="note", severity="info", message=message)
        if lacking := sum(row.status != "failed" and not self.source.task(row) for row in self.rows):
            message = f"{count(lacking, 'row')} had no question, gold or answer to show a judge; try --data"
            yield Finding(code="note", severity="info", message=message)


def _with_notes(arm: Arm, notes: Sequence[Note]) -> Arm:
    return arm.model_copy(update={"notes": list(dict.fromkeys([*arm.notes, *notes]))})


def _status(before: Result, rows: list[Row]) -> Status:
    if before.status == "invalid":
        return "invalid"
    return "complete" if all(row.status == "graded" or row.set_aside for row in rows) else "incomplete"

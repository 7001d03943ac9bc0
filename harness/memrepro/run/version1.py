"""What opens files of version 1.

A ledger's answers hold their scores too. Exports and calibrations state the clustered intervals alone, which
serve only to check such a file and are never shown.
"""

from collections.abc import Sequence
from typing import Any

from memrepro.core.plan import Hashes
from memrepro.core.results import EvidenceHits, Result
from memrepro.run.entries import Answered, Judged, Scored
from memrepro.run.ledger import Ledger
from memrepro.scoring.agreement import Tally, estimates, measure
from memrepro.scoring.intervals import estimate, hull, wilson
from memrepro.scoring.summary import group, measured, summaries_json


class ScoredAnswer(Answered):
    answer: str | None = None
    f1: float | None = None
    evidence: EvidenceHits | None = None
    scores: dict[str, float] = {}


def work_on(
    ledger: Ledger, hashes: Hashes, question: str
) -> tuple[Answered | None, Scored | None, Judged | None]:
    if (old := ledger.find(ScoredAnswer, hashes.answer, question)) is None:
        return None, None, None
    traced = 1.0 if old.evidence and old.evidence.reached and old.evidence.stored is None else None
    scores = old.model_dump(include={"answer", "f1", "evidence", "scores"})
    return old, Scored(of=old.attempt, traced=traced, **scores), ledger.find(Judged, hashes.judge, question)


def summaries(result: Result) -> list[dict[str, Any]]:
    arms, by_arm = summaries_json(result), group(result.rows, lambda row: row.arm)
    for arm in arms:
        own = by_arm.get(arm["name"], [])
        parts = [(arm["categories"][name], rows) for name, rows in group(own, lambda r: r.category).items()]
        for scores, rows in [(arm, own), *parts]:
            for metric in scores["intervals"]:
                score = estimate((row.case, value) for row, value in measured(rows, metric))
                if score and score.spread:
                    scores["intervals"][metric] = list(wilson(score, score.spread))
    return arms


def figures(cases: Sequence[Tally]) -> dict[str, Any]:
    stated = measure(cases).model_dump(mode="json")
    rates, kappa = estimates(cases)
    for name, rate in rates.items():
        if rate and rate.spread:
            stated[name]["interval"] = list(wilson(rate, rate.spread))
    if kappa and (spread := kappa.influence.spread):
        low, high = map(kappa.beyond_chance, stated["agreement"]["interval"])
        interval = spread.around(kappa.value) if spread.error else (low, high)
        stated["kappa"]["interval"] = list(hull(interval, floor=-1.0))
    return stated

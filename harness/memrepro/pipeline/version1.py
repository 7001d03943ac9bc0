"""What opens files of version 1.

A ledger's answers hold their scores too, for which every script was split as English. One protocol left its
grader unnamed. Exports and calibrations state the clustered intervals alone, which serve only to check such a
file and are never shown.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from memrepro.core.plan import Hashes, Plan
from memrepro.core.results import EvidenceHits, Provenance, Result
from memrepro.pipeline.entries import Answered, Judged, Scored
from memrepro.pipeline.ledger import Ledger
from memrepro.scoring.agreement import Tally, estimates, measure
from memrepro.scoring.intervals import estimate, hull, wilson
from memrepro.scoring.metrics import MetricInput
from memrepro.scoring.summary import by_arm, group, measured, summarise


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


def made(provenance: Provenance | None) -> bool:
    """Whether a version 1 ledger is behind a result, whenever it was exported."""
    return provenance is not None and provenance.version == 1


def plan_as_run(provenance: Provenance) -> Plan:
    """With the name of the grader that ran."""
    plan, protocol = provenance.plan, provenance.plan.protocol
    if not made(provenance) or (protocol.id, protocol.grading.method) != (
        "locomo-openviking-hermes",
        "label",
    ):
        return plan
    grading = protocol.grading.model_copy(update={"method": "hermes_label"})
    return plan.model_copy(update={"protocol": protocol.model_copy(update={"grading": grading})})


def as_measured(given: MetricInput, provenance: Provenance) -> MetricInput:
    return replace(given, any_script=False) if made(provenance) else given


def summaries_as_stated(result: Result, version: int) -> list[dict[str, Any]]:
    """The scores that an export of this version states."""
    arms = [summary.model_dump(mode="json") for summary in summarise(result)]
    if version > 1:
        return arms
    rows_of = by_arm(result.rows)
    for arm in arms:
        own = rows_of.get(arm["name"], [])
        parts = [(arm["categories"][name], rows) for name, rows in group(own, lambda r: r.category).items()]
        for scores, rows in [(arm, own), *parts]:
            for metric in scores["intervals"]:
                score = estimate((row.case, value) for row, value in measured(rows, metric))
                if score and score.spread:
                    scores["intervals"][metric] = list(wilson(score, score.spread))
    return arms


def agreement_as_stated(cases: Sequence[Tally], version: int) -> dict[str, Any]:
    """The figures that a calibration of this version states."""
    stated = measure(cases).model_dump(mode="json")
    if version > 1:
        return stated
    rates, kappa = estimates(cases)
    for name, rate in rates.items():
        if rate and rate.spread:
            stated[name]["interval"] = list(wilson(rate, rate.spread))
    if kappa and (spread := kappa.influence.spread):
        low, high = map(kappa.beyond_chance, stated["agreement"]["interval"])
        interval = spread.around(kappa.value) if spread.error else (low, high)
        stated["kappa"]["interval"] = list(hull(interval, floor=-1.0))
    return stated

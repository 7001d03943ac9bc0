"""The figures that exports and calibrations of version 1 state. Their intervals are the clustered ones alone.

They serve only to check such a file, and are never shown.
"""

from collections.abc import Sequence
from typing import Any

from memrepro.core.results import Result
from memrepro.scoring.agreement import Tally, estimates, measure
from memrepro.scoring.intervals import estimate, hull, wilson
from memrepro.scoring.summary import group, measured, summaries_json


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

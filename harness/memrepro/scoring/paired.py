"""The difference between two arms on the questions that both answered."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, pstdev

from memrepro.core.results import Row
from memrepro.scoring.intervals import ALPHA, Interval, Spread, estimate
from memrepro.scoring.student import upper_quantile
from memrepro.scoring.summary import measured

POWER = 0.8
DISAGREEMENT = 0.3  # assumed before a run: the share of questions on which two arms' verdicts differ

Values = dict[str, tuple[str, float]]  # question -> its case and its value


@dataclass(frozen=True)
class Gap:
    delta: float  # the second arm less the first
    questions: int
    cases: int
    spread: Spread | None  # None with too few cases

    @property
    def interval(self) -> Interval | None:
        if self.spread is None:
            return None
        half = self.spread.quantile(1 - ALPHA / 2) * self.spread.error
        return max(-1.0, self.delta - half), min(1.0, self.delta + half)

    @property
    def p(self) -> float | None:
        return self.spread.p_value(self.delta) if self.spread else None

    def detectable(self, tests: int = 1) -> float | None:
        """The smallest true gap that this sample would call four times in five."""
        if self.spread is None:
            return None
        return (self.spread.quantile(1 - ALPHA / 2 / tests) + self.spread.quantile(POWER)) * self.spread.error


def by_question(rows: Iterable[Row], metric: str) -> Values:
    """A question that another project's file repeats counts once, at its mean."""
    repeats: dict[tuple[str, str], list[float]] = {}
    for row, value in measured(rows, metric):
        repeats.setdefault((row.question, row.case), []).append(value)
    return {question: (case, fmean(values)) for (question, case), values in repeats.items()}


def gap(first: Values, second: Values) -> Gap | None:
    """None where the two share no question."""
    deltas = [(case, second[id][1] - value) for id, (case, value) in first.items() if id in second]
    mean = estimate(deltas)
    if mean is None:
        return None
    spread = mean.spread
    if spread and not spread.error:
        # Cases that all agree show no spread, which is not certainty: fall back on the questions' own.
        among_questions = pstdev(delta for _, delta in deltas) / math.sqrt(mean.count)
        spread = replace(spread, error=max(among_questions, 1 / mean.count))
    return Gap(mean.mean, mean.count, len({case for case, _ in deltas}), spread)


def planned_gap(questions: int, cases: int) -> float:
    """`Gap.detectable` before anything is measured, if the gap is alike in every case."""
    quantiles = upper_quantile(1 - ALPHA / 2, cases - 1) + upper_quantile(POWER, cases - 1)
    return min(1.0, quantiles * math.sqrt(DISAGREEMENT / questions))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance of any false call among all the tests stays at the stated level."""
    adjusted = [0.0] * len(p_values)
    floor = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted

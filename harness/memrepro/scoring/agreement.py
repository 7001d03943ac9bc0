"""How a judge's verdicts stand to reference verdicts: error rates, agreement and Cohen's kappa."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, NamedTuple

from pydantic import Field

from memrepro.core.record import Record
from memrepro.core.results import Verdict
from memrepro.scoring.intervals import (
    ALPHA,
    Estimate,
    Interval,
    clopper_pearson,
    estimate,
    hull,
    score_interval,
)

Count = Annotated[int, Field(ge=0, le=1_000_000)]
# (the reference accepts, the judge accepts)
_CELLS = {
    (True, True): "true_accepts",
    (True, False): "false_rejects",
    (False, True): "false_accepts",
    (False, False): "true_rejects",
}


class Tally(Record):
    """One case's answers. True and false are by the reference."""

    true_accepts: Count = 0
    false_rejects: Count = 0
    false_accepts: Count = 0
    true_rejects: Count = 0
    unjudged: Count = 0


class Figure(Record):
    value: float
    n: int
    interval: Interval | None  # null with too few cases


class Agreement(Record):
    """A figure is null where it has no denominator. Unjudged answers are in none."""

    judged: int
    unjudged: int
    false_accept: Figure | None  # of the answers that the reference rejects
    false_reject: Figure | None  # of those that it accepts
    agreement: Figure | None
    kappa: Figure | None  # null unless the reference has both verdicts


class _VerdictPair(NamedTuple):
    case: str
    expected: bool
    given: bool


@dataclass(frozen=True)
class Kappa:
    chance: float  # the agreement that the two sides' rates of acceptance would give alone
    agreement: Estimate
    influence: Estimate  # of each answer on kappa: by the delta method, its spread is kappa's

    @property
    def value(self) -> float:
        return self.beyond_chance(self.agreement.mean)

    def beyond_chance(self, share: float) -> float:
        return (share - self.chance) / (1 - self.chance)


def verdict_of(score: float | None) -> Verdict | None:
    """A mean of repeated verdicts gives their majority, and a tie gives none."""
    if score is None or score == 0.5:
        return None
    return "CORRECT" if score > 0.5 else "WRONG"


def tally(verdicts: Iterable[tuple[str, Verdict, Verdict | None]]) -> list[Tally]:
    """Count (case, reference, judge) triples by case. The cases' names are not kept."""
    cases: dict[str, Counter[str]] = defaultdict(Counter)
    for case, expected, given in verdicts:
        cases[case][_CELLS[expected == "CORRECT", given == "CORRECT"] if given else "unjudged"] += 1
    return [Tally(**counts) for counts in cases.values()]


def measure(cases: Sequence[Tally]) -> Agreement:
    rates, kappa = estimates(cases)
    figures = {
        name: Figure(value=rate.mean, n=rate.count, interval=score_interval(rate)) if rate else None
        for name, rate in rates.items()
    }
    judged = agreement.count if (agreement := rates["agreement"]) else 0
    return Agreement(
        judged=judged,
        unjudged=sum(case.unjudged for case in cases),
        kappa=Figure(value=kappa.value, n=judged, interval=_kappa_interval(kappa)) if kappa else None,
        **figures,
    )


def estimates(cases: Sequence[Tally]) -> tuple[dict[str, Estimate | None], Kappa | None]:
    """The three rates, under their names in `Agreement`, and kappa."""
    pairs = [
        pair
        for number, case in enumerate(cases)
        for verdicts, cell in _CELLS.items()
        for pair in [_VerdictPair(str(number), *verdicts)] * getattr(case, cell)
    ]
    agreement = estimate((pair.case, pair.expected == pair.given) for pair in pairs)
    rates = {
        "false_accept": estimate((pair.case, pair.given) for pair in pairs if not pair.expected),
        "false_reject": estimate((pair.case, not pair.given) for pair in pairs if pair.expected),
        "agreement": agreement,
    }
    mixed = len({pair.expected for pair in pairs}) == 2
    return rates, _kappa(pairs, agreement) if agreement and mixed else None


def _kappa(pairs: list[_VerdictPair], agreement: Estimate) -> Kappa:
    expected, given = fmean(pair.expected for pair in pairs), fmean(pair.given for pair in pairs)
    chance = expected * given + (1 - expected) * (1 - given)
    shortfall = (1 - agreement.mean) / (1 - chance)

    def influence(pair: _VerdictPair) -> float:
        on_chance = (expected if pair.given else 1 - expected) + (given if pair.expected else 1 - given)
        return ((pair.expected == pair.given) - shortfall * on_chance) / (1 - chance)

    linear = estimate((pair.case, influence(pair)) for pair in pairs)
    assert linear
    return Kappa(chance, agreement, linear)


def _kappa_interval(kappa: Kappa) -> Interval | None:
    """A judge that seldom errs, or never varies, shows little spread, which is not certainty.

    So the interval also contains that of the agreement, corrected for chance.
    """
    agreed, influence = score_interval(kappa.agreement), kappa.influence
    if not (agreed and influence.spread):
        return None
    # Given each side's rate of acceptance, agreements come in twos: the exact test needs half of one more.
    count = kappa.agreement.count
    times = round(kappa.agreement.mean * count)
    exact = (clopper_pearson(min(count, max(0, times + half)), count, ALPHA) for half in (-0.5, 0.5))
    low, high = map(kappa.beyond_chance, hull(agreed, *exact, floor=0.0))
    by_t = (spread.around(kappa.value) for spread in (influence.spread, influence.unclustered))
    return hull((low, high), *by_t, floor=-1.0)

"""95% intervals for a mean whose observations are clustered by case.

Questions about one history share its luck, so treating them as independent understates the error. The
variance is the bias-reduced cluster estimator (CR2), with Bell and McCaffrey's degrees of freedom.
A few cases can also agree by chance, so an interval always contains the unclustered one.

SciPy is imported where it is used: it takes half a second, and a result of a few cases never needs it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import stdev

MIN_CASES = 5
ALPHA = 0.05

Interval = tuple[float, float]


@dataclass(frozen=True)
class Spread:
    """The standard error of a mean, and the degrees of freedom behind it."""

    error: float
    freedom: float

    def quantile(self, probability: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.freedom, probability))

    def p_value(self, distance: float) -> float:
        """The two-sided chance of a mean this far from the truth."""
        from scipy.special import stdtr

        return float(2 * stdtr(self.freedom, -abs(distance) / self.error) if self.error else not distance)

    def plus(self, other: "Spread | None") -> "Spread":
        """Of the sum of two independent errors, by Welch and Satterthwaite."""
        if other is None or not other.error:
            return self
        parts = [each for each in (self, other) if each.error]
        variance = sum(each.error**2 for each in parts)
        freedom = variance**2 / sum(each.error**4 / max(1, each.freedom) for each in parts)
        return Spread(math.sqrt(variance), freedom)

    def around(self, mean: float, alpha: float = ALPHA) -> Interval:
        half = self.quantile(1 - alpha / 2) * self.error
        return mean - half, mean + half


@dataclass(frozen=True)
class Estimate:
    mean: float
    count: int
    spread: Spread | None  # clustered by case; None with too few cases
    unclustered: Spread
    binary: bool  # every value is 0 or 1


def estimate(observations: Iterable[tuple[str, float]]) -> Estimate | None:
    """The mean of (case, value) pairs, or None if there are none."""
    cases: dict[str, list[float]] = defaultdict(list)
    for case, value in observations:
        cases[case].append(value)
    return estimate_by_case(cases.values())


def estimate_by_case(values: Iterable[list[float]]) -> Estimate | None:
    """The same, given each case's values."""
    if not (cases := list(filter(None, values))):
        return None
    pooled = list(chain.from_iterable(cases))
    count = len(pooled)
    mean = math.fsum(pooled) / count
    squares = math.fsum([(value - mean) ** 2 for value in pooled])
    unclustered = _spread(squares * count / max(1, count - 1), count, count - 1)
    clustered = _clustered(cases, mean, count) if len(cases) >= MIN_CASES else None
    return Estimate(mean, count, clustered, unclustered, binary=set(pooled) <= {0, 1})


def between_repeats(means: Sequence[float]) -> Spread | None:
    """The error of the mean of whole repeats. None for fewer than two."""
    return _spread(stdev(means) ** 2 * len(means), len(means), len(means) - 1) if means[1:] else None


def hull(*intervals: Interval, floor: float) -> Interval:
    """The shortest interval that contains them all, as far as they lie between `floor` and 1."""
    lows, highs = zip(*intervals, strict=True)
    return max(floor, min(lows)), min(1.0, max(highs))


def score_interval(score: Estimate) -> Interval | None:
    if score.spread is None or score.mean > 1:  # one published recall is not a share
        return None
    if score.binary:
        textbook = clopper_pearson(round(score.mean * score.count), score.count, ALPHA)
    else:
        textbook = score.unclustered.around(score.mean)
    return hull(wilson(score, score.spread), wilson(score, score.unclustered), textbook, floor=0.0)


def repeated_interval(score: Estimate, repeats: Spread | None) -> Interval | None:
    """`score` is of each question's mean. The repeats' own error is added to it, so nothing narrows it."""
    if not ((single := score_interval(score)) and score.spread and repeats):
        return single
    return hull(
        single,
        *(each.plus(repeats).around(score.mean) for each in (score.spread, score.unclustered)),
        floor=0.0,
    )


def wilson(score: Estimate, spread: Spread) -> Interval:
    """Wilson's interval at the effective sample size. It stays inside 0 to 1, and has width at both ends."""
    mean, error = score.mean, spread.error
    # Cases that all agree show no spread, which is not certainty: fall back on the number of questions.
    size = mean * (1 - mean) / error**2 if error else score.count
    pull = spread.quantile(1 - ALPHA / 2) ** 2 / size
    centre = (mean + pull / 2) / (1 + pull)
    half = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))


def clopper_pearson(successes: float, trials: float, alpha: float) -> Interval:
    """The rates that the exact binomial test does not reject."""
    low, short = (rate_reaching(count, trials, alpha / 2) for count in (successes, trials - successes))
    return low, 1 - short


def at_least(successes: float, trials: float, rate: float) -> float:
    """The chance of this many successes or more. Neither count need be whole."""
    from scipy.special import betainc

    return float(betainc(successes, trials - successes + 1, rate)) if successes > 0 else 1.0


def rate_reaching(successes: float, trials: float, chance: float) -> float:
    """The rate at which this many successes or more have this chance."""
    from scipy.special import betaincinv

    return float(betaincinv(successes, trials - successes + 1, chance)) if successes > 0 else 0.0


def _clustered(cases: list[list[float]], mean: float, count: int) -> Spread:
    shares = [len(values) / count for values in cases]
    residuals = [math.fsum(values) - mean * len(values) for values in cases]
    variance = math.fsum(r * r / (1 - share) for r, share in zip(residuals, shares, strict=True))
    return _spread(variance, count, _freedom(shares))


def _spread(variance_of_sum: float, count: int, freedom: float) -> Spread:
    error = math.sqrt(variance_of_sum) / count
    return Spread(error if error > 1e-12 else 0.0, freedom)


def _freedom(shares: list[float]) -> float:
    """Satterthwaite's approximation. Equal cases give their number less one; unequal ones give less."""
    cross = [share * share / (1 - share) for share in shares]
    off_diagonal = math.fsum(cross) ** 2 - math.fsum(term * term for term in cross)
    return 1 / (math.fsum(share * share for share in shares) + off_diagonal)

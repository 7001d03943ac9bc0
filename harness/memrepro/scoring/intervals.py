"""95% intervals for a mean whose observations are clustered by case.

Questions about one history share its luck, so treating them as independent understates the error. The
variance is the bias-reduced cluster estimator (CR2), with Bell and McCaffrey's degrees of freedom.
A few cases can also agree by chance, so an interval always contains the unclustered one.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from statistics import NormalDist

_TINY = 1e-300


def two_sided_tail(t: float, freedom: float) -> float:
    """The chance of a value at least this far from zero."""
    total = freedom + t * t
    if t * t < 3 * freedom / (freedom + 2):  # the continued fraction converges quickly on one side only
        return 1 - incomplete_beta(t * t / total, 0.5, freedom / 2)
    return incomplete_beta(freedom / total, freedom / 2, 0.5)


@lru_cache(maxsize=1024)
def upper_quantile(probability: float, freedom: float) -> float:
    """The value with this probability, which is above a half, below it."""
    tail = 2 * (1 - probability)
    low = high = NormalDist().inv_cdf(probability)
    while two_sided_tail(high, freedom) > tail:
        low, high = high, 2 * high
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_tail(middle, freedom) > tail else (low, middle)
    return high


def incomplete_beta(x: float, a: float, b: float) -> float:
    """The regularised function, from its continued fraction by Lentz's method."""
    if x == 0:
        return 0.0
    fraction, upper, lower = 1.0, 1.0, 0.0
    for step in count(1):
        m = step // 2
        term = x * (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) / ((a + step - 1) * (a + step))
        upper, lower = 1 + term / upper or _TINY, 1 / (1 + term * lower or _TINY)
        fraction *= upper * lower
        if not abs(upper * lower - 1) > 1e-14:
            break
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)


def at_least(successes: float, trials: float, rate: float) -> float:
    """The chance of this many successes or more."""
    if successes <= 0:
        return 1.0
    a, b = successes, trials - successes + 1
    if rate < (a + 1) / (a + b + 2):  # the continued fraction converges quickly on one side only
        return incomplete_beta(rate, a, b)
    return 1 - incomplete_beta(1 - rate, b, a)


@lru_cache(maxsize=1024)
def rate_reaching(successes: float, trials: float, chance: float) -> float:
    """The rate at which this many successes or more have this chance."""
    low, high = 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if at_least(successes, trials, middle) < chance else (low, middle)
    return low


def clopper_pearson(successes: float, trials: float, alpha: float) -> tuple[float, float]:
    """The rates that the exact binomial test does not reject."""
    low, short = (rate_reaching(count, trials, alpha / 2) for count in (successes, trials - successes))
    return low, 1 - short


MIN_CASES = 5
ALPHA = 0.05

Interval = tuple[float, float]


@dataclass(frozen=True)
class Spread:
    """The standard error of a mean, and the degrees of freedom behind it."""

    error: float
    freedom: float

    def quantile(self, probability: float) -> float:
        return upper_quantile(probability, self.freedom)

    def p_value(self, distance: float) -> float:
        """The two-sided chance of a mean this far from the truth."""
        return two_sided_tail(distance / self.error, self.freedom) if self.error else float(not distance)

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
    if not cases:
        return None
    pooled = [value for values in cases.values() for value in values]
    count = len(pooled)
    mean = math.fsum(pooled) / count
    squares = math.fsum((value - mean) ** 2 for value in pooled)
    unclustered = _spread(squares * count / max(1, count - 1), count, count - 1)
    clustered = _clustered(list(cases.values()), mean, count) if len(cases) >= MIN_CASES else None
    return Estimate(mean, count, clustered, unclustered, binary=set(pooled) <= {0, 1})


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


def hull(*intervals: Interval, floor: float) -> Interval:
    """The shortest interval that contains them all, as far as they lie between `floor` and 1."""
    lows, highs = zip(*intervals, strict=True)
    return max(floor, min(lows)), min(1.0, max(highs))


def score_interval(score: Estimate) -> Interval | None:
    if score.spread is None:
        return None
    if score.binary:
        textbook = clopper_pearson(round(score.mean * score.count), score.count, ALPHA)
    else:
        textbook = score.unclustered.around(score.mean)
    return hull(wilson(score, score.spread), wilson(score, score.unclustered), textbook, floor=0.0)


def wilson(score: Estimate, spread: Spread) -> Interval:
    """Wilson's interval at the effective sample size. It stays inside 0 to 1, and has width at both ends."""
    mean, error = score.mean, spread.error
    # Cases that all agree show no spread, which is not certainty: fall back on the number of questions.
    size = mean * (1 - mean) / error**2 if error else score.count
    pull = spread.quantile(1 - ALPHA / 2) ** 2 / size
    centre = (mean + pull / 2) / (1 + pull)
    half = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))

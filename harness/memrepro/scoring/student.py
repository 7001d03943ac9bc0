"""Student's t distribution. Importing SciPy for it would take longer than the rest of an audit."""

import math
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

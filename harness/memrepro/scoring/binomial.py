"""Exact inference on a count of successes. The counts need not be whole."""

from functools import lru_cache

from memrepro.scoring.student import incomplete_beta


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

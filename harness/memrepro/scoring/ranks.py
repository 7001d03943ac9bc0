"""The measures of a ranking, and what a random ranking of the same memory would score on each.

k counts hits, and a gold item counts once, at the first hit that holds it.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from operator import truediv
from typing import NamedTuple

from memrepro.core.results import Placing, Ranking

UNITS = ("turn", "session")
MEASURES = ("recall", "hit", "ndcg")
CUTOFFS = (1, 5, 10, 20)
BUDGET = "budget_recall"
ONE_SCALE = f"{BUDGET}@2000"
_NAME = re.compile(r"(turn|session|id|budget)_((recall|hit|ndcg)@[0-9]+|mrr)")

Scores = dict[str, float]


class Found(NamedTuple):
    gold: int
    ranks: tuple[int, ...]

    def recall(self, k: int) -> float:
        return len([rank for rank in self.ranks if rank <= k]) / self.gold

    def hit(self, k: int) -> float:
        return float(any(rank <= k for rank in self.ranks))

    def ndcg(self, k: int) -> float:
        """Gold items that share a hit share its rank, so they can pass the ideal."""
        return min(1.0, sum(_discount(rank) for rank in self.ranks if rank <= k) / _ideal(min(k, self.gold)))

    def mrr(self, k: int) -> float:
        return max((1 / rank for rank in self.ranks if rank <= k), default=0.0)


class Shuffled(NamedTuple):
    """The same measures, as their exact means over every order of a memory's entries."""

    entries: int
    holders: tuple[int, ...]
    relevant: int

    def recall(self, k: int) -> float:
        return sum([1 - _missed(self.entries, count, k) for count in self.holders]) / len(self.holders)

    def hit(self, k: int) -> float:
        return 1 - _missed(self.entries, self.relevant, k)

    def ndcg(self, k: int) -> float:
        """Past k = 1, an upper bound where gold items share an entry, since each order's gain is capped."""
        gain = sum(_mean_gain(self.entries, count, k, _discount) for count in self.holders)
        return min(self.hit(k), gain / _ideal(min(k, len(self.holders))))

    def mrr(self, k: int) -> float:
        return _mean_gain(self.entries, self.relevant, k, _reciprocal)


Measures = Found | Shuffled


def found(placing: Placing) -> Found:
    return Found(len(placing.holders), placing.ranks)


def shuffled(placing: Placing, entries: int) -> Shuffled:
    return Shuffled(entries, placing.holders, placing.relevant)


def scores_of(ranking: Ranking) -> Scores:
    return _all_measures(ranking, {unit: found(placing) for unit, placing in ranking.placings.items()})


def chance_of(ranking: Ranking) -> Scores:
    if (size := ranking.entries) is None:
        return {}
    return _all_measures(ranking, {unit: shuffled(each, size) for unit, each in ranking.placings.items()})


def ranking_metrics(rankings: Sequence[Ranking]) -> list[str]:
    """Those of turns and of sessions are always named, measured or not."""
    units = [*UNITS, *["id"] * any(ranking.id for ranking in rankings)] if rankings else []
    budgets = sorted({budget for ranking in rankings for budget in ranking.fitting})
    at_k = (name for unit in units for name in _at_cutoffs(unit, Found(1, ()), CUTOFFS[-1], 1))
    return [*at_k, *(f"{BUDGET}@{budget}" for budget in budgets)]


def is_ranking_metric(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def _all_measures(ranking: Ranking, by_unit: Mapping[str, Measures]) -> Scores:
    deepest = min(ranking.asked or CUTOFFS[-1], CUTOFFS[-1])  # a search that was cut short says no more
    scores: Scores = {}
    for unit, measures in by_unit.items():
        scores |= _at_cutoffs(unit, measures, deepest, max(deepest, len(ranking.hits)))
    if turns := by_unit.get("turn"):
        scores |= {f"{BUDGET}@{budget}": turns.recall(hits) for budget, hits in ranking.fitting.items()}
    return scores


@lru_cache(maxsize=1 << 14)
def _at_cutoffs(unit: str, measures: Measures, deepest: int, listed: int) -> Scores:
    at_k = {
        f"{unit}_{name}@{k}": getattr(measures, name)(k) for name in MEASURES for k in CUTOFFS if k <= deepest
    }
    return at_k | {f"{unit}_mrr": measures.mrr(listed)}


def _discount(rank: int) -> float:
    return 1 / math.log2(rank + 1)


def _reciprocal(rank: int) -> float:
    return 1 / rank


@cache
def _ideal(gold: int) -> float:
    return sum(map(_discount, range(1, gold + 1)))


@lru_cache(maxsize=1 << 16)
def _missed(entries: int, holders: int, k: int) -> float:
    """The chance that k entries drawn at random include none of the holders."""
    fewer, more = sorted((min(holders, entries), min(k, entries)))
    if fewer + more > entries:
        return 0.0
    return float(math.prod(map(truediv, range(entries - more, 0, -1)[:fewer], range(entries, 0, -1))))


def _first_at(entries: int, holders: int, rank: int) -> float:
    return _missed(entries, holders, rank - 1) - _missed(entries, holders, rank)


@lru_cache(maxsize=1 << 14)
def _mean_gain(entries: int, holders: int, k: int, gain: Callable[[int], float]) -> float:
    return sum(_first_at(entries, holders, rank) * gain(rank) for rank in range(1, k + 1))

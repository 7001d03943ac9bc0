"""Scores that need no judge. Each module exports `measure(outcome)`, which names fractions from 0 to 1."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from memrepro.core.dataset import Gold, History, Hit, Question
from memrepro.core.modules import named_module


@dataclass(frozen=True)
class Outcome:
    """An audit has only the first three. A metric leaves out the scores that it cannot tell."""

    question: Question
    gold: Gold
    answer: str
    hits: Sequence[Hit] | None = None  # what a reader was shown, best first
    history: History | None = None
    ranked: bool = True  # false where the hits are a whole history, in its own order


def find_metric(name: str) -> Callable[[Outcome], dict[str, float]]:
    found: Callable[[Outcome], dict[str, float]] = named_module(__name__, "metric", name).measure
    return found


class Metrics:
    """A protocol's metrics. The score named `f1` is the row's own."""

    def __init__(self, names: Iterable[str]) -> None:
        self._measures = [find_metric(name) for name in names]

    def measure(self, outcome: Outcome) -> dict[str, float]:
        return {name: value for measure in self._measures for name, value in measure(outcome).items()}

"""Scores that need no judge. Each module exports `measure(outcome)`, which names fractions from 0 to 1.

One that has scores of the hits alone also exports those as `without_answer(outcome)`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from memrepro.core.dataset import Gold, History, Hit, Question
from memrepro.core.modules import named_module
from memrepro.scoring.words import Spelling, spelling_for


@dataclass(frozen=True)
class Outcome:
    """An audit has only the first three. A metric leaves out the scores that it cannot tell."""

    question: Question
    gold: Gold
    answer: str
    hits: Sequence[Hit] | None = None  # what a reader was shown, best first
    history: History | None = None
    ranked: bool = True  # false where the hits are a whole history, in its own order
    any_script: bool = True

    @cached_property
    def spell(self) -> Spelling:
        """For every text whose words a metric compares."""
        return spelling_for(self.question.text, self.gold.answer) if self.any_script else str


class Metrics:
    """A protocol's metrics. The score named `f1` is the row's own.

    `version` is that of the export whose scores are wanted: version 1 split every script as English.
    """

    def __init__(self, names: Iterable[str], *, answered: bool = True, version: int = 2) -> None:
        modules = [named_module(__name__, "metric", name) for name in names]
        function = "measure" if answered else "without_answer"
        self._measures: list[Callable[[Outcome], dict[str, float]]] = [
            getattr(module, function) for module in modules if hasattr(module, function)
        ]
        self._version = version

    def measure(self, outcome: Outcome) -> dict[str, float]:
        if self._version == 1:
            outcome = replace(outcome, any_script=False)
        return {name: value for measure in self._measures for name, value in measure(outcome).items()}


def metric_modules(names: Iterable[str]) -> list[str]:
    return [f"{__name__}.{name}" for name in names]

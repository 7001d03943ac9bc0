"""LoCoMo's official F1."""

from memrepro.scoring.f1 import locomo_f1
from memrepro.scoring.metrics import Outcome


def measure(outcome: Outcome) -> dict[str, float]:
    return {"f1": locomo_f1(outcome.answer, outcome.gold.answer, outcome.gold.category)}

"""LoCoMo's official F1."""

from memrepro.scoring.f1 import official_f1
from memrepro.scoring.metrics import Outcome


def measure(outcome: Outcome) -> dict[str, float]:
    spell, gold = outcome.spell, outcome.gold
    return {"f1": official_f1(spell(outcome.answer), spell(gold.answer), gold.category)}

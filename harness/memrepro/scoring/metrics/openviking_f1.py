"""The F1 of OpenViking's RAG benchmark: the best over the accepted answers, or 1 where both sides refuse."""

from memrepro.scoring.f1 import overlap_f1
from memrepro.scoring.metrics import Outcome
from memrepro.scoring.squad import accepted, both_refuse, words


def measure(outcome: Outcome) -> dict[str, float]:
    if both_refuse(outcome.answer, outcome.gold):
        return {"f1": 1.0}
    answer = outcome.spell(outcome.answer)
    return {"f1": max(token_f1(answer, outcome.spell(gold)) for gold in accepted(outcome.gold))}


def token_f1(prediction: str, gold: str) -> float:
    return overlap_f1(words(prediction), words(gold))

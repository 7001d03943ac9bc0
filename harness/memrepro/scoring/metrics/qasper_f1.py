"""Qasper's official answer F1 and evidence F1, each against its best annotator."""

import json
from collections.abc import Sequence
from typing import Any

from memrepro.core.dataset import History, Hit
from memrepro.scoring.f1 import overlap_f1
from memrepro.scoring.metrics import Outcome
from memrepro.scoring.squad import words


def measure(outcome: Outcome) -> dict[str, float]:
    if not (references := _references(outcome)):
        return {}
    answer = outcome.spell(outcome.answer)
    best = max(answer_f1(answer, outcome.spell(each["answer"])) for each in references)
    return {"qasper_f1": best} | without_answer(outcome)


def without_answer(outcome: Outcome) -> dict[str, float]:
    if outcome.hits is None or outcome.history is None or not (references := _references(outcome)):
        return {}
    shown = _paragraphs(outcome.hits, outcome.history)
    return {"qasper_evidence_f1": max(evidence_f1(shown, each["evidence"]) for each in references)}


def _references(outcome: Outcome) -> list[dict[str, Any]]:
    """Another benchmark's question has none."""
    return list(json.loads(outcome.gold.details.get("references", "[]")))


def answer_f1(prediction: str, gold: str) -> float:
    return overlap_f1(words(prediction, keep_and=True), words(gold, keep_and=True))


def evidence_f1(predicted: Sequence[str], gold: Sequence[str]) -> float:
    if not predicted and not gold:
        return 1.0
    return 2 * len(set(predicted) & set(gold)) / (len(predicted) + len(gold))


def _paragraphs(hits: Sequence[Hit], history: History) -> list[str]:
    """The predicted evidence is every paragraph that the reader was shown."""
    sources = {source for hit in hits for source in hit.sources}
    untraced = [hit.text for hit in hits if not hit.sources]
    return [
        turn.text
        for turn in history.turns
        if turn.id in sources or any(turn.text in text for text in untraced)
    ]

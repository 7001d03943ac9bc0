"""AMA-Bench's token F1, which its scorer falls back on when the judge gives no verdict."""

import re
from collections import Counter

from memrepro.scoring.f1 import overlap_f1
from memrepro.scoring.metrics import Outcome

_ARTICLES = frozenset({"a", "an", "the"})


def measure(outcome: Outcome) -> dict[str, float]:
    return {"f1": token_f1(outcome.spell(outcome.answer), outcome.spell(outcome.gold.answer))}


def token_f1(answer: str, gold: str) -> float:
    given, wanted = _words(answer), _words(gold)
    return overlap_f1(given, wanted) if given or wanted else 1.0


def _words(text: str) -> Counter[str]:
    return Counter(word for word in re.findall(r"\w+", text.lower()) if word not in _ARTICLES)

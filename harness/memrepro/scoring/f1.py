"""LoCoMo's official score: token F1 over stems, with a rule for each category."""

import re
import string
from collections import Counter

from memrepro.scoring.porter import stem
from memrepro.scoring.words import spelling_for

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_IGNORED_WORDS = re.compile(r"\b(?:a|an|the|and)\b")
_ABSTENTIONS = ("not mentioned", "no information available")


def locomo_f1(prediction: str, gold: str, category_name: str, question: str = "") -> float:
    """In any script."""
    spell = spelling_for(question, gold)
    return official_f1(spell(prediction), spell(gold), category_name)


def official_f1(prediction: str, gold: str, category_name: str) -> float:
    if category_name == "adversarial":
        return float(any(phrase in prediction.lower() for phrase in _ABSTENTIONS))
    if category_name == "multi-hop":  # a list: each gold item takes its best match, and extras are free
        offered = [_stems(part) for part in prediction.split(",")]
        wanted = [_stems(part) for part in gold.split(",")]
        return sum(max(overlap_f1(offer, want) for offer in offered) for want in wanted) / len(wanted)
    return overlap_f1(_stems(prediction), _stems(without_reason(gold, category_name)))


def without_reason(gold: str, category_name: str) -> str:
    """In an open-domain gold, what follows a semicolon is the reason for the answer."""
    return gold.partition(";")[0].strip() if category_name == "open-domain" else gold


def _stems(text: str) -> Counter[str]:
    return Counter(map(stem, _IGNORED_WORDS.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()))


def overlap_f1(predicted: Counter[str], gold: Counter[str]) -> float:
    shared = (gold & predicted).total()
    if not shared:
        return 0.0
    precision, recall = shared / predicted.total(), shared / gold.total()
    return 2 * precision * recall / (precision + recall)

"""SQuAD's bag of words, as Qasper's and OpenViking's scorers use it. Neither stems."""

import re
import string
from collections import Counter

from memrepro.core.dataset import Gold

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_ARTICLES_AND_AND = re.compile(r"\b(?:a|an|the|and)\b")
_REFUSALS = ("not mentioned", "no information", "cannot be answered", "none", "unknown", "don't know")


def words(text: str, *, keep_and: bool = False) -> Counter[str]:
    ignored = _ARTICLES if keep_and else _ARTICLES_AND_AND
    return Counter(ignored.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def accepted(gold: Gold) -> tuple[str, ...]:
    return gold.aliases or (gold.answer,)


def is_refusal(text: str) -> bool:
    """OpenViking's test, by substring: "nonetheless" counts."""
    return any(phrase in text.lower() for phrase in _REFUSALS)


def both_refuse(answer: str, gold: Gold) -> bool:
    return is_refusal(answer) and any(map(is_refusal, accepted(gold)))

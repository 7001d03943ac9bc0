"""ROUGE-1, ROUGE-2 and ROUGE-L F scores over stems, as Google's rouge-score package computes them."""

import re
from collections import Counter
from itertools import pairwise

from memrepro.scoring.f1 import overlap_f1
from memrepro.scoring.metrics import Outcome
from memrepro.scoring.porter import stem


def measure(outcome: Outcome) -> dict[str, float]:
    answer, gold = _stems(outcome.spell(outcome.answer)), _stems(outcome.spell(outcome.gold.answer))
    longest = _longest_common_subsequence(answer, gold)
    return {
        "rouge1": overlap_f1(Counter(answer), Counter(gold)),
        "rouge2": overlap_f1(_pairs(answer), _pairs(gold)),
        "rougeL": 2 * longest / (len(answer) + len(gold)) if longest else 0.0,
    }


def _stems(text: str) -> list[str]:
    return [stem(word) if len(word) > 3 else word for word in re.findall(r"[a-z0-9]+", text.lower())]


def _pairs(words: list[str]) -> Counter[str]:
    return Counter(map(" ".join, pairwise(words)))


def _longest_common_subsequence(first: list[str], second: list[str]) -> int:
    above = [0] * (len(second) + 1)
    for word in first:
        row = [0]
        for n, other in enumerate(second):
            row.append(above[n] + 1 if word == other else max(above[n + 1], row[n]))
        above = row
    return above[-1]

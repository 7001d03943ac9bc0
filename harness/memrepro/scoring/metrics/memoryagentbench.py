"""MemoryAgentBench's string metrics. `headline` is the one that it reports for the task."""

import re
import string
from collections import Counter
from functools import lru_cache

from memrepro.core.dataset import Gold
from memrepro.scoring.f1 import overlap_f1
from memrepro.scoring.metrics import Outcome
from memrepro.scoring.words import Spelling

JUDGED_TASKS = ("longmemeval", "summarization")
_EXACT_TASKS = ("classification", "detective-qa")
_PARSED_ONLY_TASKS = ("classification", "event-qa")
_FILMS_COUNTED = 5

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_MARKED_ANSWER = re.compile(r"answer:[^\S\n]*(?:answer:)?(.*)", re.IGNORECASE)
_BRACKETED = re.compile(r"\([^()]*\)")
_NUMBERING = re.compile(r"^\d+[.)\u3001]?\s*[-\u2013\u2014]?")


def measure(outcome: Outcome) -> dict[str, float]:
    return task_scores(outcome.answer, outcome.gold, outcome.spell)


def task_scores(
    answer: str, gold: Gold, spell: Spelling = str, *, whole_words: bool = False
) -> dict[str, float]:
    if gold.category == "recommendation":
        return {"headline": _film_recall(answer, gold)}
    marked = _MARKED_ANSWER.search(answer)
    parsed = marked[1] if marked else answer.partition("\n")[0]
    readings = [parsed] if gold.category in _PARSED_ONLY_TASKS else [answer, parsed]
    pairs = [
        (_normalise(spell(given)), _normalise(spell(wanted))) for given in readings for wanted in gold.aliases
    ]
    edge = " " if whole_words else ""
    scores = {
        "substring_exact_match": float(
            any(f"{edge}{wanted}{edge}" in f" {given} " for given, wanted in pairs)
        ),
        "exact_match": float(any(wanted == given for given, wanted in pairs)),
        "f1": max(_f1(given, wanted) for given, wanted in pairs),
    }
    if gold.category not in JUDGED_TASKS:
        scores["headline"] = scores[
            "exact_match" if gold.category in _EXACT_TASKS else "substring_exact_match"
        ]
    return scores


def _normalise(text: str) -> str:
    return " ".join(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def _f1(given: str, wanted: str) -> float:
    if given != wanted and {given, wanted} & {"yes", "no", "noanswer"}:
        return 0.0
    return overlap_f1(Counter(given.split()), Counter(wanted.split()))


def _film_recall(answer: str, gold: Gold) -> float:
    """Each line, even a blank one, stands for the known title that is fewest edits away."""
    from rapidfuzz import process
    from rapidfuzz.distance import Levenshtein

    _, numbered, rest = answer.partition("1.")
    lines = (rest if numbered else answer.replace(",", "\n")).split("\n")[:_FILMS_COUNTED]
    titles, lowered = _catalogue(gold.details["titles"])
    offered = set()
    for line in lines:
        name = " ".join(_NUMBERING.sub("", _BRACKETED.sub("", line.strip())).lower().split())
        offered.add(titles[process.extractOne(name, lowered, scorer=Levenshtein.distance)[2]])
    return sum(title in offered for title in gold.aliases) / len(gold.aliases)


@lru_cache(maxsize=1)
def _catalogue(titles: str) -> tuple[list[str], list[str]]:
    return titles.split("\n"), titles.lower().split("\n")

"""Token F1 and exact match of an answer and its gold, as each benchmark's own scorer has them.

Metrics, graders and the audit of other projects' files all use these.
"""

import re
import string
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import product, starmap

from memrepro.core.dataset import Gold
from memrepro.scoring.porter import stem
from memrepro.scoring.replies import without_reason
from memrepro.scoring.words import Spelling, spelling_for

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_ARTICLES_AND_AND = re.compile(r"\b(?:a|an|the|and)\b")
_ABSTENTIONS = ("not mentioned", "no information available")

# MemoryAgentBench's
_JUDGED_TASKS = ("longmemeval", "summarization")
_EXACT_TASKS = ("classification", "detective-qa")
_PARSED_ONLY_TASKS = ("classification", "event-qa")
_FILMS_COUNTED = 5
_STATED_ANSWER = re.compile(r"answer:[^\S\n]*(?:answer:)?(.*)", re.IGNORECASE)
_BRACKETED = re.compile(r"\([^()]*\)")
_NUMBERING = re.compile(r"^\d+[.)\u3001]?\s*[-\u2013\u2014]?")


def squad_words(text: str, *, keep_and: bool = False) -> list[str]:
    """SQuAD's normalisation. LoCoMo's and OpenViking's scorers also drop the word `and`."""
    ignored = _ARTICLES if keep_and else _ARTICLES_AND_AND
    return ignored.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()


def overlap_f1(predicted: Sequence[str], gold: Sequence[str]) -> float:
    shared = (Counter(gold) & Counter(predicted)).total()
    if not shared:
        return 0.0
    precision, recall = shared / len(predicted), shared / len(gold)
    return 2 * precision * recall / (precision + recall)


def squad_f1(prediction: str, gold: str, *, keep_and: bool = False) -> float:
    return overlap_f1(squad_words(prediction, keep_and=keep_and), squad_words(gold, keep_and=keep_and))


def locomo_f1(prediction: str, gold: str, category_name: str, question: str = "") -> float:
    """`official_f1`, in any script."""
    spell = spelling_for(question, gold)
    return official_f1(spell(prediction), spell(gold), category_name)


def official_f1(prediction: str, gold: str, category_name: str) -> float:
    """LoCoMo's: over stems, with a rule for each category."""
    if category_name == "adversarial":
        return float(any(phrase in prediction.lower() for phrase in _ABSTENTIONS))
    if category_name == "multi-hop":  # a list: each gold item takes its best match, and extras are free
        offered = [_stems(part) for part in prediction.split(",")]
        wanted = [_stems(part) for part in gold.split(",")]
        return sum(max(overlap_f1(offer, want) for offer in offered) for want in wanted) / len(wanted)
    return overlap_f1(_stems(prediction), _stems(without_reason(gold, category_name)))


def ama_bench_f1(answer: str, gold: str) -> float:
    given, wanted = (re.findall(r"\w+", _ARTICLES.sub(" ", text.lower())) for text in (answer, gold))
    return overlap_f1(given, wanted) if given or wanted else 1.0


def memoryagentbench_scores(
    answer: str, gold: Gold, spell: Spelling = str, *, whole_words: bool = False
) -> dict[str, float]:
    """`headline` is the one that the benchmark reports for the task."""
    if gold.category == "recommendation":
        return {"headline": _film_recall(answer, gold)}

    def normalised(text: str) -> str:
        return " ".join(squad_words(spell(text), keep_and=True))

    stated = _STATED_ANSWER.search(answer)
    parsed = stated[1] if stated else answer.partition("\n")[0]
    readings = [parsed] if gold.category in _PARSED_ONLY_TASKS else [answer, parsed]
    pairs = list(product(map(normalised, readings), map(normalised, gold.aliases)))
    edge = " " if whole_words else ""
    within = float(any(f"{edge}{wanted}{edge}" in f" {given} " for given, wanted in pairs))
    exact = float(any(wanted == given for given, wanted in pairs))
    scores = {"substring_exact_match": within, "exact_match": exact, "f1": max(starmap(_yes_no_f1, pairs))}
    if gold.category not in _JUDGED_TASKS:
        scores["headline"] = exact if gold.category in _EXACT_TASKS else within
    return scores


def _stems(text: str) -> list[str]:
    return list(map(stem, squad_words(text)))


def _yes_no_f1(given: str, wanted: str) -> float:
    if given != wanted and {given, wanted} & {"yes", "no", "noanswer"}:
        return 0.0
    return overlap_f1(given.split(), wanted.split())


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

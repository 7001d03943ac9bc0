"""The mem0 paper's F1, which compares unstemmed sets of words and is not LoCoMo's, and its BLEU-1."""

import math
import re
from collections import Counter

from memrepro.scoring.metrics import Outcome

_SEPARATORS = str.maketrans(".,!?", "    ")
_SENTENCE_END = re.compile(r"""[.!?]["')\]]*\s+""")
# A full stop after an initial, an abbreviation or another full stop ends no sentence.
_SHORTENED = re.compile(r"(?:\b(?:[a-z]|dr|mrs?|ms|st|jr|sr|vs|inc|co|prof)|\.)\.$")


def measure(outcome: Outcome) -> dict[str, float]:
    answer, gold = outcome.spell(outcome.answer), outcome.spell(outcome.gold.answer)
    return {"mem0_f1": set_f1(answer, gold), "bleu1": bleu1(answer, gold)}


def set_f1(prediction: str, gold: str) -> float:
    offered, wanted = (set(text.lower().translate(_SEPARATORS).split()) for text in (prediction, gold))
    shared = len(offered & wanted)
    return 2 * shared / (len(offered) + len(wanted)) if shared else 0.0


def bleu1(prediction: str, gold: str) -> float:
    """Clipped precision with the brevity penalty. NLTK's smoothing changes nothing at this order."""
    offered, wanted = _words(prediction), _words(gold)
    shared = (offered & wanted).total()
    if not shared:
        return 0.0
    return shared / offered.total() * min(1.0, math.exp(1 - wanted.total() / offered.total()))


def _words(text: str) -> Counter[str]:
    from nltk.tokenize import NLTKWordTokenizer

    return Counter(word for part in _sentences(text.lower()) for word in NLTKWordTokenizer().tokenize(part))


def _sentences(text: str) -> list[str]:
    """Stands in for NLTK's Punkt model, which is a download of its own."""
    ends = [
        end.end()
        for end in _SENTENCE_END.finditer(text)
        if not _SHORTENED.search(text[max(0, end.start() - 5) : end.start() + 1])
    ]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]

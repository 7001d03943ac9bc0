"""The recall of OpenViking's RAG benchmark: quotes found in the hits, word for word or by loose overlap."""

from memrepro.scoring.metrics import Outcome
from memrepro.scoring.squad import words

FEWEST_WORDS = 4  # a shorter quote must match exactly
ENOUGH = 0.8


def measure(outcome: Outcome) -> dict[str, float]:
    if outcome.hits is None:
        return {}
    shown = " ".join(hit.text for hit in outcome.hits)
    vocabulary = words(outcome.spell(shown)).keys()

    def is_found(quote: str) -> bool:
        own = words(outcome.spell(quote)).keys()
        return quote in shown or (len(own) >= FEWEST_WORDS and len(own & vocabulary) / len(own) >= ENOUGH)

    quotes = outcome.gold.quotes
    return {"openviking_recall": sum(map(is_found, quotes)) / len(quotes) if quotes else 0.0}


without_answer = measure

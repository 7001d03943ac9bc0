"""Metrics of the hits that a search returned, as each benchmark's own scorer has them."""

import json
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from memrepro.scoring.f1 import squad_words
from memrepro.scoring.metrics import MetricInput, metric

TURN_DEPTHS = (5, 10, 50)
SESSION_DEPTHS = (5, 10)
FEWEST_WORDS = 4  # a shorter quote must match exactly
ENOUGH = 0.8  # of a longer one's words


class RankingScores(NamedTuple):
    recall_any: float
    recall_all: float
    ndcg_any: float


@metric("locomo_recall", needs_answer=False)
def locomo_recall(given: MetricInput) -> dict[str, float]:
    """The evidence strings, as the file has them, that are among the retrieved ids."""
    if given.hits is None or (given.hits and not any(hit.sources for hit in given.hits)):
        return {}
    cited = json.loads(given.gold.details.get("cited", "[]"))
    retrieved = [source for hit in given.hits for source in hit.sources]
    # The official mean keeps a question without evidence in its divisor, and leaves it out of its sum.
    return {"locomo_recall": official_recall(retrieved, cited) if cited else 0.0}


@metric("longmemeval_retrieval", needs_answer=False)
def longmemeval_retrieval(given: MetricInput) -> dict[str, float]:
    """Over the user's turns."""
    history, hits, gold = given.history, given.hits, given.gold
    if history is None or hits is None or not given.ranked or "abstention" in gold.details:
        return {}
    # An evidence session's other turns count as a session apart, which is not evidence.
    session_of = {
        turn.id: f"{session.number} {turn.id in gold.evidence}"
        for session in history.sessions
        for turn in session.turns
        if turn.speaker == "user"
    }
    wanted = [turn for turn in gold.evidence if turn in session_of]
    if not wanted or (hits and not any(hit.sources for hit in hits)):
        return {}
    turns = list(dict.fromkeys(turn for hit in hits for turn in hit.sources if turn in session_of))
    sessions, wanted_sessions = [session_of[turn] for turn in turns], {session_of[turn] for turn in wanted}
    found = {("turn", k): score_ranking(turns, wanted, len(wanted), k) for k in TURN_DEPTHS}
    for k in SESSION_DEPTHS:
        found["session", k] = score_ranking(sessions, wanted_sessions, len(wanted), covering(sessions, k))
    return {
        f"{unit}_{name}_{k}": getattr(scores, name)
        for (unit, k), scores in found.items()
        for name in ("recall_all", "ndcg_any")
    }


@metric("openviking_recall", needs_answer=False)
def openviking_recall(given: MetricInput) -> dict[str, float]:
    """Of OpenViking's RAG benchmark: quotes found in the hits, word for word or by loose overlap."""
    if given.hits is None:
        return {}
    shown = " ".join(hit.text for hit in given.hits)
    vocabulary = set(squad_words(given.spell(shown)))

    def is_found(quote: str) -> bool:
        own = set(squad_words(given.spell(quote)))
        return quote in shown or (len(own) >= FEWEST_WORDS and len(own & vocabulary) / len(own) >= ENOUGH)

    quotes = given.gold.quotes
    return {"openviking_recall": sum(map(is_found, quotes)) / len(quotes) if quotes else 0.0}


@metric("qasper_f1", needs_answer=False)
def qasper_evidence_f1(given: MetricInput) -> dict[str, float]:
    """Against the best annotator. The predicted evidence is every paragraph that the reader was shown."""
    references = json.loads(given.gold.details.get("references", "[]"))
    if given.hits is None or given.history is None or not references:
        return {}
    sources = {source for hit in given.hits for source in hit.sources}
    untraced = [hit.text for hit in given.hits if not hit.sources]
    shown = [
        turn.text
        for turn in given.history.turns
        if turn.id in sources or any(turn.text in text for text in untraced)
    ]
    return {"qasper_evidence_f1": max(evidence_f1(shown, each["evidence"]) for each in references)}


def official_recall(retrieved: Sequence[str], cited: Sequence[str]) -> float:
    if not cited:
        return 1.0
    if retrieved and retrieved[0].startswith("S"):  # session summaries: S3 covers every D3:n
        sessions = {source[1:] for source in retrieved}
        return sum(text.partition(":")[0][1:] in sessions for text in cited) / len(cited)
    return sum(text in retrieved for text in cited) / len(cited)


def evidence_f1(predicted: Sequence[str], gold: Sequence[str]) -> float:
    if not predicted and not gold:
        return 1.0
    return 2 * len(set(predicted) & set(gold)) / (len(predicted) + len(gold))


def score_ranking(ranked: Sequence[str], gold: Collection[str], relevant: int, k: int) -> RankingScores:
    """`relevant` counts the entries of the whole corpus that are gold."""
    top = ranked[:k]
    ideal = _dcg([True] * min(relevant, k))
    return RankingScores(
        float(any(name in top for name in gold)),
        float(all(name in top for name in gold)),
        min(1.0, _dcg([name in gold for name in top]) / ideal) if ideal else 0.0,
    )


def covering(sessions: Sequence[str], k: int) -> int:
    """How far down a ranking of turns one must go to meet k sessions."""
    return next(
        (n for n in range(k, len(sessions) + 1) if len(set(sessions[:n])) >= k), max(k, len(sessions) + 1)
    )


def _dcg(relevances: Sequence[bool]) -> float:
    """Ranks 1 and 2 weigh the same, as they do in the official scorer."""
    return sum(1 / math.log2(max(rank, 2)) for rank, relevant in enumerate(relevances, 1) if relevant)

"""LongMemEval's official retrieval scores, over the user's turns that a search returned."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from memrepro.scoring.metrics import Outcome

TURN_DEPTHS = (5, 10, 50)
SESSION_DEPTHS = (5, 10)


class Retrieval(NamedTuple):
    recall_any: float
    recall_all: float
    ndcg_any: float


def measure(outcome: Outcome) -> dict[str, float]:
    history, hits, gold = outcome.history, outcome.hits, outcome.gold
    if history is None or hits is None or not outcome.ranked or "abstention" in gold.details:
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


without_answer = measure


def score_ranking(ranked: Sequence[str], gold: Collection[str], relevant: int, k: int) -> Retrieval:
    """`relevant` counts the entries of the whole corpus that are gold."""
    top = ranked[:k]
    ideal = _dcg([True] * min(relevant, k))
    return Retrieval(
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

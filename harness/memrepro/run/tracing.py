"""How far a question's gold evidence got: into the memory, and then to the answering model."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from memrepro.core.dataset import Hit, Turn
from memrepro.core.results import EvidenceHits
from memrepro.scoring.recall import Haystack


def trace_evidence(
    gold: Sequence[Turn],
    stored: Collection[str] | None,
    ranking: Sequence[Hit] | None,
    requests: Iterable[dict[str, Any]],
) -> EvidenceHits | None:
    """`stored` is None where the memory paraphrases: then only source ids can show anything."""
    if not gold or (stored is None and (ranking is None or not all(hit.sources for hit in ranking))):
        return None
    if ranking is None:
        seen = Haystack.of_requests(requests)
        reached, ranks = {turn.id for turn in gold if seen.contains(turn)}, None
    else:
        first = _first_ranks(gold, ranking)
        reached, ranks = set(first), sorted(first.values())
    held = None if stored is None else len(reached.union(stored))
    return EvidenceHits(total=len(gold), reached=len(reached), stored=held, ranks=ranks)


def _first_ranks(gold: Sequence[Turn], ranking: Sequence[Hit]) -> dict[str, int]:
    ranks: dict[str, int] = {}
    for rank, hit in enumerate(ranking, 1):
        # A source id is surer than text, which two turns can share.
        text = None if hit.sources else Haystack([hit.text])
        for turn in gold:
            if text.contains(turn) if text else turn.id in hit.sources:
                ranks.setdefault(turn.id, rank)
    return ranks

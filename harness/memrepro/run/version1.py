"""Reading a ledger of version 1, in which an answer's entry holds its scores too."""

from memrepro.core.results import EvidenceHits
from memrepro.run.entries import Answered, Hashes, Judged, Scored
from memrepro.run.ledger import Ledger


class ScoredAnswer(Answered):
    answer: str | None = None
    f1: float | None = None
    evidence: EvidenceHits | None = None
    scores: dict[str, float] = {}


def work_on(
    ledger: Ledger, hashes: Hashes, question: str
) -> tuple[Answered | None, Scored | None, Judged | None]:
    if (old := ledger.find(ScoredAnswer, hashes.answer, question)) is None:
        return None, None, None
    traced = 1.0 if old.evidence and old.evidence.reached and old.evidence.stored is None else None
    scores = old.model_dump(include={"answer", "f1", "evidence", "scores"})
    return old, Scored(of=old.attempt, traced=traced, **scores), ledger.find(Judged, hashes.judge, question)

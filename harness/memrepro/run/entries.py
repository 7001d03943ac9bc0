"""What the ledger records. Each entry is filed under a settings hash and a subject; the latest one holds."""

from typing import ClassVar, Self

from pydantic import model_validator

from memrepro.core.models import Usage
from memrepro.core.plan import Plan
from memrepro.core.record import Record, Sha256, optional
from memrepro.core.results import EvidenceHits, Failure, Note, Provenance, Verdict


class Hashes(Record):
    ingest: Sha256
    answer: Sha256
    judge: Sha256
    memory: str = optional("")  # `ingest` without the arm's name: arms that share it share a snapshot


class Entry(Record):
    kind: ClassVar[str]


class Shard(Record):
    index: int
    count: int
    plan: Plan  # the whole run's
    categories: dict[str, str]


class Started(Entry):
    kind = "started"
    provenance: Provenance
    hashes: dict[str, Hashes]  # by arm
    categories: dict[str, str]  # by question
    data: str
    shard: Shard | None = optional(None)

    @model_validator(mode="after")
    def _covers_its_plan(self) -> Self:
        plan = self.provenance.plan
        planned = {question for questions in plan.questions.values() for question in questions}
        if self.hashes.keys() != plan.arms.keys() or not planned <= self.categories.keys():
            raise ValueError("its arms or questions are not those of its plan")
        return self


class CanaryPassed(Entry):
    kind = "canary"
    attempt: str


class Ingested(Entry):
    kind = "ingested"
    attempt: str  # also names the snapshot's folder
    stored: list[str] | None  # ids of the turns held word for word; null if the memory paraphrases
    notes: list[Note]
    seconds: float
    snapshot_sha256: Sha256


class Offered(Entry):
    """An ingest that any arm with the same `memory` hash may take."""

    kind = "offered"
    ingested: Ingested
    calls: tuple[int, int]  # the stretch of the ledger that holds its calls


class Repaired(Entry):
    """The ledger was rebuilt from a damaged one, so some of its calls may be missing."""

    kind = "repaired"


class Validity(Entry):
    kind = "validity"
    problem: str | None


class Answered(Entry):
    kind = "answered"
    attempt: str
    answer: str | None = None
    failure: Failure | None = None
    f1: float | None = None
    evidence: EvidenceHits | None = None
    seconds: float | None = None
    usage: Usage
    warnings: list[str] = []
    scores: dict[str, float] = optional({})
    context_tokens: int | None = optional(None)


class Judged(Entry):
    kind = "judged"
    attempt: str
    reply: str | None
    verdict: Verdict | None
    problem: str | None = None
    partial: float | None = optional(None)  # a score that is neither 0 nor 1, and so has no verdict
    scores: dict[str, float] = optional({})

    @property
    def score(self) -> float | None:
        return float(self.verdict == "CORRECT") if self.verdict else self.partial

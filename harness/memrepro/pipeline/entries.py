"""What the ledger records. Each entry is filed under a stage's hash and a subject; the latest one holds."""

from typing import ClassVar, Self

from pydantic import Field, model_validator

from memrepro.core.calls import Unfinished, Usage
from memrepro.core.plan import Hashes, Shard
from memrepro.core.record import Record, Sha256, optional
from memrepro.core.results import (
    EvidenceHits,
    Failure,
    Note,
    Provenance,
    Ranking,
    ResourceUse,
    Start,
    Verdict,
)

CANARY = "canary"  # the case that its calls are made for


class Entry(Record):
    kind: ClassVar[str]
    terse: ClassVar[bool] = False  # there is one for each question, so defaults are not written


class Started(Entry):
    kind = "started"
    provenance: Provenance
    hashes: dict[str, Hashes]  # by arm
    categories: dict[str, str]  # by question
    data: str
    shard: Shard | None = optional(None)
    id: str = optional("")  # of its `Contributor`; empty in version 1
    salts: dict[str, str] = optional({})  # by arm: in its hashes, so that no earlier work matches them
    private: dict[str, str] = optional({})  # hashes of what no plan shows: addresses, images and code
    notes: dict[str, list[Note]] = optional({})  # by arm
    max_usd: float | None = optional(None)
    token_budget: int | None = optional(None)

    @model_validator(mode="after")
    def _covers_its_plan(self) -> Self:
        plan = self.provenance.plan
        planned = {question for questions in plan.questions.values() for question in questions}
        if self.hashes.keys() != plan.arms.keys() or not planned <= self.categories.keys():
            raise ValueError("its arms or questions are not those of its plan")
        return self


class Contributor(Entry):
    """A start, filed under its id. It follows its work into a merged run, or one that borrows a snapshot."""

    kind = "contributor"
    start: Start


class Probe(Record):
    """A search of a settled memory, which must give much the same before and after the questions."""

    session: int
    query: str
    words: list[str]  # the history's rare words among its results; none where results vary
    own_words: list[str] = optional([])  # those of its first result that no other session has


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
    start: str = optional("")
    probes: list[Probe] = optional([])
    resources: dict[str, ResourceUse] = optional({})  # by service
    entries: list[tuple[str, ...]] = optional([])  # the turns that each of a memory's entries holds


class CachedSnapshot(Entry):
    """An ingest that any arm with the same `memory` hash may take."""

    kind = "offered"
    ingested: Ingested
    calls: tuple[int, int]  # the stretch of the ledger that holds its calls


class ResourcesUsed(Entry):
    """By the services of one copy of a snapshot, while it answered. A case has one for each copy."""

    kind = "resources"
    services: dict[str, ResourceUse]


class Repaired(Entry):
    """The ledger was rebuilt from a damaged one, so some of its calls may be missing."""

    kind = "repaired"


class Validity(Entry):
    kind = "validity"
    problem: str | None


class Retrieved(Record):
    """One hit, as its memory gave it."""

    text: str | None = None  # None for its one source turn as written, which the dataset holds
    sources: tuple[str, ...] = ()
    header: str = ""


class WrittenOut(Retrieved):
    """A hit as 0.4.0 stored it, within each answer."""

    tokens: int
    shown: bool = True


class HitsSeen(Entry):
    """A case's hits that no earlier answer had, by key. The same ones come up for question after question."""

    kind = "hits"
    terse = True
    hits: dict[str, Retrieved]


class Answered(Entry):
    """What happened when a question was asked. It holds no score."""

    kind = "answered"
    terse = True
    attempt: str
    start: str = ""
    reply: str | None = None  # raw; None where the call failed, or the plan has no reader
    failure: Failure | None = None
    tries: int = 1  # in a row that ended like this one
    keys: str | None = None  # of a reader's hits in `HitsSeen`, with spaces between
    hits: list[WrittenOut] | None = None
    shown: list[int] | None = None  # the places of those that it was shown, unless that is all
    ranked: bool = False  # the hits are a search's, best first
    seen: list[str] | None = None  # an agent's: the turns whose words reached its model
    context_tokens: int | None = None
    seconds: float | None = None
    usage: Usage
    warnings: list[str] = Field(default_factory=list)


class Scored(Entry):
    """What the scorers that need no model made of an answer."""

    kind = "scored"
    terse = True
    of: str  # the answer's attempt
    start: str = ""
    answer: str | None = None  # as the protocol reads the reply
    f1: float | None = None
    accuracy: float | None = None  # where no judge is needed for it
    scores: dict[str, float] = Field(default_factory=dict)
    chance: dict[str, float] = Field(default_factory=dict)
    evidence: EvidenceHits | None = None
    ranking: Ranking | None = None
    traced: float | None = None  # where the memory paraphrases: the share of hits that lead back to a turn
    warnings: list[str] = Field(default_factory=list)


class Judged(Entry):
    kind = "judged"
    attempt: str
    reply: str | None
    verdict: Verdict | None
    problem: str | None = None
    partial: float | None = optional(None)  # a score that is neither 0 nor 1, and so has no verdict
    scores: dict[str, float] = optional({})
    of: str = optional("")  # in a run, the answer's attempt
    start: str = optional("")
    unfinished: Unfinished | None = optional(None)
    tries: int = optional(1)  # in a row that ended like this one

    @property
    def score(self) -> float | None:
        return float(self.verdict == "CORRECT") if self.verdict else self.partial

"""Benchmarks that a result file can be recognised as, though memrepro has no index of their questions."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Benchmark:
    name: str
    mark: str  # matches the id or the category of its questions
    questions: int | None = None
    questions_per_case: int | None = None  # 1 where every question has a history of its own
    judge: str | None = None  # the model that its official scripts use


_LONGMEMEVAL_ID = r"(gpt4_)?[0-9a-f]{7}[0-9a-g](_abs)?"

KNOWN = (
    Benchmark(
        "LongMemEval",
        _LONGMEMEVAL_ID,
        questions=500,
        questions_per_case=1,
        judge="gpt-4o-2024-08-06",
    ),
    Benchmark(
        "BEAM",
        "abstention|contradiction_resolution|event_ordering|information_extraction|instruction_following"
        "|knowledge_update|multi_session_reasoning|preference_following|summarization|temporal_reasoning",
        questions_per_case=20,
        judge="gpt-4.1-mini",
    ),
    Benchmark("MemoryAgentBench", r"factconsolidation_[sm]h_\d+k(_no\d+)?", questions_per_case=100),
)


def recognise(labels: Iterable[tuple[str, str]]) -> Benchmark | None:
    """The benchmark that every one of these (id, category) pairs fits."""
    pairs = set(labels)
    fits = (known for known in KNOWN if all(any(re.fullmatch(known.mark, x) for x in pair) for pair in pairs))
    return next(fits, None)


def official_ids(ids: Collection[str]) -> bool:
    """LongMemEval's ids are random, so each names one question. Its affixes tell them from a file's own."""
    return all(re.fullmatch(_LONGMEMEVAL_ID, id) for id in ids) and any("_" in id for id in ids)

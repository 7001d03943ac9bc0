"""Which questions got better or worse from one arm to another."""

from collections import Counter
from collections.abc import Sequence

from memrepro.core.record import Record
from memrepro.core.results import Row
from memrepro.scoring.summary import by_question

TIE = 1e-9


class Tally(Record):
    better: int = 0
    worse: int = 0
    same: int = 0


class Changes(Record):
    """From A's arm to B's. Questions go by A's ids, the largest change first."""

    a: str
    b: str
    metric: str
    delta: float
    categories: dict[str, Tally]
    better: list[str]
    worse: list[str]
    lost: list[str]  # A has a score for them, and B has none


def changes(before: Sequence[Row], after: Sequence[Row], metric: str) -> Changes | None:
    """None where the two share no question."""
    first, second = by_question(before, metric), by_question(after, metric)
    deltas = {id: second[id][1] - value for id, (_, value) in first.items() if id in second}
    if not deltas:
        return None
    kinds = {
        id: "better" if delta > TIE else "worse" if delta < -TIE else "same" for id, delta in deltas.items()
    }
    category = {row.question: row.category for row in before}
    tallies = {
        name: Counter(kinds[id] for id in kinds if category[id] == name)
        for name in sorted({category[id] for id in kinds})
    }
    largest_first = sorted(deltas, key=lambda id: -round(abs(deltas[id]), 9))
    return Changes(
        a=before[0].arm,
        b=after[0].arm,
        metric=metric,
        delta=sum(deltas.values()) / len(deltas),
        categories={name: Tally(**tally) for name, tally in tallies.items()},
        better=[id for id in largest_first if kinds[id] == "better"],
        worse=[id for id in largest_first if kinds[id] == "worse"],
        lost=[id for id in first if id not in second],
    )

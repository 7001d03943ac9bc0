"""Comparing arms: only under the same conditions, only on the same questions, and with honest odds."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Literal

from pydantic import JsonValue

from memrepro.core.record import Record
from memrepro.core.results import Result
from memrepro.scoring.intervals import ALPHA, Interval
from memrepro.scoring.judge import judge_identity
from memrepro.scoring.paired import by_question, gap, holm
from memrepro.scoring.summary import group, metric_names
from memrepro.scoring.wording import count

Fields = dict[str, Any]
Outcome = Literal["a is higher", "b is higher", "too close to call", "too few cases"]
NO_JUDGE = "no judge"


class Difference(Record):
    field: str
    a: JsonValue
    b: JsonValue
    # refused: the scores mean different things. unknown: a file does not say. noted: it may explain a gap.
    effect: Literal["refused", "unknown", "noted"]


class Pair(Record):
    a: str
    b: str
    metric: str
    delta: float  # b less a
    interval: Interval | None
    p: float | None  # Holm-corrected over this metric's pairs
    questions: int
    cases: int
    detectable: float | None
    outcome: Outcome


class Comparison(Record):
    comparable: bool
    differences: list[Difference]
    pairs: list[Pair]
    notes: list[str]


@dataclass(frozen=True)
class _Side:
    label: str
    result: Result

    @property
    def arms(self) -> list[str]:
        return [arm.name for arm in self.result.arms if not arm.invalid_cases]

    def notes(self) -> Iterator[str]:
        if self.result.status == "incomplete":
            yield f"{self.label} is incomplete: the questions that it finished may be the easier ones."
        for arm in self.result.arms:
            if arm.invalid_cases:
                yield f"{self.label}: {arm.name} is invalid, and is left out."
            elif arm.uses_gold:
                yield f"{self.label}: {arm.name} was handed the gold evidence."


def compare_arms(result: Result) -> Comparison:
    """Every arm of one result against every other."""
    side = _Side(result.name, result)
    pairs = _pairs(result, result, list(combinations(side.arms, 2)))
    notes = [*side.notes(), *[f"{result.name} has only one arm."] * (len(result.arms) == 1)]
    return Comparison(comparable=bool(pairs), differences=[], pairs=pairs, notes=notes)


def compare(a: Result, b: Result) -> Comparison:
    """Results with the same arms are compared arm by arm; otherwise each of A's meets each of B's."""
    found = differences(a, b)
    if any(difference.effect == "refused" for difference in found):
        return Comparison(comparable=False, differences=found, pairs=[], notes=[])
    first, second = _Side("A", a), _Side("B", b)
    matches = list(product(first.arms, second.arms))
    if {arm.name for arm in a.arms} == {arm.name for arm in b.arms}:
        matches = [(one, other) for one, other in matches if one == other]
    pairs = _pairs(a, b, matches)
    notes = [*first.notes(), *second.notes()]
    in_a, in_b = ({row.question for row in result.rows} for result in (a, b))
    if in_a != in_b:
        shared = count(len(in_a & in_b), "question")
        notes.append(f"A and B share {shared}, of {len(in_a):,} and {len(in_b):,}. Only those are compared.")
    if unknown := [difference.field for difference in found if difference.effect == "unknown"]:
        notes.append(f"Not stated, so a gap may come from these and not from the arms: {', '.join(unknown)}.")
    return Comparison(comparable=bool(pairs), differences=found, pairs=pairs, notes=notes)


def differences(a: Result, b: Result) -> list[Difference]:
    planned = bool(a.provenance and b.provenance)
    ours, theirs = _conditions(a, planned), _conditions(b, planned)
    found = []
    for field in ours | theirs:
        one, other = ours.get(field), theirs.get(field)
        if not planned and (one is None or other is None):
            found.append(Difference(field=field, a=one, b=other, effect="unknown"))
        elif one != other:
            found.append(Difference(field=field, a=one, b=other, effect="refused"))
    judges = _unlike(_judge(a), _judge(b), "refused")
    return [*found, *judges, *_unlike(_treatment(a), _treatment(b), "noted")]


def _unlike(ours: Fields, theirs: Fields, effect: Literal["refused", "noted"]) -> list[Difference]:
    return [
        Difference(field=field, a=ours[field], b=theirs[field], effect=effect)
        for field in ours
        if field in theirs and ours[field] != theirs[field]
    ]


def _conditions(result: Result, planned: bool) -> Fields:
    """What must be equal. Two plans are compared in full; another project's file has only a summary."""
    setup, provenance = result.setup, result.provenance
    fields: Fields = {
        "track": setup.track,
        "dataset.benchmark": setup.dataset and setup.dataset.benchmark,
        "dataset.sha256": setup.dataset and setup.dataset.sha256,
        "protocol.id": setup.protocol,
        "judge": setup.judge or (NO_JUDGE if provenance else None),
    }
    if not (planned and provenance):
        return fields | {"protocol.sha256": setup.protocol_sha256}
    protocol = provenance.plan.protocol
    fields |= _under("protocol", protocol.model_dump(exclude={"description", "prompts"}))
    return fields | _under("protocol.prompts", protocol.prompts.model_dump())


def _judge(result: Result) -> Fields:
    """What is known of a judge besides its model's name."""
    planned = result.provenance.plan.models.get("judge") if result.provenance else None
    judge = result.rejudged_by or planned
    identity = judge_identity(judge) if judge else {}
    return _under("judge", {key: value for key, value in identity.items() if key != "model"})


def _treatment(result: Result) -> Fields:
    """What may differ, and so may explain a gap."""
    if result.provenance is None:
        return {}
    plan = result.provenance.plan
    fields: Fields = {"runtime": result.provenance.runtime, "keyless": plan.keyless}
    for role, model in plan.models.items():
        if role != "judge":
            fields |= _under(f"models.{role}", model.model_dump())
    for name, arm in plan.arms.items():
        fields |= _under(f"arms.{name}", arm.model_dump(exclude={"description"}))
    for name, pin in plan.pins.items():
        fields |= _under(f"pins.{name}", pin.model_dump())
    return fields


def _under(name: str, table: Fields) -> Fields:
    return {f"{name}.{key}": value for key, value in table.items()}


def _pairs(a: Result, b: Result, matches: list[tuple[str, str]]) -> list[Pair]:
    return [pair for metric in metric_names(a.rows) for pair in _pairs_on(metric, a, b, matches)]


def _pairs_on(metric: str, a: Result, b: Result, matches: list[tuple[str, str]]) -> Iterator[Pair]:
    first, second = (
        {arm: by_question(rows, metric) for arm, rows in group(result.rows, lambda row: row.arm).items()}
        for result in (a, b)
    )
    gaps = {
        (one, other): found
        for one, other in matches
        if (found := gap(first.get(one, {}), second.get(other, {})))
    }
    tested = {match: p for match, found in gaps.items() if (p := found.p) is not None}
    corrected = dict(zip(tested, holm(list(tested.values())), strict=True))
    for (one, other), found in gaps.items():
        p = corrected.get((one, other))
        yield Pair(
            a=one,
            b=other,
            metric=metric,
            delta=found.delta,
            interval=found.interval,
            p=p,
            questions=found.questions,
            cases=found.cases,
            detectable=found.detectable(len(tested)),
            outcome=_outcome(found.delta, p),
        )


def _outcome(delta: float, p: float | None) -> Outcome:
    if p is None:
        return "too few cases"
    if p >= ALPHA:
        return "too close to call"
    return "b is higher" if delta > 0 else "a is higher"

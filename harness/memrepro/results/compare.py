"""Comparing arms: only under the same conditions, only on the same questions, and with honest odds.

Equal ids prove nothing by themselves: files number their rows as they please. An id counts only where a
dataset gave it. Any other question is known by its text, or not at all.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from pathlib import Path
from typing import Any, Literal

from pydantic import JsonValue

from memrepro.core.errors import InputError, MemreproError, unknown_name
from memrepro.core.record import Record
from memrepro.core.results import Finding, Result, Row
from memrepro.results.audit import audit
from memrepro.results.changes import Changes, changes
from memrepro.results.consistency import errors_in
from memrepro.results.importers.arms import text_hash
from memrepro.results.importers.vocabulary import official_ids
from memrepro.results.inputs import Input, one_of, read_inputs
from memrepro.results.load import find_dataset, is_foreign
from memrepro.scoring.intervals import ALPHA, Interval, between_repeats
from memrepro.scoring.judge import judge_identity
from memrepro.scoring.paired import gap, holm
from memrepro.scoring.summary import (
    by_arm,
    by_question,
    headline_metric,
    measured,
    metric_names,
    repeat_means,
)
from memrepro.scoring.wording import count

NO_JUDGE = "no judge"
# Options that leave the questions and histories of a file as they are.
_IDLE_OPTIONS = {("locomo", "annotations"), ("longmemeval", "split")}
_UNPAIRED = (
    "Equal ids are not enough to pair two questions. That takes the same dataset, or the same text, found "
    "once in each file or in each case. If a file has the text, say where with --map question=FIELD."
)
_NO_COMMON_JUDGE = (
    "No winner is named where the judges may differ. `memrepro rejudge` has one judge grade both."
)

Fields = dict[str, Any]
PairOutcome = Literal["a is higher", "b is higher", "too close to call", "too few cases", "no common judge"]


@dataclass(frozen=True)
class Side:
    result: Result
    # By Row.question, a hash of the text of each question that no dataset names. Empty if it has none.
    texts: Mapping[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)  # what its audit found wrong

    @property
    def cases(self) -> dict[str, str]:
        """By question."""
        return {row.question: row.case for row in self.result.rows}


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
    interval: Interval | None  # corrected as p is
    p: float | None  # Holm-corrected over this metric's pairs
    questions: int
    cases: int
    detectable: float | None
    outcome: PairOutcome


class Comparison(Record):
    comparable: bool
    differences: list[Difference]
    pairs: list[Pair]
    changes: list[Changes] = []
    notes: list[str]


@dataclass(frozen=True)
class Compared:
    sides: dict[str, tuple[str, Result]]  # by A and B, with its name. A alone compares its own arms
    comparison: Comparison
    findings: list[Finding]  # of their audits


def compare_paths(
    paths: Sequence[Path], pairs: Sequence[str] | None, data: Path | None, metric: str | None
) -> Compared:
    """Each is `[LABEL=]PATH[:ARM]`."""
    named = [_with_arm(path) for path in paths]
    inputs = read_inputs([path for path, _ in named], pairs)
    if inputs[2:]:
        raise InputError(
            f"that is {len(inputs)} results", remedy="Name two, or see them all with `memrepro report`."
        )
    sides = []
    for each in inputs:
        with one_of(inputs, each):
            sides.append(_open(each, data))
    if not all(side.result.setup.dataset for side in sides) and any(any(s.texts.values()) for s in sides):
        sides = [_with_texts(side, each.path) for side, each in zip(sides, inputs, strict=True)]
    names, arms = [each.label or str(each.path) for each in inputs], [arm for _, arm in named]
    findings = [
        finding.model_copy(update={"message": f"{letter}: " * len(sides[1:]) + finding.message})
        for letter, side in zip("AB", sides, strict=False)
        for finding in side.findings
    ]
    if any(arms):
        sides = [_only(side, arm) for side, arm in zip((sides * 2)[:2], arms, strict=True)]
        names = [f"{name}:{arm}" if arm else name for name, arm in zip((names * 2)[:2], arms, strict=True)]
    rows = [row for side in sides for row in side.result.rows]
    if metric and not measured(rows, metric):
        raise unknown_name("metric", metric, [name for name in metric_names(rows) if measured(rows, name)])
    comparison = compare(sides[0], sides[1], metric) if sides[1:] else compare_arms(sides[0].result, metric)
    labelled = {letter: (name, side.result) for letter, name, side in zip("AB", names, sides, strict=False)}
    return Compared(labelled, comparison, findings)


def _with_arm(written: Path) -> tuple[Path, str]:
    path, colon, arm = str(written).rpartition(":")
    is_arm = (
        colon
        and not written.exists()
        and any(Path(each).exists() for each in (path, path.partition("=")[2] or path))
    )
    return (Path(path), arm) if is_arm else (written, "")


def _only(side: Side, arm: str) -> Side:
    result = side.result
    if not arm:
        return side
    if arm not in (known := [each.name for each in result.arms]):
        raise unknown_name("arm", arm, known)
    own = {"arms": [result.arms[known.index(arm)]], "rows": [row for row in result.rows if row.arm == arm]}
    return replace(side, result=result.model_copy(update=own))


def compare_arms(result: Result, metric: str | None = None) -> Comparison:
    """Every arm of one result against every other."""
    matches = list(combinations(_valid_arms(result), 2))
    pairs, changed = _pairs(result.rows, result.rows, matches, metric)
    notes = [*_caveats(result.name, result), *[f"{result.name} has only one arm."] * (len(result.arms) == 1)]
    return Comparison(comparable=bool(pairs), differences=[], pairs=pairs, changes=changed, notes=notes)


def compare(side_a: Side, side_b: Side, metric: str | None = None) -> Comparison:
    """Results with the same arms are compared arm by arm; otherwise each of A's meets each of B's."""
    a, b = side_a.result, side_b.result
    found = differences(a, b)
    if any(difference.effect == "refused" for difference in found):
        return Comparison(comparable=False, differences=found, pairs=[], notes=[])
    matches = list(product(_valid_arms(a), _valid_arms(b)))
    if {arm.name for arm in a.arms} == {arm.name for arm in b.arms}:
        matches = [(one, other) for one, other in matches if one == other]
    same = _same_questions(side_a, side_b)
    rows = [row.model_copy(update={"question": same[row.question]}) for row in b.rows if row.question in same]
    pairs, changed = _pairs(a.rows, rows, matches, metric)
    is_judged = any(pair.metric == "accuracy" for pair in pairs)
    if is_judged and any(difference.field == "judge" for difference in found):  # unknown: another is refused
        pairs = [pair.model_copy(update={"outcome": "no common judge"}) for pair in pairs]
    notes = [*_caveats("A", a), *_caveats("B", b)]
    in_a, in_b = len(side_a.cases), len(side_b.cases)
    if not in_a == in_b == len(same):
        shared = f"A and B are known to share {count(len(same), 'question')}, of {in_a:,} and {in_b:,}."
        notes.append(shared + " Only those are compared." * bool(same))
        if not (a.setup.dataset and b.setup.dataset):
            notes.append(_UNPAIRED)
    if unknown := [difference.field for difference in found if difference.effect == "unknown"]:
        notes.append(f"Not stated, so a gap may come from these and not from the arms: {', '.join(unknown)}.")
    notes += [_NO_COMMON_JUDGE] * any(pair.outcome == "no common judge" for pair in pairs)
    return Comparison(comparable=bool(pairs), differences=found, pairs=pairs, changes=changed, notes=notes)


def differences(a: Result, b: Result) -> list[Difference]:
    planned = bool(a.provenance and b.provenance)
    ours, theirs = _conditions(a, planned), _conditions(b, planned)
    found = []
    for key in ours | theirs:
        one, other = ours.get(key), theirs.get(key)
        if not planned and (one is None or other is None):
            found.append(Difference(field=key, a=one, b=other, effect="unknown"))
        elif one != other:
            found.append(Difference(field=key, a=one, b=other, effect="refused"))
    judges = _unlike(_judge(a), _judge(b), "refused")
    options = _unlike(_options(a), _options(b), "refused")
    return [*found, *options, *judges, *_unlike(_treatment(a), _treatment(b), "noted")]


def _open(given: Input, data: Path | None) -> Side:
    """`data` is for another project's file. Ours know their own."""
    outcome = audit(given, data if is_foreign(given.path) else None)
    faults = [finding for finding in outcome.findings if finding.severity != "info"]
    if outcome.result is None or (
        not outcome.imported and "tampered" in (each.code for each in errors_in(faults))
    ):
        cause = f"it fails its audit: {errors_in(faults)[0].message}"
        raise MemreproError(cause, file=given.path, remedy="`memrepro audit` lists every finding.")
    known = outcome.imported or outcome.rejudged
    return Side(outcome.result, known.texts if known else {}, faults)


def _with_texts(side: Side, path: Path) -> Side:
    """Beside a file of no known dataset, a dataset's questions need their texts too."""
    dataset = find_dataset(side.result, path)
    items = [item for case in dataset.cases for item in case.items] if dataset else []
    return replace(side, texts={**{item.id: text_hash(item.question.text) for item in items}, **side.texts})


def _same_questions(a: Side, b: Side) -> dict[str, str]:
    """A's id for each of B's questions that A has too. Where both name a dataset, it must be the same one."""
    ours, theirs = a.cases, b.cases
    shared = [id for id in theirs if id in ours]
    if a.result.setup.dataset and b.result.setup.dataset:
        by_id = [id for id in shared if id not in a.texts and id not in b.texts]
    elif official_ids(ours) and official_ids(theirs):
        by_id = [id for id in shared if not (text := a.texts.get(id)) or b.texts.get(id, "") in ("", text)]
    else:
        by_id = []
    same = {id: id for id in by_id}
    for with_case in (False, True):  # many histories may be asked the same thing
        first, second = (_distinct(side, with_case=with_case) for side in (a, b))
        taken = set(same.values())
        found = {id: first[key] for key, id in second.items() if key in first and first[key] not in taken}
        same = found | same
    return same


def _distinct(side: Side, *, with_case: bool) -> dict[tuple[str, str], str]:
    """The questions that their text tells apart from the side's others."""
    keys = {id: (text, case * with_case) for id, case in side.cases.items() if (text := side.texts.get(id))}
    times = Counter(keys.values())
    return {key: id for id, key in keys.items() if times[key] == 1}


def _valid_arms(result: Result) -> list[str]:
    return [arm.name for arm in result.arms if not arm.invalid_cases]


def _caveats(label: str, result: Result) -> Iterator[str]:
    if result.status == "incomplete":
        yield f"{label} is incomplete: the questions that it finished may be the easier ones."
    for arm in result.arms:
        if arm.invalid_cases:
            yield f"{label}: {arm.name} is invalid, and is left out."
        elif arm.uses_gold:
            yield f"{label}: {arm.name} was handed the gold evidence."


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


def _options(result: Result) -> Fields:
    """They choose or generate the questions, so under others the same id may be another question."""
    if (info := result.setup.dataset) is None:
        return {}
    options = {
        key: value for key, value in info.options.items() if (info.benchmark, key) not in _IDLE_OPTIONS
    }
    return {"dataset.options": options}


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


def _pairs(
    a: list[Row], b: list[Row], matches: list[tuple[str, str]], metric: str | None
) -> tuple[list[Pair], list[Changes]]:
    """On `metric`. Without one, the pairs are on every metric, and the changes on the headline one."""
    first, second = by_arm(a), by_arm(b)
    matches = [(one, other) for one, other in matches if one in first and other in second]
    pairs = [
        pair
        for name in ([metric] if metric else metric_names(a))
        for pair in _pairs_on(name, first, second, matches)
    ]
    shared = list(dict.fromkeys(pair.metric for pair in pairs))
    chosen = metric or (headline if (headline := headline_metric(a)) in shared else next(iter(shared), ""))
    return pairs, [found for one, other in matches if (found := changes(first[one], second[other], chosen))]


def _pairs_on(
    metric: str, a: Mapping[str, list[Row]], b: Mapping[str, list[Row]], matches: list[tuple[str, str]]
) -> Iterator[Pair]:
    first, second = (
        {
            arm: (by_question(own, metric), between_repeats(repeat_means(own, metric)))
            for arm, own in side.items()
        }
        for side in (a, b)
    )
    gaps = {
        (one, other): found
        for one, other in matches
        if (found := gap(first[one][0], second[other][0], first[one][1], second[other][1]))
    }
    tested = {match: p for match, found in gaps.items() if (p := found.p) is not None}
    corrected = dict(zip(tested, holm(list(tested.values())), strict=True))
    for (one, other), found in gaps.items():
        p, own = corrected.get((one, other)), tested.get((one, other))
        # Holm multiplied this p. Dividing the interval's level by as much keeps the two in step.
        factor = p / own if p and own else max(1, len(tested))
        yield Pair(
            a=one,
            b=other,
            metric=metric,
            delta=found.delta,
            interval=found.interval(ALPHA / factor),
            p=p,
            questions=found.questions,
            cases=found.cases,
            detectable=found.detectable(len(tested)),
            outcome=_outcome(found.delta, p),
        )


def _outcome(delta: float, p: float | None) -> PairOutcome:
    if p is None:
        return "too few cases"
    if p >= ALPHA:
        return "too close to call"
    return "b is higher" if delta > 0 else "a is higher"

"""Checks that a run's rows agree with its plan, with each other, with its scores and with its dataset."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from memrepro.core.dataset import Dataset, Item
from memrepro.core.plan import Plan
from memrepro.core.results import Finding, Result, Row, most_set_aside
from memrepro.run import version1
from memrepro.scoring.graders import label_graders, reread, with_grader_named
from memrepro.scoring.metrics import Metrics, Outcome
from memrepro.scoring.summary import summaries_json
from memrepro.scoring.wording import metric_title, some

TOLERANCE = 1e-6  # platforms and library releases differ in the last digits
_VERDICT_SCORES = {"CORRECT": 1.0, "WRONG": 0.0}


def error(code: str, message: str) -> Finding:
    return Finding(code=code, severity="error", message=message)


def row_name(row: Row) -> str:
    return f"{row.arm}/{row.question}"


def grouped(code: str, faults: Iterable[tuple[str, str]]) -> list[Finding]:
    """One error for each kind of fault, from (fault, place) pairs."""
    places: dict[str, list[str]] = {}
    for fault, place in faults:
        places.setdefault(fault, []).append(place)
    return [error(code, f"{fault}: {some(names)}") for fault, names in places.items()]


def check_against_plan(result: Result, plan: Plan, *, answers: bool = True) -> list[Finding]:
    """`answers` is false for an export that leaves them out."""
    planned = {(arm, case, id) for arm in plan.arms for case, ids in plan.questions.items() for id in ids}
    seen = Counter((row.arm, row.case, row.question) for row in result.rows)
    doubled = [key for key, times in seen.items() if times > 1]
    grader = with_grader_named(plan.protocol, _version(result)).grading.method
    graders = [name for name in label_graders() if name == grader]
    answers &= plan.protocol.answered
    faults = ((fault, row_name(row)) for row in result.rows for fault in _faults(row, plan, graders, answers))

    def named(fault: str, keys: Iterable[tuple[str, str, str]]) -> list[tuple[str, str]]:
        return [(fault, f"{arm}/{question}") for arm, _, question in sorted(keys)]

    return [
        *grouped("incomplete-coverage", named("planned questions have no row", planned - seen.keys())),
        *grouped("duplicate-rows", named("questions have more than one row", doubled)),
        *grouped("tampered", named("rows are not in the plan", seen.keys() - planned)),
        *grouped("tampered", (("differs from the plan", field) for field in _unlike_plan(result, plan))),
        *grouped("tampered", faults),
        *grouped("ungraded-rows", unfinished(result, judged="judge" in plan.models)),
    ]


def _version(result: Result) -> int:
    return result.provenance.version if result.provenance else 2


def _unlike_plan(result: Result, plan: Plan) -> list[str]:
    oracles = {name for name, arm in plan.arms.items() if arm.memory == "oracle"}
    agreements = {
        "arms": sorted(arm.name for arm in result.arms) == sorted(plan.arms),
        "arms.uses_gold": oracles <= {arm.name for arm in result.arms if arm.uses_gold},
        "setup.track": result.setup.track == plan.track,
        "setup.dataset": result.setup.dataset == plan.dataset,
        "setup.protocol": result.setup.protocol == plan.protocol.id,
    }
    return [field for field, agrees in agreements.items() if not agrees]


def verdict_faults(row: Row, graders: Sequence[str], key: str) -> Iterator[str]:
    """`graders` are those that may have read the row's reply. With none, the reply is not checked."""
    if (row.status == "graded") != (row.score is not None):
        yield "the score contradicts the status"
    if row.verdict and row.score != _VERDICT_SCORES[row.verdict]:
        yield "the score contradicts the verdict"
    if graders and row.status == "graded" and row.judge_reply is not None:
        readings = {reread(grader, row.judge_reply, key) for grader in graders}
        if not row.verdict or _VERDICT_SCORES[row.verdict] not in readings:
            yield "the verdict is not what the judge replied"


def _faults(row: Row, plan: Plan, graders: Sequence[str], answers: bool) -> Iterator[str]:
    yield from verdict_faults(row, graders, plan.protocol.verdict_key)
    if row.status == "graded" and "judge" not in plan.models:
        yield "graded, but the plan has no judge"
    if row.status != "failed" and ((answers and row.answer is None) or row.failure):
        yield "counted as answered, but has no answer"
    if row.answer is not None and not answers:
        yield "has an answer, though none is said to be here"
    if row.set_aside and (row.status == "graded" or row.failure not in (None, row.set_aside)):
        yield "set aside, but not for what it failed by"
    if not plan.protocol.counts(row.category):
        yield "the protocol does not count this category"
    if row.evidence and max(row.evidence.reached, row.evidence.stored or 0) > row.evidence.total:
        yield "more evidence was found than exists"


def unfinished(result: Result, *, judged: bool) -> Iterator[tuple[str, str]]:
    for arm in result.arms:
        yield from (("cases are invalid", f"{arm.name}/{case}") for case in arm.invalid_cases)
    rows, aside = (
        Counter(row.arm for row in result.rows),
        Counter(row.arm for row in result.rows if row.set_aside),
    )
    yield from (
        ("too many rows are set aside", arm) for arm in aside if aside[arm] > most_set_aside(rows[arm])
    )
    for row in result.rows:
        if row.set_aside:
            continue
        if row.status == "failed":
            yield "questions were not answered", row_name(row)
        elif row.status == "unjudged" and judged:
            yield "answers were not judged", row_name(row)


def check_against_dataset(result: Result, plan: Plan, dataset: Dataset) -> list[Finding]:
    items = {(case.id, item.id): item for case in dataset.cases for item in case.items}
    metrics = Metrics(plan.protocol.metrics, version=_version(result))
    faults = (
        (fault, row_name(row))
        for row in result.rows
        for fault in _unlike_item(row, items.get((row.case, row.question)), metrics)
    )
    planned = {id for ids in plan.questions.values() for id in ids}
    counted = [item.id for item in items.values() if plan.protocol.counts(item.gold.category)]
    left_out = [id for id in counted if plan.whole and id not in planned]
    return [
        *grouped("tampered", faults),
        *grouped("incomplete-coverage", (("the plan says whole, but leaves out", id) for id in left_out)),
    ]


def _unlike_item(row: Row, item: Item | None, metrics: Metrics) -> Iterator[str]:
    if item is None:
        yield "the dataset has no such question"
        return
    if row.category != item.gold.category:
        yield "the category is not the dataset's"
    if row.evidence and row.evidence.total != len(item.gold.evidence):
        yield "the evidence total is not the dataset's"
    if row.answer is not None and row.status != "failed":
        stored = {"f1": row.f1, **row.scores}
        for name, value in metrics.measure(Outcome(item.question, item.gold, row.answer)).items():
            if (found := stored.get(name)) is None or abs(found - value) > TOLERANCE:
                yield f"{metric_title(name)} does not follow from the answer and the gold"


def check_scores(result: Result, stored: list[dict[str, Any]], version: int) -> list[Finding]:
    """Compare only the figures that were stored, so that a metric added later leaves old exports clean."""
    summaries = version1.summaries(result) if version == 1 else summaries_json(result)
    recount = {arm["name"]: arm for arm in summaries}
    if [arm["name"] for arm in stored] != list(recount):
        return [error("claim-mismatch", "the stored scores are not those of the arms that ran")]
    wrong = [text for arm in stored for text in unlike_figures(arm, recount[arm["name"]], arm["name"])]
    return grouped("claim-mismatch", (("stored scores do not follow from the rows", text) for text in wrong))


def unlike_figures(stored: Any, recounted: Any, place: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(recounted, dict):
        for key, value in stored.items():
            yield from unlike_figures(value, recounted.get(key), f"{place}.{key}")
    elif isinstance(stored, list) and isinstance(recounted, list) and len(stored) == len(recounted):
        for index, pair in enumerate(zip(stored, recounted, strict=True)):
            yield from unlike_figures(pair[0], pair[1], f"{place}[{index}]")
    elif isinstance(stored, int | float) and isinstance(recounted, int | float):
        if not math.isclose(stored, recounted, rel_tol=0, abs_tol=TOLERANCE):
            yield f"{place} is {stored:.8g} (recounted: {recounted:.8g})"
    elif stored != recounted:
        yield place

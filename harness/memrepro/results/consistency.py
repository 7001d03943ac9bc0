"""Checks that a run's rows agree with its plan, with each other, with its scores and with its dataset."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from memrepro.core.dataset import Dataset, Item
from memrepro.core.plan import Plan
from memrepro.core.protocol import DEFAULT_LAYOUT, Protocol
from memrepro.core.results import Finding, Provenance, Ranking, Result, Row, most_set_aside
from memrepro.pipeline import version1
from memrepro.results.restated import contradictions, other_models, unlike_plan
from memrepro.scoring.graders import LabelReader, label_readers
from memrepro.scoring.metrics import CHANCE, MetricInput, Metrics
from memrepro.scoring.placing import NO_ENTRIES, Outline
from memrepro.scoring.ranks import CUTOFFS
from memrepro.scoring.summary import by_arm, group
from memrepro.scoring.wording import metric_title, some

TOLERANCE = 1e-6  # platforms and library releases differ in the last digits
TOKEN_SLACK = 1.1  # texts that are counted apart and together
_VERDICT_SCORES = {"CORRECT": 1.0, "WRONG": 0.0}


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def error(code: str, message: str) -> Finding:
    return Finding(code=code, severity="error", message=message)


def warning(code: str, message: str) -> Finding:
    return Finding(code=code, severity="warning", message=message)


def note(message: str) -> Finding:
    return Finding(code="note", severity="info", message=message)


def row_name(row: Row) -> str:
    return f"{row.arm}/{row.question}"


def grouped(code: str, faults: Iterable[tuple[str, str]]) -> list[Finding]:
    """One error for each kind of fault, from (fault, place) pairs."""
    places: dict[str, list[str]] = {}
    for fault, place in faults:
        places.setdefault(fault, []).append(place)
    return [error(code, f"{fault}: {some(names)}") for fault, names in places.items()]


def of_restated(provenance: Provenance, faults: Iterable[tuple[str, str]]) -> list[Finding]:
    """The earliest exports list no served models, and were not held to their calls. They must stay clean."""
    severity = "warning" if version1.made(provenance) and not provenance.served else "error"
    return [finding.model_copy(update={"severity": severity}) for finding in grouped("tampered", faults)]


def check_against_plan(result: Result, *, answers: bool = True) -> list[Finding]:
    """`answers` is false for an export that leaves them out."""
    if result.provenance is None:
        return []
    plan = version1.plan_as_run(result.provenance)
    planned = {(arm, case, id) for arm in plan.arms for case, ids in plan.questions.items() for id in ids}
    seen = Counter((row.arm, row.case, row.question) for row in result.rows)
    doubled = [key for key, times in seen.items() if times > 1]
    readers = [read for name, read in label_readers().items() if name == plan.protocol.grading.method]
    answers &= plan.protocol.answered
    faults = ((fault, row_name(row)) for row in result.rows for fault in _faults(row, plan, readers, answers))

    def named(fault: str, keys: Iterable[tuple[str, str, str]]) -> list[tuple[str, str]]:
        return [(fault, f"{arm}/{question}") for arm, _, question in sorted(keys)]

    return [
        *grouped("incomplete-coverage", named("planned questions have no row", planned - seen.keys())),
        *grouped("duplicate-rows", named("questions have more than one row", doubled)),
        *grouped("tampered", named("rows are not in the plan", seen.keys() - planned)),
        *grouped(
            "tampered", (("differs from the plan", field) for field in unlike_plan(result, result.provenance))
        ),
        *of_restated(result.provenance, contradictions(result, result.provenance)),
        *of_restated(result.provenance, _beyond_top_k(result, plan)),
        *_other_models(result, result.provenance),
        *grouped("tampered", faults),
        *grouped(
            "ungraded-rows", unfinished(result, judged="judge" in plan.models or plan.protocol.is_choice)
        ),
    ]


def check_against_dataset(result: Result, provenance: Provenance, dataset: Dataset) -> list[Finding]:
    plan = provenance.plan
    items = {(case.id, item.id): item for case in dataset.cases for item in case.items}
    metrics = Metrics(plan.protocol.metrics, answered=plan.protocol.answered)
    faults = (
        (fault, row_name(row))
        for row in result.rows
        for fault in _unlike_item(row, items.get((row.case, row.question)), metrics, provenance)
    )
    moved = [
        case.id
        for case in dataset.cases
        if case.id in plan.questions and plan.clusters.get(case.id, "") != case.cluster
    ]
    misranked = _unlike_rankings(result, dataset, metrics) if plan.protocol.retrieval else ()
    return grouped(
        "tampered", chain(faults, misranked, (("its cluster is not the dataset's", id) for id in moved))
    )


def check_scores(result: Result, stored: list[dict[str, Any]], version: int) -> list[Finding]:
    """Compare only the figures that were stored, so that a metric added later leaves old exports clean."""
    recount = {arm["name"]: arm for arm in version1.summaries_as_stated(result, version)}
    if [arm["name"] for arm in stored] != list(recount):
        return [error("claim-mismatch", "the stored scores are not those of the arms that ran")]
    wrong = [text for arm in stored for text in unlike_figures(arm, recount[arm["name"]], arm["name"])]
    return grouped("claim-mismatch", (("stored scores do not follow from the rows", text) for text in wrong))


def verdict_faults(row: Row, readers: Sequence[LabelReader], key: str) -> Iterator[str]:
    """`readers` are those that may have read the row's reply. With none, the reply is not checked."""
    if (row.status == "graded") != (row.score is not None):
        yield "the score contradicts the status"
    if row.verdict and row.score != _VERDICT_SCORES[row.verdict]:
        yield "the score contradicts the verdict"
    if readers and row.status == "graded" and row.judge_reply is not None:
        readings = {read(row.judge_reply, key).score for read in readers}
        if not row.verdict or _VERDICT_SCORES[row.verdict] not in readings:
            yield "the verdict is not what the judge replied"


def unfinished(result: Result, *, judged: bool) -> Iterator[tuple[str, str]]:
    for arm in result.arms:
        yield from (("cases are invalid", f"{arm.name}/{case}") for case in arm.invalid_cases)
    for name, rows in by_arm(result.rows).items():
        if sum(bool(row.set_aside) for row in rows) > most_set_aside(len(rows)):
            yield "too many rows are set aside", name
    for row in result.rows:
        if row.set_aside:
            continue
        if row.status == "failed":
            yield "questions were not answered", row_name(row)
        elif row.status == "unjudged" and judged:
            yield "answers were not judged", row_name(row)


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


def _other_models(result: Result, provenance: Provenance) -> Iterator[Finding]:
    """Version 1 had no note for it."""
    for message in other_models(result, provenance):
        yield (warning if version1.made(provenance) else error)("tampered", message)


def _beyond_top_k(result: Result, plan: Plan) -> Iterator[tuple[str, str]]:
    for row in result.rows:
        arm, ranks = plan.arms.get(row.arm), row.evidence and row.evidence.ranks
        if arm and ranks and not all(0 < rank <= arm.top_k for rank in ranks):
            yield "evidence is ranked beyond the arm's top-k", row_name(row)


def _faults(row: Row, plan: Plan, readers: Sequence[LabelReader], answers: bool) -> Iterator[str]:
    yield from verdict_faults(row, readers, plan.protocol.verdict_key)
    if row.status == "graded" and "judge" not in plan.models and not plan.protocol.is_choice:
        yield "graded, but the plan has no judge"
    if row.status != "failed" and ((answers and row.answer is None) or row.failure):
        yield "counted as answered, but has no answer"
    if row.answer is not None and not answers:
        yield "has an answer, though none is said to be here"
    if row.set_aside and (row.status == "graded" or row.failure not in (None, row.set_aside)):
        yield "set aside, but not for what it failed by"
    if row.cluster != plan.clusters.get(row.case):
        yield "its cluster is not the plan's"
    if row.score and row.scores.get("unreadable") and plan.protocol.is_choice:
        yield "an unreadable choice is counted as right"
    if not plan.protocol.counts(row.category):
        yield "the protocol does not count this category"
    if row.evidence and max(row.evidence.reached, row.evidence.stored or 0) > row.evidence.total:
        yield "more evidence was found than exists"
    if row.evidence and (ranks := row.evidence.ranks) is not None and len(ranks) != row.evidence.reached:
        yield "the evidence that was found is not that which is ranked"
    if row.evidence and row.evidence.stored is not None and row.evidence.stored < row.evidence.reached:
        yield "more evidence was found than was stored"
    if (
        row.answer is not None
        and row.status != "failed"
        and row.f1 is None
        and "locomo_f1" in plan.protocol.metrics
    ):
        yield "has an answer, but no F1"
    if row.ranking and (arm := plan.arms.get(row.arm)):
        yield from _ranking_faults(row, row.ranking, arm.top_k, plan.protocol)


def _ranking_faults(row: Row, ranking: Ranking, top_k: int, protocol: Protocol) -> Iterator[str]:
    if not protocol.retrieval:
        yield "has a ranking, but is not of the retrieval track"
    placings, turn = ranking.placings.values(), ranking.turn
    if any(len(each.ranks) > len(each.holders) for each in placings):
        yield "more gold items are ranked than exist"
    if row.evidence and row.evidence.total != len(turn.holders if turn else ()):
        yield "the ranking and the evidence disagree on the number of gold turns"
    if row.evidence and turn and (ranks := row.evidence.ranks) and tuple(ranks) != turn.ranks[: len(ranks)]:
        yield "the ranking and the evidence disagree on the gold's ranks"
    fitting = [hits for _, hits in sorted(ranking.fitting.items())]
    deepest = max([0, *fitting, *(rank for each in placings for rank in each.ranks)])
    if len(ranking.hits) < min(deepest, max(top_k, CUTOFFS[-1])) or deepest > (ranking.asked or deepest):
        yield "the ranking counts hits that it does not have"
    # The budgets are counted in the default layout, a hit at a time.
    is_default = protocol.reading.layout == DEFAULT_LAYOUT and not protocol.reading.by_date
    least = (row.context_tokens or 0) * is_default / TOKEN_SLACK
    shown = min(top_k, len(ranking.hits))
    if fitting != sorted(fitting) or any(n >= shown and size < least for size, n in ranking.fitting.items()):
        yield "more hits are said to fit a budget than can"


def _unlike_item(row: Row, item: Item | None, metrics: Metrics, provenance: Provenance) -> Iterator[str]:
    if item and row.answer is not None and row.status != "failed":
        stored = {"f1": row.f1, "accuracy": row.score, **row.scores}
        stored |= {f"{CHANCE}{name}": level for name, level in row.chance.items()}
        given = version1.as_measured(MetricInput(item.question, item.gold, row.answer), provenance)
        for name, value in metrics.measure(given).items():
            if (found := stored.get(name)) is None or abs(found - value) > TOLERANCE:
                yield f"{metric_title(name)} does not follow from the answer and the gold"


def _unlike_rankings(result: Result, dataset: Dataset, metrics: Metrics) -> Iterator[tuple[str, str]]:
    """Place the gold among each row's ids again. Ranks beyond the listed hits are taken as stated."""
    rows = group(result.rows, lambda row: row.case)
    for case in (case for case in dataset.cases if case.id in rows):
        outline, items = Outline(case.history), {item.id: item for item in case.items}
        for row in rows[case.id]:
            if not (row.ranking and (item := items.get(row.question))):
                continue
            held = list(map(outline.read, row.ranking.hits))
            if _listed(row.ranking) != _listed(outline.rank(item.gold.evidence, held, NO_ENTRIES, len(held))):
                yield "the gold's ranks do not follow from the ranking and the evidence", row_name(row)
            own = metrics.measure(MetricInput(item.question, item.gold, "", held=held))
            if any(unlike_figures(own, row.scores, "")):
                yield "a metric does not follow from the ranking and the evidence", row_name(row)


def _listed(ranking: Ranking) -> dict[str, tuple[int, list[int]]]:
    return {
        unit: (len(placing.holders), [rank for rank in placing.ranks if rank <= len(ranking.hits)])
        for unit, placing in ranking.placings.items()
    }

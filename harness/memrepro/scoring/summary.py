"""Every score of an arm, computed from its rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from memrepro.core.calls import Role, Stage, Usage, total_usage
from memrepro.core.record import Record, optional
from memrepro.core.results import Arm, Result, Row
from memrepro.scoring.intervals import (
    Estimate,
    Interval,
    between_repeats,
    estimate,
    estimate_by_case,
    repeated_interval,
    score_interval,
)
from memrepro.scoring.ranks import chance_of, is_ranking_metric, ranking_metrics, scores_of

METRICS: dict[str, Callable[[Row], float | None]] = {
    "accuracy": lambda row: row.score if row.status == "graded" else None,
    "f1": lambda row: row.f1,
    "recall": lambda row: row.evidence.reached / row.evidence.total if row.evidence else None,
}
MACRO = "macro_accuracy"
Values = dict[str, tuple[str, float]]  # question -> its case and its value


class Latency(Record):
    """Seconds to answer a question."""

    mean: float
    p50: float
    p95: float


class Tokens(Record):
    """Mean tokens to answer a question."""

    input: float
    output: float


class Repeats(Record):
    """Each repeat's own score, and the standard deviation of those, by metric."""

    count: int
    means: dict[str, list[float]]
    sd: dict[str, float]


class Scores(Record):
    questions: int
    graded: int
    failed: int
    unjudged: int
    metrics: dict[str, float | None]
    denominators: dict[str, int]
    intervals: dict[str, Interval]  # a metric with too few cases has no entry
    latency: Latency | None
    tokens: Tokens | None
    answer_words: float | None  # long answers sway a judge up and F1 down
    context_tokens: float | None = optional(None)  # the mean that a reader was shown
    chance: dict[str, float | None] = optional({})  # what random rankings of the same memory would score
    repeats: Repeats | None = optional(None)  # then the counts of rows are of them all


class StageUsage(Record):
    stage: Stage
    role: Role
    usage: Usage


class ArmSummary(Scores):
    name: str
    valid: bool
    uses_gold: bool
    usage: Usage
    usage_by_stage: list[StageUsage]
    categories: dict[str, Scores]


def summarise(result: Result) -> list[ArmSummary]:
    rows = by_arm(result.rows)
    metered = result.provenance is not None
    arms = [_summarise_arm(arm, rows.get(arm.name, []), metered) for arm in result.arms]
    has_macro = result.provenance and result.provenance.plan.protocol.macro
    return list(map(_with_macro, arms)) if has_macro else arms


def metric_names(rows: Iterable[Row]) -> list[str]:
    """Those that every result has, then the protocol's own, then those of rankings."""
    rows = list(rows)
    own = (name for row in rows for name in (*row.judge_scores, *row.scores))
    ranked = ranking_metrics([row.ranking for row in rows if row.ranking])
    return list(dict.fromkeys([*METRICS, *own, *ranked]))


def headline_metric(rows: Iterable[Row]) -> str:
    """Accuracy, or F1 where nothing was judged, or for rankings alone, recall of the finest unit."""
    rows = list(rows)
    wanted = [
        "accuracy",
        "f1",
        "turn_recall@10",
        "session_recall@10",
        "id_recall@10",
        *metric_names(rows)[2:],
    ]
    return next((metric for metric in wanted if measured(rows, metric)), "accuracy")


def group(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def by_arm(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return group(rows, lambda row: row.arm)


def measured(rows: Iterable[Row], metric: str) -> list[tuple[Row, float]]:
    """The rows in a metric's denominator, each with its value."""
    read = METRICS.get(metric) or (lambda row: other_scores(row).get(metric))
    values = ((row, read(row)) for row in rows if row.status != "failed")
    return [(row, value) for row, value in values if value is not None]


def other_scores(row: Row) -> dict[str, float]:
    """All but those of `METRICS`."""
    return row.judge_scores | row.scores | (scores_of(row.ranking) if row.ranking else {})


class _Scored(NamedTuple):
    """Worked out once, for the arm and for the row's category."""

    row: Row
    others: dict[str, float]
    chance: dict[str, float]


def _scored(rows: Iterable[Row]) -> list[_Scored]:
    answered = (row for row in rows if row.status != "failed")
    return [_Scored(row, other_scores(row), chance_levels(row)) for row in answered]


def chance_levels(row: Row) -> dict[str, float]:
    return row.chance | chance_of(row.ranking) if row.ranking else row.chance


def by_question(rows: Iterable[Row], metric: str) -> Values:
    """A question that is repeated counts once, at its mean."""
    repeats: dict[tuple[str, str], list[float]] = {}
    for row, value in measured(rows, metric):
        repeats.setdefault((row.question, row.unit), []).append(value)
    return {question: (case, fmean(values)) for (question, case), values in repeats.items()}


def repeat_means(rows: Iterable[Row], metric: str) -> list[float]:
    """Empty for a run without repeats."""
    values: dict[int, list[float]] = defaultdict(list)
    for row, value in measured((row for row in rows if row.repeat), metric):
        values[row.repeat or 0].append(value)
    return [fmean(values[repeat]) for repeat in sorted(values)]


def _scores(rows: Sequence[Row], scored: Sequence[_Scored]) -> Scores:
    scores = _of_rows(rows, scored)
    if not (numbers := {row.repeat for row in rows if row.repeat}):
        return scores
    answered = [each.row for each in scored]
    means = {metric: found for metric in scores.metrics if (found := repeat_means(answered, metric))}
    estimates = {
        metric: score for metric in means if (score := estimate(by_question(answered, metric).values()))
    }
    intervals = {
        metric: repeated_interval(score, between_repeats(means[metric]))
        for metric, score in estimates.items()
    }
    spread = {metric: stdev(found) for metric, found in means.items() if found[1:]}
    return scores.model_copy(
        update={
            "metrics": scores.metrics | {metric: score.mean for metric, score in estimates.items()},
            "denominators": scores.denominators
            | {metric: score.count for metric, score in estimates.items()},
            "intervals": {metric: interval for metric, interval in intervals.items() if interval},
            "repeats": Repeats(count=len(numbers), means=means, sd=spread),
        }
    )


def _of_rows(rows: Sequence[Row], scored: Sequence[_Scored]) -> Scores:
    answered = [each.row for each in scored]
    cases: dict[str, list[dict[str, float]]] = defaultdict(list)
    for each in scored:
        cases[each.row.unit].append(each.others)
    estimates = {
        metric: estimate((row.unit, value) for row, value in measured(answered, metric))
        if metric in METRICS
        else estimate_by_case(_column(own, metric) for own in cases.values())
        for metric in metric_names(answered)
    }
    chances = [each.chance for each in scored if each.row.ranking or each.chance]
    levels = {metric: _column(chances, metric) for metric in estimates if chances}
    intervals = {metric: score_interval(score) for metric, score in estimates.items() if score}
    statuses = Counter(row.status for row in rows)
    words = [len(row.answer.split()) for row in answered if row.answer is not None]
    shown = [row.context_tokens for row in answered if row.context_tokens is not None]
    return Scores(
        questions=len(rows),
        graded=statuses["graded"],
        failed=statuses["failed"],
        unjudged=statuses["unjudged"],
        metrics={metric: score.mean if score else None for metric, score in estimates.items()},
        denominators={metric: score.count if score else 0 for metric, score in estimates.items()},
        intervals={metric: interval for metric, interval in intervals.items() if interval},
        latency=_latency(sorted(row.seconds for row in answered if row.seconds is not None)),
        tokens=_tokens([row.usage for row in answered if row.usage and not row.usage.unknown_calls]),
        answer_words=fmean(words) if words else None,
        context_tokens=fmean(shown) if shown else None,
        chance={
            metric: fmean(values) if values else None
            for metric, values in levels.items()
            if values or is_ranking_metric(metric)
        },
    )


def _column(tables: Sequence[dict[str, float]], metric: str) -> list[float]:
    return [each[metric] for each in tables if metric in each]


def recall_at(rows: Iterable[Row], k: int) -> Estimate | None:
    """The mean share of gold evidence among a ranking memory's first k results."""
    shares = defaultdict(list)
    for row in rows:
        if row.status != "failed" and row.evidence and row.evidence.ranks is not None:
            shares[row.unit, row.question].append(
                sum(rank <= k for rank in row.evidence.ranks) / row.evidence.total
            )
    return estimate((case, fmean(repeats)) for (case, _), repeats in shares.items())


def _summarise_arm(arm: Arm, rows: list[Row], metered: bool) -> ArmSummary:
    valid = not arm.invalid_cases
    stages: dict[tuple[Stage, Role], list[Usage]] = defaultdict(list)
    for spend in arm.spend:
        stages[spend.stage, spend.role].append(spend.usage)
    categories = group(rows, lambda row: row.category)
    scored = _scored(rows) if valid else []  # an invalid arm's surviving cases are not the benchmark
    return ArmSummary(
        **dict(_scores(rows, scored)),
        name=arm.name,
        valid=valid,
        uses_gold=arm.uses_gold,
        usage=total_usage(spend.usage for spend in arm.spend) if arm.spend or metered else Usage(usd=None),
        usage_by_stage=[
            StageUsage(stage=stage, role=role, usage=total_usage(stages[stage, role]))
            for stage, role in sorted(stages)
        ],
        categories={
            name: _scores(categories[name], [each for each in scored if each.row.category == name])
            for name in sorted(categories)
        },
    )


def _with_macro(arm: ArmSummary) -> ArmSummary:
    """The mean of the categories' accuracies. Its denominator counts categories, and it has no interval."""
    means = [mean for each in arm.categories.values() if (mean := each.metrics["accuracy"]) is not None]
    metrics = arm.metrics | {MACRO: fmean(means) if means else None}
    return arm.model_copy(update={"metrics": metrics, "denominators": arm.denominators | {MACRO: len(means)}})


def _latency(ascending: list[float]) -> Latency | None:
    if not ascending:
        return None
    p50, p95 = (ascending[math.ceil(len(ascending) * percent / 100) - 1] for percent in (50, 95))
    return Latency(mean=fmean(ascending), p50=p50, p95=p95)


def _tokens(usages: list[Usage]) -> Tokens | None:
    if not usages:
        return None
    return Tokens(
        input=fmean(usage.input_tokens for usage in usages),
        output=fmean(usage.output_tokens for usage in usages),
    )

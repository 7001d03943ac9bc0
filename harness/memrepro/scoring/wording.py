"""Figures and labels, worded once for the terminal and every report."""

from collections import Counter

from memrepro.core.models import Usage
from memrepro.core.results import Result
from memrepro.scoring.intervals import Interval
from memrepro.scoring.summary import MACRO, ArmSummary, Scores

ABSENT = "-"
TOO_FEW = "too few cases"
_TITLES = {"accuracy": "Accuracy", "f1": "F1", "recall": "Recall", MACRO: "Macro accuracy"}


def metric_title(metric: str) -> str:
    return _TITLES.get(metric, metric)


def percent(fraction: float | None, decimals: int = 2) -> str:
    return ABSENT if fraction is None else f"{100 * fraction:.{decimals}f}"


def span(interval: Interval | None) -> str:
    return f"[{percent(interval[0], 1)}, {percent(interval[1], 1)}]" if interval else TOO_FEW


def score_parts(scores: Scores, metric: str) -> list[str]:
    """A score never stands alone: its denominator and its interval go with it."""
    if scores.metrics.get(metric) is None:
        return [ABSENT]
    if metric == MACRO:
        return [percent(scores.metrics[metric]), f"of {scores.denominators[metric]} categories"]
    value = f"{percent(scores.metrics[metric])} n={scores.denominators[metric]:,}"
    return [value, span(scores.intervals.get(metric))]


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def cost(usage: Usage) -> str:
    return f"at least {dollars(usage.known_usd)}" if usage.known_usd else dollars(usage.usd)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: list[str], limit: int = 3) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def arm_label(arm: ArmSummary) -> str:
    return arm.name + (" (handed the gold)" if arm.uses_gold else "") + ("" if arm.valid else " (invalid)")


def headline(result: Result) -> str:
    data = result.setup.dataset.label if result.setup.dataset else "an unknown dataset"
    questions = count(len({row.question for row in result.rows}), "question")
    cases = count(len({row.case for row in result.rows}), "case")
    state = "" if result.status == "complete" else f" ({result.status})"
    return f"{result.name} on {data}: {questions} in {cases}{state}"


def caveats(result: Result, summaries: list[ArmSummary]) -> list[str]:
    """What a reader must know before trusting an arm's figures. Arms that share a caveat share a line."""
    arms: dict[str, list[str]] = {}
    unasked = Counter(row.arm for row in result.rows if row.failure == "not-run")
    for arm, summary in zip(result.arms, summaries, strict=True):
        lines = [note.message for note in arm.notes]
        if arm.uses_gold:
            lines.append("handed the gold evidence, so it is a ceiling and not a memory system.")
        if arm.invalid_cases:
            lines.append(f"invalid, so it has no score. A service failed in {some(arm.invalid_cases)}.")
        if unasked[arm.name]:
            lines.append(f"the run stopped before {count(unasked[arm.name], 'question')}, counted as failed.")
        if summary.usage.unknown_calls:
            lines.append(f"{count(summary.usage.unknown_calls, 'call')} reported no usage.")
        for line in dict.fromkeys(lines):
            arms.setdefault(line, []).append(arm.name)
    return [f"{', '.join(names)}: {line}" for line, names in arms.items()]


def points(difference: float) -> str:
    return f"{100 * difference:+.2f}"


def signed_span(interval: Interval | None) -> str:
    return f"[{100 * interval[0]:+.1f}, {100 * interval[1]:+.1f}]" if interval else TOO_FEW

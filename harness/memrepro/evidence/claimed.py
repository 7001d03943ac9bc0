"""Holding a stated percentage against the rows behind it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from memrepro.core.errors import InputError, unknown_name
from memrepro.core.results import Finding, Result
from memrepro.scoring.errata import AUDITED, CREDIT, FAULTY, Errata
from memrepro.scoring.summary import METRICS, ArmSummary, group, measured
from memrepro.scoring.wording import metric_title, percent

_CLAIM = re.compile(
    r"\s*(?:(?P<arm>.+):)?(?:(?P<metric>\w+)=)?(?P<whole>[0-9]{1,3})(?:[.,](?P<decimals>[0-9]{1,20}))?\s*%?\s*"
)


@dataclass(frozen=True)
class Percentage:
    """A figure and its precision: 24.20 claims more than 24.2."""

    value: float
    decimals: int
    arm: str = ""  # what it is said of, where the claim names that
    metric: str = ""

    @classmethod
    def parse(cls, text: str) -> "Percentage":
        match = _CLAIM.fullmatch(text)
        if not match or (value := float(f"{match['whole']}.{match['decimals'] or 0}")) > 100:
            remedy = "Write it as published: 92.5, or f1=41.2, or ARM:92.5."
            raise InputError(f"{text!r} is not a percentage", place="--claimed", remedy=remedy)
        return cls(value, len(match["decimals"] or ""), match["arm"] or "", (match["metric"] or "").lower())

    def __str__(self) -> str:
        return f"{self.value:.{self.decimals}f}"

    @property
    def step(self) -> float:
        return 10.0**-self.decimals

    def fits(self, fraction: float) -> bool:
        return abs(100 * fraction - self.value) <= self.step / 2 + 1e-9

    def is_possible(self, count: int) -> bool:
        return self.fits(round(self.value / 100 * count) / count)


def check_claim(
    claim: Percentage, arms: list[ArmSummary], other_ways: Mapping[str, float]
) -> Iterator[Finding]:
    arms, metric = _subject(claim, arms)
    scores = [(arm, score) for arm in arms if (score := arm.metrics.get(metric)) is not None]
    if not scores:
        yield Finding(
            code="claim-mismatch", severity="error", message=f"claimed {claim}, but nothing is scored"
        )
        return
    arm, score = min(scores, key=lambda pair: abs(100 * pair[1] - claim.value))
    count = arm.denominators[metric]
    recount = f"{percent(score)} ({metric_title(metric)} of {arm.name}, n={count:,})"
    if claim.fits(score):
        yield Finding(code="note", severity="info", message=f"claimed {claim}, and the rows give {recount}")
        return
    impossible = metric == "accuracy" and not claim.is_possible(count)
    if impossible:
        message = f"no whole count of {count:,} gives {claim}; a mean of runs or another denominator can"
        yield Finding(code="impossible-score", severity="warning", message=message)
    ways = other_ways if metric == "accuracy" else {}
    gap = 100 * score - claim.value
    excuses = [f"the claim fits the {way}" for way, value in ways.items() if claim.fits(value)]
    if 0 < gap < claim.step:
        excuses.append("the claim fits if it was rounded down")
    if impossible and abs(gap) < 100 / count:
        excuses.append("the difference is less than one question")
    message = "; ".join([f"claimed {claim}, but the rows give {recount}", *excuses[:1], *_hints(claim, arms)])
    yield Finding(code="claim-mismatch", severity="warning" if excuses else "error", message=message)


def _subject(claim: Percentage, arms: list[ArmSummary]) -> tuple[list[ArmSummary], str]:
    """By default a claim is of any arm, and of the first of accuracy, F1 and recall that was measured."""
    if claim.arm and claim.arm not in (names := [arm.name for arm in arms]):
        raise unknown_name("arm", claim.arm, names)
    arms = [arm for arm in arms if claim.arm in ("", arm.name)]
    if claim.metric and claim.metric not in (known := {name for arm in arms for name in arm.metrics}):
        raise unknown_name("metric", claim.metric, known)
    found = (name for name in METRICS if any(arm.metrics[name] is not None for arm in arms))
    return arms, claim.metric or next(found, "accuracy")


def _hints(claim: Percentage, arms: list[ArmSummary]) -> Iterator[str]:
    fitting = (name for arm in arms for name, score in arm.metrics.items() if score and claim.fits(score))
    if metric := next(fitting, None):
        yield f"if the claim is of {metric_title(metric)}, write {metric}={claim}"
    elif 0 < claim.value < 1:
        yield "if the claim is a fraction, write it as a percentage"


def check_ceiling(result: Result, claim: Percentage | None, errata: Errata | None) -> Iterator[Finding]:
    """On LoCoMo, a system that is always right still loses the questions whose gold is wrong."""
    figures = (
        [(f"the claim of {claim}", claim.value / 100, FAULTY, AUDITED)]
        if claim and claim.metric in ("", "accuracy")
        else []
    )
    for name, rows in group(result.rows, lambda row: row.arm).items():
        graded = [(row, score) for row, score in measured(rows, "accuracy") if row.category != "adversarial"]
        if graded and (errata or len(graded) == AUDITED):
            faulty = sum(row.question in errata.questions for row, _ in graded) if errata else FAULTY
            mean = sum(score for _, score in graded) / len(graded)
            figures.append((f"{name}'s {percent(mean)}", mean, faulty, len(graded)))
    for label, value, faulty, count in figures:
        if value > (ceiling := 1 - faulty / count) + 1e-9:
            source = errata.credit if errata else CREDIT
            message = (
                f"{label} is above {percent(ceiling)}, the most that right answers can score if {faulty} of "
                f"these {count:,} gold answers are faulty, according to {source}"
            )
            yield Finding(code="above-ceiling", severity="warning", message=message)

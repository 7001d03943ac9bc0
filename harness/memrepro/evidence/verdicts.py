"""Whether a run bears out the published scores that it targets."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from memrepro.core.plan import Plan
from memrepro.core.results import Result
from memrepro.evidence.claims import Claim, load_claim
from memrepro.evidence.deviations import Deviation, deviations
from memrepro.scoring.intervals import Interval, estimate, score_interval
from memrepro.scoring.paired import Values, by_question, gap

Verdict = Literal["reproduced", "consistent", "not-comparable", "not-reproduced"]
BEST_FIRST: tuple[Verdict, ...] = ("reproduced", "consistent", "not-comparable", "not-reproduced")


@dataclass(frozen=True)
class Check:
    """A published score against one arm, or a published gap against two."""

    label: str
    metric: str
    published: float
    arms: tuple[str, ...]  # a gap's baseline comes first
    deviations: tuple[Deviation, ...]
    verdict: Verdict
    measured: float | None = None
    questions: int = 0
    interval: Interval | None = None

    @property
    def is_gap(self) -> bool:
        return len(self.arms) == 2


@dataclass(frozen=True)
class Assessment:
    claim: Claim
    checks: list[Check]

    @property
    def verdict(self) -> Verdict:
        """A figure holds if any arm that it may describe bears it out. The claim is as good as its worst."""
        figures: dict[tuple[str, str], list[Verdict]] = {}
        for check in self.checks:
            figures.setdefault((check.label, check.metric), []).append(check.verdict)
        best = (min(verdicts, key=BEST_FIRST.index) for verdicts in figures.values())
        return max(best, key=BEST_FIRST.index, default="not-comparable")

    @property
    def deviations(self) -> list[Deviation]:
        if not self.checks:
            return [Deviation("no arm is a system that the claim scores", True)]
        found = dict.fromkeys(deviation for check in self.checks for deviation in check.deviations)
        return sorted(found, key=lambda deviation: not deviation.blocks)

    @property
    def not_run(self) -> list[str]:
        checked = {check.label for check in self.checks}
        return list(dict.fromkeys(score.label for score in self.claim.scores if score.label not in checked))


def best_reachable(plan: Plan) -> list[Assessment]:
    """The verdicts that the plan would get if every measurement agreed with its claims."""
    return [Assessment(claim, list(_checks(plan, claim))) for claim in map(load_claim, plan.claims)]


def assess(result: Result) -> list[Assessment]:
    if result.provenance is None:
        return []
    return [
        Assessment(best.claim, [_measure(check, result) for check in best.checks])
        for best in best_reachable(result.provenance.plan)
    ]


def _checks(plan: Plan, claim: Claim) -> Iterator[Check]:
    singles = [
        _at_best(
            claim, score.label, score.metric, score.percent / 100, {arm: deviations(plan, claim, score, arm)}
        )
        for score in claim.scores
        for arm, spec in plan.arms.items()
        if score.describes(spec)
    ]
    yield from singles
    for claimed, low, high in product(claim.gaps, singles, singles):
        if (low.label, high.label) == (claimed.baseline, claimed.system):
            arms = {low.arms[0]: low.deviations, high.arms[0]: high.deviations}
            label = f"Gap: {high.label} over {low.label}"
            yield _at_best(claim, label, low.metric, high.published - low.published, arms)


def _at_best(
    claim: Claim, label: str, metric: str, published: float, arms: Mapping[str, Iterable[Deviation]]
) -> Check:
    found = tuple(deviation for listed in arms.values() for deviation in listed)
    verdict: Verdict = "consistent" if found or claim.unknowns else "reproduced"
    if any(deviation.blocks for deviation in found):
        verdict = "not-comparable"
    return Check(label, metric, published, tuple(arms), found, verdict)


def _measure(check: Check, result: Result) -> Check:
    invalid = [arm.name for arm in result.arms if arm.invalid_cases and arm.name in check.arms]
    if invalid:
        return _blocked(check, f"{invalid[0]} is invalid")
    values = [_values(result, arm, check.metric) for arm in check.arms]
    if check.is_gap and (paired := gap(*values)):
        check = replace(check, measured=paired.delta, questions=paired.questions, interval=paired.interval())
    elif not check.is_gap and (score := estimate(values[0].values())):
        check = replace(check, measured=score.mean, questions=score.count, interval=score_interval(score))
    if result.status != "complete":
        return _blocked(check, f"the run is {result.status}")
    if check.verdict == "not-comparable":
        return check
    if check.interval is None:
        return _blocked(check, f"{check.metric} was measured on too few cases for an interval")
    low, high = check.interval
    return check if low <= check.published <= high else replace(check, verdict="not-reproduced")


def _values(result: Result, arm: str, metric: str) -> Values:
    return by_question((row for row in result.rows if row.arm == arm), metric)


def _blocked(check: Check, reason: str) -> Check:
    return replace(check, verdict="not-comparable", deviations=(*check.deviations, Deviation(reason, True)))

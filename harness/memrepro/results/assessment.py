"""How a plan departs from the set-up behind a published score, and whether a run bears it out."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Literal, get_args

from memrepro.core.errors import InputError
from memrepro.core.manifests import bundled, read_manifest, validate
from memrepro.core.plan import Plan
from memrepro.core.results import Result, Row
from memrepro.pipeline import version1
from memrepro.pipeline.usage import is_deviation
from memrepro.plan.identity import differences
from memrepro.plan.protocol import load_protocol
from memrepro.plan.settings import Experiment
from memrepro.results.claims import Claim, Published, load_claim
from memrepro.scoring.intervals import MIN_CASES, Interval, between_repeats, estimate, repeated_interval
from memrepro.scoring.paired import gap
from memrepro.scoring.ranks import is_ranking_metric
from memrepro.scoring.summary import METRICS, by_question, chance_levels, measured, repeat_means
from memrepro.scoring.wording import count

Conclusion = Literal["reproduced", "consistent", "not-comparable", "not-reproduced"]
BEST_FIRST: tuple[Conclusion, ...] = get_args(Conclusion)


@dataclass(frozen=True)
class Deviation:
    text: str
    blocks: bool  # the two scores measure different things, so neither says anything of the other


@dataclass(frozen=True)
class ClaimCheck:
    """A published score against one arm, or a published gap against two."""

    label: str
    metric: str
    published: float
    arms: tuple[str, ...]  # a gap's baseline comes first
    deviations: tuple[Deviation, ...]
    conclusion: Conclusion
    measured: float | None = None
    questions: int = 0
    interval: Interval | None = None
    score: Published | None = None  # None for a gap
    chance: float | None = None

    @property
    def is_gap(self) -> bool:
        return len(self.arms) == 2


@dataclass(frozen=True)
class Assessment:
    claim: Claim
    checks: list[ClaimCheck]

    @property
    def conclusion(self) -> Conclusion:
        """A figure holds if any arm that it may describe bears it out. The claim is as good as its worst."""
        figures: dict[tuple[str, str], list[Conclusion]] = {}
        for check in self.checks:
            figures.setdefault((check.label, check.metric), []).append(check.conclusion)
        best = (min(conclusions, key=BEST_FIRST.index) for conclusions in figures.values())
        partial: list[Conclusion] = ["not-comparable"] * bool(self.claim.exact and self.not_run)
        return max([*best, *partial], key=BEST_FIRST.index, default="not-comparable")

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
    """The conclusions that the plan would get if every measurement agreed with its claims."""
    return [Assessment(claim, list(_checks(plan, claim))) for claim in map(load_claim, plan.claims)]


def assess(result: Result, *, files: bool = True) -> list[Assessment]:
    """Of the claims that it targets and that can be read. Without `files`, only of bundled ones."""
    claims = []
    for name in result.provenance.plan.claims if result.provenance else ():
        with suppress(InputError):
            claims += [load_claim(name)] if files or name in bundled("claim") else []
    return [assess_claim(result, claim) for claim in claims]


def assess_claim(result: Result, claim: Claim) -> Assessment:
    assert result.provenance
    checks = _checks(version1.plan_as_run(result.provenance), claim)
    if result.provenance.runtime != "docker" and result.provenance.plan.pin_set and not claim.exact:
        checks = (_deviating(check, "its services ran as processes, with no isolation") for check in checks)
    served = result.provenance.served
    if changed := ", ".join(
        dict.fromkeys(
            f"{change} ({each.role})"
            for each in served
            for change in each.adjustments
            if is_deviation(change)
        )
    ):
        checks = (_deviating(check, f"the gateway {changed}") for check in checks)
    return Assessment(claim, [_measure(claim, check, result) for check in checks])


def _deviating(check: ClaimCheck, reason: str) -> ClaimCheck:
    conclusion: Conclusion = "consistent" if check.conclusion == "reproduced" else check.conclusion
    return replace(check, conclusion=conclusion, deviations=(*check.deviations, Deviation(reason, False)))


def _checks(plan: Plan, claim: Claim) -> Iterator[ClaimCheck]:
    singles = []
    for score, (arm, spec) in product(claim.scores, plan.arms.items()):
        if score.describes(arm, spec):
            found = _deviations(plan, claim, score, arm)
            check = _at_best(claim, score.label, score.metric, round(score.percent / 100, 10), {arm: found})
            singles.append(replace(check, score=score))
    yield from singles
    for claimed, low, high in product(claim.gaps, singles, singles):
        if (low.label, high.label) == (claimed.baseline, claimed.system):
            arms = {low.arms[0]: low.deviations, high.arms[0]: high.deviations}
            label = f"Gap: {high.label} over {low.label}"
            yield _at_best(claim, label, low.metric, high.published - low.published, arms)


def _at_best(
    claim: Claim, label: str, metric: str, published: float, arms: Mapping[str, Iterable[Deviation]]
) -> ClaimCheck:
    found = tuple(deviation for listed in arms.values() for deviation in listed)
    conclusion: Conclusion = "consistent" if found or claim.unknowns else "reproduced"
    if any(deviation.blocks for deviation in found):
        conclusion = "not-comparable"
    return ClaimCheck(label, metric, published, tuple(arms), found, conclusion)


def _deviations(plan: Plan, claim: Claim, score: Published, arm: str) -> list[Deviation]:
    blocking = [*_other_task(plan, claim, score), *_other_models(plan, claim, score)]
    blocking += _other_recipe(plan, claim, arm) if score.of else ()
    lesser = [*_other_settings(plan, score, arm), *claim.departures]
    return [Deviation(text, True) for text in blocking] + [Deviation(text, False) for text in lesser]


def _other_task(plan: Plan, claim: Claim, score: Published) -> Iterator[str]:
    if plan.simulated:
        yield "a keyless run neither confirms nor refutes a published score"
    benchmark = score.benchmark or claim.benchmark
    if plan.dataset.benchmark != benchmark or not plan.dataset.canonical:
        yield f"data: {plan.dataset.label}; published on the {benchmark} release"
    elif score.data and score.data != plan.dataset.label:
        yield f"data: {plan.dataset.label}; published on {score.data}"
    asked = sum(map(len, plan.questions.values()))
    published = score.questions or claim.questions
    if not plan.whole or (published and asked != published):
        size = f"{'' if plan.whole else 'a slice of '}{count(asked, 'question')}"
        yield f"{size}; published on {f'{published:,}' if published else 'all'}"
    elif len(plan.questions) < MIN_CASES and not claim.exact:
        yield "too few cases for an interval"
    if plan.track != claim.track:
        yield f"track: {plan.track}; published on {claim.track}"
    if plan.protocol.id != claim.protocol:
        yield f"protocol: {plan.protocol.id}; published under {claim.protocol}"
    elif _is_edited(plan):
        yield f"protocol: an edited {plan.protocol.id}"
    has_own_metrics = bool(plan.protocol.model_dump(include={"metrics", "grading"}))
    if score.metric == "macro_accuracy":
        yield "a mean over categories is reported, but not tested against a published one"
    elif score.metric not in METRICS and not (has_own_metrics or is_ranking_metric(score.metric)):
        yield f"a run does not measure {score.metric}"
    elif score.metric == "accuracy" and "judge" not in plan.models and not plan.protocol.is_choice:
        yield "no judge, so no accuracy"


def _is_edited(plan: Plan) -> bool:
    """A protocol file that extends a built-in one inherits its id, whatever else it changes."""
    if plan.protocol.id not in bundled("protocol"):
        return False
    return plan.protocol.sha256 != load_protocol(plan.protocol.id).sha256


def _other_models(plan: Plan, claim: Claim, score: Published) -> Iterator[str]:
    for role, published in (claim.models | score.models).items():
        used = plan.models[role].model if role in plan.models else "none"
        # A router's prefix, and the date of an alias's snapshot, do not make another model.
        name = re.escape(published.rpartition("/")[2])
        if not re.fullmatch(rf"(?:.*/)?{name}(?:-\d{{4}}-\d\d-\d\d)?", used, re.IGNORECASE):
            yield f"{role} model: {used}; published with {published}"


def _other_recipe(plan: Plan, claim: Claim, arm: str) -> Iterator[str]:
    """How an arm, its data's options or its pins differ from those of the claim's own experiment."""
    if claim.setup is None:
        return
    own = validate(Experiment, read_manifest("experiment", claim.setup.experiment), claim.setup.experiment)
    pins = own.pin_sets.get(own.pins or "", {})
    published = {arm: own.arms[arm].model_dump(exclude={"description"}) if arm in own.arms else None}
    used = {arm: plan.arms[arm].model_dump(exclude={"description"})}
    changes = differences(
        published | {"dataset": own.dataset, "pins": pins},
        used
        | {
            "dataset": plan.dataset.options,
            "pins": {name: plan.pins[name].version for name in pins if name in plan.pins},
        },
    )
    yield from (f"changed from the published set-up: {change}" for change in changes)


def _other_settings(plan: Plan, score: Published, arm: str) -> Iterator[str]:
    for system, published in score.pins.items():
        used = plan.pins[system].version if system in plan.pins else "absent"
        if used != published:
            yield f"{system}: {used}; published with {published}"
    for field, setting in score.settings.items():
        if (value := getattr(plan.arms[arm], field)) != setting:
            yield f"{arm}.{field}: {str(value).lower()}; published with {str(setting).lower()}"


def _measure(claim: Claim, check: ClaimCheck, result: Result) -> ClaimCheck:
    invalid = [arm.name for arm in result.arms if arm.invalid_cases and arm.name in check.arms]
    if invalid:
        return _blocked(check, f"{invalid[0]} is invalid")
    rows = [[row for row in result.rows if row.arm == arm] for arm in check.arms]
    values = [by_question(own, check.metric) for own in rows]
    repeats = [between_repeats(repeat_means(own, check.metric)) for own in rows]
    if check.is_gap and (paired := gap(values[0], values[1], *repeats)):
        check = replace(check, measured=paired.delta, questions=paired.questions, interval=paired.interval())
    elif not check.is_gap and (score := estimate(values[0].values())):
        check = replace(
            check, measured=score.mean, questions=score.count, interval=repeated_interval(score, repeats[0])
        )
        check = _with_chance(check, [row for row in result.rows if row.arm == check.arms[0]])
    if result.status != "complete":
        return _blocked(check, f"the run is {result.status}")
    if check.conclusion == "not-comparable":
        return check
    if check.score and check.measured is not None and (allowance := claim.allowance(check.score)):
        holds = abs(check.measured - check.published) <= allowance + 1e-12
        return check if holds else replace(check, conclusion="not-reproduced")
    if check.interval is None:
        return _blocked(check, f"{check.metric} was measured on too few cases for an interval")
    low, high = check.interval
    return check if low <= check.published <= high else replace(check, conclusion="not-reproduced")


def _with_chance(check: ClaimCheck, rows: list[Row]) -> ClaimCheck:
    """And with the publisher's own way of taking the mean."""
    scored = measured(rows, check.metric)
    by_case = check.score is not None and check.score.mean == "cases"

    def mean(values: Iterable[tuple[Row, float]]) -> float | None:
        groups: dict[str, list[float]] = {}
        for row, value in values:
            groups.setdefault(row.case if by_case else "", []).append(value)
        return fmean(map(fmean, groups.values())) if groups else None

    levels = ((row, chance_levels(row).get(check.metric)) for row, _ in scored)
    chance = mean((row, level) for row, level in levels if level is not None)
    return replace(check, measured=mean(scored), chance=chance, interval=None if by_case else check.interval)


def _blocked(check: ClaimCheck, reason: str) -> ClaimCheck:
    return replace(
        check, conclusion="not-comparable", deviations=(*check.deviations, Deviation(reason, True))
    )

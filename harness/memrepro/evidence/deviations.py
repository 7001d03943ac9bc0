"""How a plan departs from the set-up behind a published score."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memrepro.benchmarks.protocols import load_protocol
from memrepro.core.manifests import bundled
from memrepro.core.plan import Plan
from memrepro.evidence.claims import Claim, Published
from memrepro.scoring.graders import with_grader_named
from memrepro.scoring.intervals import MIN_CASES
from memrepro.scoring.summary import METRICS
from memrepro.scoring.wording import count


@dataclass(frozen=True)
class Deviation:
    text: str
    blocks: bool  # the two scores measure different things, so neither says anything of the other


def deviations(plan: Plan, claim: Claim, score: Published, arm: str) -> list[Deviation]:
    blocking = [*_other_task(plan, claim, score), *_other_models(plan, claim, score)]
    lesser = [*_other_settings(plan, score, arm), *claim.departures]
    return [Deviation(text, True) for text in blocking] + [Deviation(text, False) for text in lesser]


def _other_task(plan: Plan, claim: Claim, score: Published) -> Iterator[str]:
    if plan.keyless:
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
    elif len(plan.questions) < MIN_CASES:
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
    elif score.metric not in METRICS and not has_own_metrics:
        yield f"a run does not measure {score.metric}"
    elif score.metric == "accuracy" and "judge" not in plan.models:
        yield "no judge, so no accuracy"


def _is_edited(plan: Plan) -> bool:
    """A protocol file that extends a built-in one inherits its id, whatever else it changes."""
    if plan.protocol.id not in bundled("protocol"):
        return False
    return with_grader_named(plan.protocol, version=1).sha256 != load_protocol(plan.protocol.id).sha256


def _other_models(plan: Plan, claim: Claim, score: Published) -> Iterator[str]:
    for role, published in (claim.models | score.models).items():
        used = plan.models[role].model if role in plan.models else "none"
        # A router's prefix, and the date of an alias's snapshot, do not make another model.
        name = re.escape(published.rpartition("/")[2])
        if not re.fullmatch(rf"(?:.*/)?{name}(?:-\d{{4}}-\d\d-\d\d)?", used, re.IGNORECASE):
            yield f"{role} model: {used}; published with {published}"


def _other_settings(plan: Plan, score: Published, arm: str) -> Iterator[str]:
    for system, published in score.pins.items():
        used = plan.pins[system].version if system in plan.pins else "absent"
        if used != published:
            yield f"{system}: {used}; published with {published}"
    for field, setting in score.settings.items():
        if (value := getattr(plan.arms[arm], field)) != setting:
            yield f"{arm}.{field}: {str(value).lower()}; published with {str(setting).lower()}"

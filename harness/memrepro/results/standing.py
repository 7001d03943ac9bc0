"""What an audit found of each arm, in the few facts by which results from anywhere are set side by side."""

from memrepro.core.results import Result
from memrepro.results.assessment import ClaimCheck
from memrepro.results.audit import Audit, AuditedResult
from memrepro.results.importers.conditions import conditions_of, coverage_of
from memrepro.results.judged import Conditions, Standing
from memrepro.scoring.ranks import ONE_SCALE
from memrepro.scoring.summary import ArmSummary, summarise


def standings_of(audited: AuditedResult) -> dict[str, Standing]:
    """By arm. A re-judged result keeps those of its source."""
    outcome, result = audited.audit, audited.result
    if outcome.rejudged and outcome.rejudged.standings:
        return outcome.rejudged.standings
    imported = {arm.name: arm for arm in outcome.imported.arms} if outcome.imported else {}
    found, reruns = {}, _reruns(outcome) if outcome.ok else {}
    for arm in summarise(result):
        own = imported.get(arm.name)
        conditions = conditions_of(own) if own else _planned(result, arm)
        stated = audited.stated.model_dump(exclude_defaults=True) | conditions.model_dump(
            exclude_defaults=True
        )
        claims = [
            (claim, way) for claim, way in outcome.claims if (way.arm if way else claim.arm) in ("", arm.name)
        ]
        measured = (name for name in (ONE_SCALE, *arm.metrics) if arm.metrics.get(name) is not None)
        metric = next((way.metric for _, way in claims if way), next(measured, "accuracy"))
        found[arm.name] = Standing(
            **stated,
            claimed=", ".join(str(claim) for claim, _ in claims),
            metric=metric,
            recounted=None if outcome.rejudged else arm.metrics.get(metric),
            questions=arm.denominators.get(metric, 0),
            coverage=coverage_of(own) if own else _share_planned(result, arm),
            findings=_codes(audited, arm.name),
        )
        if not claims and (check := reruns.get(arm.name)):
            rerun = {"metric": check.metric, "recounted": check.measured, "questions": check.questions}
            claimed = f"{100 * check.published:g}\n{check.conclusion}"
            found[arm.name] = found[arm.name].model_copy(update=rerun | {"claimed": claimed})
    return found


def _reruns(outcome: Audit) -> dict[str, ClaimCheck]:
    """By arm, the first published figure that it can be held against."""
    checks = [check for each in outcome.assessments for check in each.checks if check.score]
    return {check.arms[0]: check for check in reversed(checks) if check.conclusion != "not-comparable"}


def _planned(result: Result, arm: ArmSummary) -> Conditions:
    if result.provenance is None:
        return Conditions()
    plan = result.provenance.plan
    return Conditions(
        judge=result.setup.judge or "none",
        reader=plan.models["answer"].model if "answer" in plan.models else "none",
        prompt=plan.protocol.id,
        context=f"about {round(arm.context_tokens, -1):,.0f} tokens" if arm.context_tokens else "",
    )


def _share_planned(result: Result, arm: ArmSummary) -> str:
    is_whole = result.provenance and result.provenance.plan.whole
    return f"{arm.questions - arm.failed:,} of {f'{arm.questions:,}' if is_whole else 'more'}"


def _codes(audited: AuditedResult, arm: str) -> list[str]:
    others = tuple(f"{each.name}: " for each in audited.result.arms if each.name != arm)
    faults = (
        each
        for each in audited.audit.findings
        if each.severity != "info" and not each.message.startswith(others)
    )
    worst_first = sorted(faults, key=lambda each: each.severity)
    return list(dict.fromkeys(f"{each.code} ({each.severity})" for each in worst_first))

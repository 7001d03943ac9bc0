"""Published scores beside measured ones, in words and tables."""

from collections.abc import Sequence

from memrepro.report.blocks import Block, Bullets, Table, Text
from memrepro.results.assessment import Assessment, ClaimCheck, Conclusion
from memrepro.results.claims import Claim
from memrepro.scoring import wording
from memrepro.scoring.summary import ArmSummary

STANDARD = ("session_recall@10", "session_hit@10", "turn_recall@10", "turn_mrr")
_MEANINGS: dict[Conclusion, str] = {
    "reproduced": "The set-up is the same, and the published figures lie inside the intervals.",
    "consistent": "The published figures lie inside the intervals, but the set-up may not be the same.",
    "not-reproduced": "A published figure lies outside its interval.",
    "not-comparable": "This run says nothing for or against the published figures.",
}


def describe_claim(assessment: Assessment, summaries: Sequence[ArmSummary] = ()) -> list[Block]:
    claim, conclusion = assessment.claim, assessment.conclusion
    blocks: list[Block] = [Text(f"{claim.title}: {conclusion}", "strong"), Text(_meaning(claim, conclusion))]
    if assessment.checks:
        headers = ["Figure", "Arm", "Published", "Measured", "Verdict"]
        blocks.append(Table(headers, [_row(claim, check) for check in assessment.checks], labels=2))
    blocks += map(Text, _in_a_line(assessment, summaries))
    if len({(check.label, check.metric) for check in assessment.checks}) < len(assessment.checks):
        blocks.append(Text("Where a figure may describe several arms, it holds if one of them bears it out."))
    source = ", ".join(filter(None, (claim.source, claim.url)))
    second_hand = " (figures taken from others' reports of it)" if claim.second_hand else ""
    return [*blocks, *_caveats(assessment), Text(f"Source: {source}{second_hand}", "aside")]


def _in_a_line(assessment: Assessment, summaries: Sequence[ArmSummary]) -> list[str]:
    """For each arm: what its first figure counts, its chance level, and the standard metrics."""
    lines = []
    for arm in summaries if assessment.claim.counts else ():
        check = next((each for each in assessment.checks if each.arms == (arm.name,)), None)
        if check and check.measured is not None:
            standard = (
                f"{name} {wording.percent(value, 1)}"
                for name in STANDARD
                if (value := arm.metrics.get(name)) is not None
            )
            lines.append(
                f"{arm.name}: {wording.percent(check.measured)} counts {assessment.claim.counts}. Chance is "
                f"{wording.percent(check.chance, 1)}. The same rankings give {', '.join(standard)}."
            )
    return lines


def describe_best(assessment: Assessment) -> list[Block]:
    headline = f"Best reachable verdict on {assessment.claim.title}: {assessment.conclusion}"
    return [Text(headline, "strong"), *_caveats(assessment)]


def _caveats(assessment: Assessment) -> list[Block]:
    deviations = assessment.deviations
    lists = {
        "What rules out a comparison": [each.text for each in deviations if each.blocks],
        "Deviations from the published set-up": [each.text for each in deviations if not each.blocks],
        "Unknown of the published set-up": assessment.claim.unknowns,
        "Published, but not run here": assessment.not_run,
    }
    return [Bullets(title, lines) for title, lines in lists.items() if lines]


def _meaning(claim: Claim, conclusion: Conclusion) -> str:
    if conclusion == "not-comparable" or not claim.exact:
        return _MEANINGS[conclusion]
    within = "matches to its last published digit."
    if claim.tolerance:
        within = f"is within {claim.tolerance.points:g} points of the published one. {claim.tolerance.reason}"
    return f"{'Not every' if conclusion == 'not-reproduced' else 'Every'} figure {within}"


def _row(claim: Claim, check: ClaimCheck) -> list[str]:
    if claim.exact and check.score:
        digits = check.score.decimals
        chance = f"\nchance {wording.percent(check.chance, 1)}" * (check.chance is not None)
        rerun = f"{wording.percent(check.measured, digits + 2)} n={check.questions:,}{chance}"
        return [check.label, check.arms[0], wording.percent(check.published, digits), rerun, check.conclusion]
    figure = wording.points if check.is_gap else wording.percent
    cell = wording.gap_with_interval if check.is_gap else wording.with_interval
    measured = (
        wording.ABSENT if check.measured is None else cell(check.measured, check.questions, check.interval)
    )
    label = f"{check.label}\n{wording.metric_title(check.metric)}"
    return [label, " - ".join(reversed(check.arms)), figure(check.published), measured, check.conclusion]

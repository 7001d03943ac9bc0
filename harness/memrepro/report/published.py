"""Published scores beside measured ones, in words and tables."""

from memrepro.evidence.verdicts import Assessment, Check, Verdict
from memrepro.report.blocks import Block, Bullets, Table, Text
from memrepro.scoring import wording

MEANINGS: dict[Verdict, str] = {
    "reproduced": "the set-up is the same, and the published figures lie inside the intervals",
    "consistent": "the published figures lie inside the intervals, but the set-up may not be the same",
    "not-reproduced": "a published figure lies outside its interval",
    "not-comparable": "this run says nothing for or against the published figures",
}


def describe(assessment: Assessment) -> list[Block]:
    claim, verdict = assessment.claim, assessment.verdict
    blocks: list[Block] = [Text(f"{claim.title}: {verdict}", "strong"), Text(_sentence(verdict))]
    if assessment.checks:
        headers = ["Figure", "Arm", "Published", "Measured", "Verdict"]
        blocks.append(Table(headers, [_row(check) for check in assessment.checks], labels=2))
    if len({(check.label, check.metric) for check in assessment.checks}) < len(assessment.checks):
        blocks.append(Text("Where a figure may describe several arms, it holds if one of them bears it out."))
    source = ", ".join(filter(None, (claim.source, claim.url)))
    second_hand = " (figures taken from others' reports of it)" if claim.second_hand else ""
    return [*blocks, *_caveats(assessment), Text(f"Source: {source}{second_hand}", "aside")]


def describe_best(assessment: Assessment) -> list[Block]:
    headline = f"Best reachable verdict on {assessment.claim.title}: {assessment.verdict}"
    return [Text(headline, "strong"), *_caveats(assessment)]


def _sentence(verdict: Verdict) -> str:
    return f"{MEANINGS[verdict].capitalize()}."


def _caveats(assessment: Assessment) -> list[Block]:
    deviations = assessment.deviations
    lists = {
        "What rules out a comparison": [each.text for each in deviations if each.blocks],
        "Deviations from the published set-up": [each.text for each in deviations if not each.blocks],
        "Unknown of the published set-up": assessment.claim.unknowns,
        "Published, but not run here": assessment.not_run,
    }
    return [Bullets(title, lines) for title, lines in lists.items() if lines]


def _row(check: Check) -> list[str]:
    figure = wording.points if check.is_gap else wording.percent
    span = wording.signed_span if check.is_gap else wording.span
    measured = wording.ABSENT
    if check.measured is not None:
        measured = f"{figure(check.measured)} n={check.questions:,}\n{span(check.interval)}"
    label = f"{check.label}\n{wording.metric_title(check.metric)}"
    return [label, " - ".join(reversed(check.arms)), figure(check.published), measured, check.verdict]

"""What a report is about: audited results, grouped so that only like is shown beside like."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

from memrepro.benchmarks.errata import Errata
from memrepro.core.errors import MemreproError
from memrepro.core.plan import ArmSpec
from memrepro.core.results import Result, Row
from memrepro.report.tables import measured_metrics
from memrepro.results.audit import Audit, Percentage, audit
from memrepro.results.compare import differences
from memrepro.scoring.summary import ArmSummary, group, summarise

Mappings = Mapping[Path, Mapping[str, str]]  # for each foreign file, its fields by role
NO_MAPPINGS: Mappings = MappingProxyType({})


@dataclass(frozen=True)
class Subject:
    label: str
    result: Result
    audit: Audit


@dataclass(frozen=True)
class Group:
    """Results known to share their track, data, questions, protocol and judge."""

    subjects: list[Subject]

    def arm_label(self, subject: Subject, arm: str) -> str:
        return f"{subject.label} / {arm}" if len(self.subjects) > 1 else arm

    @cached_property
    def result(self) -> Result:
        """Every subject's arms, as one result."""
        if len(self.subjects) == 1:
            return self.subjects[0].result
        unfinished = [each.result.status for each in self.subjects if each.result.status != "complete"]
        return Result(
            name=", ".join(subject.label for subject in self.subjects),
            status=unfinished[0] if unfinished else "complete",
            setup=self.subjects[0].result.setup,
            arms=[
                arm.model_copy(update={"name": self.arm_label(subject, arm.name)})
                for subject in self.subjects
                for arm in subject.result.arms
            ],
            rows=[
                row.model_copy(update={"arm": self.arm_label(subject, row.arm)})
                for subject in self.subjects
                for row in subject.result.rows
            ],
        )

    @cached_property
    def summaries(self) -> list[ArmSummary]:
        return summarise(self.result)

    @cached_property
    def rows(self) -> dict[str, list[Row]]:
        """The rows of each valid arm."""
        rows = group(self.result.rows, lambda row: row.arm)
        return {arm.name: rows.get(arm.name, []) for arm in self.summaries if arm.valid}

    @cached_property
    def specs(self) -> dict[str, ArmSpec]:
        return {
            self.arm_label(subject, name): spec
            for subject in self.subjects
            if subject.result.provenance
            for name, spec in subject.result.provenance.plan.arms.items()
        }

    @cached_property
    def styles(self) -> dict[str, int]:
        return {arm.name: index for index, arm in enumerate(self.summaries)}

    @property
    def metric(self) -> str:
        """The headline metric: accuracy, or F1 where nothing was judged."""
        return next(iter(measured_metrics(self.summaries)), "accuracy")


def open_subjects(
    paths: list[Path],
    data: Path | None = None,
    mappings: Mappings = NO_MAPPINGS,
    errata: Errata | None = None,
    claimed: Percentage | None = None,
) -> list[Subject]:
    opened = []
    for path in {path.resolve(): path for path in paths}.values():
        outcome = audit(path, data, claimed=claimed, mapping=mappings.get(path, {}), errata=errata)
        if outcome.result is None:
            raise MemreproError(
                f"too damaged to report: {outcome.findings[0].message}",
                file=path,
                remedy="`memrepro audit` lists every finding.",
            )
        opened.append((path.resolve().name, outcome.result, outcome))
    labels = [result.name for _, result, _ in opened]
    if len(set(labels)) < len(labels):
        labels = [folder for folder, _, _ in opened]
    times = Counter(labels)
    return [
        Subject(label if times[label] == 1 else f"{label} #{number}", result, outcome)
        for number, (label, (_, result, outcome)) in enumerate(zip(labels, opened, strict=True), 1)
    ]


def group_alike(subjects: list[Subject]) -> list[Group]:
    groups: list[list[Subject]] = []
    for subject in subjects:
        home = next((members for members in groups if _alike(members[0].result, subject.result)), None)
        if home is None:
            groups.append([subject])
        else:
            home.append(subject)
    return [Group(members) for members in groups]


def _alike(a: Result, b: Result) -> bool:
    same_questions = {row.question for row in a.rows} == {row.question for row in b.rows}
    return same_questions and all(difference.effect == "noted" for difference in differences(a, b))

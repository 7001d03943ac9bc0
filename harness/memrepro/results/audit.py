"""Recomputing a result's scores offline, and saying what is wrong with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from memrepro.benchmarks.errata import AUDITED, CREDIT, FAULTY, Errata, cached_errata, errata_apply
from memrepro.core.dataset import Dataset
from memrepro.core.errors import InputError
from memrepro.core.results import Finding, Result
from memrepro.pipeline import version1
from memrepro.results.assessment import Assessment, assess
from memrepro.results.claimed import Counting, Percentage, Way
from memrepro.results.consistency import (
    check_against_dataset,
    check_against_plan,
    errors_in,
    grouped,
    note,
    row_name,
    unfinished,
    warning,
)
from memrepro.results.coverage import check_coverage
from memrepro.results.importers import Imported
from memrepro.results.inputs import Input, one_of
from memrepro.results.judged import Calibration, Conditions, Rejudged, rejudged_file, verify_rejudged
from memrepro.results.load import export_folder, find_dataset, is_foreign, load_foreign, load_result
from memrepro.results.privacy import PublicText, Scanner
from memrepro.results.verify import verify
from memrepro.scoring.graders import label_readers
from memrepro.scoring.repeats import pooled
from memrepro.scoring.replies import looks_like_error
from memrepro.scoring.summary import by_arm, measured
from memrepro.scoring.wording import percent, some


@dataclass(frozen=True)
class Audit:
    result: Result | None  # None where the files are too damaged to read
    findings: list[Finding]
    dataset: Dataset | None = None  # what the rows were checked against
    seal: str | None = None  # an export's
    imported: Imported | None = None  # another project's file
    errata: Errata | None = None  # only where they apply
    calibration: Calibration | None = None  # attached to an export
    rejudged: Rejudged | None = None
    claims: Sequence[tuple[Percentage, Way | None]] = ()  # each with the figure that it was held against
    is_run: bool = False

    @property
    def ok(self) -> bool:
        return not errors_in(self.findings)

    @property
    def assessments(self) -> list[Assessment]:
        """Only a run may name a file: what a stranger sends could bring one that poses as any claim."""
        return assess(self.result, files=self.is_run) if self.result else []

    @property
    def inferred(self) -> dict[str, list[str]]:
        return self.imported.inferred if self.imported else {}


@dataclass(frozen=True)
class AuditedResult:
    label: str
    result: Result
    audit: Audit
    stated: Conditions = field(default_factory=Conditions)
    path: Path = Path()

    def arm_name(self, arm: str) -> str:
        """Among other results' arms."""
        return f"{self.label} / {arm}" if self.result.arms[1:] else self.label


def audit(given: Input | Path, data: Path | None = None, errata: Errata | None = None) -> Audit:
    """Audit an export, a run or another project's file. Without `errata`, cached ones are used."""
    given = Input(given) if isinstance(given, Path) else given
    if is_foreign(path := given.path):
        imported = load_foreign(path, data, given.mapping, given.label)
        outcome = Audit(imported.result, imported.findings, imported.dataset, imported=imported)
    elif given.mapping:
        raise InputError("--map is for other projects' files", file=path, remedy="Leave it out.")
    elif file := rejudged_file(path):
        outcome = _audit_rejudged(file, data)
    else:
        outcome = _audit_ours(path, data)
    if (result := outcome.result) is None:
        return outcome
    outcome = replace(outcome, result=(result := pooled(result)))
    counting = Counting(result)
    if foreign := outcome.imported:
        runs = {arm.name: arm.run_of for arm in foreign.arms if arm.run_of is not None}
        counting = Counting(result, foreign.other_scores, runs)
    checked = [(claim, *counting.check(claim)) for claim in given.claims]
    findings = [*outcome.findings, *(finding for _, found, _ in checked for finding in found)]
    claims = [(claim, way) for claim, _, way in checked]
    if errata_apply(result):
        outcome = replace(outcome, errata=errata or cached_errata())
        findings += _check_ceiling(result, claims, outcome.errata)
    elif errata:
        findings.append(note("the errata were not used, since this result is not on LoCoMo's release"))
    return replace(outcome, findings=findings, claims=claims)


def audit_all(inputs: Sequence[Input], data: Path | None, errata: Errata | None) -> dict[str, Audit]:
    """By label, in the order given."""
    outcomes = []
    for each in inputs:
        with one_of(inputs, each):
            outcomes.append(audit(each, data, errata))
    names = [
        each.label or (found.result or each.path).name for each, found in zip(inputs, outcomes, strict=True)
    ]
    if len(set(names)) < len(names):
        names = [each.label or each.path.resolve().name for each in inputs]
    times = Counter(names)
    labels = (name if times[name] == 1 else f"{name} #{number}" for number, name in enumerate(names, 1))
    return dict(zip(labels, outcomes, strict=True))


def readable(inputs: Sequence[Input], outcomes: dict[str, Audit]) -> list[AuditedResult]:
    pairs = zip(inputs, outcomes.items(), strict=True)
    return [
        AuditedResult(label, each.result, each, given.stated, given.path)
        for given, (label, each) in pairs
        if each.result
    ]


def _audit_rejudged(file: Path, data: Path | None) -> Audit:
    record, damage = verify_rejudged(file)
    if damage:
        return Audit(record.result, damage)
    dataset = find_dataset(record.result, file, data)
    findings = [*grouped("ungraded-rows", unfinished(record.result, judged=True)), *record.findings]
    known = {finding.code for finding in findings}
    findings += [each for each in _suspect_answers(record.result, dataset) if each.code not in known]
    return Audit(record.result, findings, dataset, rejudged=record)


def _audit_ours(path: Path, data: Path | None) -> Audit:
    seal, calibration, taped = None, None, None
    if folder := export_folder(path):
        export, findings = verify(folder)
        if export is None:
            return Audit(None, findings)
        result, seal, calibration, taped = export.result, export.seal, export.calibration, export.taped
    else:
        result = load_result(path)
        findings = check_against_plan(result)
    if seal and errors_in(findings):  # a damaged manifest cannot be trusted to name its dataset
        return Audit(result, findings, seal=seal)
    dataset = find_dataset(result, path, data)
    assert result.provenance
    plan = version1.plan_as_run(result.provenance)
    findings += check_coverage(result, plan, dataset)
    if dataset:
        findings += check_against_dataset(result, result.provenance, dataset)
    if (
        dataset
        and taped
        and plan.protocol.grading.method not in label_readers()
        and not version1.made(result.provenance)
    ):
        items = {item.id: item for case in dataset.cases for item in case.items}
        findings += grouped("tampered", taped.misgraded(result.rows, plan.protocol, items))
    if aside := [row_name(row) for row in result.rows if row.set_aside]:
        message = f"set aside, with no finished reply or verdict in two tries: {some(aside)}"
        findings.append(warning("ungraded-rows", message))
    findings += _suspect_answers(result, dataset)
    return Audit(result, findings, dataset, seal, calibration=calibration, is_run=not folder)


def _suspect_answers(result: Result, dataset: Dataset | None) -> Iterator[Finding]:
    """Only warnings: these are guesses, and a better guess in a later release must not fail an old export."""
    answers = [(row_name(row), row.answer) for row in result.rows if row.answer and row.status != "failed"]
    if errors := [name for name, answer in answers if looks_like_error(answer)]:
        yield warning("error-as-answer", f"answers read like error messages: {some(errors)}")
    scanner = Scanner(public=PublicText(dataset))
    if leaks := [f"{name} ({leak.kind})" for name, answer in answers for leak in scanner.scan(answer)]:
        yield warning("private-data", f"answers hold what looks private: {some(leaks)}")


def _check_ceiling(
    result: Result, claims: Sequence[tuple[Percentage, Way | None]], errata: Errata | None
) -> Iterator[Finding]:
    """On LoCoMo, a system that is always right still loses the questions whose gold is wrong."""
    figures = [
        (f"the claim of {claim}", claim.value / 100, FAULTY, AUDITED)
        for claim, way in claims
        if (way.metric if way else claim.metric or "accuracy") == "accuracy"
    ]
    for name, rows in by_arm(result.rows).items():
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
            yield warning("above-ceiling", message)

"""Recomputing a result's scores offline, and saying what is wrong with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType

from memrepro.core.dataset import Dataset
from memrepro.core.errors import InputError
from memrepro.core.results import Finding, Result
from memrepro.evidence.calibration import Calibration
from memrepro.evidence.claimed import Percentage, check_ceiling, check_claim
from memrepro.evidence.consistency import check_against_dataset, check_against_plan, row_name
from memrepro.evidence.load import export_folder, find_dataset, is_foreign, load_foreign, load_result
from memrepro.evidence.privacy import PublicText, Scanner
from memrepro.evidence.rejudged import Rejudged, rejudged_file, shortcomings, verify_rejudged
from memrepro.evidence.verify import verify
from memrepro.scoring.errata import Errata, cached_errata, errata_apply
from memrepro.scoring.errors_as_answers import looks_like_error
from memrepro.scoring.summary import summarise
from memrepro.scoring.wording import some


@dataclass(frozen=True)
class Audit:
    result: Result | None  # None where the files are too damaged to read
    findings: list[Finding]
    dataset: Dataset | None = None  # what the rows were checked against
    seal: str | None = None  # an export's
    inferred: dict[str, list[str]] = field(default_factory=dict)  # the fields of another project's file
    errata: Errata | None = None  # only where they apply
    calibration: Calibration | None = None  # attached to an export
    rejudged: Rejudged | None = None

    @property
    def ok(self) -> bool:
        return not any(finding.severity == "error" for finding in self.findings)


def audit(
    path: Path,
    data: Path | None = None,
    *,
    claimed: Percentage | None = None,
    mapping: Mapping[str, str] = MappingProxyType({}),
    errata: Errata | None = None,
) -> Audit:
    """Audit an export, a run or another project's file. Without `errata`, cached ones are used."""
    other_scores: dict[str, float] = {}
    if is_foreign(path):
        imported = load_foreign(path, data, mapping)
        outcome = Audit(imported.result, imported.findings, imported.dataset, inferred=imported.inferred)
        other_scores = imported.other_scores
    elif mapping:
        raise InputError("--map is for other projects' files", file=path, remedy="Leave it out.")
    elif file := rejudged_file(path):
        outcome = _audit_rejudged(file, data)
    else:
        outcome = _audit_ours(path, data)
    if (result := outcome.result) is None:
        return outcome
    findings = list(outcome.findings)
    if claimed:
        findings += check_claim(claimed, summarise(result), other_scores)
    if errata_apply(result):
        outcome = replace(outcome, errata=errata or cached_errata())
        findings += check_ceiling(result, claimed, outcome.errata)
    elif errata:
        message = "the errata were not used, since this result is not on LoCoMo's release"
        findings.append(Finding(code="note", severity="info", message=message))
    return replace(outcome, findings=findings)


def _audit_rejudged(file: Path, data: Path | None) -> Audit:
    record, damage = verify_rejudged(file)
    if damage:
        return Audit(record.result, damage)
    dataset = find_dataset(record.result, file, data)
    findings = list(shortcomings(record))
    known = {finding.code for finding in findings}
    findings += [each for each in _suspect_answers(record.result, dataset) if each.code not in known]
    return Audit(record.result, findings, dataset, rejudged=record)


def _audit_ours(path: Path, data: Path | None) -> Audit:
    seal, calibration = None, None
    if folder := export_folder(path):
        export, findings = verify(folder)
        if export is None:
            return Audit(None, findings)
        result, seal, calibration = export.result, export.seal, export.calibration
    else:
        result = load_result(path)
        findings = check_against_plan(result, result.provenance.plan) if result.provenance else []
    if seal and findings:  # a damaged manifest cannot be trusted to name its dataset
        return Audit(result, findings, seal=seal)
    dataset = find_dataset(result, path, data)
    if dataset and result.provenance:
        findings += check_against_dataset(result, result.provenance.plan, dataset)
    if aside := [row_name(row) for row in result.rows if row.set_aside]:
        message = f"set aside, with no finished reply or verdict in two tries: {some(aside)}"
        findings.append(Finding(code="ungraded-rows", severity="warning", message=message))
    return Audit(
        result, [*findings, *_suspect_answers(result, dataset)], dataset, seal, calibration=calibration
    )


def _suspect_answers(result: Result, dataset: Dataset | None) -> Iterator[Finding]:
    """Only warnings: these are guesses, and a better guess in a later release must not fail an old export."""
    answers = [(row_name(row), row.answer) for row in result.rows if row.answer and row.status != "failed"]
    if errors := [name for name, answer in answers if looks_like_error(answer)]:
        message = f"answers read like error messages: {some(errors)}"
        yield Finding(code="error-as-answer", severity="warning", message=message)
    scanner = Scanner(public=PublicText(dataset))
    if leaks := [f"{name} ({leak.kind})" for name, answer in answers for leak in scanner.scan(answer)]:
        message = f"answers hold what looks private: {some(leaks)}"
        yield Finding(code="private-data", severity="warning", message=message)

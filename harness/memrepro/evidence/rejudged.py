"""The record of a result that was judged again, and its audit."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final, Literal

from memrepro.core.digests import digest
from memrepro.core.errors import MemreproError
from memrepro.core.manifests import validate
from memrepro.core.models import Usage
from memrepro.core.outputs import FileKind, replace_file, states_format
from memrepro.core.record import Record, optional
from memrepro.core.results import Finding, Result
from memrepro.evidence.consistency import error, grouped, row_name, unfinished, verdict_faults
from memrepro.evidence.stored import read_stored
from memrepro.scoring.agreement import Tally, measure
from memrepro.scoring.graders import label_graders

FILE_NAME = "rejudged.json"
FORMAT = "memrepro-rejudged"
VERSION: Final = 2
REJUDGED = FileKind("a re-judged result", lambda file: states_format(file, FORMAT, anywhere=True))


class Rejudged(Record):
    format: Literal["memrepro-rejudged"]
    version: Literal[1, 2]
    seal: str = ""  # as read from a file: the hash of all its other keys
    memrepro: str
    verdict_key: str  # empty where the judge's reply is not one JSON verdict
    grader: str = optional("")  # that read the replies; where it is not stated, any may have
    usage: Usage  # of the new judge. The arms keep what the first run spent
    stored_judge: str | None
    against_stored: dict[str, list[Tally]]  # by arm, where the source had verdicts
    texts: dict[str, str] = optional({})  # by question, a hash of the text of each that no dataset names
    findings: list[Finding]  # the faults of the source that new verdicts do not mend
    result: Result

    def summary(self) -> dict[str, Any]:
        """The new judge beside the old, as `--json` prints it."""
        agreement = {
            arm: measure(cases).model_dump(mode="json") for arm, cases in self.against_stored.items()
        }
        facts = self.model_dump(mode="json", include={"usage", "stored_judge"})
        return {"judge": self.result.setup.judge, **facts, "agreement": agreement}


def rejudged_file(path: Path) -> Path | None:
    """It may be named by its folder or by itself, under any name."""
    file = path / FILE_NAME if path.is_dir() else path
    return file if states_format(file, FORMAT, anywhere=file.name == FILE_NAME) else None


def write_rejudged(record: Rejudged, folder: Path) -> None:
    content = record.model_dump(mode="json", exclude={"seal"})
    replace_file(folder / FILE_NAME, json.dumps({**content, "seal": digest(content)}) + "\n", "--out")


def read_rejudged(file: Path) -> Rejudged:
    record, findings = verify_rejudged(file)
    if findings:
        raise MemreproError(findings[0].message, file=file, remedy="Run `memrepro rejudge` again.")
    return record


def verify_rejudged(file: Path) -> tuple[Rejudged, list[Finding]]:
    """The record, and the signs that it is not what was written."""
    content = read_stored(file, FORMAT, VERSION, "rejudge")
    record = validate(Rejudged, content, file)
    graders = [name for name in label_graders() if record.verdict_key and record.grader in ("", name)]
    faults = (
        (fault, row_name(row))
        for row in record.result.rows
        for fault in verdict_faults(row, graders, record.verdict_key)
    )
    findings = grouped("tampered", faults)
    if record.seal != digest({key: value for key, value in content.items() if key != "seal"}):
        findings.append(error("tampered", "the content does not match its seal"))
    return record, findings


def shortcomings(record: Rejudged) -> Iterator[Finding]:
    yield from grouped("ungraded-rows", unfinished(record.result, judged=True))
    yield from record.findings

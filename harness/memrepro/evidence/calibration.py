"""The record of a calibration, and the checks that tie it to a run. It holds counts and no dataset text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Final, Literal

from pydantic import Field

from memrepro.core.dataset import DatasetInfo
from memrepro.core.errors import InputError
from memrepro.core.manifests import validate
from memrepro.core.models import ModelSpec, Usage
from memrepro.core.plan import Plan
from memrepro.core.record import Record, Sha256
from memrepro.core.results import Finding
from memrepro.evidence import version1
from memrepro.evidence.consistency import grouped
from memrepro.evidence.stated import unlike_figures
from memrepro.evidence.stored import read_stored
from memrepro.scoring.agreement import Agreement, Tally, measure
from memrepro.scoring.judge import judge_identity, judge_name, prompt_digest

FORMAT = "memrepro-calibration"
VERSION: Final = 2

# construction: made to be right or wrong. intent: written to be wrong. verdicts: those that a file stores.
Basis = Literal["construction", "intent", "verdicts"]


class SetResult(Record):
    name: str
    basis: Basis
    credit: str  # where the reference comes from
    sha256: Sha256  # of its questions, golds, answers and references
    figures: Agreement
    cases: list[Tally]


class JudgeResult(Record):
    model: ModelSpec
    usage: Usage
    sets: list[SetResult] = Field(min_length=1)


class Calibration(Record):
    format: Literal["memrepro-calibration"]
    version: Literal[1, 2]
    memrepro: str
    protocol: str
    prompt_sha256: Sha256  # of the judge's prompts and verdict key
    dataset: DatasetInfo | None  # that the decoys were made from
    seed: int
    count: int | None
    judges: list[JudgeResult] = Field(min_length=1)

    @property
    def unjudged(self) -> bool:
        return any(each.figures.unjudged for judge in self.judges for each in judge.sets)

    def recounted(self) -> "Calibration":
        """With the figures that its counts give today, whichever version stated them."""
        judges = []
        for judge in self.judges:
            sets = [each.model_copy(update={"figures": measure(each.cases)}) for each in judge.sets]
            judges.append(judge.model_copy(update={"sets": sets}))
        return self.model_copy(update={"version": VERSION, "judges": judges})


def read_calibration(file: Path, plan: Plan) -> Calibration:
    """The part of a calibration that is about the plan's judge."""
    whole = validate(Calibration, read_stored(file, FORMAT, VERSION, "calibrate --to"), file)
    own = [judge for judge in whole.judges if not _unlike_judge(judge, plan)]
    calibration = whole.model_copy(update={"judges": own[:1] or whole.judges})
    if findings := check_calibration(calibration, plan):
        raise InputError(
            "; ".join(finding.message for finding in findings),
            file=file,
            remedy="Run `memrepro calibrate` with the run's profile, judge and protocol.",
        )
    return calibration.recounted()


def check_calibration(calibration: Calibration, plan: Plan) -> list[Finding]:
    miscounts = (
        ("the calibration's figures do not follow from its counts", text)
        for judge in calibration.judges
        for each in judge.sets
        for text in unlike_figures(
            each.figures.model_dump(mode="json", exclude_unset=True),
            version1.figures(each.cases)
            if calibration.version == 1
            else measure(each.cases).model_dump(mode="json"),
            each.name,
        )
    )
    return [*grouped("tampered", _misfits(calibration, plan)), *grouped("claim-mismatch", miscounts)]


def _misfits(calibration: Calibration, plan: Plan) -> Iterator[tuple[str, str]]:
    if calibration.prompt_sha256 != prompt_digest(plan.protocol):
        yield "the calibration is of another judge prompt than the run's", f"protocol {calibration.protocol}"
    for judge in calibration.judges:
        if difference := _unlike_judge(judge, plan):
            yield "the calibration is of another judge", f"{judge_name(judge.model)} ({difference})"
        elif not any(each.figures.judged for each in judge.sets):
            yield "the calibration holds no verdict", judge_name(judge.model)


def _unlike_judge(judge: JudgeResult, plan: Plan) -> str:
    if "judge" not in plan.models:
        return "the run has none"
    ours, theirs = judge_identity(plan.models["judge"]), judge_identity(judge.model)
    return ", ".join(f"the run's {key} is {value!r}" for key, value in ours.items() if theirs[key] != value)

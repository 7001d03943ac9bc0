"""Any result, opened together with the questions and golds that a judge needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from memrepro.core.errors import InputError
from memrepro.core.results import Finding, Result, Row
from memrepro.evidence.foreign.importer import Asked
from memrepro.evidence.load import find_dataset, is_foreign, load_foreign, load_result
from memrepro.evidence.rejudged import read_rejudged, rejudged_file
from memrepro.run.panel import Task


@dataclass(frozen=True)
class Judgeable:
    result: Result
    asked: dict[str, Asked]  # by Row.question
    findings: list[Finding]  # on another project's file
    texts: dict[str, str]  # as in `Imported`

    def task(self, row: Row) -> Task | None:
        asked = self.asked.get(row.question)
        if asked is None or row.answer is None or row.status == "failed":
            return None
        return Task(row.arm, row.case, row.question, asked.question, asked.gold, row.answer)

    def cluster(self, row: Row) -> str:
        """A file that names no cases is clustered by question, since several arms may answer each."""
        return row.question if row.case == "all" and not self.result.setup.dataset else row.case


def open_judgeable(path: Path, data: Path | None, mapping: Mapping[str, str]) -> Judgeable:
    if is_foreign(path):
        imported = load_foreign(path, data, mapping)
        source = Judgeable(imported.result, imported.asked, imported.findings, imported.texts)
        remedy = (
            "Give the dataset with --data, or name the fields with --map question=FIELD --map gold=FIELD."
        )
    else:
        result = load_result(path)
        dataset = find_dataset(result, path, data)
        items = [item for case in dataset.cases for item in case.items] if dataset else []
        earlier = read_rejudged(file) if (file := rejudged_file(path)) else None
        findings, texts = (earlier.findings, earlier.texts) if earlier else ([], {})
        asked = {item.id: Asked(item.question.text, item.gold) for item in items if item.id not in texts}
        source = Judgeable(result, asked, findings, texts)
        remedy = "Give the dataset with --data."
    if all(row.answer is None for row in source.result.rows):
        theirs = "If it has some, say where with --map prediction=FIELD."
        remedy = (
            theirs if is_foreign(path) else "Its plan had no reader, or it was exported without --answers."
        )
        raise InputError("holds no answers to judge", file=path, remedy=remedy)
    if not any(map(source.task, source.result.rows)):
        raise InputError("the questions or their gold answers are not at hand", file=path, remedy=remedy)
    return source

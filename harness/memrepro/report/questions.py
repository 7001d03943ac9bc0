"""A line for each answer, for the question browser and the CSV file."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from memrepro.core.dataset import Dataset, Item
from memrepro.core.outputs import legible, text_of
from memrepro.core.results import Row
from memrepro.report.subjects import Subject
from memrepro.results import privacy
from memrepro.results.privacy import public_text
from memrepro.scoring.tracing import diagnose, is_miss
from memrepro.scoring.words import PLAIN_WORD

RUN_WORDS = 8  # this many words in a row are a quotation
WHOLE_WORDS = 4  # so is a whole question or turn, unless it is as short as a stock phrase


class Quotations:
    def __init__(self, dataset: Dataset | None) -> None:
        words = _words(public_text(dataset))
        self._known = {words[start : start + RUN_WORDS] for start in range(len(words))}
        for case in dataset.cases if dataset else ():
            self._known.update(_words(turn.text) for turn in case.history.turns)
            self._known.update(_words(item.question.text) for item in case.items)

    def cut(self, answer: str) -> str:
        words, places = _words(answer), list(re.finditer(PLAIN_WORD, answer))
        pieces: list[str] = []
        position = covered = 0
        for start in range(len(words)):
            ends = range(min(start + RUN_WORDS, len(words)), start + WHOLE_WORDS - 1, -1)
            if end := next((end for end in ends if words[start:end] in self._known), None):
                if start > covered or not pieces:
                    pieces += [answer[position : places[start].start()], "[quotes the dataset]"]
                covered = max(covered, end)
                position = places[covered - 1].end()
        return "".join([*pieces, answer[position:]])


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(PLAIN_WORD, text))


_DATASET_COLUMNS = ("text", "gold", "judge_reply")
_FORMULA = re.compile(r"[\t\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


@dataclass(frozen=True)
class Line:
    result: str
    arm: str
    case: str
    question: str
    category: str
    outcome: str
    score: float | None
    f1: float | None
    evidence_reached: int | None
    evidence_total: int | None
    cause: str | None
    seconds: float | None
    input_tokens: int | None
    output_tokens: int | None
    answer: str | None
    text: str | None
    gold: str | None
    judge_reply: str | None


def lines(subjects: list[Subject], *, shareable: bool) -> Iterator[Line]:
    for subject in subjects:
        dataset = subject.audit.dataset
        public = privacy.public_text(dataset)
        scanner = privacy.Scanner(privacy.local_rules() + privacy.PATTERNS, public)
        quotations = Quotations(dataset if shareable else None)
        items = {} if shareable else _items(dataset)
        invalid = {arm.name for arm in subject.result.arms if arm.invalid_cases}
        for row in subject.result.rows:
            answer = row.answer
            if answer and shareable:
                leak = next(scanner.scan(answer), None)
                answer = f"[withheld: it holds {leak.kind}]" if leak else quotations.cut(answer)
            shown = {"answer": answer, "judge_reply": None if shareable else row.judge_reply}
            if row.arm in invalid:
                shown |= dict.fromkeys(("score", "f1", "evidence")) | {"status": "failed"}
            yield _legible(_line(subject.label, row.model_copy(update=shown), items.get(row.question)))


def _legible(line: Line) -> Line:
    texts: dict[str, Any] = {
        name: legible(text) for name, text in vars(line).items() if isinstance(text, str)
    }
    return replace(line, **texts)


def _items(dataset: Dataset | None) -> dict[str, Item]:
    return {item.id: item for case in dataset.cases for item in case.items} if dataset else {}


def _line(label: str, row: Row, item: Item | None) -> Line:
    return Line(
        result=label,
        arm=row.arm,
        case=row.case,
        question=row.question,
        category=row.category,
        outcome=row.status if row.score is None else "wrong" if is_miss(row) else "correct",
        score=row.score,
        f1=row.f1,
        evidence_reached=row.evidence.reached if row.evidence else None,
        evidence_total=row.evidence.total if row.evidence else None,
        cause=diagnose(row) or row.failure,
        seconds=row.seconds,
        input_tokens=row.usage.input_tokens if row.usage else None,
        output_tokens=row.usage.output_tokens if row.usage else None,
        answer=row.answer,
        text=item.question.text if item else None,
        gold=item.gold.answer if item else None,
        judge_reply=row.judge_reply,
    )


def columns(*, shareable: bool) -> list[str]:
    return [field.name for field in fields(Line) if not (shareable and field.name in _DATASET_COLUMNS)]


def to_csv(rows: list[Line], *, shareable: bool) -> str:
    names = columns(shareable=shareable)
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(names)
    writer.writerows([_as_text(getattr(row, name)) for name in names] for row in rows)
    return f"\ufeff{file.getvalue()}"  # without the mark, Excel reads UTF-8 as a code page


def is_csv_report(file: Path) -> bool:
    """By its header, as it was written. One that has new columns is the user's."""
    headers = (to_csv([], shareable=shareable).strip("\ufeff\r\n") for shareable in (True, False))
    return text_of(file, 4096).partition("\n")[0].rstrip("\r") in headers


def _as_text(value: object) -> object:
    """A spreadsheet runs a cell that opens like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

"""A dataset's records, from CSV, JSON Lines or a JSON list, under the column names that its loader knows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from memrepro.benchmarks.fields import Field, bare
from memrepro.core.errors import InputError
from memrepro.core.tables import csv_rows, is_json
from memrepro.core.textfiles import json_values, read_text

_REPEAT_MARK = re.compile(r" \([0-9]+\)$")
_ASIDE = re.compile(r"_|unnamed", re.IGNORECASE)  # a data frame's index has no name
_MISSPELLING = 0.85  # difflib's ratio: "evidance" is taken for a slip, and "answer_id" is not
_MISSING_MARKS = ("NA", "NaN", "nan", "#N/A", "NULL", "None", "\\N")


@dataclass(frozen=True)
class Sheet:
    """A format. Names match whatever their case, spaces or hyphens."""

    required: Sequence[str]
    optional: Sequence[str]
    doc: str
    closed: bool = False  # other columns are refused, unless they start with an underscore
    often_empty: Sequence[str] = ()  # columns where a mark such as NA would pass for a value

    @property
    def columns(self) -> list[str]:
        return [*self.required, *self.optional]

    def read(self, path: Path) -> list[Field]:
        return self.parse(read_text(path), path)

    def parse(self, text: str, path: Path) -> list[Field]:
        records = self._json(text, path) if is_json(text, path) else self._csv(text, path)
        if not records:
            raise Field(None, path, doc=self.doc).error("holds no records")
        self._check_names(dict.fromkeys(name for record in records for name in record.table()), path)
        return [self._renamed(record) for record in records]

    def _json(self, text: str, path: Path) -> list[Field]:
        values = list(json_values(text, path))
        if len(values) == 1 and isinstance(values[0][1], list):
            return list(Field(values[0][1], path, doc=self.doc))
        return [Field(value, path, f"line {line}", doc=self.doc) for line, value in values]

    def _csv(self, text: str, path: Path) -> list[Field]:
        known = set(map(_plain, self.columns))
        rows = csv_rows(text, path, lambda cells: len(known.intersection(map(_plain, cells))) > 1)
        if rows is None:
            names = ", ".join(self.required or self.optional)
            raise Field(None, path, doc=self.doc).error(f"no line names the columns ({names})")
        records = [Field(row, path, f"line {line}", doc=self.doc) for line, row in rows]
        if all(cell.strip() for _, row in rows for cell in row.values()):
            self._refuse_missing_marks(records)
        return records

    def _refuse_missing_marks(self, records: Iterable[Field]) -> None:
        """In a file with no empty cell, a mark that repeats is probably how it was told to write one."""
        cells = (record[column] for record in records for column in self.often_empty)
        marks = [cell for cell in cells if cell.value in _MISSING_MARKS]
        if marks[1:]:
            cause = f"{marks[0].value!r} may be a value or an empty cell"
            raise marks[0].error(cause, "Leave empty cells empty.")

    def _check_names(self, names: Iterable[str], path: Path) -> None:
        """A misspelt optional column would otherwise read as an empty one."""
        given = {_plain(name): name for name in names}
        others = given.keys() - set(map(_plain, self.columns))
        for column in (column for column in self.columns if _plain(column) not in given):
            for near in get_close_matches(_plain(column), others, n=1, cutoff=_MISSPELLING):
                cause = f"has {given[near]!r} and no {column!r}"
                raise InputError(cause, file=path, remedy=f"Rename it to {column}, or remove it.")
            if column in self.required:
                raise Field(None, path, doc=self.doc).error(f"has no column {column!r}")
        unknown = sorted(given[name] for name in others if not _ASIDE.match(given[name]))
        if self.closed and unknown:
            remedy = f"Rename it to one of {', '.join(self.columns)}; or start it with _ to have it ignored."
            raise InputError(f"unknown column {unknown[0]!r}", file=path, remedy=remedy)

    def _renamed(self, record: Field) -> Field:
        columns, values = {_plain(column): column for column in self.columns}, {}
        for name, value in record.table().items():
            if column := columns.get(_plain(name)):
                if column in values:
                    raise record.error(f"{column!r} is given twice", "Remove or rename one.")
                values[column] = value
        return Field(values, record.file, record.place, doc=self.doc)


def _plain(name: str) -> str:
    return bare(_REPEAT_MARK.sub("", name))

"""JSON, JSON Lines and CSV, each read into plain values."""

from pathlib import Path
from typing import Any

from memrepro.core.errors import InputError
from memrepro.core.tables import csv_rows, is_json
from memrepro.core.textfiles import json_values
from memrepro.evidence.foreign.vocabulary import NAMES, is_named, rank

_LONGEST_NAME = 40


def parse_document(text: str, path: Path) -> Any:
    """JSON as it is; JSON Lines and CSV as a list of objects."""
    if is_json(text, path):
        values = [value for _, value in json_values(text, path)]
        return _by_rows(values[0]) if len(values) == 1 else values
    if (rows := csv_rows(text, path, _names_fields) or csv_rows(text, path)) is None:
        raise InputError("not JSON, JSON Lines or CSV", file=path, remedy="Name a file of results.")
    return [row for _, row in rows]


def _names_fields(cells: list[str]) -> bool:
    """Tells a header from a title as wide as the table. Where no line is this sure, width decides."""
    names = [cell for cell in cells if len(cell) < _LONGEST_NAME and not any(map(str.isdigit, cell))]
    asks = any(0 in (rank("question", name), rank("id", name)) for name in names)
    return asks and sum(is_named(name, *NAMES) for name in names) > max(2, len(cells) / 2)


def _by_rows(value: Any) -> Any:
    """Data frames are often saved a column at a time: {"question": [...], "answer": [...]}."""
    if not isinstance(value, dict) or len(value) < 2:
        return value
    columns = [
        list(column.values()) if isinstance(column, dict) and all(map(str.isdigit, column)) else column
        for column in value.values()
    ]
    if not all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return value
    if not any(column and isinstance(column[0], str) for column in columns):
        return value
    return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]

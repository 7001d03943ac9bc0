"""JSON, JSON Lines and CSV, each read into plain values."""

from pathlib import Path
from typing import Any

from memrepro.core.errors import InputError
from memrepro.core.tables import csv_rows, is_json, json_values, read_table_text


def read_document(path: Path) -> Any:
    """JSON as it is; JSON Lines and CSV as a list of objects."""
    text = read_table_text(path)
    if is_json(text, path):
        values = [value for _, value in json_values(text, path)]
        return _by_rows(values[0]) if len(values) == 1 else values
    if (rows := csv_rows(text, path)) is None:
        raise InputError("not JSON, JSON Lines or CSV", file=path, remedy="Name a file of results.")
    return [row for _, row in rows]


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

"""JSON Lines and CSV as people save them. Each value comes with the line on which it starts."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from memrepro.core.errors import InputError
from memrepro.core.textfiles import decode, json_error, read_bytes

Line = tuple[int, list[str]]

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
_JSON_OPENING = re.compile(r'\s*(?:\{|\[\s*[\[{\]"])')
_LINES_TO_SNIFF = 20


def files_in(folder: Path) -> list[Path]:
    found = (
        path
        for path in folder.rglob("*")
        if path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    return sorted(path for path in found if path.is_file())


def read_table_text(path: Path) -> str:
    raw = read_bytes(path)
    if raw.startswith((b"PK\3\4", b"PAR1", b"SQLite")):
        raise InputError("not a text file", file=path, remedy="Unpack it, or save it as JSON, JSONL or CSV.")
    return decode(raw, path)


def is_json(text: str, path: Path) -> bool:
    """The content decides first, since names mislead."""
    return bool(_JSON_OPENING.match(text)) or not text.strip() or path.suffix.lower() in (".json", ".jsonl")


def json_values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    decoder, position, line, counted = json.JSONDecoder(strict=False), 0, 1, 0
    try:
        while (start := _skip(text, position)) < len(text) or not position:
            value, position = decoder.raw_decode(text, start)
            line, counted = line + text.count("\n", counted, start), start
            yield line, value
    except json.JSONDecodeError as error:
        raise json_error(error, path) from None
    except (RecursionError, ValueError):
        raise InputError("the JSON nests too deeply or holds an enormous number", file=path) from None


def csv_rows(
    text: str, path: Path, is_header: Callable[[list[str]], bool] | None = None
) -> list[tuple[int, dict[str, str]]] | None:
    """The rows under the header, or None if there is no header. A title may stand above it."""
    csv.field_size_limit(2**31 - 1)  # a cell may hold a whole retrieved context
    delimiter = max(",;\t|", key=lambda candidate: _fit(text, candidate, is_header))
    lines = _lines(text, delimiter, path)
    is_header = is_header or _wide_as(lines)
    start = next((n for n, (_, cells) in enumerate(lines) if is_header(cells)), None)
    if start is None:
        return None
    header = lines[start][1]
    names = _column_names(header)
    rows = []
    for number, cells in lines[start + 1 :]:
        if _filled(cells[len(names) :]):
            raise _bad_csv(path, number, f"{len(cells)} cells under {len(names)} column names")
        if cells != header:  # files that were joined end to end repeat it
            rows.append((number, dict(zip(names, cells, strict=False))))
    return rows


def _skip(text: str, position: int) -> int:
    space = _BETWEEN_VALUES.match(text, position)
    return space.end() if space else position


def _lines(text: str, delimiter: str, path: Path) -> list[Line]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    lines, start = [], 1
    try:
        for cells in reader:
            if _filled(cells):
                lines.append((start, cells))
            start = reader.line_num + 1
    except csv.Error as error:
        raise _bad_csv(path, reader.line_num, str(error)) from None
    return lines


def _fit(text: str, delimiter: str, is_header: Callable[[list[str]], bool] | None) -> tuple[bool, int, int]:
    """Whether it reveals the header, how many of the first lines it cuts alike, and into how many cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    lines = list(islice(reader, _LINES_TO_SNIFF))
    widths = Counter(len(cells) for cells in lines if len(cells) > 1)
    regularity = max(((times, width) for width, times in widths.items()), default=(0, 0))
    return bool(is_header and any(map(is_header, lines))), *regularity


def _wide_as(lines: list[Line]) -> Callable[[list[str]], bool]:
    """A header need not be full: an index column may have no name."""
    widest = max((_filled(cells) for _, cells in lines[:_LINES_TO_SNIFF]), default=0)
    return lambda cells: _filled(cells) > max(1, widest / 2)


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _column_names(header: list[str]) -> list[str]:
    names = [cell.strip() or f"unnamed_{number}" for number, cell in enumerate(header, 1)]
    return [f"{name} ({n + 1})" if name in names[:n] else name for n, name in enumerate(names)]


def _bad_csv(path: Path, line: int, cause: str) -> InputError:
    return InputError(
        f"not valid CSV: {cause}",
        file=path,
        place=f"line {line}",
        remedy="Check its quotes and separators, or get the file again if it was cut short.",
    )

"""Folders of tables, and CSV as people save it. Each row comes with the line on which it starts."""

import csv
import io
import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from memrepro.core import limits
from memrepro.core.errors import InputError
from memrepro.core.textfiles import read_text

Line = tuple[int, list[str]]

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")
_JSON_OPENING = re.compile(r'\s*(?:\{|\[\s*[\[{\]"])')
_RULE = re.compile(r"\s*(?::?-{3,}:?\s*)?")  # under the header of a Markdown table
_LINES_TO_SNIFF = 20
_CUT_SHORT = "warning: %r may have been cut short: it stops on line %d, after %d of %d cells."
_log = logging.getLogger(__name__)


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """At any depth, less what is hidden, and the lock files that a spreadsheet keeps while it is open."""
    found: list[Path] = []
    seen = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        limits.FILES.check(seen := seen + len(names) + len(folders), folder)
        found += (
            Path(parent, name)
            for name in names
            if name.lower().removesuffix(".gz").endswith(suffixes) and not name.startswith((".", "~$"))
        )
    return sorted(path for path in found if path.is_file())


def table_texts(path: Path) -> Iterator[tuple[Path, str]]:
    """The file itself, or each table of a folder."""
    files = files_in(path, _SUFFIXES) if path.is_dir() else [path]
    if files[1:]:
        limits.WHOLE.check(sum(file.stat().st_size for file in files), path)
    unpacked = 0
    for file in files:
        text = read_text(file)
        limits.WHOLE.check(unpacked := unpacked + len(text), path, "unpacks to")
        yield file, text


def is_json(text: str, path: Path) -> bool:
    """The content decides first, since names mislead."""
    return bool(_JSON_OPENING.match(text)) or not text.strip() or path.suffix.lower() in (".json", ".jsonl")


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
    names, header = _column_names(lines[start][1]), _as_header(lines[start][1])
    rows = []
    for number, cells in lines[start + 1 :]:
        if _filled(cells[len(names) :]):
            raise _bad_csv(path, number, f"{len(cells)} cells under {len(names)} column names")
        if _as_header(cells).keys() == header.keys():  # of a file that was joined on, in its own order
            names = _column_names([header.get(_bare(cell), "") for cell in cells])
        elif not all(map(_RULE.fullmatch, cells)):
            rows.append((number, dict(zip(names, cells, strict=False))))
    if rows and len(rows[-1][1]) < len(names) and not text.endswith(("\n", "\r")):
        _log.warning(_CUT_SHORT, str(path), rows[-1][0], len(rows[-1][1]), len(names))
    return rows


def first_spellings(labels: Iterable[str]) -> dict[str, str]:
    """For each label, the first one that differs from it only in letter case, width or composition."""
    firsts: dict[str, str] = {}
    return {
        label: firsts.setdefault(unicodedata.normalize("NFKC", label).casefold().strip(), label)
        for label in dict.fromkeys(labels)
    }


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
    try:
        lines = list(islice(filter(_filled, reader), _LINES_TO_SNIFF))
    except csv.Error:  # `_lines` says where
        lines = []
    widths = Counter(len(cells) for cells in lines if len(cells) > 1)
    regularity = max(((times, width) for width, times in widths.items()), default=(0, 0))
    return bool(is_header and any(map(is_header, lines))), *regularity


def _wide_as(lines: list[Line]) -> Callable[[list[str]], bool]:
    """A header need not be full: an index column may have no name."""
    widest = max((_filled(cells) for _, cells in lines[:_LINES_TO_SNIFF]), default=0)
    return lambda cells: _filled(cells) > max(1, widest / 2)


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _as_header(cells: list[str]) -> dict[str, str]:
    return {name: cell for cell in cells if (name := _bare(cell))}


def _bare(cell: str) -> str:
    """A byte-order mark in the middle of a file also keeps the quotes after it from being read."""
    return cell.strip('\ufeff" \t')


def _column_names(header: list[str]) -> list[str]:
    names = [cell.strip() or f"unnamed_{number}" for number, cell in enumerate(header, 1)]
    firsts: dict[str, int] = {}
    return [name if firsts.setdefault(name, n) == n else f"{name} ({n})" for n, name in enumerate(names, 1)]


def _bad_csv(path: Path, line: int, cause: str) -> InputError:
    return InputError(
        f"not valid CSV: {cause}",
        file=path,
        place=f"line {line}",
        remedy="Check its quotes and separators, or get the file again if it was cut short.",
    )

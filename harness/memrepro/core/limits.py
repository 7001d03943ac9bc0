"""How much of any input is read. docs/reference/inputs.md sets each limit beside the largest real data."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from memrepro.core.errors import InputError


class Limit(NamedTuple):
    most: int
    unit: str
    remedy: str

    def __str__(self) -> str:
        for name, shift in (("GiB", 30), ("MiB", 20)):
            if self.unit == "bytes" and self.most >> shift:
                return f"{self.most >> shift} {name}"
        return f"{self.most:,} {self.unit}"

    def check(self, amount: int, source: Path | str, cause: str = "holds", place: str = "") -> None:
        if amount > self.most:
            raise InputError(f"{cause} more than {self}", file=source, place=place, remedy=self.remedy)


SETTINGS = Limit(4 << 20, "bytes", "Check that it is the right file.")
WHOLE = Limit(4 << 30, "bytes", "Check that it is the right one, or split it.")
STREAMED = Limit(64 << 30, "bytes", "Check that it is the right file, or split it.")
UNPACKED = Limit(1 << 30, "bytes", "Unpack it yourself first.")
RECORD = Limit(1 << 30, "bytes", "Look for a missing quote or line end, or split the record.")
NESTING = Limit(100, "levels", "Check that it is the right file, or flatten it.")
FILES = Limit(100_000, "files", "Name a folder or an archive that holds only the data.")
PARQUET_ROWS = Limit(1_000_000, "rows", "Check that it is the right file, or split it.")
PDF_PAGES = Limit(20_000, "pages", "Check that it is the right file, or split it.")


def check_nesting(value: Any, source: Path | str) -> None:
    """Parsers go deeper than the code that later walks their values can."""
    level = [value]
    for depth in range(1, NESTING.most + 2):
        if not (level := [each for each in level if isinstance(each, (dict, list))]):
            return
        NESTING.check(depth, source, "nests too deeply:")
        level = [child for each in level for child in _children(each)]


def _children(value: dict[Any, Any] | list[Any]) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value

"""Rebuilding a damaged ledger from the records that can still be read."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from memrepro.core.calls import Call
from memrepro.core.errors import InputError
from memrepro.core.outputs import LEDGER, LEDGER_FILES, require_ledger
from memrepro.core.record import Record
from memrepro.pipeline.entries import Entry, Repaired
from memrepro.pipeline.ledger import VERSION, claimed, ledger_in, open_ledger
from memrepro.pipeline.version1 import ScoredAnswer

TABLES = ("entries", "calls")
LONGEST_GAP = 20_000  # of unreadable records; past it, the table is taken to have ended


class Repair(NamedTuple):
    kept: int
    original: Path | None  # where the damaged file now is; None if it was sound


def repair(run: Path) -> Repair:
    path = ledger_in(run)
    require_ledger(run)
    with claimed(run), tempfile.TemporaryDirectory(dir=run, prefix=".repairing-") as scratch:
        with closing(sqlite3.connect(path)) as damaged:
            _require_readable(damaged, path)
            kept = _copy_readable(damaged, Path(scratch))
            if _is_sound(damaged, kept):
                return Repair(kept, None)
        original = Path(tempfile.mkdtemp(dir=run, prefix="damaged-"))
        for part in (run / name for name in LEDGER_FILES):  # with its write-ahead log
            if part.exists():
                shutil.move(part, original)
        Path(scratch, LEDGER).replace(path)
    return Repair(kept, original / LEDGER)


def _require_readable(database: sqlite3.Connection, path: Path) -> None:
    try:
        database.execute("PRAGMA writable_schema = ON")  # or a file that was cut short does not open at all
        [[version]] = database.execute("PRAGMA user_version")
        for table in TABLES:
            database.execute(f"SELECT seq, body FROM {table} LIMIT 0")
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        raise InputError("its first page is damaged", file=path, remedy="Restore a copy.") from None
    if version > VERSION:
        raise InputError(
            f"the ledger's version is {version}", file=path, remedy="Upgrade memrepro to open it."
        )


def _copy_readable(damaged: sqlite3.Connection, folder: Path) -> int:
    with open_ledger(folder, write=True) as ledger:
        kept = sum(ledger.restore(table, _fitting(damaged, table)) for table in TABLES)
        ledger.add(Repaired())
        [[ledger.version]] = damaged.execute("PRAGMA user_version")
    return kept


def _readable(database: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """One by one, since a scan stops at the first damaged page."""
    number = last_read = 0
    while number - last_read < LONGEST_GAP:
        number += 1
        with suppress(sqlite3.DatabaseError):
            if row := database.execute(f"SELECT * FROM {table} WHERE seq = ?", (number,)).fetchone():
                last_read = number
                yield row


def _fitting(database: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    kinds: dict[str, type[Record]] = {kind.kind: kind for kind in Entry.__subclasses__()}
    kinds[ScoredAnswer.kind] = ScoredAnswer  # it has the fields of both versions
    for row in _readable(database, table):
        with suppress(ValidationError):
            if kind := Call if table == "calls" else kinds.get(row[1]):
                kind.model_validate_json(row[-1])
            yield row


def _is_sound(database: sqlite3.Connection, readable: int) -> bool:
    try:
        database.execute("PRAGMA writable_schema = RESET")
        stored = sum(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in TABLES)
        return stored == readable and database.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return False

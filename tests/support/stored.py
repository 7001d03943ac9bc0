"""Ledgers that earlier releases wrote, kept as SQL text."""

import sqlite3
from contextlib import closing


def restore(dump, folder):
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as database:
        database.executescript(dump.read_text())
    return folder / "ledger.sqlite"

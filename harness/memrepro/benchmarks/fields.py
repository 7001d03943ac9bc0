"""Only tests/inputs imports this."""

from typing import Any

from memrepro.benchmarks.records import Location


class Field:
    def __init__(self, value: Any, file: str, place: str = "", *, doc: str) -> None:
        self.value, self.where = value, Location(file, doc, place)

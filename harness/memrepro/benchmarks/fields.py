"""JSON values that know where they are, for loaders whose every complaint names the place."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from memrepro.core.errors import InputError
from memrepro.core.textfiles import read_json, well_formed


class Field:
    """A value, its file and its place in it. `doc` is the page that describes the format."""

    def __init__(self, value: Any, file: Path | str, place: str = "", *, doc: str) -> None:
        self.value, self.file, self.place, self.doc = value, file, place, doc

    @classmethod
    def read(cls, file: Path, doc: str) -> "Field":
        return cls(read_json(file), file, doc=doc)

    def error(self, cause: str, remedy: str = "") -> InputError:
        remedy = remedy or f"Compare the file with {self.doc}."
        return InputError(cause, file=self.file, place=self.place, remedy=remedy)

    def __getitem__(self, key: str) -> "Field":
        key = self._as_written(key)
        return Field(self.value.get(key), self.file, f"{self.place}.{key}".lstrip("."), doc=self.doc)

    def __contains__(self, key: str) -> bool:
        return self._as_written(key) in self.value

    def __iter__(self) -> Iterator["Field"]:
        if not isinstance(self.value, list):
            raise self._expected("a list")
        return (
            Field(value, self.file, f"{self.place}[{n}]", doc=self.doc) for n, value in enumerate(self.value)
        )

    def table(self) -> dict[str, Any]:
        if not isinstance(self.value, dict):
            raise self._expected("an object")
        return self.value

    def text(self, default: str | None = None) -> str:
        if isinstance(self.value, str):
            return well_formed(self.value)
        if self.value is None and default is not None:
            return default
        if isinstance(self.value, bool) or not isinstance(self.value, int | float):
            raise self._expected("text")
        whole = isinstance(self.value, float) and self.value.is_integer()
        return str(int(self.value) if whole else self.value)

    def words(self) -> str:
        if not (text := self.text().strip()):
            raise self.error("is blank")
        return text

    def choice(self, known: Iterable[str]) -> str:
        """One of `known`, however its letters are cased and its words joined."""
        spellings = {bare(name): name for name in known}
        if (found := spellings.get(bare(written := self.words()))) is None:
            raise self.error(f"{written!r} is unknown", f"Use one of: {', '.join(spellings.values())}.")
        return found

    def leaves(self) -> Iterator["Field"]:
        """Every value but null, however it is nested in lists and objects."""
        waiting = [self]
        while waiting:
            field = waiting.pop()
            if isinstance(field.value, dict):
                waiting += [field[key] for key in reversed(field.value)]
            elif isinstance(field.value, list):
                waiting += reversed(list(field))
            elif field.value is not None:
                yield field

    def _as_written(self, key: str) -> str:
        """An optional key that is cased or joined in another way would otherwise read as absent."""
        if key in self.table() or not (wanted := bare(key)):
            return key
        return next((written for written in self.value if bare(written) == wanted), key)

    def _expected(self, kind: str) -> InputError:
        return self.error("is missing" if self.value is None else f"must be {kind}")


@lru_cache(maxsize=1 << 12)
def bare(name: object) -> str:
    """A name without its letter case, and without whatever joins its words."""
    return "".join(filter(str.isalnum, str(name).casefold()))

"""A dataset whose documents are many files of one commit. Only those that a run uses are downloaded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from memrepro.benchmarks.fields import Field
from memrepro.core.dataset import DatasetInfo
from memrepro.core.digests import digest, file_digest
from memrepro.core.download import GitBlob, Pinned, fetch
from memrepro.core.errors import DownloadError

_GIT_ID_LENGTH = 40
_LONGEST_NAME = 250  # bytes, which leaves a file system room for the suffix


@dataclass(frozen=True)
class Repository:
    name: str
    commit: str
    index: Path  # a line for each file: its sha256 or Git object id, its size or "-", and its path
    otherwise: str = ""  # what a user can do without the files

    def pin(self, path: str) -> Pinned:
        return self._pins[path]

    def find(self, name: Field, layout: str, folders: Sequence[Path]) -> Path:
        """The user's copy of the document that a record names, or else the pinned one."""
        if not _is_file_name(name.words()):
            raise name.error("must be a file's name, without a folder")
        path = layout.format(name.words())
        copies = [folder / PurePosixPath(path).name for folder in folders]
        if own := next((copy for copy in copies if copy.is_file()), None):
            return own
        remedy = f"Save it as {copies[0]}{self.otherwise}."
        if path not in self._pins:
            raise name.error(f"there is no file for {name.words()!r}", remedy)
        try:
            return fetch(self.pin(path))
        except DownloadError as error:
            raise name.error(error.cause, remedy) from None

    def is_pinned(self, file: Path) -> bool:
        pins = (pin for path, pin in self._pins.items() if PurePosixPath(path).name == unquote(file.name))
        return any(pin.checksum_of(file) == pin.sha256 for pin in pins)

    def with_files(self, info: DatasetInfo, files: Iterable[Path]) -> DatasetInfo:
        """Documents that are not the pinned ones make it another dataset."""
        others = [file_digest(file) for file in files if not self.is_pinned(file)]
        if not others or info.sample:
            return info
        label = f"{info.label} with edited documents" if info.canonical else info.label
        changes = {"label": label, "sha256": digest([info.sha256, others]), "canonical": False}
        return info.model_copy(update=changes)

    @cached_property
    def _pins(self) -> dict[str, Pinned]:
        pins = {}
        for line in self.index.read_text("utf-8").splitlines():
            checksum, size, path = line.split(" ", 2)
            url = f"https://raw.githubusercontent.com/{self.name}/{self.commit}/{quote(path)}"
            kind = GitBlob if len(checksum) == _GIT_ID_LENGTH else Pinned
            pins[path] = kind(url, checksum, None if size == "-" else int(size))
        return pins


def _is_file_name(name: str) -> bool:
    return name.isprintable() and not set(name) & set("/\\") and len(name.encode()) <= _LONGEST_NAME

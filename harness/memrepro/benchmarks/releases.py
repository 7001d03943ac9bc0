"""Benchmarks that are published as files on Hugging Face: pinning them, and telling them from other data."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from memrepro.core.dataset import Case, Dataset, DatasetInfo
from memrepro.core.download import Pinned, fetch
from memrepro.core.errors import DownloadError, InputError
from memrepro.core.paths import cache_dir
from memrepro.core.record import digest, file_digest

SAMPLES = Path(__file__).with_name("samples")


def on_hub(repository: str, revision: str, path: str, sha256: str, size: int | None = None) -> Pinned:
    return Pinned(f"https://huggingface.co/datasets/{repository}/resolve/{revision}/{path}", sha256, size)


def gather(pins: Sequence[Pinned]) -> Path:
    """Download several files, and return a folder that holds them all."""
    files = [fetch(pin) for pin in pins]
    folder = cache_dir() / "downloads" / digest([pin.sha256 for pin in pins])
    try:
        folder.mkdir(exist_ok=True)
        for file in files:
            _place(file, folder / file.name)
    except OSError as error:
        raise DownloadError(f"cannot write to the cache: {error.strerror}", file=folder) from None
    return folder


def _place(file: Path, target: Path) -> None:
    if target.exists() and target.samefile(file):
        return
    partial = target.with_name(f".{os.getpid()}.partial")
    try:
        os.link(file, partial)
    except OSError:  # a file system with no hard links
        shutil.copyfile(file, partial)
    partial.replace(target)


@dataclass(frozen=True)
class Releases:
    benchmark: str
    title: str
    pins: Mapping[str, Sequence[Pinned]]  # the files of each part, under the name that labels it
    sample: Path

    def dataset(self, cases: Sequence[Case], path: Path, files: Sequence[Path] = ()) -> Dataset:
        """`files` are those that were read, if `path` is a folder."""
        if not cases:
            raise InputError(f"holds no {self.title} data", file=path, remedy="Check the path.")
        if repeated := [name for name, count in Counter(case.id for case in cases).items() if count > 1]:
            raise InputError(f"the id {repeated[0]!r} is used twice", file=path, remedy="Give each its own.")
        if unprintable := [case.id for case in cases if not case.id.isprintable()]:
            raise InputError(f"the id {unprintable[0]!r} holds a control character", file=path)
        return Dataset(self._identify(sorted(map(file_digest, files or [path]))), tuple(cases))

    def _identify(self, hashes: list[str]) -> DatasetInfo:
        sample = hashes == [file_digest(self.sample)]
        parts = (name for name, pins in self.pins.items() if sorted(pin.sha256 for pin in pins) == hashes)
        part = next(parts, None)
        other = f"bundled sample (not {self.title})" if sample else f"unpinned data in {self.title}'s format"
        return DatasetInfo(
            benchmark=self.benchmark,
            label=other if part is None else f"{self.title} {part}".strip(),
            sha256=hashes[0] if len(hashes) == 1 else digest(hashes),
            canonical=part is not None,
            sample=sample,
        )

"""Telling what a data file is, and that its ids can be told apart."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from memrepro.core.dataset import Case, Dataset, DatasetInfo
from memrepro.core.digests import digest, file_digest
from memrepro.core.download import Pinned
from memrepro.core.errors import InputError

SAMPLES = Path(__file__).with_name("samples")
NOT_PINNED = "{title} (not the pinned file)"


@dataclass(frozen=True)
class Releases:
    """The files by which a benchmark is known."""

    benchmark: str
    title: str
    pins: Mapping[str, Sequence[Pinned]]  # the files of each part, under the name that labels it
    sample: Path
    unpinned: str = "unpinned data in {title}'s format"  # the label of other data; runs have stored it

    def identify(self, *files: Path) -> DatasetInfo:
        hashes = sorted(map(file_digest, files))
        sample = hashes == [file_digest(self.sample)]
        parts = (name for name, pins in self.pins.items() if sorted(pin.sha256 for pin in pins) == hashes)
        part = next(parts, None)
        other = "bundled sample (not {title})" if sample else self.unpinned if self.pins else "{title}"
        return DatasetInfo(
            benchmark=self.benchmark,
            label=other.format(title=self.title) if part is None else f"{self.title} {part}".strip(),
            sha256=hashes[0] if len(hashes) == 1 else digest(hashes),
            canonical=part is not None,
            sample=sample,
        )

    def dataset(self, cases: Sequence[Case], path: Path, files: Sequence[Path] = ()) -> Dataset:
        """`files` are those that were read, if `path` is a folder."""
        if not cases:
            raise InputError(f"holds no {self.title} data", file=path, remedy="Check the path.")
        require_ids((case.id for case in cases), path)
        return Dataset(self.identify(*files or [path]), tuple(cases))


def require_ids(ids: Iterable[str], path: Path, column: str = "") -> None:
    """Each is distinct, and can be printed."""
    for name, times in Counter(ids).items():
        if times > 1 or not name.isprintable():
            cause = f"the id {name!r} " + ("is used twice" if times > 1 else "holds a control character")
            raise InputError(cause, file=path, place=column, remedy="Give each its own, on one line.")

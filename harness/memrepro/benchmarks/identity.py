"""Telling what a data file is, and that its ids can be told apart."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from memrepro.core.dataset import DatasetInfo
from memrepro.core.download import Pinned
from memrepro.core.errors import InputError
from memrepro.core.record import file_digest


def identify(benchmark: str, title: str, path: Path, release: Pinned | None, sample: Path) -> DatasetInfo:
    sha256 = file_digest(path)
    canonical = release is not None and sha256 == release.sha256
    is_sample = sha256 == file_digest(sample)
    label = f"{title} (not the pinned file)" if release and not canonical else title
    if is_sample:
        label = f"bundled sample (not {title})"
    return DatasetInfo(benchmark=benchmark, label=label, sha256=sha256, canonical=canonical, sample=is_sample)


def require_distinct(ids: Iterable[str], path: Path, column: str) -> None:
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise InputError(
            f"{repeated[0]!r} is used twice", file=path, place=column, remedy="Give each its own."
        )

"""Benchmarks that are published as files on Hugging Face: pinning them, and gathering them in one folder."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from memrepro.core.digests import digest
from memrepro.core.download import Pinned, fetch
from memrepro.core.errors import DownloadError
from memrepro.core.paths import cache_dir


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

"""A working folder for a memory that runs beside the harness, and keeps its state in files."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def working_copy(snapshot: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="memrepro-", ignore_cleanup_errors=True) as folder:
        if snapshot:
            shutil.copytree(snapshot, folder, symlinks=True, dirs_exist_ok=True)
        yield Path(folder)


def keep(folder: Path, snapshot: Path) -> None:
    shutil.copytree(folder, snapshot, symlinks=True)

"""Deleting what a run stored in memories that run elsewhere."""

import shutil
from pathlib import Path

from memrepro.systems.catalog import memory_kind
from memrepro.systems.remote import FILE_NAME, read_namespace


async def delete_namespaces(run: Path) -> list[str]:
    """Their snapshots go too, so that a later run ingests again. Answers and verdicts stay."""
    deleted: list[str] = []
    for snapshot in sorted(file.parent for file in run.glob(f"snapshots/*/{FILE_NAME}")):
        namespace = read_namespace(snapshot)
        if (name := f"{namespace.name} from {namespace.memory}") not in deleted:  # arms can share one
            await delete_namespace(snapshot)
            deleted.append(name)
        shutil.rmtree(snapshot)
    return deleted


async def delete_namespace(snapshot: Path) -> None:
    """Of one snapshot, if its store is elsewhere."""
    if (snapshot / FILE_NAME).exists():
        discard = memory_kind(read_namespace(snapshot).memory).discard
        assert discard
        await discard(snapshot)

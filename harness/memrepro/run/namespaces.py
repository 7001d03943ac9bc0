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
            discard = memory_kind(namespace.memory).discard
            assert discard
            await discard(snapshot)
            deleted.append(name)
        shutil.rmtree(snapshot)
    return deleted

"""Putting together a run that was split by case, for machines that cannot reach each other."""

import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from memrepro.core.errors import InputError
from memrepro.core.outputs import require_vacant
from memrepro.core.plan import Shard
from memrepro.core.results import Image
from memrepro.pipeline.entries import Started
from memrepro.pipeline.ledger import attempt_prefix, open_ledger
from memrepro.pipeline.result import last_start
from memrepro.pipeline.snapshots import snapshot_in
from memrepro.plan.identity import differences


def merge(runs: Sequence[Path], to: Path) -> list[int]:
    """Write one run from its shards, or nothing. Return the shards that were not given."""
    require_vacant(to)
    whole, missing = _whole(runs)
    (to := to.resolve()).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=to.parent, prefix=".merging-") as scratch:
        with open_ledger(folder := Path(scratch, "run"), write=True) as merged:
            for run in runs:
                # Its folder may hold earlier work on other cases, which must not meet another shard's.
                started, _ = _read(run)
                own, refiled = started.provenance.plan.questions, _refiling(started, whole)
                with open_ledger(run) as shard:
                    merged.absorb(shard, {"", *own, *chain(*own.values())}, refiled)
                for snapshot in run.glob("snapshots/*/"):
                    shutil.copytree(snapshot, snapshot_in(folder, refiled(snapshot.name)), symlinks=True)
            merged.add(whole)
        to.mkdir(exist_ok=True)
        for part in sorted(folder.iterdir(), reverse=True):  # the ledger after its snapshots
            shutil.move(part, to)
    return missing


def _whole(runs: Sequence[Path]) -> tuple[Started, list[int]]:
    first, shard = _read(runs[0])
    seen: dict[int, Path] = {}
    images: dict[str, Image] = {}
    dirty = []
    for run in runs:
        started, its = _read(run)
        if unlike := list(differences(_identity(first, shard), _identity(started, its))):
            cause = f"is not a shard of the same run as {runs[0]} ({'; '.join(unlike[:3])})"
            raise InputError(cause, file=run, remedy="Run every shard with the same memrepro and flags.")
        if its.index in seen:
            raise InputError(f"is the same shard as {seen[its.index]}", file=run, remedy="Give each once.")
        seen[its.index] = run
        images |= started.provenance.images
        dirty.append(started.provenance.dirty)
    changes = {"plan": shard.plan, "images": images, "dirty": any(dirty) or first.provenance.dirty}
    provenance = first.provenance.model_copy(update=changes)
    no_caps = dict.fromkeys(("shard", "max_usd", "token_budget"))  # a cap was each shard's own
    whole = first.model_copy(update={"provenance": provenance, "categories": shard.categories, **no_caps})
    return whole, [index for index in range(1, shard.count + 1) if index not in seen]


def _refiling(shard: Started, whole: Started) -> Callable[[str], str]:
    """Shards that are alike in all else still differ in their salts, if they were started afresh."""
    changes: dict[str, str] = {}
    for arm, hashes in shard.hashes.items():
        for (_, old), (_, new) in zip(hashes, whole.hashes[arm], strict=True):
            if old != new:
                changes |= {old: new, attempt_prefix(old): attempt_prefix(new)}
    pattern = re.compile("|".join(changes))
    return lambda text: pattern.sub(lambda match: changes[match[0]], text) if changes else text


def _read(run: Path) -> tuple[Started, Shard]:
    started = last_start(run)
    if started is None or started.shard is None:
        raise InputError("not a shard", file=run, remedy="Name the folders that `run --shard I/N` wrote.")
    return started, started.shard


def _identity(started: Started, shard: Shard) -> dict[str, object]:
    made = started.provenance.model_dump(include={"memrepro", "commit", "runtime"})
    return {**shard.plan.model_dump(mode="json"), **made, **started.private, "shards": shard.count}

"""Ingest, settle and snapshot one store. A try that does not finish leaves nothing that a later one uses."""

import shutil
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from memrepro.core.calls import Origin
from memrepro.core.dataset import History
from memrepro.core.digests import folder_digest
from memrepro.run.cases import CaseGroup
from memrepro.run.context import Instance, RunContext
from memrepro.run.entries import CachedSnapshot, Ingested
from memrepro.run.ledger import new_attempt
from memrepro.run.probing import needs_probes, take_probes
from memrepro.run.snapshots import Snapshots
from memrepro.scoring.recall import Haystack
from memrepro.systems.adapter import Contents

# A memory that holds fewer of the turns word for word is paraphrasing, and evidence cannot be traced in it.
VERBATIM_SHARE = 0.5


async def ingest(bench: RunContext, arm: str, store: CaseGroup) -> Ingested:
    hashes = bench.hashes[arm]
    if ingested := Snapshots(bench.job, bench.ledger).at_hand(arm, hashes, store.id):
        return ingested
    if bench.ledger.find(Ingested, hashes.ingest, store.id):
        bench.progress.alarm(f"{arm} {store.id}: its snapshot is missing or damaged, so it is ingested again")
    before = bench.ledger.calls_so_far()
    attempt, started = new_attempt(hashes.ingest), time.monotonic()
    origin = Origin(arm=arm, case=store.id, stage="ingest", attempt=attempt)
    probed = bench.job.checked and needs_probes(bench.job.plan.arms[arm])
    async with filled(bench, origin, store.contents(), snapshot := bench.snapshot(attempt)) as (
        instance,
        contents,
    ):
        probes = await take_probes(instance, origin, store) if probed else []
    ingested = Ingested(
        attempt=attempt,
        start=bench.start,
        stored=_held_verbatim(contents, store),
        probes=probes,
        notes=list(contents.notes),
        seconds=time.monotonic() - started,
        snapshot_sha256=folder_digest(snapshot),
    )
    bench.ledger.add(ingested, hashes.ingest, store.id)
    bench.ledger.add(
        CachedSnapshot(ingested=ingested, calls=(before, bench.ledger.calls_so_far())),
        hashes.memory,
        store.id,
    )
    return ingested


@asynccontextmanager
async def filled(
    bench: RunContext, origin: Origin, histories: Iterable[History], snapshot: Path
) -> AsyncIterator[tuple[Instance, Contents]]:
    """A new memory that has settled. It is saved to `snapshot` when the context is left."""
    try:
        async with bench.started(origin, "extract", snapshot=None) as instance:
            trace = instance.channel.begin(origin, extracting=True)
            for history in histories:
                await instance.do(instance.agent.ingest(history), trace)
            yield instance, await instance.do(instance.agent.settle(), trace)
            await instance.do(instance.agent.save(snapshot), instance.channel.begin(origin, extracting=True))
    except BaseException:
        shutil.rmtree(snapshot, ignore_errors=True)
        raise


def _held_verbatim(contents: Contents, store: CaseGroup) -> list[str] | None:
    turns = [turn for history in store.contents() for turn in history.turns]
    if contents.turn_ids is not None:
        return [turn.id for turn in turns if turn.id in contents.turn_ids]
    held = Haystack(contents.texts)
    stored = [turn.id for turn in turns if held.contains(turn)]
    return stored if len(stored) >= VERBATIM_SHARE * len(turns) else None

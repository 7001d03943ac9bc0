"""Ingest, settle and snapshot one store. A try that does not finish leaves nothing that a later one uses."""

import shutil
import time

from memrepro.core.digests import folder_digest
from memrepro.core.models import Origin
from memrepro.run.bench import Bench
from memrepro.run.entries import Ingested, Offered
from memrepro.run.ledger import new_attempt
from memrepro.run.snapshots import Snapshots
from memrepro.run.stores import Store
from memrepro.scoring.recall import Haystack
from memrepro.systems.memory import Contents

# A memory that holds fewer of the turns word for word is paraphrasing, and evidence cannot be traced in it.
VERBATIM_SHARE = 0.5


async def ingest(bench: Bench, arm: str, store: Store) -> Ingested:
    hashes = bench.hashes[arm]
    if ingested := Snapshots(bench.job, bench.ledger).at_hand(arm, hashes, store.id):
        return ingested
    if bench.ledger.find(Ingested, hashes.ingest, store.id):
        bench.progress.alarm(f"{arm} {store.id}: its snapshot is missing or damaged, so it is ingested again")
    before = bench.ledger.calls_so_far()
    ingested = await _fill(bench, arm, store)
    bench.ledger.add(ingested, hashes.ingest, store.id)
    bench.ledger.add(
        Offered(ingested=ingested, calls=(before, bench.ledger.calls_so_far())), hashes.memory, store.id
    )
    return ingested


async def _fill(bench: Bench, arm: str, store: Store) -> Ingested:
    attempt, started = new_attempt(bench.hashes[arm].ingest), time.monotonic()
    snapshot = bench.snapshot(attempt)
    with bench.gateway.channel() as channel:
        trace = channel.begin(Origin(arm=arm, case=store.id, stage="ingest", attempt=attempt))

        async def fill() -> Contents:
            async with bench.agent(arm, channel, "extract", snapshot=None) as agent:
                for history in store.contents():
                    await agent.ingest(history)
                contents = await agent.settle()
                await agent.save(snapshot)
            return contents

        try:
            contents = await bench.watched(fill(), channel, trace)
        except BaseException:
            shutil.rmtree(snapshot, ignore_errors=True)
            raise
    return Ingested(
        attempt=attempt,
        stored=_held_verbatim(contents, store),
        notes=list(contents.notes),
        seconds=time.monotonic() - started,
        snapshot_sha256=folder_digest(snapshot),
    )


def _held_verbatim(contents: Contents, store: Store) -> list[str] | None:
    turns = [turn for history in store.contents() for turn in history.turns]
    if contents.turn_ids is not None:
        return [turn.id for turn in turns if turn.id in contents.turn_ids]
    held = Haystack(contents.texts)
    stored = [turn.id for turn in turns if held.contains(turn)]
    return stored if len(stored) >= VERBATIM_SHARE * len(turns) else None

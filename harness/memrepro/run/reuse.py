"""Taking a snapshot that another arm or run made under the same ingest settings, together with its bill."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from memrepro.core.errors import InputError
from memrepro.core.record import folder_digest
from memrepro.core.results import Note
from memrepro.run.bench import Bench, snapshot_in
from memrepro.run.entries import Ingested, Offered
from memrepro.run.ledger import Ledger, new_attempt, open_ledger

REUSED = Note(
    code="reused-snapshot",
    message="Its ingest was done once for several arms or runs. The cost is shown for each, and paid once.",
)


def intact(ingested: Ingested, run: Path) -> bool:
    return ingested.snapshot_sha256 == folder_digest(snapshot_in(run, ingested.attempt))


def borrow(bench: Bench, arm: str, case: str) -> Ingested | None:
    if found := _borrow_from(bench.ledger, bench.job.folder, bench, arm, case):
        return found
    for run in bench.job.lenders:
        with suppress(InputError), open_ledger(run) as ledger:  # a damaged lender only costs an ingest
            found = _borrow_from(ledger, run, bench, arm, case)
        if found:
            break
    return found


def _borrow_from(ledger: Ledger, run: Path, bench: Bench, arm: str, case: str) -> Ingested | None:
    offer = ledger.find(Offered, bench.hashes[arm].memory, case)
    if offer is None or not intact(lent := offer.ingested, run):
        return None
    attempt = new_attempt(bench.hashes[arm].ingest)
    calls = [
        call for call in ledger.calls(replies=True, span=offer.calls) if call.origin.attempt == lent.attempt
    ]
    shutil.copytree(snapshot_in(run, lent.attempt), bench.snapshot(attempt))
    for call in calls:  # so that the arm's usage and tape are whole, with nothing charged against a cap
        origin = call.origin.model_copy(update={"arm": arm, "attempt": attempt})
        changes = {"id": secrets.token_hex(8), "origin": origin, "charged_tokens": 0, "charged_usd": 0.0}
        bench.ledger.add_call(call.model_copy(update=changes))
    return lent.model_copy(update={"attempt": attempt, "notes": [*lent.notes, REUSED]})

"""Reading a run's result out of its ledger: the latest plan, and only work done under its hashes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from memrepro.core.errors import InputError
from memrepro.core.models import Call, TapeEntry
from memrepro.core.results import Arm, Result, Row, Setup, Status
from memrepro.run.arm_record import ArmRecord
from memrepro.run.entries import Answered, CanaryPassed, Hashes, Ingested, Judged, Started
from memrepro.run.ledger import FILE_NAME, Ledger, is_attempt_under, open_ledger
from memrepro.run.tally import Tally


def is_run(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def last_start(folder: Path) -> Started | None:
    if not is_run(folder):
        return None
    with open_ledger(folder) as ledger:
        return ledger.latest(Started).get("")


def load_run(folder: Path) -> Result:
    with open_ledger(folder) as ledger:
        started = _last_start(ledger, folder)
        plan = started.provenance.plan
        tally = Tally(call for call in ledger.calls() if _is_planned(call, started))
        arms, rows = [], []
        for name in plan.arms:
            record = ArmRecord(ledger, started, name)
            arms.append(record.arm(tally))
            rows += record.rows
    judge = plan.models.get("judge")
    setup = Setup(
        track=plan.track,
        dataset=plan.dataset,
        protocol=plan.protocol.id,
        protocol_sha256=plan.protocol.sha256,
        judge=judge.model if judge else None,
    )
    provenance = started.provenance.model_copy(update={"served": tally.served()})
    status = _status(arms, rows, judged=judge is not None)
    return Result(
        name=plan.experiment, status=status, setup=setup, arms=arms, rows=rows, provenance=provenance
    )


def load_tape(folder: Path) -> list[TapeEntry]:
    return list(read_tape(folder))


def read_tape(folder: Path) -> Iterator[TapeEntry]:
    """The replies behind the result. Those of abandoned attempts are left out."""
    from memrepro.gateway.tape import tape_entry  # here, so that reading a result imports no server

    with open_ledger(folder) as ledger:
        started = _last_start(ledger, folder)
        attempts = {attempt for hashes in started.hashes.values() for attempt in _attempts(ledger, hashes)}
        for call in ledger.calls(replies=True):
            starting = call.origin.stage == "answer" and not call.origin.question
            if (
                call.status == "ok"
                and _is_planned(call, started)
                and (starting or call.origin.attempt in attempts)
            ):
                yield tape_entry(call)


def _attempts(ledger: Ledger, hashes: Hashes) -> Iterator[str]:
    yield from (entry.attempt for _, entry in ledger.each(CanaryPassed, hashes.answer))
    yield from (entry.attempt for _, entry in ledger.each(Ingested, hashes.ingest))
    yield from (entry.attempt for _, entry in ledger.each(Answered, hashes.answer))
    yield from (entry.attempt for _, entry in ledger.each(Judged, hashes.judge))


def has_reached(folder: Path, stage: str) -> bool:
    """Whether every case has come through `stage` and those before it."""
    with open_ledger(folder) as ledger:
        started = _last_start(ledger, folder)
        return all(ArmRecord(ledger, started, name).has_reached(stage) for name in started.hashes)


def ingest_seconds(folder: Path) -> dict[str, float]:
    with open_ledger(folder) as ledger:
        started = _last_start(ledger, folder)
        return {name: ArmRecord(ledger, started, name).ingest_seconds for name in started.hashes}


def dataset_path(folder: Path) -> Path | None:
    with open_ledger(folder) as ledger:
        path = Path(_last_start(ledger, folder).data)
    return path if path.exists() else None


def _last_start(ledger: Ledger, folder: Path) -> Started:
    if started := ledger.latest(Started).get(""):
        return started
    raise InputError("the run stopped before it began", file=folder, remedy="Run the same command again.")


def _is_planned(call: Call, started: Started) -> bool:
    origin = call.origin
    hashes = started.hashes.get(origin.arm)
    if hashes is None or not any(
        is_attempt_under(origin.attempt, value) for value in (hashes.ingest, hashes.answer, hashes.judge)
    ):
        return False
    if origin.question:
        return origin.question in started.categories
    return origin.stage == "canary" or origin.case in started.provenance.plan.questions


def _status(arms: Iterable[Arm], rows: Iterable[Row], *, judged: bool) -> Status:
    if any(arm.invalid_cases for arm in arms):
        return "invalid"
    wanted = "graded" if judged else "unjudged"
    return "complete" if all(row.status == wanted for row in rows) else "incomplete"

"""Before anything is spent on an arm, a made-up fact must come back by the path that a case takes."""

import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path

from memrepro.core.calls import Origin
from memrepro.core.dataset import History, Question, Session, Turn
from memrepro.core.errors import ServiceError
from memrepro.plan.job import Job
from memrepro.run.context import Instance, RunContext
from memrepro.run.entries import CANARY, CanaryPassed
from memrepro.run.ingest import filled
from memrepro.run.ledger import new_attempt
from memrepro.run.snapshots import delete_namespace
from memrepro.systems.catalog import requirements_of

WHEN = datetime(2023, 3, 4, 10)
BOAT, PARROT = "Quillfeather", "Marzipandora"
# A real model may not think of searching, so it is asked again, more plainly.
QUESTIONS = (
    "What did Ines name her sailing boat?",
    "Search your memory for Ines and her sailing boat. What is the boat's name?",
    "Use your search tool with the query 'boat', then say what Ines named the boat.",
)
OTHER_STORES_QUESTION = "What did Ines name her grey parrot?"


def needs_canary(job: Job, name: str) -> bool:
    arm = job.plan.arms[name]
    return job.checked and arm.memory not in ("none", "oracle") and requirements_of(arm).canary


async def check_canary(bench: RunContext, arm: str) -> None:
    settings_hash = bench.hashes[arm].answer
    if bench.ledger.latest(CanaryPassed, settings_hash):
        return
    origin = Origin(arm=arm, case=CANARY, stage="canary", attempt=new_attempt(settings_hash))
    unconfined = requirements_of(bench.job.plan.arms[arm]).unconfined
    async with AsyncExitStack() as exits:
        snapshot = await exits.enter_async_context(_store(bench, origin, "sailing boat", BOAT))
        if unconfined:
            await exits.enter_async_context(_store(bench, origin, "grey parrot", PARROT))
        instance = await exits.enter_async_context(bench.started(origin, "answer", snapshot))
        if unconfined and await _reaches(instance, origin, OTHER_STORES_QUESTION, PARROT):
            raise ServiceError(
                "a fact that was put in one store came back from another, so cases would mix",
                remedy="Keep each namespace, or each plugin's `context.folder`, apart from the others.",
            )
        for question in QUESTIONS:
            if await _reaches(instance, origin, question, BOAT):
                break
        else:
            raise ServiceError(
                "a fact that was stored, saved and opened again never reached the answering model",
                remedy="Check that the store outlasts a restart (a plugin's must be in `context.folder`), "
                "that the model can call tools, and that the extraction model follows instructions.",
            )
    bench.ledger.add(CanaryPassed(attempt=origin.attempt), settings_hash)


@asynccontextmanager
async def _store(bench: RunContext, origin: Origin, thing: str, name: str) -> AsyncIterator[Path]:
    """The snapshot of a throwaway memory that holds one fact."""
    noun = thing.split()[-1]
    turns = (
        Turn("1", "Ines", f"Big news: today I bought a {thing}, and I named the {noun} {name}."),
        Turn("2", "Tomas", f"Congratulations on the {noun}! I will remember that name."),
    )
    history = History(("Ines", "Tomas"), (Session(1, WHEN, "10:00 am on 4 March, 2023", turns),))
    snapshot = bench.snapshot(f"{origin.attempt}-{noun}")
    async with filled(bench, origin, [history], snapshot):
        pass
    try:
        yield snapshot
    finally:
        with suppress(ServiceError):  # then its snapshot stays, for `clean`
            await delete_namespace(snapshot)
            shutil.rmtree(snapshot, ignore_errors=True)


async def _reaches(instance: Instance, origin: Origin, question: str, name: str) -> bool:
    details = instance.bench.job.cases[0].items[0].question.details  # the protocol's prompts may need them
    shown, _ = await instance.shown(Question(question, WHEN, details), origin)
    return shown.contains(Turn("", "", name))

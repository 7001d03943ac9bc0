"""Before anything is spent on an arm, it must store one made-up fact and bring it back."""

from datetime import datetime

from memrepro.core.dataset import History, Question, Session, Turn
from memrepro.core.errors import ServiceError
from memrepro.core.models import Origin
from memrepro.core.plan import ArmSpec
from memrepro.run.bench import Bench
from memrepro.run.entries import CanaryPassed
from memrepro.run.ledger import new_attempt
from memrepro.scoring.recall import Haystack
from memrepro.systems.catalog import needs_of

CASE = "canary"
NAME = Turn("", "", "Quillfeather")
TURNS = (
    Turn("1", "Ines", f"Big news: today I bought a sailing boat, and I named the boat {NAME.text}."),
    Turn("2", "Tomas", "Congratulations on the boat! I will remember that name."),
)
HISTORY = History(
    ("Ines", "Tomas"), (Session(1, datetime(2023, 3, 4, 10), "10:00 am on 4 March, 2023", TURNS),)
)
# A real model may not think of searching, so it is asked again, more plainly.
QUESTIONS = (
    "What did Ines name her sailing boat?",
    "Search your memory for Ines and her sailing boat. What is the boat's name?",
    "Use your search tool with the query 'boat', then say what Ines named the boat.",
)


def needs_canary(arm: ArmSpec) -> bool:
    return arm.memory not in ("none", "oracle") and needs_of(arm).canary


async def check_canary(bench: Bench, arm: str) -> None:
    settings_hash = bench.hashes[arm].answer
    if bench.ledger.latest(CanaryPassed, settings_hash):
        return
    attempt = new_attempt(settings_hash)
    details = bench.job.cases[0].items[0].question.details  # the protocol's prompts may need them
    with bench.gateway.channel() as channel:
        trace = channel.begin(Origin(arm=arm, case=CASE, stage="canary", attempt=attempt))

        async def is_recalled() -> bool:
            async with bench.agent(arm, channel, "answer", snapshot=None) as agent:
                await agent.ingest(HISTORY)
                await agent.settle()
                for text in QUESTIONS:
                    trace.requests.clear()  # ingest showed the model the fact
                    await agent.ask(Question(text, HISTORY.sessions[0].time, details))
                    await agent.forget_question()
                    if Haystack.of_requests(trace.requests).contains(NAME):
                        return True
            return False

        if not await bench.watched(is_recalled(), channel, trace):
            remedy = (
                "Check that the model can call tools, and that the extraction model follows instructions."
            )
            raise ServiceError("a fact that was just stored never reached the answering model", remedy=remedy)
    bench.ledger.add(CanaryPassed(attempt=attempt), settings_hash)

"""The conformance suite: what any agent or memory must do before its scores mean anything.

Each check looks at what reached the answering model, so it does not depend on how well that model reads.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from memrepro.core.calls import Origin, Role
from memrepro.core.dataset import History, Question, Session, Turn
from memrepro.core.errors import ModelError, ServiceError
from memrepro.core.record import Record
from memrepro.run.context import Instance, RunContext
from memrepro.run.ledger import new_attempt
from memrepro.runtime.commands import CommandError
from memrepro.scoring.recall import Haystack
from memrepro.systems.adapter import Agent, Contents
from memrepro.systems.agents.reader import Reader
from memrepro.systems.catalog import find_memory, requirements_of

NAMES = (
    "store-and-recall",
    "session-dates",
    "top-k",
    "isolation",
    "restart",
    "snapshot",
    "forgetting",
    "no-question-leakage",
    "failed-extraction",
)
TODAY = datetime(2023, 6, 1)
FAILURE_SECONDS = 900  # some systems retry a bad reply for minutes


class ConformanceCheck(Record):
    name: str
    result: Literal["pass", "fail", "unsupported"]
    detail: str = ""


@dataclass(frozen=True)
class Fact:
    thing: str
    name: str  # a word that appears nowhere else
    year: int

    @property
    def question(self) -> str:
        return f"What did Ines name her {self.thing}?"

    def told(self, number: int) -> Session:
        news = f"Big news: today I bought a {self.thing}, and I named the {self.thing} {self.name}."
        return _session(
            number, self.year, news, f"Congratulations on the {self.thing}! I will remember that name."
        )

    def retracted(self, number: int, told_in: int) -> Session:
        return _session(number, 2022, f"Please forget what I named the {self.thing}.", "I will.", told_in)


def _session(number: int, year: int, said: str, reply: str, retracts: int | None = None) -> Session:
    turns = (Turn(f"{number}:1", "Ines", said), Turn(f"{number}:2", "Tomas", reply))
    return Session(number, datetime(year, 3, 4, 10), f"10:00 am on 4 March, {year}", turns, retracts=retracts)


def _history(*sessions: Session) -> History:
    return History(("Ines", "Tomas"), sessions)


BOAT = Fact("sailing boat", "Quillfeather", 2016)
PARROT = Fact("grey parrot", "Marzipandora", 2017)
VAN = Fact("camper van", "Rumblethorpe", 2018)
PIANO = Fact("grand piano", "Ivorybelle", 2019)
TELESCOPE = Fact("brass telescope", "Starwhistle", 2020)
ASIDE = Fact("tandem bicycle", "Zephyrine", 2021)  # said only in a question


@dataclass(frozen=True)
class SystemUnderTest:
    """One running instance of the system."""

    instance: Instance
    origin: Origin

    @property
    def agent(self) -> Agent:
        return self.instance.agent

    async def learn(self, *sessions: Session) -> Contents:
        trace = self.instance.channel.begin(self.origin, extracting=True)
        await self.instance.do(self.agent.ingest(_history(*sessions)), trace)
        return await self.instance.do(self.agent.settle(), trace)

    async def shown(self, question: str) -> tuple[Haystack, bool]:
        return await self.instance.shown(Question(question, TODAY), self.origin)

    async def recalls(self, fact: Fact) -> bool:
        return _holds((await self.shown(fact.question))[0], fact.name)


def _holds(text: Haystack, word: str) -> bool:
    return text.contains(Turn("", "", word))


class Suite:
    def __init__(self, bench: RunContext, arm: str, on_check: Callable[[ConformanceCheck], None]) -> None:
        self._bench, self._arm, self._on_check = bench, arm, on_check
        self._spec = bench.job.plan.arms[arm]
        self._needs = requirements_of(self._spec)
        self._snapshot = bench.snapshot("check")
        self._checks: dict[str, ConformanceCheck] = {}

    async def run(self) -> list[ConformanceCheck]:
        await self._try(
            self._first_life, "store-and-recall", "session-dates", "top-k", "isolation", "forgetting"
        )
        await self._try(self._second_life, "restart", "no-question-leakage")
        await self._try(self._copies, "snapshot")
        await self._try(self._failed_extraction, "failed-extraction")
        return [self._checks[name] for name in NAMES]

    async def _first_life(self) -> None:
        async with self._started() as first:
            await first.learn(BOAT.told(1), PARROT.told(2), VAN.told(3))
            seen, _ = await first.shown(BOAT.question)
            self._judge("store-and-recall", _holds(seen, BOAT.name), "a stored fact never reached the model")
            self._judge(
                "session-dates", _holds(seen, str(BOAT.year)), "the fact came without its session's date"
            )
            await self._top_k(first)
            await first.agent.save(self._snapshot)
        async with self._started() as other:
            await other.learn(PIANO.told(1), TELESCOPE.told(2))
            knew, mixed = await other.recalls(PIANO), await other.recalls(BOAT)
            self._judge("isolation", knew and not mixed, "a new store held another's fact, or not its own")
            contents = await other.learn(PIANO.retracted(3, told_in=1))
            if refusal := next((note for note in contents.notes if note.code == "unsupported"), None):
                self._note("forgetting", "unsupported", refusal.message)
                return
            forgot = knew and not await other.recalls(PIANO) and await other.recalls(TELESCOPE)
            self._judge(
                "forgetting", forgot, "the forgotten fact still reached the model, or another was lost"
            )

    async def _top_k(self, subject: SystemUnderTest) -> None:
        if not (isinstance(subject.agent, Reader) and find_memory(self._spec.memory).ranks):
            self._note("top-k", "unsupported", "it decides for itself how much to read")
            return
        question = Question("What did Ines buy and name?", TODAY)
        one, three = [len(await subject.agent.memory.search(question, k)) for k in (1, 3)]
        self._judge("top-k", one == 1 < three <= 3, f"asked for 1 and 3 results, it gave {one} and {three}")

    async def _second_life(self) -> None:
        async with AsyncExitStack() as exits:
            subject = await exits.enter_async_context(self._started(self._saved()))
            alive = await subject.recalls(BOAT)
            self._judge("restart", alive, "a stored fact was gone after a restart")
            _, erased = await subject.shown(f"I named my {ASIDE.thing} {ASIDE.name}. {BOAT.question}")
            if not (erased or self._spec.keep_questions):  # as a run does
                await exits.aclose()
                subject = await exits.enter_async_context(self._started(self._saved()))
            leaked = await subject.recalls(ASIDE)
            self._judge(
                "no-question-leakage", alive and not leaked, "a question reached a later one, or nothing did"
            )

    async def _copies(self) -> None:
        if self._needs.external and not self._needs.serial:
            self._note("snapshot", "unsupported", "its store is elsewhere, and cannot be copied")
            return
        async with self._started(self._saved(), "extract") as changed:
            await changed.learn(PIANO.told(4))
            async with self._started(self._saved()) as copy:
                apart = await copy.recalls(BOAT) and not await copy.recalls(PIANO)
        self._judge("snapshot", apart, "a copy of the snapshot lacked its facts, or saw another copy's")

    async def _failed_extraction(self) -> None:
        if "extract" not in self._needs.roles:
            self._note("failed-extraction", "unsupported", "it uses no extraction model of ours")
            return
        async with self._started(role="extract") as subject:
            subject.instance.channel.spoiled = "extract"
            try:
                contents = await asyncio.wait_for(subject.learn(BOAT.told(1)), FAILURE_SECONDS)
                harmless = _holds(Haystack(contents.texts), BOAT.name)
            except (ModelError, ServiceError):
                harmless = True
            except TimeoutError:
                harmless = False
        self._judge("failed-extraction", harmless, "the extraction model's nonsense lost a fact, unreported")

    @asynccontextmanager
    async def _started(
        self, snapshot: Path | None = None, role: Role = "answer"
    ) -> AsyncIterator[SystemUnderTest]:
        attempt = new_attempt(self._bench.hashes[self._arm].answer)
        origin = Origin(arm=self._arm, case="check", stage="canary", attempt=attempt)
        async with self._bench.started(origin, role, snapshot) as instance:
            yield SystemUnderTest(instance, origin)

    def _saved(self) -> Path:
        if not self._snapshot.exists():
            raise ServiceError("no snapshot could be made")
        return self._snapshot

    async def _try(self, work: Callable[[], Awaitable[None]], *names: str) -> None:
        try:
            await work()
        except (CommandError, ModelError, ServiceError) as error:
            self._bench.progress.alarm(str(error))
            for name in names:
                if name not in self._checks:
                    self._note(name, "fail", error.cause)

    def _judge(self, name: str, passed: bool, otherwise: str) -> None:
        self._note(name, "pass" if passed else "fail", "" if passed else otherwise)

    def _note(self, name: str, result: Literal["pass", "fail", "unsupported"], detail: str) -> None:
        self._checks[name] = ConformanceCheck(name=name, result=result, detail=detail)
        self._on_check(self._checks[name])

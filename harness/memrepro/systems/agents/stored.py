"""No agent at all: the history is imported into a memory, and each reply is the one that the data stores."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from memrepro.benchmarks.loaders.vaka import STORED_ANSWER
from memrepro.core.dataset import Question
from memrepro.core.errors import InputError
from memrepro.systems.adapter import AgentAdapter, Answer, SystemContext
from memrepro.systems.agents.reader import Reader
from memrepro.systems.catalog import find_memory


@asynccontextmanager
async def start(setting: SystemContext) -> AsyncIterator["Stored"]:
    name = "none" if setting.snapshot else setting.arm.memory  # once filled, the memory is not consulted
    async with find_memory(name).start(replace(setting, snapshot=None)) as memory:
        yield Stored(setting, memory)


class Stored(Reader):
    async def ask(self, question: Question) -> Answer:
        if STORED_ANSWER not in question.details:
            raise InputError("this benchmark stores no answers", remedy='Use agent = "reader".')
        return Answer(question.details[STORED_ANSWER])


AGENT = AgentAdapter(
    start, lambda arm: replace(find_memory(arm.memory).needs, canary=False), tracks=["single-turn"]
)

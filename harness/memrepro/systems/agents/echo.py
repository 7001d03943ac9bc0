"""A control that replies with its prompt. A test that it passes gives its own answer away."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from memrepro.core.dataset import History, Question
from memrepro.systems.adapter import AgentAdapter, Answer, Contents, Requirements, SystemContext


class Echo:
    def __init__(self, setting: SystemContext) -> None:
        self._prompts = setting.prompts

    async def ingest(self, history: History) -> None:
        """It has no memory."""

    async def settle(self) -> Contents:
        return Contents([])

    async def probe(self, session: int, text: str) -> Sequence[str]:
        return []

    async def save(self, snapshot: Path) -> None:
        snapshot.mkdir(parents=True)

    async def ask(self, question: Question) -> Answer:
        return Answer(f"{self._prompts.render('instructions')}\n{self._prompts.about(question)}")

    async def forget_question(self) -> bool:
        return True


AGENT = AgentAdapter(lambda setting: nullcontext(Echo(setting)), lambda _: Requirements(), memories=("none",))

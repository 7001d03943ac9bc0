"""What the one judge is asked, and how its replies are read. Each module exports `async grade(hearing)`.

A module's `FIELDS` names the placeholders that its prompts may use beside {question}, {gold} and {answer}.
Its `PROMPTS` names the `grading.prompts` that it needs. One called `*label` reads a single JSON verdict.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from memrepro.core.dataset import Gold
from memrepro.core.modules import named_module
from memrepro.core.protocol import Protocol

if TYPE_CHECKING:
    from memrepro.benchmarks.templates import Templates

Messages = list[dict[str, str]]


@dataclass(frozen=True)
class Grade:
    score: float | None  # None leaves the row unjudged
    scores: Mapping[str, float] = field(default_factory=dict)  # other figures, such as upstream_accuracy


@dataclass(frozen=True)
class Hearing:
    question: str
    gold: Gold
    answer: str
    protocol: Protocol
    templates: "Templates"
    send: Callable[[Messages], Awaitable[str]]

    async def ask(self, prompt: str = "judge", /, **fields: str) -> str:
        """One call to the judge. The gold's details, and then `fields`, fill the other placeholders."""
        given = {"question": self.question, "gold": self.gold.answer, "answer": self.answer}
        values = {**self.gold.details, **given, **fields}
        own = f"{prompt}_system"
        system = self.templates.render(own if own in self.templates.by_name else "judge_system", **values)
        user = {"role": "user", "content": self.templates.render(prompt, **values)}
        return await self.send([{"role": "system", "content": system}, user] if system else [user])


def find_grader(method: str) -> Callable[[Hearing], Awaitable[Grade]]:
    grade: Callable[[Hearing], Awaitable[Grade]] = named_module(__name__, "grader", method).grade
    return grade

"""A protocol: how questions are asked and graded, as data."""

from typing import Literal

from pydantic import Field, JsonValue

from memrepro.core.record import Name, Record, Sha256, optional

EVERY_CATEGORY = "*"


class UpstreamPrompt(Record):
    """Somebody else's prompt: read from their pinned source file when needed, and never shipped."""

    url: str
    sha256: Sha256
    symbol: str
    fields: dict[str, str] = {}  # their placeholder -> ours


Prompt = str | UpstreamPrompt


class Prompts(Record):
    ingest: Prompt  # an agent's instructions while it is shown a transcript
    instructions: Prompt  # an agent's instructions while it answers
    question: Prompt  # {question}, {date}
    reader: Prompt  # a single-turn reader's whole message: {context}, {question}, {date}
    judge_system: Prompt
    judge: Prompt  # {question}, {gold}, {answer}


class Reading(Record):
    """How a single-turn reader asks."""

    request: dict[str, JsonValue] = {"temperature": 0}


class Grading(Record):
    """What the judge is asked, where that is more than one JSON verdict."""

    method: Name = "label"  # a module of scoring/graders
    prompts: dict[Name, Prompt] = {}  # beside `judge` and `judge_system`
    request: dict[str, JsonValue] = {"temperature": 0}


class Protocol(Record):
    """The same for every arm."""

    version: Literal[1] = 1
    id: Name
    description: str = ""
    benchmark: str
    categories: list[str]  # the questions that count
    prompts: Prompts
    verdict_key: str = "label"
    reading: Reading = optional(Reading())
    grading: Grading = optional(Grading())
    metrics: list[Name] = optional(["locomo_f1"])  # modules of scoring/metrics
    macro: bool = optional(False)  # also report the mean of the categories' accuracies
    judged: bool = optional(True)  # false where the metrics are the whole score
    # The built-in protocol that stands in for downloaded prompts. It is no part of this one's identity.
    alternative: str = Field(default="", exclude=True)

    def counts(self, category: str) -> bool:
        return EVERY_CATEGORY in self.categories or category in self.categories

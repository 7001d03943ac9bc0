"""A protocol: how questions are asked and graded, as data."""

import re
from typing import Any, Literal

from pydantic import Field, JsonValue, PositiveInt, field_validator, model_validator

from memrepro.core.digests import digest
from memrepro.core.record import Name, Record, Sha256, optional

EVERY_CATEGORY = "*"
DEFAULT_LAYOUT = "sessions"


class UpstreamPrompt(Record):
    """Somebody else's prompt: read from their pinned source file when needed, and never shipped."""

    url: str
    sha256: Sha256
    symbol: str
    fields: dict[str, str] = {}  # their placeholder -> ours, our own text, or @ and another symbol
    format: bool = optional(False)  # they call str.format on it
    within: str = optional("{upstream}")  # our text around theirs
    # Of the extracted template. It follows from the rest, so it is a check and no part of an identity.
    template_sha256: Sha256 | None = Field(default=None, exclude=True)


Prompt = str | UpstreamPrompt


class Prompts(Record):
    ingest: Prompt  # an agent's instructions while it is shown a transcript
    instructions: Prompt  # an agent's instructions while it answers
    question: Prompt  # {question}, {date}
    reader: Prompt  # a single-turn reader's whole message: {context}, {question}, {date}
    judge_system: Prompt
    judge: Prompt  # {question}, {gold}, {answer}


class Task(Record):
    """What differs for one kind of question."""

    question: Prompt | None = optional(None)  # its wording, for readers and agents alike
    reader: Prompt | None = optional(None)
    request: dict[str, JsonValue] = optional({})


class Reading(Record):
    """How a single-turn reader asks."""

    request: dict[str, JsonValue] = {"temperature": 0}
    role: Literal["user", "system"] = optional("user")  # of the message that holds the reader's prompt
    layout: Name = optional(DEFAULT_LAYOUT)  # one of systems/formatters.py
    by_date: bool = optional(False)  # hits are shown oldest first
    overflow: Literal["cut", "skip", "keep-earliest", "keep-latest"] = optional("cut")
    candidates: int = optional(50, gt=0)  # the fewest that a search is asked for before a rerank
    strip: list[str] = optional([])  # patterns removed from the reply in turn, but for their groups
    prompts: dict[Name, Prompt] = optional({})  # system, context, empty, and the layout's own
    tasks: dict[str, Task] = optional({})  # by the question's task, or else its category

    @field_validator("strip")
    @classmethod
    def _compile(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"not a regular expression ({error})") from None
        return patterns


class Grading(Record):
    """What the judge is asked, where that is more than one JSON verdict."""

    method: Name = "label"  # a module of scoring/graders
    prompts: dict[Name, Prompt] = {}  # beside `judge` and `judge_system`
    request: dict[str, JsonValue] = {"temperature": 0}


class Retrieval(Record):
    """What makes a protocol one of the retrieval track, where a search is scored as a ranking."""

    depth: int = Field(default=300, gt=0)  # the hits asked for, unless an arm's top_k is more
    budgets: list[PositiveInt] = [500, 1000, 2000, 4000, 8000]  # of context tokens
    trust_sources: bool = False  # a hit holds the turns that it names, whatever its text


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
    answered: bool = optional(True)  # false where no model reads the hits, so the search is the whole score
    judged: bool = optional(True)  # false where the metrics are the whole score
    caveat: str = optional("")  # shown beside every score
    retrieval: Retrieval | None = optional(None)
    # The built-in protocol that stands in for downloaded prompts. It is no part of this one's identity.
    alternative: str = Field(default="", exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _inherit_readers(cls, table: Any) -> Any:
        """A task's upstream reader that names no file states only how it differs from the main one."""
        match table:
            case {"prompts": {"reader": dict(main)}, "reading": {"tasks": dict(tasks)}}:
                inherited = {name: _with_reader(task, main) for name, task in tasks.items()}
                return {**table, "reading": {**table["reading"], "tasks": inherited}}
        return table

    @property
    def sha256(self) -> str:
        return digest(self.model_dump(exclude={"description"}))

    @property
    def is_choice(self) -> bool:
        """Its verdicts come from a metric, and no judge."""
        return "choice" in self.metrics and not self.judged

    def counts(self, category: str) -> bool:
        return EVERY_CATEGORY in self.categories or category in self.categories


def _with_reader(task: Any, main: dict[str, Any]) -> Any:
    match task:
        case {"reader": dict(own)} if "url" not in own:
            reader = {**main, "template_sha256": None, **own}
            if isinstance(main.get("fields"), dict) and isinstance(own.get("fields"), dict):
                reader["fields"] = main["fields"] | own["fields"]
            return {**task, "reader": reader}
    return task

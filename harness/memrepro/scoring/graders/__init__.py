"""What the one judge is asked, and how its replies are read. Each module exports `async grade(hearing)`.

A module's `FIELDS` names the placeholders that its prompts may use beside {question}, {gold} and {answer}.
Its `PROMPTS` names the `grading.prompts` that it needs. One called `*label` asks for a single JSON verdict,
and also exports `read(reply, key)`, with which an audit reads the stored replies again.

One that sets `HAS_QUIRKS` copies faults of an upstream scorer. Named as `MODULE.strict`, it keeps them for
`upstream_accuracy` alone.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType

from memrepro.core.dataset import Gold
from memrepro.core.errors import unknown_name
from memrepro.core.modules import module_names, named_module
from memrepro.core.protocol import Protocol
from memrepro.protocols.templates import Templates
from memrepro.scoring.judge import judge_fields, judge_messages

Messages = list[dict[str, str]]
_STRICT = ".strict"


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
    templates: Templates
    send: Callable[[Messages], Awaitable[str]]

    @property
    def strict(self) -> bool:
        return self.protocol.grading.method.endswith(_STRICT)

    async def ask(self, prompt: str = "judge", /, **fields: str) -> str:
        """One call to the judge. The gold's details, and then `fields`, fill the other placeholders."""
        values = judge_fields(self.question, self.gold, self.answer) | fields
        return await self.send(judge_messages(self.templates, values, prompt))


Grader = Callable[[Hearing], Awaitable[Grade]]


def with_grader_named(protocol: Protocol, version: int) -> Protocol:
    """`version` is that of the ledger or export that holds it. Version 1 left one grader unnamed."""
    if (version, protocol.id, protocol.grading.method) != (1, "locomo-openviking-hermes", "label"):
        return protocol
    return protocol.model_copy(
        update={"grading": protocol.grading.model_copy(update={"method": "hermes_label"})}
    )


def grader_module(protocol: Protocol) -> ModuleType:
    method = protocol.grading.method
    module = named_module(__name__, "grader", name := method.removesuffix(_STRICT))
    if name != method and not getattr(module, "HAS_QUIRKS", False):
        raise unknown_name("grader", method, [name])
    return module


def grader_source(protocol: Protocol) -> str:
    return grader_module(protocol).__name__


def find_grader(protocol: Protocol) -> Grader:
    grade: Grader = grader_module(protocol).grade
    return grade


def label_graders() -> list[str]:
    return [name for name in module_names(__name__) if name.endswith("label")]


def reread(grader: str, reply: str, key: str) -> float | None:
    """The score that one of `label_graders` gives a stored reply."""
    grade: Grade = named_module(__name__, "grader", grader).read(reply, key)
    return grade.score

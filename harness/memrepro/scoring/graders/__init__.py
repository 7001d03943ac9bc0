"""Graders: what the judge is asked about an answer, and the score that its replies give.

A grader is a function with `@grader` in any module here, and a protocol names it in `grading.method`.
An edit to a module, or to what it imports, has its graders' answers judged again.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module

from memrepro.core.dataset import Gold
from memrepro.core.errors import unknown_name
from memrepro.core.modules import module_names
from memrepro.core.protocol import Protocol
from memrepro.protocols.templates import Templates
from memrepro.scoring.judge import Messages, judge_fields, judge_messages

_STRICT = ".strict"


@dataclass(frozen=True)
class GraderInput:
    question: str
    gold: Gold
    answer: str
    protocol: Protocol
    templates: Templates
    send: Callable[[Messages], Awaitable[str]]

    @property
    def strict(self) -> bool:
        """Whether a grader's quirks are to be kept for `upstream_accuracy` alone."""
        return self.protocol.grading.method.endswith(_STRICT)

    async def ask(self, prompt: str = "judge", /, **fields: str) -> str:
        """One call to the judge. The gold's details, and then `fields`, fill the other placeholders."""
        values = judge_fields(self.question, self.gold, self.answer) | fields
        return await self.send(judge_messages(self.templates, values, prompt))


@dataclass(frozen=True)
class Grade:
    score: float | None  # None leaves the row unjudged
    scores: Mapping[str, float] = field(default_factory=dict)  # other figures, such as upstream_accuracy


GradeFunction = Callable[[GraderInput], Awaitable[Grade]]
LabelReader = Callable[[str, str], Grade]  # of a reply and the protocol's `verdict_key`


@dataclass(frozen=True)
class Grader:
    grade: GradeFunction
    fields: tuple[str, ...]  # the placeholders that its prompts may use beside {question}, {gold}, {answer}
    prompts: tuple[str, ...]  # the `grading.prompts` that it needs
    quirks: bool  # it copies faults of an upstream scorer, so it may also be named as NAME.strict
    read_label: LabelReader | None  # if it asks for a single JSON verdict: an audit reads replies with it


_GRADERS: dict[str, Grader] = {}


def grader(
    name: str,
    *,
    fields: tuple[str, ...] = (),
    prompts: tuple[str, ...] = (),
    quirks: bool = False,
    read_label: LabelReader | None = None,
) -> Callable[[GradeFunction], GradeFunction]:
    def register(grade: GradeFunction) -> GradeFunction:
        assert name not in _GRADERS, f"two graders are named {name}"
        _GRADERS[name] = Grader(grade, fields, prompts, quirks, read_label)
        return grade

    return register


def find_grader(protocol: Protocol) -> Grader:
    method = protocol.grading.method
    name = method.removesuffix(_STRICT)
    if name not in _graders():
        raise unknown_name("grader", name, sorted(_graders()))
    if name != method and not _graders()[name].quirks:
        raise unknown_name("grader", method, [name])
    return _graders()[name]


def grader_source(protocol: Protocol) -> str:
    return find_grader(protocol).grade.__module__


def label_readers() -> dict[str, LabelReader]:
    return {name: each.read_label for name, each in _graders().items() if each.read_label}


@cache
def _graders() -> dict[str, Grader]:
    for module in module_names(__name__):  # not by import statements, which a stage's identity would follow
        import_module(f"{__name__}.{module}")
    return _GRADERS

"""Prompts as texts and slots, so that no value is searched for placeholders, and questions worded so."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

from memrepro.core.dataset import Item, Question
from memrepro.core.digests import digest
from memrepro.core.errors import InputError
from memrepro.core.protocol import Protocol

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")


@dataclass(frozen=True)
class Slot:
    """Where a value goes in a template."""

    name: str


Template = list[str | Slot]


@dataclass(frozen=True)
class Templates:
    by_name: Mapping[str, Template]

    def render(self, name: str, /, **fields: str) -> str:
        return self.fill(name, {"date": "", **fields})

    def about(self, question: Question, name: str = "question", /, **more: str) -> str:
        """Render a prompt with all that a system may know of a question."""
        known = {"question": question.text, "date": f"{question.asked_on:%Y-%m-%d}"}
        return self.fill(name, {**question.details, **known, **more})

    def fill(self, name: str, fields: Mapping[str, str]) -> str:
        try:
            return "".join(
                fields[part.name] if isinstance(part, Slot) else part for part in self.by_name[name]
            )
        except KeyError as error:
            raise InputError(
                f"the prompt {name} uses {{{error.args[0]}}}, which this question has no value for",
                remedy="Correct the protocol, or give the benchmark's own data with --data.",
            ) from None


def parse_template(text: str) -> Template:
    """`{name}` is a slot. Every other brace is text."""
    return [Slot(piece) if n % 2 else piece for n, piece in enumerate(_PLACEHOLDER.split(text))]


def slots(template: Iterable[str | Slot]) -> set[str]:
    return {part.name for part in template if isinstance(part, Slot)}


def template_digest(template: Template) -> str:
    """The same however the texts between the slots are split up."""
    runs = groupby(filter(None, template), key=lambda part: isinstance(part, str))
    return digest(["".join(map(str, parts)) if is_text else list(parts) for is_text, parts in runs])


BARE_QUESTION = "bare_question"  # the detail that keeps its own words, for a search
CHOICES = ("choice_a", "choice_b")  # the only details of a gold that a task may show


def task_prompt(task: str, kind: str) -> str:
    return f"{task}.{kind}"


def render_question(item: Item, protocol: Protocol, prompts: Templates) -> Question:
    """A system learns a question's category only where the protocol asks that category differently."""
    question = item.question
    task = question.details.get("task", item.gold.category)
    if task not in protocol.reading.tasks:
        return question
    question = replace(question, details={**question.details, "task": task})
    if (wording := task_prompt(task, "question")) not in prompts.by_name:
        return question
    shown = slots(prompts.by_name[wording]).intersection(CHOICES, item.gold.details)
    details = {
        **question.details,
        BARE_QUESTION: question.text,
        **{key: item.gold.details[key] for key in shown},
    }
    question = replace(question, details=details)
    return replace(question, text=prompts.about(question, wording))


def answer_in(reply: str, question: Question, protocol: Protocol) -> str:
    """What a reader's reply gives as its answer to a question that `render_question` worded."""
    for pattern in protocol.reading.strip:
        reply = re.sub(pattern, lambda match: "".join(match.groups("")), reply, flags=re.DOTALL)
    return chosen(reply.strip(), question)


def chosen(reply: str, question: Question) -> str:
    """As LoCoMo's script reads it: any reply of one or three characters that is not a or (a) picks b."""
    first, second = (question.details.get(key) for key in CHOICES)
    if first is None or second is None or len(reply) not in (1, 3):
        return reply
    return first if reply.lower() in ("a", "(a)") else second

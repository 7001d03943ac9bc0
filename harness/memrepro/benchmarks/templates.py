"""A prompt as texts and slots, so that no value is ever searched for placeholders."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby

from memrepro.core.dataset import Question
from memrepro.core.digests import digest
from memrepro.core.errors import InputError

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

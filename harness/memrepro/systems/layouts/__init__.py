"""How a reader's hits are written into its prompt. Each module exports `lay_out(page)`.

It gives the value of {context}, and of any other placeholder that the module's `FIELDS` names.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memrepro.core.dataset import Hit, Question
from memrepro.core.modules import named_module
from memrepro.protocols.templates import Templates


@dataclass(frozen=True)
class Page:
    hits: Sequence[Hit]
    ranked: bool  # they are a search's results, and not a whole history
    question: Question
    prompts: Templates


def find_layout(name: str) -> Callable[[Page], dict[str, str]]:
    lay_out: Callable[[Page], dict[str, str]] = named_module(__name__, "layout", name).lay_out
    return lay_out

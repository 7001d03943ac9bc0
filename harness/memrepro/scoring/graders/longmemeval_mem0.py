"""mem0's judge for LongMemEval: one prompt for every type, and a yes or a no after its reasoning."""

import re

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.graders.longmemeval import graded
from memrepro.scoring.replies import last_yes_or_no

_END_OF_REASONING = re.compile(r"</(?:judge_)?thinking>", re.IGNORECASE)


async def grade(hearing: Hearing) -> Grade:
    correct = verdict(await hearing.ask())
    return graded(correct, correct, hearing)


def verdict(reply: str) -> bool | None:
    """A line of its own wins over a word in a sentence."""
    conclusion = _END_OF_REASONING.split(reply)[-1].lower()
    alone = [line for line in conclusion.splitlines() if line.strip() in ("yes", "no")]
    stated = last_yes_or_no(alone[-1] if alone else conclusion)
    return True if stated is None and reply.strip().lower().startswith("yes") else stated

"""The judge of OpenViking's RAG benchmark: 0 to 4 points, reported as a fraction."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.squad import accepted, both_refuse

FULL = 4
_FALLBACKS = (re.compile(r'"score"\s*:\s*([0-4])'), re.compile(r"\b([0-4])\b"))


async def grade(hearing: Hearing) -> Grade:
    return await on_scale(hearing, lambda points: min(max(points, 0), FULL) / FULL)


async def on_scale(hearing: Hearing, fraction: Callable[[int], float]) -> Grade:
    if both_refuse(hearing.answer, hearing.gold):  # upstream asks the judge, and overrules it
        return Grade(1.0, {"upstream_accuracy": 1.0})
    points = read_points(await hearing.ask(gold=" | ".join(accepted(hearing.gold))))
    score = None if points is None else fraction(points)
    return Grade(score, {"upstream_accuracy": score or 0.0})


def read_points(reply: str) -> int | None:
    """As upstream reads it: JSON, else a score field, else any lone digit. None where it defaults to 0."""
    with suppress(ValueError, TypeError, OverflowError, RecursionError):
        if isinstance(found := json.loads(reply), dict):
            return int(found["score"]) if "score" in found else None
    return next((int(match[1]) for pattern in _FALLBACKS if (match := pattern.search(reply))), None)

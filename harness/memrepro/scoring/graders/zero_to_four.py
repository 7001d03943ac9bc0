"""The judge of OpenViking's RAG benchmark: 0 to 4 points, reported as a fraction."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.replies import after_thinking, stated_number
from memrepro.scoring.squad import accepted, both_refuse

FULL = 4
HAS_QUIRKS = True
_FALLBACKS = (re.compile(r'"score"\s*:\s*([0-4])'), re.compile(r"\b([0-4])\b"))


async def grade(hearing: Hearing) -> Grade:
    return await on_scale(hearing, lambda points: min(max(points, 0), FULL) / FULL)


async def on_scale(hearing: Hearing, fraction: Callable[[int], float]) -> Grade:
    overruled = both_refuse(hearing.answer, hearing.gold)  # upstream asks the judge, and then overrules it
    if overruled and not hearing.strict:
        return Grade(1.0, {"upstream_accuracy": 1.0})
    reply = await hearing.ask(gold=" | ".join(accepted(hearing.gold)))
    points = FULL if overruled else read_points(reply)
    scores = {"upstream_accuracy": 0.0 if points is None else fraction(points)}
    if hearing.strict:
        points = _stated_points(reply)
    return Grade(None if points is None else fraction(points), scores)


def _stated_points(reply: str) -> int | None:
    """A score field, or a reply that is one number. Either must be on the scale."""
    bare = after_thinking(reply)
    stated = int(bare) if re.fullmatch("[0-9]", bare) else stated_number(reply, "score")
    return int(stated) if stated is not None and stated in range(FULL + 1) else None


def read_points(reply: str) -> int | None:
    """As upstream reads it: JSON, else a score field, else any lone digit. None where it defaults to 0."""
    with suppress(ValueError, TypeError, OverflowError, RecursionError):
        if isinstance(found := json.loads(reply), dict):
            return int(found["score"]) if "score" in found else None
    return next((int(match[1]) for pattern in _FALLBACKS if (match := pattern.search(reply))), None)

"""OpenViking's RAG judge on LoCoMo, where anything short of 4 points is 0."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.graders.zero_to_four import FULL, on_scale

HAS_QUIRKS = True


async def grade(hearing: Hearing) -> Grade:
    return await on_scale(hearing, lambda points: float(points == FULL))

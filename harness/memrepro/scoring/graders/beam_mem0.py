"""mem0's score for BEAM: every ability by its rubric, half points kept, and a pass at one half."""

from statistics import fmean

from memrepro.scoring.graders import Grade, Hearing, beam

FIELDS = beam.FIELDS
HAS_QUIRKS = True


async def grade(hearing: Hearing) -> Grade:
    marks = await beam.rubric_marks(hearing)
    score = fmean(_nearest_half(mark or 0.0) for mark in marks)
    scores = {"upstream_accuracy": score, "pass_rate": float(score >= 0.5)}
    unread = any(mark is None or (hearing.strict and mark > 1) for mark in marks)
    return Grade(None if unread else score, scores)


def _nearest_half(mark: float) -> float:
    return 1.0 if mark >= 0.75 else 0.5 if mark >= 0.25 else 0.0

"""Precision and recall of a summary's atomic facts against a list of events. The score is their F1."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.upstream_verdicts import outermost_object

FIELDS = ("events",)
PROMPTS = ("precision",)


async def grade(hearing: Hearing) -> Grade:
    events = hearing.gold.rubric or (hearing.gold.answer,)
    numbered = "\n".join(f"{number}. {event}" for number, event in enumerate(events, 1))
    recall = _recall(await hearing.ask("judge", events=numbered), len(events))
    if recall is None:
        return Grade(None)
    precision = _precision(await hearing.ask("precision", events=numbered))
    if precision is None:
        return Grade(None)
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return Grade(f1, {"fact_precision": precision, "fact_recall": recall})


def _recall(reply: str, events: int) -> float | None:
    match outermost_object(reply):
        case {"reported": list(numbers)} if all(type(n) is int and 1 <= n <= events for n in numbers):
            return len(set(numbers)) / events
    return None


def _precision(reply: str) -> float | None:
    match outermost_object(reply):
        case {"supported": list(supported), "unsupported": list(unsupported)}:
            return len(supported) / (len(supported) + len(unsupported)) if supported else 0.0
    return None

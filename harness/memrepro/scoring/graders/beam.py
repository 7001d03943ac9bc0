"""BEAM's official score: a judge's mark for each rubric item, or the rank correlation of listed events."""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.replies import stated_number, yes_anywhere

FIELDS = ("criterion", "event", "line")
PROMPTS = ("same_event",)
_UNSET = dict.fromkeys(FIELDS, "")


async def grade(hearing: Hearing) -> Grade:
    marks = await rubric_marks(hearing)
    known = [mark for mark in marks if mark is not None and mark <= 1]
    if len(known) < len(marks):
        return Grade(None)
    if hearing.gold.category == "event-ordering":
        listed, clear = await _align(hearing)
        score = order_score(hearing.gold.rubric, listed)
    else:
        score, clear = fmean(map(int, known)), True  # the official scorer turns 0.5 into 0
    return Grade(score if clear else None, {"upstream_accuracy": score, "rubric_with_halves": fmean(known)})


async def rubric_marks(hearing: Hearing) -> list[float | None]:
    replies = [await hearing.ask(**_UNSET | {"criterion": item}) for item in hearing.gold.rubric]
    return [stated_number(reply, "score") for reply in replies]


async def _align(hearing: Hearing) -> tuple[list[str], bool]:
    """Each line of the answer, or the first free event that it means; and whether the judge was clear."""
    unclaimed, listed = list(hearing.gold.rubric), []
    same: dict[tuple[str, str], bool | None] = {}
    for line in hearing.answer.split("\n"):
        listed.append(line)
        for event in unclaimed:
            if (event, line) not in same:
                reply = await hearing.ask("same_event", **_UNSET | {"event": event, "line": line})
                same[event, line] = yes_anywhere(reply)
            if same[event, line]:
                listed[-1] = event
                unclaimed.remove(event)
                break
    # A blank line may well puzzle the judge.
    return listed, all(reply is not None for (_, line), reply in same.items() if line.strip())


def order_score(events: Sequence[str], listed: Sequence[str]) -> float:
    """Kendall's tau-b, moved to 0..1. Whatever a list lacks is tied at its end."""
    everything = list(dict.fromkeys([*events, *listed]))
    signs = []
    for sequence in (events, listed):
        rank = dict.fromkeys(everything, len(everything)) | {name: n for n, name in enumerate(sequence)}
        signs.append([(rank[a] > rank[b]) - (rank[a] < rank[b]) for a, b in combinations(everything, 2)])
    untied = math.prod(sum(map(abs, each)) for each in signs)
    if not untied:  # undefined, and NaN in the official scorer
        return float(set(events) == set(listed))
    return (sum(a * b for a, b in zip(*signs, strict=True)) / math.sqrt(untied) + 1) / 2

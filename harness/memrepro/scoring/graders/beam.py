"""BEAM's official score: a judge's mark for each rubric item, or the rank correlation of listed events."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import fmean

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.replies import clear_yes_or_no, stated_number, yes_anywhere

FIELDS = ("criterion", "event", "line")
PROMPTS = ("same_event",)
HAS_QUIRKS = True
_UNSET = dict.fromkeys(FIELDS, "")


async def grade(hearing: Hearing) -> Grade:
    marks = await rubric_marks(hearing)
    known = [mark for mark in marks if mark is not None and mark <= 1]
    if len(known) < len(marks):
        return Grade(None)
    score: float | None
    if hearing.gold.category == "event-ordering":
        score, official = await _ordering(hearing)
    else:
        official = fmean(map(int, known))  # the official scorer turns 0.5 into 0
        score = fmean(known) if hearing.strict else official
    return Grade(score, {"upstream_accuracy": official, "rubric_with_halves": fmean(known)})


async def rubric_marks(hearing: Hearing) -> list[float | None]:
    replies = [await hearing.ask(**_UNSET | {"criterion": item}) for item in hearing.gold.rubric]
    return [stated_number(reply, "score") for reply in replies]


async def _ordering(hearing: Hearing) -> tuple[float | None, float]:
    """The score, unless the judge was unclear, and the official one."""
    replies: dict[tuple[str, str], str] = {}

    async def aligned(lines: Sequence[str], read: Callable[[str], bool | None]) -> tuple[float, bool]:
        """Each line stands for the first free event that it means, or else for itself."""
        unclaimed, listed, clear = list(hearing.gold.rubric), [], True
        for line in lines:
            listed.append(line)
            for event in unclaimed:
                if (event, line) not in replies:
                    fields = _UNSET | {"event": event, "line": line}
                    replies[event, line] = await hearing.ask("same_event", **fields)
                same = read(replies[event, line])
                clear &= same is not None or not line.strip()  # a blank line may well puzzle the judge
                if same:
                    listed[-1] = event
                    unclaimed.remove(event)
                    break
        return order_score(hearing.gold.rubric, listed), clear

    lines = hearing.answer.split("\n")
    official, clear = await aligned(lines, yes_anywhere)
    score = official
    if hearing.strict:
        score, clear = await aligned([line for line in lines if line.strip()] or [""], clear_yes_or_no)
    return score if clear else None, official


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

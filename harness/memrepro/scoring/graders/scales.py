"""Graders that give partial credit: points on a scale, a rubric's items, or a summary's facts."""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import combinations
from statistics import fmean

from memrepro.scoring.graders import Grade, GraderInput, grader
from memrepro.scoring.judge import clear_yes_or_no, outermost_object, stated_number, yes_anywhere
from memrepro.scoring.replies import accepted, after_thinking, both_refuse

_MOST_POINTS = 4
_POINTS_FALLBACKS = (re.compile(r'"score"\s*:\s*([0-4])'), re.compile(r"\b([0-4])\b"))
_BEAM_FIELDS = ("criterion", "event", "line")
_UNSET = dict.fromkeys(_BEAM_FIELDS, "")


@grader("zero_to_four", quirks=True)
async def zero_to_four(given: GraderInput) -> Grade:
    """The judge of OpenViking's RAG benchmark: 0 to 4 points, reported as a fraction."""
    return await _on_scale(given, lambda points: min(max(points, 0), _MOST_POINTS) / _MOST_POINTS)


@grader("zero_or_four", quirks=True)
async def zero_or_four(given: GraderInput) -> Grade:
    """The same judge on LoCoMo, where anything short of 4 points is 0."""
    return await _on_scale(given, lambda points: float(points == _MOST_POINTS))


@grader("beam", fields=_BEAM_FIELDS, prompts=("same_event",), quirks=True)
async def beam(given: GraderInput) -> Grade:
    """BEAM's official score: the mean over a rubric's items, or the rank correlation of listed events."""
    items = await _rubric_scores(given)
    known = [item for item in items if item is not None and item <= 1]
    if len(known) < len(items):
        return Grade(None)
    score: float | None
    if given.gold.category == "event-ordering":
        score, official = await _ordering(given)
    else:
        official = fmean(map(int, known))  # the official scorer turns 0.5 into 0
        score = fmean(known) if given.strict else official
    return Grade(score, {"upstream_accuracy": official, "rubric_with_halves": fmean(known)})


@grader("beam_mem0", fields=_BEAM_FIELDS, quirks=True)
async def beam_mem0(given: GraderInput) -> Grade:
    """mem0's score for BEAM: every ability by its rubric, half points kept, and a pass at one half."""
    items = await _rubric_scores(given)
    score = fmean(_nearest_half(item or 0.0) for item in items)
    unread = any(item is None or (given.strict and item > 1) for item in items)
    return Grade(None if unread else score, {"upstream_accuracy": score, "pass_rate": float(score >= 0.5)})


@grader("event_facts", fields=("events",), prompts=("precision",))
async def event_facts(given: GraderInput) -> Grade:
    """The F1 of a summary's atomic facts against a list of events."""
    events = given.gold.rubric or (given.gold.answer,)
    match outermost_object(await given.ask(events=numbered(events))):
        case {"reported": list(numbers)} if all(type(n) is int and 1 <= n <= len(events) for n in numbers):
            recall = len(set(numbers)) / len(events)
        case _:
            return Grade(None)
    match outermost_object(await given.ask("precision", events=numbered(events))):
        case {"supported": list(supported), "unsupported": list(unsupported)}:
            precision = len(supported) / (len(supported) + len(unsupported)) if supported else 0.0
        case _:
            return Grade(None)
    return Grade(f_score(precision, recall), {"fact_precision": precision, "fact_recall": recall})


def numbered(lines: Iterable[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def f_score(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def read_points(reply: str) -> int | None:
    """As upstream reads it: JSON, else a score field, else any lone digit. None where it defaults to 0."""
    with suppress(ValueError, TypeError, OverflowError, RecursionError):
        if isinstance(found := json.loads(reply), dict):
            return int(found["score"]) if "score" in found else None
    return next((int(match[1]) for pattern in _POINTS_FALLBACKS if (match := pattern.search(reply))), None)


def order_score(events: Sequence[str], listed: Sequence[str]) -> float:
    """Kendall's tau-b, moved to 0..1. Whatever a list lacks is tied at its end.

    SciPy's gives a perfect order of 8 or 12 events 0.9999999999999999, which is not the verdict CORRECT.
    """
    everything = list(dict.fromkeys([*events, *listed]))
    signs = []
    for sequence in (events, listed):
        rank = dict.fromkeys(everything, len(everything)) | {name: n for n, name in enumerate(sequence)}
        signs.append([(rank[a] > rank[b]) - (rank[a] < rank[b]) for a, b in combinations(everything, 2)])
    untied = math.prod(sum(map(abs, each)) for each in signs)
    if not untied:  # undefined, and NaN in the official scorer
        return float(set(events) == set(listed))
    return (sum(a * b for a, b in zip(*signs, strict=True)) / math.sqrt(untied) + 1) / 2


async def _on_scale(given: GraderInput, fraction: Callable[[int], float]) -> Grade:
    overruled = both_refuse(given.answer, given.gold)  # upstream asks the judge, and then overrules it
    if overruled and not given.strict:
        return Grade(1.0, {"upstream_accuracy": 1.0})
    reply = await given.ask(gold=" | ".join(accepted(given.gold)))
    points = _MOST_POINTS if overruled else read_points(reply)
    scores = {"upstream_accuracy": 0.0 if points is None else fraction(points)}
    if given.strict:
        points = _stated_points(reply)
    return Grade(None if points is None else fraction(points), scores)


def _stated_points(reply: str) -> int | None:
    """A score field, or a reply that is one number. Either must be on the scale."""
    bare = after_thinking(reply)
    stated = int(bare) if re.fullmatch("[0-9]", bare) else stated_number(reply, "score")
    return int(stated) if stated is not None and stated in range(_MOST_POINTS + 1) else None


async def _rubric_scores(given: GraderInput) -> list[float | None]:
    replies = [await given.ask(**_UNSET | {"criterion": item}) for item in given.gold.rubric]
    return [stated_number(reply, "score") for reply in replies]


def _nearest_half(score: float) -> float:
    return 1.0 if score >= 0.75 else 0.5 if score >= 0.25 else 0.0


async def _ordering(given: GraderInput) -> tuple[float | None, float]:
    """The score, unless the judge was unclear, and the official one."""
    replies: dict[tuple[str, str], str] = {}

    async def aligned(lines: Sequence[str], read: Callable[[str], bool | None]) -> tuple[float, bool]:
        """Each line stands for the first free event that it means, or else for itself."""
        unclaimed, listed, clear = list(given.gold.rubric), [], True
        for line in lines:
            listed.append(line)
            for event in unclaimed:
                if (event, line) not in replies:
                    fields = _UNSET | {"event": event, "line": line}
                    replies[event, line] = await given.ask("same_event", **fields)
                same = read(replies[event, line])
                clear &= same is not None or not line.strip()  # a blank line may well puzzle the judge
                if same:
                    listed[-1] = event
                    unclaimed.remove(event)
                    break
        return order_score(given.gold.rubric, listed), clear

    lines = given.answer.split("\n")
    official, clear = await aligned(lines, yes_anywhere)
    score = official
    if given.strict:
        score, clear = await aligned([line for line in lines if line.strip()] or [""], clear_yes_or_no)
    return score if clear else None, official

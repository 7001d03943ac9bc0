"""Checks that the scores that a file states follow from its rows."""

import math
from collections.abc import Iterator
from typing import Any

from memrepro.core.results import Finding, Result
from memrepro.evidence import version1
from memrepro.evidence.consistency import TOLERANCE, error, grouped
from memrepro.scoring.summary import summaries_json


def check_scores(result: Result, stored: list[dict[str, Any]], version: int) -> list[Finding]:
    """Compare only the figures that were stored, so that a metric added later leaves old exports clean."""
    summaries = version1.summaries(result) if version == 1 else summaries_json(result)
    recount = {arm["name"]: arm for arm in summaries}
    if [arm["name"] for arm in stored] != list(recount):
        return [error("claim-mismatch", "the stored scores are not those of the arms that ran")]
    wrong = [text for arm in stored for text in unlike_figures(arm, recount[arm["name"]], arm["name"])]
    return grouped("claim-mismatch", (("stored scores do not follow from the rows", text) for text in wrong))


def unlike_figures(stored: Any, recounted: Any, place: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(recounted, dict):
        for key, value in stored.items():
            yield from unlike_figures(value, recounted.get(key), f"{place}.{key}")
    elif isinstance(stored, list) and isinstance(recounted, list) and len(stored) == len(recounted):
        for index, pair in enumerate(zip(stored, recounted, strict=True)):
            yield from unlike_figures(pair[0], pair[1], f"{place}[{index}]")
    elif isinstance(stored, int | float) and isinstance(recounted, int | float):
        if not math.isclose(stored, recounted, rel_tol=0, abs_tol=TOLERANCE):
            yield f"{place} is {stored:.8g} (recounted: {recounted:.8g})"
    elif stored != recounted:
        yield place

"""As in the LoCoMo paper: a search's hits each after their date, or else whole sessions under theirs."""

from collections.abc import Iterable
from itertools import groupby

from memrepro.benchmarks.loaders.locomo import write_time
from memrepro.core.dataset import Hit
from memrepro.systems.layouts import Page
from memrepro.systems.passages import TurnHit

PROMPTS = ("opening",)


def lay_out(page: Page) -> dict[str, str]:
    if page.ranked:
        summaries = all(hit.sources and hit.sources[0].startswith("S") for hit in page.hits)
        return {"context": ("\n\n" if summaries else "\n").join(map(_retrieved, page.hits))}
    sessions = [_session(date, hits) for date, hits in groupby(page.hits, key=_date)]
    opening = page.prompts.about(page.question, "opening")
    return {"context": opening + "".join(sessions) + "\n\n" * len(sessions)}


def _date(hit: Hit) -> str:
    return write_time(hit.time) if hit.time else ""


def _retrieved(hit: Hit) -> str:
    return ": ".join(filter(None, [_date(hit), _spoken(hit, "", "")]))


def _session(date: str, hits: Iterable[Hit]) -> str:
    return f"DATE: {date}\nCONVERSATION:\n" + "".join(_spoken(hit, "\n", ".") + "\n" for hit in hits)


def _spoken(hit: Hit, after_words: str, after_picture: str) -> str:
    if not (isinstance(hit, TurnHit) and (turn := hit.turn)):
        return hit.text
    picture = f" and shared {turn.caption}{after_picture}" if turn.caption else ""
    return f'{turn.speaker} said, "{turn.text}"{after_words}{picture}'

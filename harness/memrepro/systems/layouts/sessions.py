"""The default: a hit a line, with a header wherever the session changes."""

from itertools import groupby

from memrepro.core.dataset import Hit
from memrepro.systems.layouts import Page


def lay_out(page: Page) -> dict[str, str]:
    sessions = groupby(page.hits, key=_header)
    lines = (line for header, hits in sessions for line in (header, *(hit.text for hit in hits)))
    return {"context": "\n".join(filter(None, lines))}


def _header(hit: Hit) -> str:
    return hit.header or (f"[Session: {hit.time:%d %B, %Y}]" if hit.time else "")

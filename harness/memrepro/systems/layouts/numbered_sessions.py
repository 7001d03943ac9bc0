"""As in LongMemEval's `nl` format: numbered sessions, each with its date and its turns."""

from itertools import groupby

from memrepro.core.dataset import Hit
from memrepro.systems.layouts import Page
from memrepro.systems.passages import TurnHit


def lay_out(page: Page) -> dict[str, str]:
    blocks = []
    for number, (time, hits) in enumerate(groupby(page.hits, key=lambda hit: hit.time), 1):
        date = f"{time:%Y/%m/%d (%a) %H:%M}" if time else "unknown"
        said = "".join(f"\n\n{_spoken(hit)}" for hit in hits)
        blocks.append(f"\n### Session {number}:\nSession Date: {date}\nSession Content:\n{said}\n")
    return {"context": "".join(blocks)}


def _spoken(hit: Hit) -> str:
    turn = hit.turn if isinstance(hit, TurnHit) else None
    return f"{turn.speaker}: {turn.text.strip()}" if turn else hit.text

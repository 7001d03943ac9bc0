"""As in AMA-Bench's retrievers: each step as it was logged, with no speaker."""

from memrepro.core.dataset import Hit
from memrepro.systems.layouts import Page
from memrepro.systems.passages import TurnHit


def lay_out(page: Page) -> dict[str, str]:
    return {"context": "\n\n".join(f"{bare_text(hit)}\n" for hit in page.hits)}


def bare_text(hit: Hit) -> str:
    return hit.turn.text if isinstance(hit, TurnHit) and hit.turn else hit.text

"""As in the mem0 paper: a JSON list of dated hits for each of the two speakers."""

import json

from memrepro.benchmarks.loaders.locomo import write_time
from memrepro.core.dataset import Hit
from memrepro.systems.layouts import Page
from memrepro.systems.passages import TurnHit

FIELDS = ("context_b",)


def lay_out(page: Page) -> dict[str, str]:
    second = page.question.details.get("speaker_b", "")
    lists: dict[str, list[str]] = {"context": [], "context_b": []}
    for hit in page.hits:
        line = f"{write_time(hit.time)}: {hit.text}" if hit.time else hit.text
        lists["context_b" if second and _is_about(hit, second) else "context"].append(line)
    return {name: json.dumps(lines, indent=4) for name, lines in lists.items()}


def _is_about(hit: Hit, speaker: str) -> bool:
    """Upstream has a store for each speaker. Here there is one, so a memory goes to whom it opens with."""
    if isinstance(hit, TurnHit) and hit.turn:
        return hit.turn.speaker == speaker
    return hit.text.lstrip("[-*# ").startswith(speaker)

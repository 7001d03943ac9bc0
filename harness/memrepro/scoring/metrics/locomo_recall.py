"""LoCoMo's official recall: the evidence strings, as the file has them, that are among the retrieved ids."""

import json
from collections.abc import Sequence

from memrepro.scoring.metrics import Outcome


def measure(outcome: Outcome) -> dict[str, float]:
    if outcome.hits is None or (outcome.hits and not any(hit.sources for hit in outcome.hits)):
        return {}
    cited = json.loads(outcome.gold.details.get("cited", "[]"))
    retrieved = [source for hit in outcome.hits for source in hit.sources]
    # The official mean keeps a question without evidence in its divisor, and leaves it out of its sum.
    return {"locomo_recall": official_recall(retrieved, cited) if cited else 0.0}


without_answer = measure


def official_recall(retrieved: Sequence[str], cited: Sequence[str]) -> float:
    if not cited:
        return 1.0
    if retrieved and retrieved[0].startswith("S"):  # session summaries: S3 covers every D3:n
        sessions = {source[1:] for source in retrieved}
        return sum(text.partition(":")[0][1:] in sessions for text in cited) / len(cited)
    return sum(text in retrieved for text in cited) / len(cited)

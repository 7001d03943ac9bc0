"""As in mem0's LongMemEval runs: a list of hits under each day."""

from itertools import groupby

from memrepro.systems.layouts import Page


def lay_out(page: Page) -> dict[str, str]:
    lines = []
    for day, hits in groupby(page.hits, key=lambda hit: hit.time and hit.time.date()):
        lines += [f"\n--- {day:%A, %B %d, %Y} ---"] if day else []
        lines += [f"- {hit.text}" for hit in hits]
    return {"context": "\n".join(lines).strip()}

"""As in mem0's BEAM runs: numbered hits, each after its day in brackets."""

from memrepro.systems.layouts import Page


def lay_out(page: Page) -> dict[str, str]:
    dated = (f"[{hit.time:%Y-%m-%d}] {hit.text}" if hit.time else hit.text for hit in page.hits)
    return {"context": "\n".join(f"{number}. {line}" for number, line in enumerate(dated, 1))}

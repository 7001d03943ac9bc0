"""As in mem0's memory-benchmarks: a hit a line, after its day in brackets."""

from memrepro.systems.layouts import Page


def lay_out(page: Page) -> dict[str, str]:
    days = (f"{hit.time:%A, %B %d, %Y}" if hit.time else "unknown date" for hit in page.hits)
    return {"context": "\n".join(f"({day}) {hit.text}" for day, hit in zip(days, page.hits, strict=True))}

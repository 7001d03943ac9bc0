"""As in MemoryAgentBench's RAG agents: each chunk under its rank."""

from memrepro.systems.layouts import Page
from memrepro.systems.layouts.steps import bare_text


def lay_out(page: Page) -> dict[str, str]:
    chunks = (f"Memory {number}:\n{bare_text(hit)}\n" for number, hit in enumerate(page.hits, 1))
    return {"context": "\n".join(chunks)}

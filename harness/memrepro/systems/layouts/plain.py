"""The hits' texts, with a blank line between them."""

from memrepro.systems.layouts import Page


def lay_out(page: Page) -> dict[str, str]:
    return {"context": "\n\n".join(hit.text for hit in page.hits)}

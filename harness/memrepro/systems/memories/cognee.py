"""cognee, on its embedded SQLite, LanceDB and Ladybug stores."""

from memrepro.core.results import Note
from memrepro.systems.sidecar import bundled

NOTES = [
    Note(
        code="configured",
        message="cognee's default hybrid search runs without its own answering call or session cache. "
        "A hit is the passage, entity and fact of one rank. Dates are given only in the text.",
    ),
    Note(code="patched", message="It tries a failing model call four times, not for four minutes."),
]
MEMORY = bundled(["cognee"], NOTES)

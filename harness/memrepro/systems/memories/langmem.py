"""LangMem's background memory manager, on LangGraph's SQLite store."""

from memrepro.core.results import Note
from memrepro.systems.sidecar import bundled

NOTES = [
    Note(code="configured", message="LangMem may delete memories. Dates are given only in the text."),
    Note(code="patched", message="The UUIDs in its prompts are seeded, so that a tape can be replayed."),
]
MEMORY = bundled(["langmem"], NOTES)

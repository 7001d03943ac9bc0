"""mem0's open-source library, on PostgreSQL with pgvector."""

from memrepro.core.results import Note
from memrepro.systems.sidecar import bundled

NOTES = [
    Note(code="patched", message="mem0's extraction prompt is given the session's date in place of today's."),
    Note(code="configured", message="Its vector search is exact, not through an HNSW index."),
]
MEMORY = bundled(["postgres", "mem0"], NOTES)

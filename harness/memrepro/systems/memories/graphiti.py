"""Graphiti, on FalkorDB."""

from memrepro.core.results import Note
from memrepro.systems.sidecar import bundled

NOTES = [
    Note(
        code="configured",
        message="Graphiti runs with its chat-completions client at temperature 0, one episode a session, "
        "and its plain search of facts, which has no reranking model.",
    ),
    Note(
        code="patched",
        message="It tries an unreadable reply four times, as it does by default, but does not pause.",
    ),
]
MEMORY = bundled(["falkordb", "graphiti"], NOTES)

"""RAG over session summaries that the `extract` model writes."""

from collections.abc import Sequence

from memrepro.benchmarks.locomo_annotations import Observation
from memrepro.core.dataset import Session
from memrepro.systems.adapter import SystemContext
from memrepro.systems.session_notes import as_summary, ask_about, notes_memory

INSTRUCTIONS = (
    "Summarise this session in one paragraph of at most 200 words. Keep every fact about the speakers and "
    "every mention of time, and stay close to their own words."
)


async def _write(setting: SystemContext, session: Session) -> Sequence[Observation]:
    return as_summary(session, await ask_about(setting, session, INSTRUCTIONS, "Summary"))


MEMORY = notes_memory(_write, by_model=True)

"""The LoCoMo paper's RAG over the dataset's own session summaries."""

from collections.abc import Sequence

from memrepro.benchmarks.locomo_annotations import AnnotatedSession, Observation
from memrepro.core.dataset import Session
from memrepro.systems.adapter import SystemContext
from memrepro.systems.session_notes import as_summary, notes_memory


async def _read(_: SystemContext, session: Session) -> Sequence[Observation] | None:
    summary = session.summary if isinstance(session, AnnotatedSession) else None
    return as_summary(session, summary) if summary else None


MEMORY = notes_memory(_read, by_model=False)

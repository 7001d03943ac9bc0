"""The LoCoMo paper's RAG over the dataset's own observations."""

from collections.abc import Sequence

from memrepro.benchmarks.locomo_annotations import AnnotatedSession, Observation
from memrepro.core.dataset import Session
from memrepro.systems.adapter import SystemContext
from memrepro.systems.session_notes import notes_memory


async def _read(_: SystemContext, session: Session) -> Sequence[Observation] | None:
    return session.observations if isinstance(session, AnnotatedSession) else None


MEMORY = notes_memory(_read, by_model=False)

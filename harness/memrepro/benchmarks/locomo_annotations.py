"""What LoCoMo holds beside the turns: observations and a summary of each session, written by a model."""

from dataclasses import dataclass

from memrepro.benchmarks.fields import Field
from memrepro.core.dataset import History, Session


@dataclass(frozen=True)
class Observation:
    text: str
    sources: tuple[str, ...]  # turn ids


@dataclass(frozen=True)
class AnnotatedSession(Session):
    observations: tuple[Observation, ...] | None = None  # None where the file has none
    summary: str | None = None


def annotate(session: Session, entry: Field) -> AnnotatedSession:
    observed = section(entry, "observation")[f"session_{session.number}_observation"]
    summary = section(entry, "session_summary")[f"session_{session.number}_summary"]
    return AnnotatedSession(
        **vars(session),
        observations=None if observed.value is None else _observations(observed),
        summary=None if summary.value is None else summary.words(),
    )


def annotations_of(history: History) -> list[object]:
    annotated = (session for session in history.sessions if isinstance(session, AnnotatedSession))
    return [[each.observations, each.summary] for each in annotated if each.observations or each.summary]


def section(entry: Field, name: str) -> Field:
    """The release of August 2024 has no sections: their keys are at the top."""
    return entry if entry[name].value is None else entry[name]


def _observations(by_speaker: Field) -> tuple[Observation, ...]:
    return tuple(_observation(pair) for speaker in by_speaker.table() for pair in by_speaker[speaker])


def _observation(pair: Field) -> Observation:
    parts = list(pair)
    if len(parts) != 2:
        raise pair.error("must be a text and its turn ids")
    text, cited = parts
    ids = [each.text() for each in cited] if isinstance(cited.value, list) else cited.text().split(",")
    return Observation(text.words(), tuple(filter(None, map(str.strip, ids))))

"""Building histories whose ids say nothing, with stand-in times where the data has no dates."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from memrepro.core.dataset import History, Session, Turn

START = datetime(2025, 1, 1)
ASKED_ON = datetime(2025, 1, 2)
UNDATED = datetime(2026, 5, 29, 12)  # where all is said and asked at once; the default clock's day


def undated_history(sessions: Iterable[Sequence[tuple[str, str]]]) -> History:
    """Each session is its (speaker, text) pairs. They are a second apart, for systems that sort by time."""
    made = tuple(
        Session(number, START + timedelta(seconds=number), "", numbered_turns(number, said))
        for number, said in enumerate(sessions, 1)
    )
    return history_of(made)


def numbered_turns(session: int, said: Iterable[tuple[str, str]]) -> tuple[Turn, ...]:
    return tuple(Turn(f"S{session}:{n}", speaker, text) for n, (speaker, text) in enumerate(said, 1))


def history_of(sessions: Sequence[Session]) -> History:
    speakers = dict.fromkeys(turn.speaker for session in sessions for turn in session.turns)
    return History(tuple(speakers), tuple(sessions))

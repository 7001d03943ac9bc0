"""The LoCoMo paper's memories: notes on each session, from the dataset or written afresh."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace

from pydantic import Field

from memrepro.benchmarks.locomo_annotations import Observation
from memrepro.core.dataset import History, Session
from memrepro.core.errors import ServiceError
from memrepro.core.record import NoOptions, Record
from memrepro.core.results import Note
from memrepro.scoring.replies import after_thinking
from memrepro.systems.adapter import Contents, MemoryAdapter, Requirements, SystemContext
from memrepro.systems.passages import Passage, Passages
from memrepro.systems.rankers import Dense
from memrepro.systems.transcript import session_header, turn_lines

Writer = Callable[[SystemContext, Session], Awaitable[Sequence[Observation] | None]]


class Rewriting(Record):
    instructions: str | None = Field(default=None, min_length=1)  # in place of the built-in ones


class SessionNotes(Passages):
    def __init__(self, setting: SystemContext, write: Writer) -> None:
        super().__init__(setting.snapshot, Dense(setting.channel))
        self._setting, self._write = setting, write
        self._without_notes = 0

    async def ingest(self, history: History) -> None:
        for session in history.sessions:
            notes = await self._write(self._setting, session)
            if notes is None:
                self._without_notes += 1
                await super().ingest(replace(history, sessions=(session,)))
            self._passages += [Passage.of(session, note.text, note.sources) for note in notes or ()]

    async def settle(self) -> Contents:
        contents = await super().settle()
        message = (
            "Sessions that the data has no notes on were searched by their turns. "
            "LoCoMo's are read with dataset.annotations = true."
        )
        return replace(
            contents, notes=[Note(code="no-annotations", message=message)] * bool(self._without_notes)
        )


def notes_memory(write: Writer, *, by_model: bool) -> MemoryAdapter:
    return MemoryAdapter(
        lambda setting: nullcontext(SessionNotes(setting, write)),
        Requirements(roles=["extract", "embed"] if by_model else ["embed"]),
        Rewriting if by_model else NoOptions,
    )


def as_summary(session: Session, text: str) -> list[Observation]:
    """Its first source is the id that the official recall knows a summary by."""
    return [Observation(text, (f"S{session.number}", *(turn.id for turn in session.turns)))]


async def ask_about(setting: SystemContext, session: Session, instructions: str, wanted: str) -> str:
    """Show the `extract` model one session, with its turns numbered from 1."""
    turns = (f"{n}. {line}" for n, turn in enumerate(session.turns, 1) for line in turn_lines(turn))
    lines = "\n".join([session_header(session), *turns])
    instructions = setting.options(Rewriting).instructions or instructions
    prompt = f"{instructions}\n\n<session>\n{lines}\n</session>\n\n{wanted}:"
    reply = await setting.channel.chat("extract", [{"role": "user", "content": prompt}], temperature=0)
    if not (text := after_thinking(reply)):
        raise ServiceError(f"the extract model wrote nothing about session {session.number}")
    return text

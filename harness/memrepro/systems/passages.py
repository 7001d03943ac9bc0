"""The baselines' store: every turn word for word, searched by a ranker or handed over whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from memrepro.core.dataset import History, Hit, Question, Session, Turn
from memrepro.systems.adapter import Contents
from memrepro.systems.rankers import Ranker, matches
from memrepro.systems.transcript import session_header, turn_lines


@dataclass(frozen=True)
class TurnHit(Hit):
    """A hit that a layout may write out in another form."""

    turn: Turn | None = None


@dataclass(frozen=True)
class Passage:
    id: str  # of the turn that it is; empty for a note on several
    header: str
    text: str
    session: int = 0
    time: datetime | None = None
    sources: tuple[str, ...] = ()
    turn: Turn | None = None

    @classmethod
    def of(cls, session: Session, text: str, sources: tuple[str, ...] = (), turn: Turn | None = None) -> Self:
        time = session.time if session.time_as_written else None
        return cls(
            turn.id if turn else "", session_header(session), text, session.number, time, sources, turn
        )

    @cached_property
    def hit(self) -> Hit:
        return TurnHit(self.text, (self.id,) if self.id else self.sources, self.time, self.header, self.turn)


_SAVED = TypeAdapter(list[Passage], config={"defer_build": True})


class Passages:
    def __init__(self, snapshot: Path | None, ranker: Ranker | None = None) -> None:
        self._passages: list[Passage] = []
        self._ranker = ranker
        if snapshot:
            self._passages = _SAVED.validate_json((snapshot / "turns.json").read_bytes())
            if ranker and self._passages:
                ranker.load(snapshot)

    async def ingest(self, history: History) -> None:
        self._passages += [
            Passage.of(session, "\n".join(turn_lines(turn)), turn=turn)
            for session in history.sessions
            for turn in session.turns
        ]

    async def settle(self) -> Contents:
        texts = [passage.text for passage in self._passages]
        if self._ranker and texts:
            await self._ranker.index(texts)
        held = {turn for passage in self._passages for turn in (passage.id, *passage.sources)}
        return Contents(texts, turn_ids=held - {""})

    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        found = self._passages
        if self._ranker and found:
            found = [found[index] for index in await matches(self._ranker, question.text, top_k)]
        return [passage.hit for passage in found]

    async def forget(self, session: int) -> None:
        self._passages = [passage for passage in self._passages if passage.session != session]

    async def save(self, snapshot: Path) -> None:
        snapshot.mkdir(parents=True)
        (snapshot / "turns.json").write_bytes(_SAVED.dump_json(self._passages))
        if self._ranker and self._passages:
            self._ranker.save(snapshot)

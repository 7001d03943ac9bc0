"""Which cases share a memory. By default none do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from memrepro.core.dataset import Case, History, Session, Turn
from memrepro.run.hits import HitRecords


@dataclass(frozen=True)
class CaseGroup:
    """It keeps its histories once they are read, so drop it when its cases are done."""

    cases: Sequence[Case]

    @property
    def id(self) -> str:
        return self.cases[0].id

    @cached_property
    def histories(self) -> dict[str, History]:
        return {case.id: case.history for case in self.cases}

    @cached_property
    def _distinct(self) -> list[History]:
        return list(dict.fromkeys(self.histories.values())) if self.cases[1:] else [self.histories[self.id]]

    @cached_property
    def _prefixes(self) -> dict[str, str]:
        marks = {history: f"{n}/" if n else "" for n, history in enumerate(self._distinct)}
        return {case: marks[history] for case, history in self.histories.items()}

    def contents(self) -> Iterator[History]:
        """Each distinct history, with session numbers and turn ids that no other one has."""
        first, *others = self._distinct
        yield first
        last = max((session.number for session in first.sessions), default=0)
        for n, history in enumerate(others, 1):
            sessions = tuple(_moved(session, last, f"{n}/") for session in history.sessions)
            last = max((session.number for session in sessions), default=last)
            yield replace(history, sessions=sessions)

    @cached_property
    def records(self) -> dict[str, HitRecords]:
        def of(case: str, turns: list[Turn]) -> HitRecords:
            own_ids = {self.turn_id(case, turn.id): turn.id for turn in turns} if self.cases[1:] else None
            return HitRecords(turns, own_ids)

        return {case: of(case, history.turns) for case, history in self.histories.items()}

    def turn_id(self, case: str, own_id: str) -> str:
        return self._prefixes[case] + own_id if self.cases[1:] else own_id


def _moved(session: Session, offset: int, prefix: str) -> Session:
    return replace(
        session,
        number=session.number + offset,
        retracts=None if session.retracts is None else session.retracts + offset,
        turns=tuple(replace(turn, id=prefix + turn.id) for turn in session.turns),
    )

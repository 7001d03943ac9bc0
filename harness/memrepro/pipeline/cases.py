"""The cases that one memory is filled with, and their hits on the way into the ledger and back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from memrepro.core.dataset import Case, History, Hit, Item, Session, Turn
from memrepro.pipeline.entries import Retrieved
from memrepro.systems.tokens import count_tokens
from memrepro.systems.transcript import turn_lines

Asked = tuple[str, Item]  # with its case's id


def elsewhere(turn: str) -> str:
    """An id for another case's turn in a shared store, which matches none of this case's."""
    return f"other/{turn}"


class HitRecords:
    """For one case. A hit that is one turn as written is stored as its id, which keeps a ledger small."""

    def __init__(self, turns: Sequence[Turn], own_ids: Mapping[str, str] | None) -> None:
        """`own_ids` are the case's ids by those in a store that it shares."""
        self._own_ids = own_ids
        self._as_written = {turn.id: Hit("\n".join(turn_lines(turn)), (turn.id,)) for turn in turns}
        self._made: dict[tuple[str, tuple[str, ...], bool], Retrieved] = {}

    def of(self, found: Sequence[Hit], shown: Sequence[Hit]) -> list[Retrieved]:
        fitting = set(map(id, shown))
        return [self._record(hit.text, hit.sources, id(hit) in fitting) for hit in found]

    def shown(self, records: Sequence[Retrieved]) -> list[Hit]:
        return [
            self._as_written[each.sources[0]] if each.text is None else Hit(each.text, each.sources)
            for each in records
            if each.shown
        ]

    def _record(self, text: str, sources: tuple[str, ...], shown: bool) -> Retrieved:
        if (key := (text, sources, shown)) not in self._made:
            if self._own_ids is not None:
                sources = tuple(self._own_ids.get(each, elsewhere(each)) for each in sources)
            turn = self._as_written.get(sources[0]) if len(sources) == 1 else None
            is_turn = turn is not None and turn.text == text
            tokens = count_tokens(f"{text}\n")  # as lines of a context
            self._made[key] = Retrieved(
                text=None if is_turn else text, sources=sources, tokens=tokens, shown=shown
            )
        return self._made[key]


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

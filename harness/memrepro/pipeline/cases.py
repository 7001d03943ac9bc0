"""The cases that one memory is filled with, and their hits on the way into the ledger and back."""

from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import repeat

from memrepro.core.dataset import Case, History, Item
from memrepro.core.interface import Hit, Session, Turn
from memrepro.pipeline.entries import Retrieved
from memrepro.systems.formatters import header_of
from memrepro.systems.transcript import turn_lines

Asked = tuple[str, Item]  # with its case's id
ELSEWHERE = "other/"


def elsewhere(turn: str) -> str:
    """An id for another case's turn in a shared store, which matches none of this case's."""
    return f"{ELSEWHERE}{turn}"


class HitRecords:
    """For one case. Each hit is stored once, and one that is a turn as written is stored as its id."""

    def __init__(self, turns: Sequence[Turn], own_ids: Mapping[str, str] | None) -> None:
        """`own_ids` are the case's ids by those in a store that it shares."""
        self._own_ids = own_ids
        self._as_written = {turn.id: "\n".join(turn_lines(turn)) for turn in turns}
        self._by_content: dict[Hit, str] = {}
        self._by_object: dict[int, str] = {}  # of those hits, which a baseline returns again and again
        self.hits: dict[str, Hit] = {}

    def keys(self, found: Sequence[Hit]) -> tuple[list[str], dict[str, Retrieved]]:
        """With the records of those that are new."""
        keys, new = [*map(self._by_object.get, map(id, found), repeat(""))], {}
        for place in () if all(keys) else [place for place, key in enumerate(keys) if not key]:
            keys[place] = self._by_content.get(hit := found[place], "")
            if not keys[place]:
                record = self._record(hit)
                key = keys[place] = b64encode(
                    blake2b(repr(vars(record)).encode(), digest_size=6).digest()
                ).decode()
                new[key], self._by_content[hit], self._by_object[id(hit)] = record, key, key
        self.learn(new)
        return keys, new

    def learn(self, records: Mapping[str, Retrieved]) -> None:
        for key, each in records.items():
            text = self._as_written[each.sources[0]] if each.text is None else each.text
            self.hits[key] = Hit(text, each.sources, header=each.header)

    def own(self, ids: tuple[str, ...]) -> tuple[str, ...]:
        own_ids = self._own_ids
        return ids if own_ids is None else tuple(own_ids.get(each, elsewhere(each)) for each in ids)

    def is_turn(self, text: str, sources: tuple[str, ...]) -> bool:
        return len(sources) == 1 and self._as_written.get(sources[0]) == text

    def _record(self, hit: Hit) -> Retrieved:
        own = self.own(hit.sources)
        text = None if self.is_turn(hit.text, own) else hit.text
        return Retrieved(text=text, sources=own, header=header_of(hit))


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

    def new_records(self) -> dict[str, HitRecords]:
        """By case. Each arm has its own, so that its entries are whole without another arm's."""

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

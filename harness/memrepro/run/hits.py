"""A reader's hits on their way into the ledger, and back out for scoring."""

from collections.abc import Sequence
from functools import cached_property

from memrepro.core.dataset import Hit
from memrepro.run.entries import Retrieved
from memrepro.run.stores import Store
from memrepro.systems.tokens import count_tokens
from memrepro.systems.transcript import turn_lines


class HitRecords:
    """For one case. A hit that is one turn as written is stored as its id, which keeps a ledger small."""

    def __init__(self, store: Store, case: str) -> None:
        self._store, self._case = store, case
        self._turns = {turn.id: turn for turn in store.histories[case].turns}
        self._made: dict[tuple[str, tuple[str, ...], bool], Retrieved] = {}

    def of(self, found: Sequence[Hit], shown: Sequence[Hit]) -> list[Retrieved]:
        fitting = set(map(id, shown))
        return [self._record(hit.text, hit.sources, id(hit) in fitting) for hit in found]

    def shown(self, records: Sequence[Retrieved]) -> list[Hit]:
        return [
            Hit(self._written(each.sources[0]) if each.text is None else each.text, each.sources)
            for each in records
            if each.shown
        ]

    def _record(self, text: str, sources: tuple[str, ...], shown: bool) -> Retrieved:
        if (key := (text, sources, shown)) not in self._made:
            if self._store.cases[1:]:  # another case's turn gets an id that matches none of this one's
                sources = tuple(self._own_ids.get(each, f"other/{each}") for each in sources)
            is_turn = len(sources) == 1 and sources[0] in self._turns and text == self._written(sources[0])
            tokens = count_tokens(f"{text}\n")  # as lines of a context
            self._made[key] = Retrieved(
                text=None if is_turn else text, sources=sources, tokens=tokens, shown=shown
            )
        return self._made[key]

    def _written(self, turn: str) -> str:
        return "\n".join(turn_lines(self._turns[turn]))

    @cached_property
    def _own_ids(self) -> dict[str, str]:
        return {self._store.turn_id(self._case, turn): turn for turn in self._turns}

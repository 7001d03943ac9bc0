"""A reader's hits on their way into the ledger, and back out for scoring."""

from collections.abc import Mapping, Sequence

from memrepro.core.dataset import Hit, Turn
from memrepro.run.entries import Retrieved
from memrepro.systems.tokens import count_tokens
from memrepro.systems.transcript import turn_lines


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

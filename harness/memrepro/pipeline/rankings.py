"""On the retrieval track: a stored search as a ranking of turn ids, with the hits that fit each budget."""

from bisect import bisect_right
from collections.abc import Sequence

from memrepro.core.dataset import History, Item
from memrepro.core.interface import Hit
from memrepro.core.protocol import Retrieval
from memrepro.core.results import Ranking
from memrepro.pipeline.cases import ELSEWHERE, HitRecords
from memrepro.scoring.placing import Entries, Held, Outline
from memrepro.scoring.ranks import CUTOFFS
from memrepro.scoring.tracing import Tracer
from memrepro.systems.tokens import count_tokens

# A hit's turns, its header, and its tokens without that and with it. A named tuple is slower to unpack.
_Measured = tuple[Held, str, int, int]


class Ranker:
    """For one arm on one case."""

    def __init__(
        self, rules: Retrieval, top_k: int, history: History, records: HitRecords, entries: Sequence[Held]
    ) -> None:
        self._rules, self._records = rules, records
        self._asked, self._listed = max(top_k, rules.depth), max(top_k, CUTOFFS[-1])
        self._outline, self._tracer = Outline(history), Tracer(history.turns)
        self._entries = Entries(list(map(records.own, entries)))
        self._measured: dict[str, _Measured] = {}

    def rank(self, item: Item, keys: Sequence[str]) -> tuple[Ranking, list[Held], Entries]:
        """With the turns of the hits that it lists, and the entries behind its chance level."""
        held, sizes = self._reached(keys[: self._asked])
        fitting = {budget: bisect_right(sizes, budget) for budget in self._rules.budgets}
        entries = self._entries or self._outline.pieces_like(held)
        facts = {"asked": self._asked, "fitting": fitting}
        ranking = self._outline.rank(item.gold.evidence, held, entries, self._listed, **facts)
        return ranking, held[: self._listed], entries

    def ran_out(self, ranking: Ranking) -> bool:
        """Whether more hits than were asked for might have fitted a budget."""
        return self._asked in ranking.fitting.values() and self._asked < (ranking.entries or 0)

    def _reached(self, keys: Sequence[str]) -> tuple[list[Held], list[int]]:
        """The hits that are listed or fit a budget, and the context's size after each.

        That is in the default layout, which writes a header where it changes.
        """
        held: list[Held] = []
        sizes, total, last, most = [], 0, "", max(self._rules.budgets, default=-1)
        for key in keys:
            if (hit := self._measured.get(key)) is None:
                hit = self._measured[key] = self._measure(key)
            turns, header, size, size_with_header = hit
            total, last = total + (size if header == last else size_with_header), header
            if total > most and len(held) >= self._listed:
                break
            held.append(turns)
            sizes.append(total)
        return held, sizes

    def _measure(self, key: str) -> _Measured:
        hit = self._records.hits[key]
        if not self._rules.budgets:
            return self._trace(hit), "", 0, 0
        size, header = count_tokens(f"{hit.text}\n"), hit.header
        return self._trace(hit), header, size, size + count_tokens(header and f"{header}\n")

    def _trace(self, hit: Hit) -> Held:
        session_of = self._outline.session_of
        if self._rules.trust_sources or self._records.is_turn(hit.text, hit.sources):
            return tuple(id for id in hit.sources if id in session_of or id.startswith(ELSEWHERE))
        return self._tracer.held(hit, session_of)

"""Fitting hits into an arm's context budget. It is done here, once, so that memories cannot differ on it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from memrepro.core.dataset import Hit
from memrepro.core.plan import ArmSpec
from memrepro.core.protocol import Reading
from memrepro.systems.formatters import Page, find_formatter
from memrepro.systems.tokens import count_tokens


@dataclass(frozen=True)
class Context:
    hits: Sequence[Hit]  # those that fit; a search's are best first, however they are shown
    fields: dict[str, str]  # {context}, and any other placeholder of the layout
    tokens: int


def fit(page: Page, reading: Reading, arm: ArmSpec) -> Context:
    # A whole history is put in the order in which it survives, and shown the other way round.
    survival = None if page.ranked else _SURVIVAL.get(reading.overflow)

    def show(hits: Sequence[Hit]) -> Context:
        shown = hits[::-1] if survival else hits
        if reading.by_date:
            shown = sorted(shown, key=lambda hit: hit.time.isoformat() if hit.time else "")
        fields = find_formatter(reading.layout)(replace(page, hits=shown))
        return Context(hits, fields, sum(map(count_tokens, fields.values())) if hits else 0)

    def overflows(hits: Sequence[Hit]) -> bool:
        if sum(len(hit.text) for hit in hits) > arm.context_chars:
            return True
        return arm.context_tokens is not None and show(hits).tokens > arm.context_tokens

    wanted = survival(page.hits) if survival else list(page.hits)
    if not overflows(wanted):
        return show(wanted)
    first_left_out = bisect_left(range(len(wanted)), True, key=lambda last: overflows(wanted[: last + 1]))
    kept = wanted[:first_left_out]
    if reading.overflow == "skip":
        for hit in wanted[first_left_out + 1 :]:
            if not overflows([*kept, hit]):
                kept.append(hit)
    return show(kept)


def _closing_turns_first(hits: Sequence[Hit]) -> list[Hit]:
    sessions = groupby(hits, key=lambda hit: (hit.header, hit.time))
    return [hit for _, turns in sessions for hit in reversed(list(turns))]


_SURVIVAL: dict[str, Callable[[Sequence[Hit]], list[Hit]]] = {
    "keep-earliest": _closing_turns_first,
    "keep-latest": lambda hits: list(reversed(hits)),
}

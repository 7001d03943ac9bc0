"""How far a question's gold evidence got: into the memory, and then to the answering model.

A hit's `sources` are its memory's own claim, so they count only as far as its text bears them out.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import repeat
from typing import Literal, get_args

from memrepro.core.interface import Hit, Turn
from memrepro.core.results import EvidenceHits, Row
from memrepro.scoring.porter import stem
from memrepro.scoring.recall import Haystack, QuoteIndex
from memrepro.scoring.words import search_words

RARE_SHARE = 0.05  # of a history's turns
WORDS_A_SOURCE = 2  # the fewest with which a hit can stand for one more turn
FEW_SOURCES = 3
FEWEST_WORDS = 3  # with which a hit can restate a turn
ABRIDGED = 3  # times as long as a hit, the turns that it names may have lost their evidence
TELLING_CHARACTERS = 20  # a shorter turn can be in a paraphrase by chance

Cause = Literal["never stored", "stored, not retrieved", "retrieved, misread", "cannot tell"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
PASS_MARK = 0.5


class Vocabulary:
    """The words that tell one part of a history from another, in any language."""

    def __init__(self, turns: Collection[Turn]) -> None:
        self._counts = Counter(word for turn in turns for word in self.words(turn.text))
        most = max(2, RARE_SHARE * len(turns))
        self._rare = {word for word, count in self._counts.items() if count <= most}

    @staticmethod
    def words(text: str) -> set[str]:
        return set(map(stem, search_words(text)))

    def rare_in(self, text: str) -> set[str]:
        return self.words(text) & self._rare

    def only_in(self, turns: Collection[Turn]) -> set[str]:
        """The words that none of the history's other turns has."""
        return {word for word, count in Vocabulary(turns)._counts.items() if count == self._counts[word]}


class Tracer:
    """For the questions on one history."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self.turns = {turn.id: turn for turn in turns}
        self._quoting: dict[str, bool] = {}
        self._uncited = lru_cache(1024)(partial(_without_cited, self.turns))

    def overcites(self, hit: Hit) -> bool:
        """Whether it names more turns than so short a text can stand for."""
        return len(hit.sources) > FEW_SOURCES and len(self._cited(hit)) > _most_sources(hit.text)

    def abridges(self, hit: Hit) -> bool:
        return sum(map(self._lengths.get, set(hit.sources), repeat(0))) > ABRIDGED * len(hit.text)

    def vetted(self, hits: Sequence[Hit]) -> list[Hit]:
        """The hits, less the sources that are the memory's own ids or are too many to believe."""
        if all(self.turns.keys().isdisjoint(hit.sources) for hit in hits):
            return [replace(hit, sources=()) for hit in hits]
        return [
            replace(hit, sources=tuple(id for id in hit.sources if id not in self.turns))
            if self.overcites(hit)
            else hit
            for hit in hits
        ]

    def ranks(self, gold: Sequence[str], hits: Sequence[Hit]) -> dict[str, int]:
        """For each gold turn that is among some vetted hits, the first one's place, from 1."""
        ranks: dict[str, int] = {}
        for turn in (self.turns[id] for id in gold):
            for rank, hit in enumerate(hits, 1):
                if self._carries(hit, turn):
                    ranks[turn.id] = rank
                    break
        return ranks

    def held(self, hit: Hit, session_of: Mapping[str, str]) -> tuple[str, ...]:
        """Every turn that it names and bears out, or quotes."""
        cited = [] if self.overcites(hit) else self._cited(hit)
        sure = [id for id in cited if self._bears_out(hit, self.turns[id])]
        rest = _without_cited(self.turns, hit.text, cited)
        if cited and len(rest) < TELLING_CHARACTERS:
            return tuple(sure)
        quoted = list(self._quote_index.find(rest))
        sure += (turn.id for turn, *others in quoted if not others and len(turn.text) >= TELLING_CHARACTERS)
        # A short turn, or one that is said again elsewhere, goes by the company that it is in.
        if sessions := {session_of[id] for id in sure}:
            sure += (turn.id for alike in quoted for turn in alike if session_of[turn.id] in sessions)
        elif quoted and not cited:
            turn, *others = alike = max(quoted, key=lambda alike: len(alike[0].text))
            is_most = 4 * len(turn.text) > len(hit.text) and not others
            sure += (each.id for each in alike if is_most or len(turn.text) >= TELLING_CHARACTERS)
        return tuple(sorted(set(sure), key=self._places.__getitem__))

    def traces(self, hit: Hit) -> bool:
        """Whether it names a turn or quotes one. Any other hit is a paraphrase, which hides its evidence."""
        return bool(self._cited(hit)) or self._quotes(hit)

    def _carries(self, hit: Hit, turn: Turn) -> bool:
        if turn.id in hit.sources and self._bears_out(hit, turn):
            return True
        # Two turns can have the same words, so those of a turn that it names are not another's too.
        text = self._uncited(hit.text, tuple(id for id in hit.sources if id != turn.id))
        return 2 * len(text) >= len(turn.text) and _haystack(text).contains(turn)

    def _bears_out(self, hit: Hit, turn: Turn) -> bool:
        """A hit on one turn alone may word it freely, so long as it is about that turn and is no other."""
        if hit.text.strip() and turn.text.strip() in hit.text:
            return True
        if len(words := Vocabulary.words(hit.text)) < FEWEST_WORDS:
            return False
        if not words.isdisjoint(self._vocabulary.rare_in(turn.text)):
            return True
        is_about_it = not words.isdisjoint(Vocabulary.words(f"{turn.speaker} {turn.text} {turn.caption}"))
        return is_about_it and len(self._cited(hit)) == 1 and not self._quotes(hit)

    def _cited(self, hit: Hit) -> list[str]:
        return [id for id in dict.fromkeys(hit.sources) if id in self.turns]

    def _quotes(self, hit: Hit) -> bool:
        if hit.text not in self._quoting:
            self._quoting[hit.text] = any(map(Haystack([hit.text]).contains, self._telling))
        return self._quoting[hit.text]

    @cached_property
    def _quote_index(self) -> QuoteIndex:
        return QuoteIndex(self.turns.values())

    @cached_property
    def _lengths(self) -> dict[str, int]:
        return {id: len(turn.text) for id, turn in self.turns.items()}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {id: place for place, id in enumerate(self.turns)}

    @cached_property
    def _telling(self) -> list[Turn]:
        turns = list(self.turns.values())
        return [turn for turn in turns if len(turn.text) >= TELLING_CHARACTERS] or turns

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.turns.values())


def evidence_hits(
    gold: Sequence[str], stored: Collection[str] | None, reached: Collection[str], ranks: list[int] | None
) -> EvidenceHits:
    """`stored` is None where the memory paraphrases."""
    held = None if stored is None else len({*reached, *stored})
    return EvidenceHits(total=len(gold), reached=len(reached), stored=held, ranks=ranks)


def is_miss(row: Row) -> bool:
    """Judged wrong or, with no verdict, sharing no word with the gold."""
    if row.score is not None:
        return row.score < PASS_MARK
    return row.status == "unjudged" and row.f1 == 0


def diagnose(row: Row) -> Cause | None:
    """The earliest stage that lost any of the evidence. None for a row that is not a miss."""
    if not is_miss(row):
        return None
    hits = row.evidence
    if hits is None:
        return "cannot tell"
    if hits.reached == hits.total:
        return "retrieved, misread"
    if hits.stored is None:
        return "cannot tell"
    return "never stored" if hits.stored < hits.total else "stored, not retrieved"


def _without_cited(turns: Mapping[str, Turn], text: str, sources: Sequence[str]) -> str:
    for turn in filter(None, map(turns.get, sources)):
        text = text.replace(turn.text.strip(), "", 1)
    return text


@lru_cache(maxsize=512)  # the same hits come up for question after question
def _most_sources(text: str) -> float:
    return max(FEW_SOURCES, len(search_words(text)) / WORDS_A_SOURCE)


@lru_cache(maxsize=512)
def _haystack(text: str) -> Haystack:
    return Haystack([text])

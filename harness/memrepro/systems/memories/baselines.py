"""The controls and the retrieval baselines: every turn word for word, ranked or handed over whole."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from pydantic import TypeAdapter

from memrepro.core.dataset import History, Hit, Question, Session, Turn
from memrepro.gateway.channel import Channel
from memrepro.scoring.porter import stem
from memrepro.scoring.words import search_words
from memrepro.systems.adapter import Contents, MemoryAdapter, Requirements, RevealedQuestion, TurnHit
from memrepro.systems.transcript import session_header, turn_lines

EMBEDDING_BATCH = 64
# Hosted embedders refuse a text of more than about 8,000 tokens, and a call of more than about 300,000.
# A character counts as its UTF-8 bytes, since other scripts take more tokens.
EMBEDDED_CHARS = 16_000
BATCH_CHARS = 500_000
Scores = np.ndarray[Any, Any]


def none() -> MemoryAdapter:
    """Control: no memory."""
    return MemoryAdapter(lambda _: nullcontext(Nothing(None)), Requirements(), ranks=False)


def oracle() -> MemoryAdapter:
    """A ceiling, not a system: it hands over the gold evidence."""
    return MemoryAdapter(lambda context: nullcontext(Oracle(context.snapshot)), Requirements(), ranks=False)


def full_context() -> MemoryAdapter:
    """Control: the whole history."""
    return MemoryAdapter(lambda context: nullcontext(Passages(context.snapshot)), Requirements(), ranks=False)


def bm25() -> MemoryAdapter:
    """The turns that best match the question's stemmed words."""
    return MemoryAdapter(lambda context: nullcontext(Passages(context.snapshot, Bm25())), Requirements())


def dense() -> MemoryAdapter:
    """The turns nearest to the question's embedding, by cosine similarity."""
    return MemoryAdapter(
        lambda context: nullcontext(Passages(context.snapshot, Dense(context.channel))),
        Requirements(roles=["embed"]),
    )


class Ranker(Protocol):
    async def index(self, texts: Sequence[str]) -> None: ...

    async def scores(self, query: str) -> Scores: ...

    def save(self, snapshot: Path) -> None: ...

    def load(self, snapshot: Path) -> None: ...


class Bm25:
    def __init__(self) -> None:
        os.environ.setdefault("DISABLE_TQDM", "1")  # or it builds progress bars in order to hide them
        import bm25s

        self._index = bm25s.BM25()
        self._stop_words = frozenset(bm25s.stopwords.STOPWORDS_EN)

    async def index(self, texts: Sequence[str]) -> None:
        words = [self._words(text) for text in texts]
        # bm25s cannot index an empty vocabulary, and no query has a space for a word.
        self._index.index(words if any(words) else [[" "] for _ in texts], show_progress=False)

    async def scores(self, query: str) -> Scores:
        scores: Scores = self._index.get_scores_from_ids(self._index.get_tokens_ids(self._words(query)))
        return scores

    def save(self, snapshot: Path) -> None:
        self._index.save(snapshot / "bm25", show_progress=False)

    def load(self, snapshot: Path) -> None:
        self._index = self._index.load(snapshot / "bm25", show_progress=False)

    def _words(self, text: str) -> list[str]:
        """For English, as `bm25s.tokenize` gives them."""
        return [stem(word) for word in search_words(text, shortest=2) if word not in self._stop_words]


class Dense:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._vectors = np.empty(0)

    async def index(self, texts: Sequence[str]) -> None:
        self._vectors = _unit(np.array(await self._embed(texts)))

    async def scores(self, query: str) -> Scores:
        [vector] = await self._embed([query])
        return np.asarray(self._vectors @ vector)

    def save(self, snapshot: Path) -> None:
        np.save(snapshot / "vectors.npy", self._vectors)

    def load(self, snapshot: Path) -> None:
        self._vectors = np.load(snapshot / "vectors.npy")

    async def _embed(self, texts: Sequence[str]) -> list[Scores]:
        """A long text is the mean of its parts, each weighed by its length."""
        parts = [list(_parts(text)) for text in texts]
        batches = _batches(part for each in parts for part in each)
        vectors = iter([vector for batch in batches for vector in await self._channel.embed(batch)])
        pooled = []
        for each in parts:
            own = np.array([next(vectors) for _ in each])
            pooled.append(np.average(_unit(own), axis=0, weights=[*map(_size, each)]) if each[1:] else own[0])
        return pooled


def ranking(scores: Scores, limit: int | None = None) -> list[int]:
    """The places of the texts, best first. Ties keep their order."""
    return list(np.argsort(-scores, kind="stable")[:limit].tolist())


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
            scores = await self._ranker.scores(question.text)
            # Where no text scores at all, the first few would be no result of a search.
            found = [found[index] for index in ranking(scores, top_k)] if scores.any() else []
        return [passage.hit for passage in found]

    async def forget(self, session: int) -> None:
        self._passages = [passage for passage in self._passages if passage.session != session]

    async def save(self, snapshot: Path) -> None:
        snapshot.mkdir(parents=True)
        (snapshot / "turns.json").write_bytes(_SAVED.dump_json(self._passages))
        if self._ranker and self._passages:
            self._ranker.save(snapshot)


class Nothing(Passages):
    async def ingest(self, history: History) -> None:
        pass


class Oracle(Passages):
    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        evidence = question.evidence if isinstance(question, RevealedQuestion) else ()
        return [hit for hit in await super().search(question, top_k) if hit.sources[0] in evidence]


def _unit(vectors: Scores) -> Scores:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _parts(text: str) -> Iterator[str]:
    start = 0
    while start < max(len(text), 1):
        fitting = text[start : start + EMBEDDED_CHARS].encode(errors="replace")[:EMBEDDED_CHARS]
        end = start + max(len(fitting.decode(errors="ignore")), 1)
        yield text[start:end]
        start = end


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        if len(batch) == EMBEDDING_BATCH or size > BATCH_CHARS - EMBEDDED_CHARS:
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += _size(text)
    yield batch

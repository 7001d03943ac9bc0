"""Scoring texts against a query: by words, by vectors, or by both."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from pydantic import Field, field_validator

from memrepro.core.record import Record
from memrepro.gateway.channel import Channel
from memrepro.scoring.porter import stem
from memrepro.scoring.words import search_words

FUSION_OFFSET = 60  # the usual constant of reciprocal rank fusion
EMBEDDING_BATCH = 64
# Hosted embedders refuse a text of more than about 8,000 tokens, and a call of more than about 300,000.
# A character counts as its UTF-8 bytes, since other scripts take more tokens.
EMBEDDED_CHARS = 16_000
BATCH_CHARS = 500_000
Scores = np.ndarray[Any, Any]


class Ranker(Protocol):
    async def index(self, texts: Sequence[str]) -> None: ...

    async def scores(self, query: str) -> Scores: ...

    def save(self, snapshot: Path) -> None: ...

    def load(self, snapshot: Path) -> None: ...


class Bm25Options(Record):
    word: str | None = None  # a pattern for the words of the lower-cased text, which are then not stemmed
    stop_words: list[str] | None = None
    distinct: bool = False  # a word that the query repeats counts once
    k1: float = Field(default=1.5, ge=0)
    b: float = Field(default=0.75, ge=0, le=1)

    @field_validator("word")
    @classmethod
    def _compile(cls, pattern: str) -> str:
        try:
            return re.compile(pattern).pattern
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from None


class Bm25:
    def __init__(self, options: Bm25Options | None = None) -> None:
        os.environ.setdefault("DISABLE_TQDM", "1")  # or it builds progress bars in order to hide them
        import bm25s

        self._options = options = options or Bm25Options()
        self._index = bm25s.BM25(k1=options.k1, b=options.b)
        stop_words = bm25s.stopwords.STOPWORDS_EN if options.stop_words is None else options.stop_words
        self._stop_words = frozenset(stop_words)

    async def index(self, texts: Sequence[str]) -> None:
        words = [self._words(text) for text in texts]
        # bm25s cannot index an empty vocabulary, and no query has a space for a word.
        self._index.index(words if any(words) else [[" "] for _ in texts], show_progress=False)

    async def scores(self, query: str) -> Scores:
        words = list(dict.fromkeys(self._words(query))) if self._options.distinct else self._words(query)
        scores: Scores = self._index.get_scores_from_ids(self._index.get_tokens_ids(words))
        return scores

    def save(self, snapshot: Path) -> None:
        self._index.save(snapshot / "bm25", show_progress=False)

    def load(self, snapshot: Path) -> None:
        self._index = self._index.load(snapshot / "bm25", show_progress=False)

    def _words(self, text: str) -> list[str]:
        """By default, for English, as `bm25s.tokenize` gives them."""
        is_stop_word = self._stop_words.__contains__
        if pattern := self._options.word:
            return list(filterfalse(is_stop_word, re.findall(pattern, text.lower())))
        return list(map(stem, filterfalse(is_stop_word, search_words(text, shortest=2))))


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


class Fusion:
    """Reciprocal rank fusion. A text that a ranker gives no score at all is not in its ranking."""

    def __init__(self, *rankers: Ranker) -> None:
        self._rankers = rankers

    async def index(self, texts: Sequence[str]) -> None:
        for ranker in self._rankers:
            await ranker.index(texts)

    async def scores(self, query: str) -> Scores:
        each = [await ranker.scores(query) for ranker in self._rankers]
        shares = [(scores != 0) / (FUSION_OFFSET + 1 + np.argsort(ranking(scores))) for scores in each]
        return np.asarray(np.sum(shares, axis=0))

    def save(self, snapshot: Path) -> None:
        for ranker in self._rankers:
            ranker.save(snapshot)

    def load(self, snapshot: Path) -> None:
        for ranker in self._rankers:
            ranker.load(snapshot)


def ranking(scores: Scores, limit: int | None = None) -> list[int]:
    """The places of the texts, best first. Ties keep their order."""
    places: list[int] = (-scores).argsort(kind="stable")[:limit].tolist()
    return places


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

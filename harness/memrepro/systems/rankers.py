"""The two retrieval baselines: BM25 over stemmed words, and cosine similarity of embeddings."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from memrepro.gateway.channel import Channel
from memrepro.scoring.porter import stem
from memrepro.scoring.words import search_words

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


async def best_first(ranker: Ranker, query: str) -> list[int]:
    """The places of all the indexed texts."""
    return _ranking(await ranker.scores(query))


async def matches(ranker: Ranker, query: str, limit: int) -> list[int]:
    """The places of the best. Where no text scores at all, the first few would be no result of a search."""
    scores = await ranker.scores(query)
    return _ranking(scores, limit) if scores.any() else []


def _ranking(scores: Scores, limit: int | None = None) -> list[int]:
    """Ties keep their order."""
    return list(np.argsort(-scores, kind="stable")[:limit].tolist())

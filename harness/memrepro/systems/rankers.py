"""The two retrieval baselines: BM25 over stemmed words, and cosine similarity of embeddings."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from memrepro.gateway.gateway import Channel
from memrepro.scoring.porter import stem

EMBEDDING_BATCH = 64
# Hosted embedders refuse a text of more than about 8,000 tokens, and a call of more than about 300,000.
EMBEDDED_CHARS = 16_000
BATCH_CHARS = 500_000


class Ranker(Protocol):
    async def index(self, texts: Sequence[str]) -> None: ...

    async def scores(self, query: str) -> list[float]: ...

    def save(self, snapshot: Path) -> None: ...

    def load(self, snapshot: Path) -> None: ...


class Bm25:
    def __init__(self) -> None:
        import bm25s

        self._bm25s = bm25s
        self._index = bm25s.BM25()

    async def index(self, texts: Sequence[str]) -> None:
        self._index.index(self._words(texts), show_progress=False)

    async def scores(self, query: str) -> list[float]:
        [words] = self._words([query])
        return list(self._index.get_scores(words or [""]))

    def save(self, snapshot: Path) -> None:
        self._index.save(snapshot / "bm25", show_progress=False)

    def load(self, snapshot: Path) -> None:
        self._index = self._bm25s.BM25.load(snapshot / "bm25", show_progress=False)

    def _words(self, texts: Sequence[str]) -> Any:
        return self._bm25s.tokenize(
            list(texts),
            stemmer=lambda words: [stem(word) for word in words],
            return_ids=False,
            show_progress=False,
        )


class Dense:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._vectors = np.empty(0)

    async def index(self, texts: Sequence[str]) -> None:
        vectors = np.array(
            [vector for batch in _batches(texts) for vector in await self._channel.embed(batch)]
        )
        self._vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    async def scores(self, query: str) -> list[float]:
        [vector] = await self._channel.embed([query[:EMBEDDED_CHARS]])
        return list(self._vectors @ vector)

    def save(self, snapshot: Path) -> None:
        np.save(snapshot / "vectors.npy", self._vectors)

    def load(self, snapshot: Path) -> None:
        self._vectors = np.load(snapshot / "vectors.npy")


def _batches(texts: Sequence[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    for text in texts:
        if len(batch) == EMBEDDING_BATCH or sum(map(len, batch)) > BATCH_CHARS - EMBEDDED_CHARS:
            yield batch
            batch = []
        batch.append(text[:EMBEDDED_CHARS])
    yield batch


async def best_first(ranker: Ranker, query: str) -> list[int]:
    """The places of the indexed texts. Ties keep their order."""
    scores = await ranker.scores(query)
    return sorted(range(len(scores)), key=lambda index: -scores[index])

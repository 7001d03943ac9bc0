"""The two retrieval baselines: BM25 over stemmed words, and cosine similarity of embeddings."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from memrepro.gateway.channel import Channel
from memrepro.scoring.porter import stem

EMBEDDING_BATCH = 64
# Hosted embedders refuse a text of more than about 8,000 tokens, and a call of more than about 300,000.
EMBEDDED_CHARS = 16_000
BATCH_CHARS = 500_000
_WORD = re.compile(r"\w\w+")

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
        self._index.index([self._words(text) for text in texts], show_progress=False)

    async def scores(self, query: str) -> Scores:
        scores: Scores = self._index.get_scores(self._words(query) or [""])
        return scores

    def save(self, snapshot: Path) -> None:
        self._index.save(snapshot / "bm25", show_progress=False)

    def load(self, snapshot: Path) -> None:
        self._index = self._index.load(snapshot / "bm25", show_progress=False)

    def _words(self, text: str) -> list[str]:
        """As `bm25s.tokenize` gives them, without its set-up for each call."""
        return [stem(word) for word in _WORD.findall(text.lower()) if word not in self._stop_words]


class Dense:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._vectors = np.empty(0)

    async def index(self, texts: Sequence[str]) -> None:
        vectors = np.array(
            [vector for batch in _batches(texts) for vector in await self._channel.embed(batch)]
        )
        self._vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    async def scores(self, query: str) -> Scores:
        [vector] = await self._channel.embed([query[:EMBEDDED_CHARS]])
        return np.asarray(self._vectors @ vector)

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


async def best_first(ranker: Ranker, query: str, limit: int | None = None) -> list[int]:
    """The places of the indexed texts. Ties keep their order."""
    return list(np.argsort(-await ranker.scores(query), kind="stable")[:limit].tolist())

"""The baselines' store: every turn word for word, searched by a ranker or handed over whole."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from memrepro.core.dataset import History, Hit, Question
from memrepro.systems.memory import Contents
from memrepro.systems.rankers import Ranker
from memrepro.systems.transcript import session_header, turn_lines


@dataclass(frozen=True)
class Passage:
    id: str
    header: str
    text: str
    session: int = 0


class Passages:
    def __init__(self, snapshot: Path | None, ranker: Ranker | None = None) -> None:
        self._passages: list[Passage] = []
        self._ranker = ranker
        if snapshot:
            self._passages = [
                Passage(**saved) for saved in json.loads((snapshot / "turns.json").read_bytes())
            ]
            if ranker:
                ranker.load(snapshot)

    async def ingest(self, history: History) -> None:
        self._passages += [
            Passage(turn.id, session_header(session), "\n".join(turn_lines(turn)), session.number)
            for session in history.sessions
            for turn in session.turns
        ]

    async def settle(self) -> Contents:
        texts = [passage.text for passage in self._passages]
        if self._ranker and texts:
            await self._ranker.index(texts)
        return Contents(texts, turn_ids={passage.id for passage in self._passages})

    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        found = self._passages
        if self._ranker and found:
            scores = await self._ranker.scores(question.text)
            found = [found[index] for index in sorted(range(len(scores)), key=lambda i: -scores[i])[:top_k]]
        return [Hit(passage.text, (passage.id,), header=passage.header) for passage in found]

    async def forget(self, session: int) -> None:
        self._passages = [passage for passage in self._passages if passage.session != session]

    async def save(self, snapshot: Path) -> None:
        snapshot.mkdir(parents=True)
        (snapshot / "turns.json").write_text(json.dumps([asdict(passage) for passage in self._passages]))
        if self._ranker:
            self._ranker.save(snapshot)

"""A memory plugin: it keeps every turn, and finds those nearest to the question's embedding."""

import json

from memrepro import Context, Hit, Session


class Nearest:
    roles = ("embed",)

    def __init__(self, context: Context) -> None:
        self.model = context.models["embed"]
        self.client = self.model.client()
        self.file = context.folder / "turns.json"
        self.turns = json.loads(self.file.read_text()) if self.file.exists() else []

    def add(self, session: Session) -> None:
        lines = [f"[Session: {session.time_as_written}]\n[{t.speaker}]: {t.text}" for t in session.turns]
        for turn, line, vector in zip(session.turns, lines, self.embed(lines), strict=True):
            self.turns.append({"session": session.number, "id": turn.id, "text": line, "vector": vector})

    def search(self, query: str, top_k: int) -> list[Hit]:
        [asked] = self.embed([query])
        ranked = sorted(self.turns, key=lambda turn: -sum(map(float.__mul__, asked, turn["vector"])))
        return [Hit(turn["text"], sources=(turn["id"],)) for turn in ranked[:top_k]]

    def forget(self, session: int) -> None:
        self.turns = [turn for turn in self.turns if turn["session"] != session]

    def close(self) -> None:
        self.file.write_text(json.dumps(self.turns))

    def embed(self, texts: list[str]) -> list[list[float]]:
        reply = self.client.embeddings.create(model=self.model.name, input=texts)
        return [each.embedding for each in reply.data]

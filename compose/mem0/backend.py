"""mem0's library on pgvector, with all three of its scores: vectors, keywords and entities."""

import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from importlib import import_module
from typing import Any

import psycopg

from sidecar.server import (
    CALL_SECONDS,
    Backend,
    Hit,
    Model,
    Session,
    Settings,
    failing_on_logs,
    serve,
    wait_for,
)

library: Any = import_module("mem0.memory.main")
build_prompt = library.generate_additive_extraction_prompt
ALL = 10**9


class Mem0(Backend):
    def __init__(self, settings: Settings) -> None:
        store = {
            "connection_string": os.environ["DATABASE"],
            "embedding_model_dims": settings.dimensions,
            "hnsw": False,  # it is built at random, and takes at most 2,000 dimensions
        }
        config = {
            "llm": _provider(settings.chat),
            "embedder": _provider(settings.embedder),
            "vector_store": {"provider": "pgvector", "config": store},
            "history_db_path": "history.db",
        }
        self._memory = library.Memory.from_config(config)
        for part in (self._memory.llm, self._memory.embedding_model):
            part.client.timeout = CALL_SECONDS
        self._generate = self._memory.llm.generate_response
        self._memory.llm.generate_response = self._checked_reply

    async def ingest(self, namespace: str, session: Session) -> None:
        # Only the hosted service takes a date. Here the prompt would give today's.
        day = session.time.date().isoformat()
        library.generate_additive_extraction_prompt = partial(build_prompt, timestamp=day, current_date=day)
        messages = [
            {"role": "assistant" if turn.speaker.lower() == "assistant" else "user", "content": turn.line}
            for turn in session.turns
        ]
        metadata = {"created_at": session.time.isoformat(), "session": str(session.number)}
        with failing_on_logs("mem0"):
            self._memory.add(messages, user_id=namespace, metadata=metadata)

    async def settle(self, namespace: str) -> Sequence[str]:
        return [found["memory"] for found in self._all(user_id=namespace)]

    async def search(self, namespace: str, query: str, top_k: int, time: datetime) -> Sequence[Hit]:
        with failing_on_logs("mem0"):
            results = self._memory.search(query, filters={"user_id": namespace}, top_k=top_k)["results"]
        return [Hit(found["memory"], datetime.fromisoformat(found["created_at"])) for found in results]

    async def forget(self, namespace: str, session: int) -> None:
        with failing_on_logs("mem0"):
            for found in self._all(user_id=namespace, session=str(session)):
                self._memory.delete(found["id"])

    def _all(self, **filters: str) -> list[dict[str, Any]]:
        return list(self._memory.get_all(filters=filters, top_k=ALL)["results"])

    def _checked_reply(self, **request: Any) -> Any:
        """mem0 reads an empty reply, or JSON of another shape, as "nothing to remember"."""
        reply = self._generate(**request)
        text = library.remove_code_blocks(reply or "")
        try:
            facts = json.loads(library.extract_json(text), strict=False)["memory"]
            if isinstance(facts, list) and all("text" in fact for fact in facts):
                return reply
        except (ValueError, KeyError, TypeError):
            pass
        raise ValueError("the model's reply is not the list of memories that was asked for")


def _provider(model: Model) -> dict[str, Any]:
    config = {"model": model.name, "api_key": model.key, "openai_base_url": model.url}
    return {"provider": "openai", "config": config}


async def _connect() -> None:
    psycopg.connect(os.environ["DATABASE"]).close()


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[Backend]:
    models = import_module("mem0.utils.spacy_models")
    if not (models.get_nlp_full() and models.get_nlp_lemma()):
        raise RuntimeError("spaCy's model did not load, so mem0 would search by vectors alone")
    await wait_for(_connect, psycopg.OperationalError)
    yield Mem0(settings)


if __name__ == "__main__":
    serve("mem0", start)

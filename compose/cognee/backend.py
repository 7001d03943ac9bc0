"""cognee on its embedded stores, searched by its default retriever without the answering call."""

import json
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import UUID

from tenacity import stop_after_attempt, wait_none

from sidecar.server import Backend, Hit, Session, Settings, serve

cognee: Any = import_module("cognee")
formats: Any = import_module("cognee.modules.retrieval.hybrid.context")
SESSIONS = Path("sessions.json")
LANES = ("chunks", "entities", "facts")
FOLDER = Path("system/folder.txt")  # where the stores were last opened
PATH_COLUMNS = [
    ("dataset_database", "vector_database_url"),
    ("data", "raw_data_location"),
    ("data", "original_data_location"),
]
ALL = 10**6


class Cognee(Backend):
    def __init__(self) -> None:
        # namespace -> the id of a document -> the sessions that it came from
        self._documents: dict[str, dict[str, list[int]]] = (
            json.loads(SESSIONS.read_bytes()) if SESSIONS.exists() else {}
        )

    async def ingest(self, namespace: str, session: Session) -> None:
        # The heading comes first, so the text is never taken for a path or an address to read.
        added = _completed(await cognee.add(session.text, dataset_name=namespace))
        for run in (await cognee.cognify([namespace])).values():
            _completed(run)
        for document in added.data_ids:
            self._documents.setdefault(namespace, {}).setdefault(str(document), []).append(session.number)
        SESSIONS.write_text(json.dumps(self._documents))

    async def settle(self, namespace: str) -> Sequence[str]:
        chunks = await self._retrieve(namespace, "memory", "CHUNKS", ALL)
        return [formats.payload(chunk)["text"] for chunk in chunks or ()]

    async def search(self, namespace: str, query: str, top_k: int, time: datetime) -> Sequence[Hit]:
        """It ranks passages, entities and facts apart. A hit is the three of one rank, in its own layout."""
        lanes = await self._retrieve(namespace, query, "HYBRID_COMPLETION", top_k) or {}
        if lanes and not lanes["chunks"]:
            raise RuntimeError("cognee found no passage, though some are always nearest")
        ranks = ({lane: lanes.get(lane, [])[rank : rank + 1] for lane in LANES} for rank in range(top_k))
        return [Hit(text) for rank in ranks if (text := formats.format_hybrid_context("", rank))]

    async def forget(self, namespace: str, session: int) -> None:
        documents = self._documents.get(namespace, {})
        for document, sessions in list(documents.items()):
            documents[document] = [number for number in sessions if number != session]
            if not documents[document]:  # sessions with the same text are one document
                await cognee.forget(data_id=UUID(document), dataset=namespace)
                del documents[document]
        SESSIONS.write_text(json.dumps(self._documents))

    async def _retrieve(self, namespace: str, query: str, kind: str, top_k: int) -> Any:
        if not self._documents.get(namespace):
            return None
        options = {"datasets": [namespace], "top_k": top_k, "only_context": True, "verbose": True}
        [result] = await cognee.search(query, query_type=cognee.SearchType[kind], **options)
        if "error" in result:
            raise RuntimeError(result["error"])
        return result["objects_result"]


def _completed(run: Any) -> Any:
    if "Completed" not in run.status:
        raise RuntimeError(f"its pipeline ended as {run.status}: {run.payload}")
    return run


def _follow_move() -> None:
    """cognee records absolute paths. Restored elsewhere, it would search a new, empty vector store."""
    here, catalog = str(Path.cwd()), Path("system/databases/cognee_db")
    if FOLDER.exists() and catalog.exists():
        with closing(sqlite3.connect(catalog)) as database, database:
            for table, column in PATH_COLUMNS:
                move = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                database.execute(move, (f"{FOLDER.read_text()}/", f"{here}/"))
    FOLDER.parent.mkdir(exist_ok=True)
    FOLDER.write_text(here)


@asynccontextmanager
async def start(_: Settings) -> AsyncIterator[Backend]:
    _follow_move()
    # It would repeat a hopeless call for four minutes, which the gateway has already retried.
    adapters = import_module(
        "cognee.infrastructure.llm.structured_output_framework.litellm_native.native_adapter"
    )
    retries = adapters.NativeLiteLLMAdapter.acreate_structured_output.retry
    retries.stop, retries.wait = stop_after_attempt(4), wait_none()
    yield Cognee()


if __name__ == "__main__":
    serve("cognee", start)

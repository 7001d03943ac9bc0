"""LangMem's background memory manager over LangGraph's SQLite store."""

import random
import sqlite3
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from datetime import datetime
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.store.sqlite import SqliteStore

from sidecar.server import (
    CALL_SECONDS,
    Backend,
    Hit,
    Session,
    Settings,
    Unsupported,
    failing_on_logs,
    serve,
)

extraction: Any = import_module("langmem.knowledge.extraction")
ALL = 10**9


class ReplyCheck(BaseCallbackHandler):  # type: ignore[misc]
    """LangMem reads prose, or tool calls that are cut short, as "nothing to remember"."""

    raise_error = True

    def on_llm_end(self, response: Any, **_: Any) -> None:
        reply = response.generations[0][0].message
        cut = reply.invalid_tool_calls or reply.response_metadata.get("finish_reason") == "length"
        if cut or not reply.tool_calls:
            raise ValueError("the model's reply is not the tool calls that were asked for")


class LangMem(Backend):
    def __init__(self, settings: Settings, store: Any) -> None:
        chat = settings.chat
        self._store = store
        self._manager = extraction.create_memory_store_manager(
            ChatOpenAI(model=chat.name, base_url=chat.url, api_key=chat.key, timeout=CALL_SECONDS),
            store=store,
            namespace=("{namespace}",),
            enable_deletes=True,
        )

    async def ingest(self, namespace: str, session: Session) -> None:
        # Its prompts hold fresh UUIDs, which no tape could match.
        seeded = random.Random(f"{session.number} {session.text}")
        extraction.uuid = SimpleNamespace(
            **vars(uuid) | {"uuid4": lambda: uuid.UUID(int=seeded.getrandbits(128), version=4)}
        )
        config = {"configurable": {"namespace": namespace}, "callbacks": [ReplyCheck()]}
        with failing_on_logs("extraction"):
            written = self._manager.invoke({"messages": [{"role": "user", "content": session.text}]}, config)
        for put in written:  # it does not look at how its writes ended
            item = self._store.get(put["namespace"], put["key"])
            if item is None or item.value != put["value"]:
                raise RuntimeError("LangMem reported a memory that its store does not hold")

    async def settle(self, namespace: str) -> Sequence[str]:
        return [_text(item) for item in self._store.search((namespace,), limit=ALL)]

    async def search(self, namespace: str, query: str, top_k: int, time: datetime) -> Sequence[Hit]:
        return [Hit(_text(item)) for item in self._store.search((namespace,), query=query, limit=top_k)]

    async def forget(self, namespace: str, session: int) -> None:
        raise Unsupported("LangMem merges sessions into its memories and keeps no record of their sources")


def _text(item: Any) -> str:
    return str(item.value["content"]["content"])


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[Backend]:
    model = settings.embedder
    embedder = OpenAIEmbeddings(
        model=model.name,
        base_url=model.url,
        api_key=model.key,
        timeout=CALL_SECONDS,
        check_embedding_ctx_length=False,  # or it downloads a tokenizer, and sends token ids
    )
    # The vector index is an extension, which some builds of Python cannot load.
    driver = sqlite3 if hasattr(sqlite3.Connection, "enable_load_extension") else import_module("pysqlite3")
    with closing(driver.connect("memories.db", check_same_thread=False, isolation_level=None)) as database:
        store = SqliteStore(database, index={"dims": settings.dimensions, "embed": embedder})
        store.setup()
        yield LangMem(settings, store)


if __name__ == "__main__":
    serve("langmem", start)

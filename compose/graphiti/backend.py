"""Graphiti on FalkorDB. A session is an episode, and a search gives the facts on the graph's edges."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import datetime
from typing import Any

from graphiti_core import Graphiti
from graphiti_core.cross_encoder.openai_reranker_client import OpenAIRerankerClient
from graphiti_core.driver.falkordb_driver import FalkorDriver
from graphiti_core.embedder.openai import OpenAIEmbedder, OpenAIEmbedderConfig
from graphiti_core.llm_client.config import LLMConfig
from graphiti_core.llm_client.openai_generic_client import OpenAIGenericClient
from openai import AsyncOpenAI
from redis import RedisError
from redis.asyncio import Redis
from tenacity import wait_none

from sidecar.server import CALL_SECONDS, Backend, Hit, Model, Session, Settings, serve, wait_for


class GraphitiMemory(Backend):
    def __init__(self, settings: Settings, database: dict[str, Any]) -> None:
        self._settings = settings
        self._database = database
        self._graphs: dict[str, Any] = {}

    async def ingest(self, namespace: str, session: Session) -> None:
        graph = await self._graph(namespace)
        await graph.add_episode(
            name=f"session {session.number}",
            episode_body=session.text,
            source_description="conversation",
            reference_time=session.time,
            group_id=namespace,
        )

    async def settle(self, namespace: str) -> Sequence[str]:
        return await self._values(namespace, "MATCH ()-[e:RELATES_TO]->() RETURN e.fact AS value")

    async def search(self, namespace: str, query: str, top_k: int, time: datetime) -> Sequence[Hit]:
        graph = await self._graph(namespace)
        return [_hit(edge) for edge in await graph.search(query, group_ids=[namespace], num_results=top_k)]

    async def forget(self, namespace: str, session: int) -> None:
        episodes = "MATCH (e:Episodic) WHERE e.name = $name RETURN e.uuid AS value"
        for episode in await self._values(namespace, episodes, name=f"session {session}"):
            await (await self._graph(namespace)).remove_episode(episode)

    async def _values(self, namespace: str, query: str, **parameters: str) -> list[str]:
        records, *_ = await (await self._graph(namespace)).driver.execute_query(query, **parameters)
        return [record["value"] for record in records]

    async def _graph(self, namespace: str) -> Any:
        """Each group is a graph of its own, and `remove_episode` looks only in the driver's."""
        if namespace not in self._graphs:
            chat, embedder = self._settings.chat, self._settings.embedder
            config = LLMConfig(model=chat.name, small_model=chat.name, temperature=0)
            vectors = OpenAIEmbedderConfig(embedding_model=embedder.name)
            self._graphs[namespace] = Graphiti(
                graph_driver=FalkorDriver(**self._database, database=namespace),
                llm_client=OpenAIGenericClient(config, client=_client(chat)),
                embedder=OpenAIEmbedder(vectors, client=_client(embedder)),
                cross_encoder=OpenAIRerankerClient(config, client=_client(chat)),
            )
            await self._graphs[namespace].build_indices_and_constraints()
        return self._graphs[namespace]


def _hit(edge: Any) -> Hit:
    """A contradicted fact stays in the graph, and only its end date says so."""
    ended = f" (true until {edge.invalid_at:%Y-%m-%d})" if edge.invalid_at else ""
    return Hit(edge.fact + ended, edge.valid_at or edge.reference_time)


def _client(model: Model) -> AsyncOpenAI:
    return AsyncOpenAI(api_key=model.key, base_url=model.url, timeout=CALL_SECONDS)


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[Backend]:
    # It still tries four times. Its pauses are for rate limits, which the gateway has already waited out.
    OpenAIGenericClient._generate_response_with_retry.retry.wait = wait_none()
    database = {
        "host": "127.0.0.1",
        "port": settings.ports["falkordb"],
        "password": os.environ["DATABASE_PASSWORD"],
    }
    async with aclosing(Redis(**database)) as redis:
        await wait_for(redis.ping, RedisError)
    yield GraphitiMemory(settings, database)


if __name__ == "__main__":
    serve("graphiti", start)

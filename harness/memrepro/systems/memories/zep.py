"""Zep Cloud, through its v4 API. The namespace is a graph, and a search returns its facts."""

import uuid
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from memrepro.core.dataset import Hit, Question, Session
from memrepro.systems.client import time_of
from memrepro.systems.remote import PROCESSING_SECONDS, Remote
from memrepro.systems.transcript import transcript_parts

EPISODE_CHARACTERS = 9_000
PAGE = 50


class Zep(Remote):
    name = "zep"
    defaults = {"url": "https://api.getzep.com/api/v4", "key_variable": "ZEP_API_KEY"}
    key_header = ("Authorization", "Api-Key ")

    async def open(self, *, new: bool) -> None:
        if new:
            self.namespace = (await self._change("POST", "/graphs", json={"name": self.namespace}))["uuid"]

    async def add(self, speakers: tuple[str, ...], session: Session) -> None:
        dated = {"reference_time": f"{session.time.isoformat()}Z"} if session.time_as_written else {}
        for part in transcript_parts(session, EPISODE_CHARACTERS):
            added = await self._change(
                "POST", f"{self._graph}/episodes", json={"data": part, "type": "text", **dated}
            )
            if (status := await self._outcome(added["task"]["uuid"])) != "succeeded":
                raise await self.client.failure(f"ended session {session.number} as {status}")

    async def find(self, question: Question, top_k: int) -> Sequence[Hit]:
        edges: list[dict[str, Any]] = []
        page: dict[str, Any] = {"page_size": min(top_k, PAGE)}
        while len(edges) < top_k:
            found = await self._change(
                "POST", f"{self._graph}/search/edges", params=page, json={"query": question.text}
            )
            edges += found.get("items") or []
            if not (found.get("items") and found.get("next_cursor")):
                break
            page["cursor"] = found["next_cursor"]
        return [Hit(edge["fact"], time=time_of(edge.get("valid_at"))) for edge in edges[:top_k]]

    async def delete(self) -> None:
        await self._change("DELETE", self._graph)

    @property
    def _graph(self) -> str:
        return f"/graphs/{quote(self.namespace, safe='')}"

    async def _change(self, method: str, path: str, **options: Any) -> Any:
        return await self.client.call(method, path, headers={"Idempotency-Key": str(uuid.uuid4())}, **options)

    async def _outcome(self, task: str) -> str:
        async def ended() -> str | None:
            status = (await self.client.call("GET", f"/tasks/{quote(task, safe='')}"))["status"]
            return None if status in ("pending", "processing") else status

        return await self.client.poll(ended, "the episode's end", PROCESSING_SECONDS)


MEMORY = Zep.kind()

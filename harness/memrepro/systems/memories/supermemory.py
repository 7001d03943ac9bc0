"""Supermemory, through the API of its 5.x SDK. A session is a document, turned into memories at once."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from memrepro.core.dataset import Hit, Question, Session
from memrepro.systems.client import time_of
from memrepro.systems.remote import PROCESSING_SECONDS, Remote
from memrepro.systems.transcript import transcript


class Supermemory(Remote):
    name = "supermemory"
    defaults = {"url": "https://api.supermemory.ai", "key_variable": "SUPERMEMORY_API_KEY"}

    async def add(self, speakers: tuple[str, ...], session: Session) -> None:
        # The default mode waits to group documents, so nothing would say when a session can be found.
        body: dict[str, Any] = {"content": transcript(speakers, session), "dreaming": "instant"}
        if session.time_as_written:
            date = f"{session.time.isoformat()}Z"
            body |= {"date": date, "metadata": {"session_date": date}}
        document = (await self.client.call("POST", f"/ns/{self.namespace}/document", json=body))["id"]

        async def ended() -> str | None:
            path = f"/ns/{self.namespace}/document/{quote(document, safe='')}"
            state = (await self.client.call("GET", path))["system"]
            if state["status"] in ("failed", "error"):
                return "failed"
            return "done" if state["status"] == state["dreamingStatus"] == "done" else None

        if await self.client.poll(ended, "the document's end", PROCESSING_SECONDS) == "failed":
            raise await self.client.failure(f"failed to process session {session.number}")

    async def find(self, question: Question, top_k: int) -> Sequence[Hit]:
        body = {"query": question.text, "limit": top_k}
        found = await self.client.call("POST", f"/ns/{self.namespace}/search", json=body)
        return [
            Hit(each.get("memory") or each["chunk"], time=time_of(each["metadata"].get("session_date")))
            for each in found["results"]
        ]

    async def delete(self) -> None:
        await self.client.call("DELETE", f"/ns/{self.namespace}")


MEMORY = Supermemory.kind()

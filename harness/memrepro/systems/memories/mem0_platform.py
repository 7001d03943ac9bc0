"""mem0 Platform, through its v3 API. The namespace is a user id."""

from collections.abc import Sequence
from datetime import UTC
from typing import Any
from urllib.parse import quote

from memrepro.core.dataset import Hit, Question, Session
from memrepro.systems.client import time_of
from memrepro.systems.remote import PROCESSING_SECONDS, Remote
from memrepro.systems.transcript import turn_lines


class Mem0Platform(Remote):
    name = "mem0-platform"
    defaults = {"url": "https://api.mem0.ai", "key_variable": "MEM0_API_KEY"}
    key_header = ("Authorization", "Token ")

    async def add(self, speakers: tuple[str, ...], session: Session) -> None:
        messages = [
            {
                "role": "assistant" if turn.speaker == "assistant" else "user",
                "content": "\n".join(turn_lines(turn)),
            }
            for turn in session.turns
        ]
        body: dict[str, Any] = {"messages": messages, "user_id": self.namespace}
        if session.time_as_written:
            body["timestamp"] = int(session.time.replace(tzinfo=UTC).timestamp())
        event = (await self.client.call("POST", "/v3/memories/add/", json=body))["event_id"]

        async def ended() -> str | None:
            status = (await self.client.call("GET", f"/v1/event/{quote(event, safe='')}/"))["status"]
            return status if status in ("SUCCEEDED", "FAILED") else None

        if await self.client.poll(ended, "the extraction's end", PROCESSING_SECONDS) == "FAILED":
            raise await self.client.failure(f"failed to extract memories from session {session.number}")

    async def find(self, question: Question, top_k: int) -> Sequence[Hit]:
        body = {
            "query": question.text,
            "filters": {"user_id": self.namespace},
            "top_k": top_k,
            "reference_date": f"{question.asked_on:%Y-%m-%d}",
        }
        found = await self.client.call("POST", "/v3/memories/search/", json=body)
        return [Hit(each["memory"], time=time_of(each.get("created_at"))) for each in found["results"]]

    async def delete(self) -> None:
        await self.client.call("DELETE", "/v1/memories/", params={"user_id": self.namespace})


MEMORY = Mem0Platform.kind()

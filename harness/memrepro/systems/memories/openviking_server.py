"""An OpenViking that the user already runs. The namespace is a new user of their test account."""

from collections.abc import Sequence
from typing import Any

from memrepro.core.dataset import Hit, Question, Session
from memrepro.systems.adapter import Contents
from memrepro.systems.remote import PROCESSING_SECONDS, Remote
from memrepro.systems.transcript import transcript


class VikingServer(Remote):
    name = "openviking-server"
    defaults = {"key_variable": "OPENVIKING_API_KEY"}
    key_header = ("X-API-Key", "")
    _as_user: dict[str, str]

    async def open(self, *, new: bool) -> None:
        """The user's key is never stored: the account's key gets a new one at each start."""
        path, body = (
            (self._users, {"user_id": self.namespace}) if new else (f"{self._users}/{self.namespace}/key", {})
        )
        user = (await self.client.call("POST", f"/api/v1{path}", json=body))["result"]
        identity = {"X-OpenViking-Account": self.connection.account, "X-OpenViking-User": self.namespace}
        self._as_user = {"X-API-Key": user["user_key"]} if "user_key" in user else identity

    async def add(self, speakers: tuple[str, ...], session: Session) -> None:
        name = f"session-{session.number}"
        parts = [{"type": "text", "text": transcript(speakers, session)}]
        message = {"role": "user", "parts": parts, "created_at": session.time.isoformat()}
        await self._call("POST", "/sessions", json={"session_id": name})
        await self._call("POST", f"/sessions/{name}/messages", json=message)
        task_id = (await self._call("POST", f"/sessions/{name}/commit"))["task_id"]

        async def ended() -> Any:
            task = await self._call("GET", f"/tasks/{task_id}")
            return task if task["status"] in ("completed", "failed") else None

        task = await self.client.poll(ended, "the extraction's end", PROCESSING_SECONDS)
        if task["status"] == "failed":
            raise await self.client.failure(f"failed to extract memories: {task.get('error')}")
        await self._call("POST", "/system/wait", json={"timeout": PROCESSING_SECONDS})

    async def settle(self) -> Contents:
        await super().settle()
        listing = {"uri": self._memories, "level_limit": 20, "node_limit": 1_000_000, "output": "original"}
        entries = await self._call("GET", "/fs/tree", params=listing)
        return Contents([await self._read(entry["uri"]) for entry in entries if not entry["isDir"]])

    async def find(self, question: Question, top_k: int) -> Sequence[Hit]:
        body = {"query": question.text, "limit": top_k, "target_uri": self._memories, "level": [2]}
        found = await self._call("POST", "/search/find", json=body)
        return [Hit(await self._read(hit["uri"])) for hit in found["memories"]]

    async def delete(self) -> None:
        await self.client.call("DELETE", f"/api/v1{self._users}/{self.namespace}")

    @property
    def _users(self) -> str:
        return f"/admin/accounts/{self.connection.account}/users"

    @property
    def _memories(self) -> str:
        return f"viking://user/{self.namespace}/memories"

    async def _read(self, uri: str) -> str:
        return str(await self._call("GET", "/content/read", params={"uri": uri}))

    async def _call(self, method: str, path: str, **options: Any) -> Any:
        return (await self.client.call(method, f"/api/v1{path}", headers=self._as_user, **options))["result"]


MEMORY = VikingServer.kind()

"""Where OpenClaw keeps what it is told: in its own notes, or through a plugin."""

import json
import re
from collections.abc import Sequence

from memrepro.benchmarks.templates import Templates
from memrepro.core.dataset import Session
from memrepro.core.results import Note
from memrepro.systems.memory import Contents
from memrepro.systems.openclaw.api import Api
from memrepro.systems.transcript import transcript

INDEX_SECONDS = 600
QUERY_CHARACTERS = 300
SEARCHED_FILE = re.compile(r"(?:.*/workspace/|\./)?(MEMORY\.md|memory/.+\.md)")


class ToolStore:
    """A memory that is reached through the agent's `memory_search`."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._sessions = 0
        self._empty_sessions = 0

    async def near(self, text: str) -> Sequence[str]:
        found = await self._api.use_tool("memory_search", query=text, minScore=0)
        return [
            json.dumps(hit, ensure_ascii=False) for hit in found.get("results") or found.get("memories") or ()
        ]

    async def _checked(self, texts: list[str]) -> Contents:
        if self._empty_sessions == self._sessions:
            raise await self._api.client.failure("saved nothing from any session")
        query = max(texts, key=len, default="")[:QUERY_CHARACTERS].strip()
        if query and not await self.near(query):
            raise await self._api.client.failure("stored memories, but its search finds none of them")
        empty = f"OpenClaw saved nothing from {self._empty_sessions} of {self._sessions} sessions."
        return Contents(texts, [Note(code="empty-extraction", message=empty)] if self._empty_sessions else [])


class Notes(ToolStore):
    """Markdown files that the agent's model chooses to write."""

    def __init__(self, api: Api, prompts: Templates) -> None:
        super().__init__(api)
        self._prompts = prompts
        self._paths: set[str] = set()

    async def add(self, speakers: tuple[str, ...], session: Session) -> None:
        request = self._prompts.render("ingest", date=session.time_as_written)
        text = f"{request}\n\n{transcript(speakers, session)}"
        calls = (await self._api.converse(f"session-{session.number}", text)).calls
        writes = [call for call in calls if call["name"] in ("write", "edit", "exec")]
        paths = (SEARCHED_FILE.fullmatch(str(call["arguments"].get("path"))) for call in writes)
        self._paths.update(path[1] for path in paths if path)
        self._sessions += 1
        self._empty_sessions += not writes

    async def contents(self) -> Contents:
        files = {path: await self._read(path) for path in sorted(self._paths)}
        for path, text in files.items():
            if text.strip():
                await self._wait_until_indexed(path, text.rstrip())
        return await self._checked(list(files.values()))

    async def _read(self, path: str) -> str:
        pages, line = [], 1
        while line:
            page = await self._api.use_tool("memory_get", path=path, **{"from": line})
            pages.append(page["text"].partition("\n\n[More content available")[0])
            line = page.get("nextFrom", 0)
        return "\n".join(pages)

    async def _wait_until_indexed(self, path: str, text: str) -> None:
        """A search only starts the indexing of a changed file, and answers from the old index."""

        async def has_its_end() -> bool:
            query = text[-QUERY_CHARACTERS:]
            found = await self._api.use_tool("memory_search", query=query, maxResults=200, minScore=0)
            return any(hit["path"] == path and hit["endLine"] > text.count("\n") for hit in found["results"])

        await self._api.client.poll(has_its_end, f"{path} in its index", INDEX_SECONDS)


class Mem0(ToolStore):
    """Filled by the plugin's own tool: its automatic capture reads only 2,000 characters of a message."""

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self._texts: list[str] = []

    async def add(self, speakers: tuple[str, ...], session: Session) -> None:
        added = (await self._api.use_tool("memory_add", text=transcript(speakers, session)))["results"]
        if not added:
            await self._api.check_log()  # all that tells a failed extraction from an empty one
        self._texts += [memory["memory"] for memory in added]
        self._sessions += 1
        self._empty_sessions += not added

    async def contents(self) -> Contents:
        await self._api.check_log()
        return await self._checked(self._texts)

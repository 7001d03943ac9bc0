"""OpenViking as a document store: a folder is added as a resource, which it splits, summarises and embeds."""

import io
import re
import zipfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from memrepro.benchmarks.documents import Filed, heading_of
from memrepro.core.dataset import History, Hit, Question, Session
from memrepro.core.record import Record
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import Contents, MemoryAdapter, Requirements, SystemContext, Unsupported
from memrepro.systems.openviking import OpenViking
from memrepro.systems.transcript import transcript

RESOURCES = "viking://resources"
FILE_LEVEL = 2  # lower levels are a folder's abstract and overview
NAME_CHARACTERS = 60


class Options(Record):
    originals: bool = True  # hand over a PDF itself, and not the text that the baselines get


@asynccontextmanager
async def start(setting: SystemContext) -> AsyncIterator["Resources"]:
    async with setting.services() as stack, Resources(stack, setting).opened() as resources:
        yield resources


class Resources(OpenViking):
    def __init__(self, stack: Stack, setting: SystemContext) -> None:
        super().__init__(stack)
        self._options = setting.options(Options)
        self._waiting: dict[int, tuple[str, bytes]] = {}

    async def ingest(self, history: History) -> None:
        """They wait for `settle`, to go in as one folder, as in OpenViking's own benchmark."""
        self._waiting |= {session.number: self._file(history, session) for session in history.sessions}

    async def settle(self) -> Contents:
        if self._waiting:
            await self._add(f"documents-{min(self._waiting)}", dict(self._waiting.values()))
            self._waiting.clear()
        files = await self.files(RESOURCES)
        if not files:
            raise await self.client.failure("stored none of the documents")
        await self.require_searchable(files)
        return Contents(list(files.values()))

    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        return [Hit(await self._text(found)) for found in await self._found(question.text, top_k)]

    async def forget(self, session: int) -> None:
        raise Unsupported("the documents are added as one folder")

    async def save(self, snapshot: Path) -> None:
        await self._stack.save(snapshot)

    async def find(self, query: str, limit: int = 20) -> list[str]:
        return [found["uri"] for found in await self._found(query, limit)]

    async def _add(self, name: str, files: Mapping[str, bytes]) -> None:
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as folder:
            for file, content in files.items():
                folder.writestr(zipfile.ZipInfo(file), content)
        form = {"file": (f"{name}.zip", archive.getvalue())}
        upload = await self.call("POST", "/resources/temp_upload", files=form)
        request = {"temp_file_id": upload["temp_file_id"], "source_name": name, "wait": True}
        added = await self.call("POST", "/resources", json=request)
        report = added.get("meta") or {}
        if problems := added.get("errors") or report.get("failed_files") or report.get("unsupported_files"):
            raise await self.client.failure(f"could not add every document: {problems}")
        await self.drain()

    async def _found(self, query: str, limit: int) -> list[dict[str, Any]]:
        request = {"query": query, "limit": limit, "target_uri": RESOURCES}
        return list((await self.call("POST", "/search/find", json=request))["resources"])

    async def _text(self, found: dict[str, Any]) -> str:
        if found.get("level", FILE_LEVEL) == FILE_LEVEL:
            return await self.read(found["uri"])
        return "\n".join(filter(None, (found.get("abstract"), found.get("overview"))))

    def _file(self, history: History, session: Session) -> tuple[str, bytes]:
        title = re.sub(r"[^A-Za-z0-9]+", "_", session.title)[:NAME_CHARACTERS].strip("_")
        stem = f"{title or 'session'}_{session.number}"
        if isinstance(session, Filed) and session.file and self._options.originals:
            return stem + session.file.suffix, session.file.read_bytes()
        text = markdown(session) if session.title else transcript(history.speakers, session)
        return f"{stem}.md", text.encode()


def markdown(document: Session) -> str:
    blocks = [f"# {document.title}"]
    for heading, passages in groupby(document.turns, key=lambda turn: heading_of(turn, document.title)):
        blocks += [f"## {heading}"] * bool(heading) + [each.text for each in passages]
    return "\n\n".join(blocks) + "\n"


MEMORY = MemoryAdapter(start, Requirements(services=["openviking"], roles=["extract", "embed"]), Options)

"""Verbative, on the user's own machine, as a preset of the MCP adapter."""

import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any

from memrepro.core.dataset import History, Question, Session, Turn
from memrepro.core.errors import InputError, ServiceError
from memrepro.core.record import Record
from memrepro.systems.adapter import MemoryAdapter, Requirements, SystemContext
from memrepro.systems.mcp_client import McpServer
from memrepro.systems.memories.mcp import McpMemory, Tool, ToolMap, opened, server_of

REMEDY = "It needs macOS on Apple silicon or Windows, a subscription, `verbative-memory login` and `setup`."
MARKER = "Thistlewick"
WHEN = datetime(2023, 1, 1)


class Options(Record):
    """Its argument schemas are not published, so by default they are read from the server."""

    add: Tool = Tool(tool="remember")
    search: Tool = Tool(tool="search")


def engine(connection: Mapping[str, Any]) -> McpServer:
    server = server_of({"command": ["verbative-memory"], **connection})
    if not shutil.which(server.command[0]):
        raise InputError(f"Verbative is unavailable: {server.command[0]} is not installed", remedy=REMEDY)
    return server


@asynccontextmanager
async def start(setting: SystemContext) -> AsyncIterator[McpMemory]:
    server, mapping = engine(setting.connection), ToolMap(**dict(setting.options(Options)))
    await _require_recall(server, mapping)
    async with opened(server, mapping, setting.snapshot) as memory:
        yield memory


async def _require_recall(server: McpServer, mapping: ToolMap) -> None:
    """Without its entitlement or its models it starts and finds nothing, which must not pass for a score."""
    told = Turn("1", "Ines", f"My cottage is called {MARKER}.")
    try:
        async with opened(server, mapping, None) as memory:
            await memory.ingest(History(("Ines",), (Session(1, WHEN, "", (told,)),)))
            hits = await memory.search(Question("What is the cottage called?", WHEN), 5)
    except ServiceError as error:
        raise InputError(f"Verbative is unavailable: {error.cause}", remedy=REMEDY) from None
    if not any(MARKER in hit.text for hit in hits):
        raise InputError("Verbative is unavailable: it does not find what it was just told", remedy=REMEDY)


MEMORY = MemoryAdapter(start, Requirements(external=True, serial=True), Options, preflight=engine)

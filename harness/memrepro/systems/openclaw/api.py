"""OpenClaw's HTTP routes. A turn whose memory failed still succeeds there, so its log is read too."""

import re
from dataclasses import dataclass
from typing import Any

from memrepro.core.errors import ModelError
from memrepro.runtime.stack import Stack
from memrepro.systems.client import ServiceClient
from memrepro.systems.store_agent import LogTail

# Each begins a line after a time, so that a logged answer that quotes one does not match.
BROKEN_PLUGIN = re.compile(
    r"^\S+ \[(?:plugins|context-engine)\] (.*(?:failed to load|is not registered).*)", re.MULTILINE
)
MISSED_RECALL = re.compile(
    r"^\S+ \[plugins\] ((?:openclaw-mem0: recall (?:timed out|failed)"
    r"|openviking: (?:skipping auto-recall because|auto-recall (?:search )?failed|assemble failed)).*)",
    re.MULTILINE,
)
FAILED_EXTRACTION = re.compile(r"^(?:\S+ )?(LLM extraction failed|Error parsing extraction)", re.MULTILINE)
FAILED_TOOL = re.compile(r'\AMemory \w+ failed|^  "error": ', re.MULTILINE)  # mem0's; OpenClaw's own
SILENCE = "No response from OpenClaw."  # its words for a model that chose not to reply
EMPTY_REPLY = "incomplete terminal response"


@dataclass(frozen=True)
class Exchange:
    text: str
    calls: list[dict[str, Any]]  # each with a `name` and `arguments`
    failed_tools: set[str]


class Api:
    def __init__(self, stack: Stack, token: str) -> None:
        self.client = ServiceClient(stack, "openclaw", {"Authorization": f"Bearer {token}"})
        self._log = LogTail(stack, "openclaw")

    async def converse(self, session: str, text: str, instructions: str = "") -> Exchange:
        key = f"agent:main:{session}"
        body = {"model": "openclaw", "input": text} | ({"instructions": instructions} if instructions else {})
        status, reply = await self.client.send(
            "POST", "/v1/responses", json=body, headers={"X-OpenClaw-Session-Key": key}
        )
        await self.check_log()
        if EMPTY_REPLY in str(reply.get("error")):
            raise ModelError("OpenClaw's model ended its turn with no reply")
        if reply.get("status") != "completed":
            raise await self.client.failure(f"failed to reply: HTTP {status}, {reply.get('error')}")
        parts = (part for item in reply["output"] if item["type"] == "message" for part in item["content"])
        messages = (await self._call("GET", f"/sessions/{key}/history"))["messages"]
        steps = (
            step for message in messages if message["role"] == "assistant" for step in message["content"]
        )
        return Exchange(
            text="\n".join(part["text"] for part in parts if part["text"] != SILENCE),
            calls=[step for step in steps if step["type"] == "toolCall"],
            failed_tools={message["toolName"] for message in messages if _is_failed_tool(message)},
        )

    async def use_tool(self, tool: str, **arguments: Any) -> dict[str, Any]:
        """Run one of the agent's tools without its model."""
        reply = await self._call("POST", "/tools/invoke", json={"tool": tool, "args": arguments})
        details: dict[str, Any] = reply["result"]["details"]
        if details.get("error"):
            raise await self.client.failure(f"failed in {tool}: {details['error']}")
        return details

    async def check_log(self) -> None:
        new = await self._log.new_lines()
        if found := BROKEN_PLUGIN.search(new) or FAILED_EXTRACTION.search(new):
            raise await self.client.failure(f"has no working memory: {found[1]}")
        if found := MISSED_RECALL.search(new):
            raise ModelError(f"OpenClaw answered without its memory ({found[1]})")

    async def _call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        status, reply = await self.client.send(method, path, **options)
        if status != 200:
            raise await self.client.failure(f"refused {method} {path}: HTTP {status}, {reply.get('error')}")
        return reply


def _is_failed_tool(message: dict[str, Any]) -> bool:
    """Its memory tools report a failure as an ordinary result."""
    if message["role"] != "toolResult":
        return False
    text = "".join(part.get("text", "") for part in message["content"])
    return bool(message.get("isError") or FAILED_TOOL.search(text))

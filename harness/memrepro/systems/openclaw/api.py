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
    r"^\S+ \[plugins\] ((?:openclaw-mem0: recall failed"
    r"|openviking: (?:skipping auto-recall because|auto-recall (?:search )?failed|assemble failed)).*)",
    re.MULTILINE,
)
MEM0_RECALL = re.compile(r"^\S+ \[plugins\] openclaw-mem0: (injecting|recall timed out)", re.MULTILINE)
FAILED_EXTRACTION = re.compile(r"^(?:\S+ )?(LLM extraction failed|Error parsing extraction)", re.MULTILINE)
FAILED_TOOL = re.compile(r'\AMemory \w+ failed|^  "error": ', re.MULTILINE)  # mem0's; OpenClaw's own
SILENCE = "No response from OpenClaw."  # its words for a model that chose not to reply
EMPTY_REPLY = "incomplete terminal response"


@dataclass(frozen=True)
class Exchange:
    text: str
    calls: list[dict[str, Any]]  # each with a `name` and `arguments`
    failed_tools: set[str]


class Mem0Recalls:
    """mem0 logs a timeout 8 s after every recall, even one that worked, so each is matched to its turn."""

    def __init__(self) -> None:
        self.found_nothing_in_time = False
        self._timers = 0
        self._has_injected = False

    def begin_turn(self) -> None:
        self._timers += 1
        self._has_injected = self.found_nothing_in_time = False

    def read(self, log: str) -> None:
        for event in MEM0_RECALL.findall(log):
            if event == "injecting":
                self._has_injected = True
            elif self._timers:
                self._timers -= 1
                self.found_nothing_in_time = not (self._timers or self._has_injected)


class Api:
    def __init__(self, stack: Stack, token: str) -> None:
        self.client = ServiceClient(stack, "openclaw", {"Authorization": f"Bearer {token}"})
        self._log = LogTail(stack, "openclaw")
        self._mem0 = Mem0Recalls()

    async def converse(self, session: str, text: str, instructions: str = "") -> Exchange:
        self._mem0.begin_turn()
        key = f"agent:main:{session}"
        body = {"model": "openclaw", "input": text} | ({"instructions": instructions} if instructions else {})
        status, reply = await self.client.send(
            "POST", "/v1/responses", json=body, headers={"X-OpenClaw-Session-Key": key}
        )
        await self.check_log()
        if self._mem0.found_nothing_in_time and (await self.use_tool("memory_search", query=text))["count"]:
            raise ModelError("OpenClaw answered without its memory (mem0's recall took more than 8 s)")
        if EMPTY_REPLY in str(reply.get("error")):
            raise ModelError("OpenClaw's model ended its turn with no reply")
        if reply.get("status") != "completed":
            raise await self.client.failure(f"failed to reply: HTTP {status}, {reply.get('error')}")
        parts = (part for item in reply["output"] if item["type"] == "message" for part in item["content"])
        messages = (await self.client.call("GET", f"/sessions/{key}/history"))["messages"]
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
        reply = await self.client.call("POST", "/tools/invoke", json={"tool": tool, "args": arguments})
        details: dict[str, Any] = reply["result"]["details"]
        if details.get("error"):
            raise await self.client.failure(f"failed in {tool}: {details['error']}")
        return details

    async def check_log(self) -> None:
        new = await self._log.new_lines()
        self._mem0.read(new)
        if found := BROKEN_PLUGIN.search(new) or FAILED_EXTRACTION.search(new):
            raise await self.client.failure(f"has no working memory: {found[1]}")
        if found := MISSED_RECALL.search(new):
            raise ModelError(f"OpenClaw answered without its memory ({found[1]})")


def _is_failed_tool(message: dict[str, Any]) -> bool:
    """Its memory tools report a failure as an ordinary result."""
    if message["role"] != "toolResult":
        return False
    text = "".join(part.get("text", "") for part in message["content"])
    return bool(message.get("isError") or FAILED_TOOL.search(text))

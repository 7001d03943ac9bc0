"""VikingBot, OpenViking's own agent, through its gateway's chat route."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from memrepro.core.dataset import Question
from memrepro.core.errors import ModelError
from memrepro.core.plan import ArmSpec
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import AgentAdapter, Answer, Requirements, SystemContext
from memrepro.systems.agents.base import LogTail, ServerAgent, check_filling
from memrepro.systems.client import ServiceClient
from memrepro.systems.openviking import VikingTurns

PEER = "conversation"
# It saves a long tool result to a file, and read_file is the only way to the rest.
READ_ONLY_TOOLS = {"read_file"} | {
    f"openviking_{verb}" for verb in ("glob", "grep", "list", "multi_read", "search")
}
OTHER_TOOLS = {"edit_file", "generate_image", "list_dir", "web_fetch", "web_search", "write_file"} | {
    f"openviking_{verb}" for verb in ("add_resource", "diff_paths", "export", "memory_commit")
}
OWN_FAILURES = ("Sorry, I encountered an error:", "Error calling LLM")
NO_REPLY = "I've completed processing but have no response to give."
MISSED_RECALL = re.compile(r"\| (?:WARNING|ERROR) *\| vikingbot\.agent\.memory:\S+ - (.*)")


def vikingbot() -> AgentAdapter:
    return AgentAdapter(_start, _requirements, memories=("none", "openviking"))


class VikingBot(ServerAgent):
    read_only_tools = READ_ONLY_TOOLS | {"auto_memory_search"}  # its name for the recall before each turn
    memory: VikingTurns | None

    def __init__(self, context: SystemContext, stack: Stack, memory: VikingTurns | None) -> None:
        super().__init__(context, stack, memory)
        self._client = ServiceClient(stack, "vikingbot")
        self._log = LogTail(stack, "vikingbot")

    async def ask(self, question: Question) -> Answer:
        prompts = self.context.prompts
        # Its route takes no system message.
        reply = await self._chat(f"{prompts.render('instructions')}\n\n{prompts.about(question)}".strip())
        events = reply["events"] or ()
        self.tools_used = {call["data"].partition("(")[0] for call in events if call["type"] == "tool_call"}
        results = (str(event["data"]) for event in events if event["type"] == "tool_result")
        errors = [result for result in results if result.startswith("Error")]
        if self.memory:
            await self.memory.drain()  # a dead server is not one question's failure
            await self._check_recall(errors)
        return Answer(reply["message"], warnings=["tool-error"] * bool(errors))

    async def _chat(self, text: str) -> dict[str, Any]:
        hidden = OTHER_TOOLS if self.memory else OTHER_TOOLS | READ_ONLY_TOOLS
        body = {
            "message": text,
            "session_id": next(self.question_sessions),
            "user_id": PEER,
            "disabled_tools": [] if self.context.arm.stock_tools else sorted(hidden),
        }
        status, reply = await self._client.send("POST", "/bot/v1/chat", json=body)
        if status == 504:
            raise ModelError("VikingBot gave up on the question after its limit of 300 s")
        if status != 200:
            raise await self._client.failure(f"refused the question: HTTP {status}, {reply.get('detail')}")
        if reply["message"].startswith(OWN_FAILURES):
            raise await self._client.failure(f"failed to reply: {reply['message']}")
        if reply["message"] == NO_REPLY:
            raise ModelError("VikingBot's model ended its turn with no reply")
        return reply

    async def _check_recall(self, tool_errors: list[str]) -> None:
        if found := MISSED_RECALL.search(await self._log.new_lines()):
            raise ModelError(f"VikingBot answered without its memory ({found[1]})")
        if any(error.startswith("Error searching Viking") and "timed out" in error for error in tool_errors):
            raise ModelError("VikingBot stopped waiting for its memory, and answered without it")


def _requirements(arm: ArmSpec) -> Requirements:
    check_filling(arm, "direct")
    if not arm.has_memory:
        return Requirements(["vikingbot"])
    return Requirements(["openviking", "vikingbot"], ["extract", "embed"])


@asynccontextmanager
async def _start(context: SystemContext) -> AsyncIterator[VikingBot]:
    arm = context.arm
    values = {"keep_questions": arm.keep_questions, "stock_tools": arm.stock_tools}
    async with context.services(values) as stack:
        yield VikingBot(context, stack, await VikingTurns(stack, PEER).ready() if arm.has_memory else None)

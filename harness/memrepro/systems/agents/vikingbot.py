"""VikingBot, OpenViking's own agent, through its gateway's chat route."""

import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Any

from memrepro.core.dataset import Question
from memrepro.core.errors import ModelError
from memrepro.core.plan import ArmSpec
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import AgentAdapter, Answer, Requirements, SystemContext
from memrepro.systems.client import ServiceClient
from memrepro.systems.openviking import TurnStore
from memrepro.systems.store_agent import LogTail, StoreAgent, check_filling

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


def needs(arm: ArmSpec) -> Requirements:
    check_filling(arm, "direct")
    if arm.memory == "none":
        return Requirements(["vikingbot"])
    return Requirements(["openviking", "vikingbot"], ["extract", "embed"])


@asynccontextmanager
async def start(setting: SystemContext) -> AsyncIterator["VikingBot"]:
    arm = setting.arm
    values = {"keep_questions": arm.keep_questions, "stock_tools": arm.stock_tools}
    async with AsyncExitStack() as exits:
        stack = await exits.enter_async_context(setting.services(values))
        store = None
        if arm.memory == "openviking":
            store = await exits.enter_async_context(TurnStore(stack, PEER).opened())
        client = await exits.enter_async_context(aclosing(ServiceClient(stack, "vikingbot", {})))
        yield VikingBot(setting, stack, client, store)


class VikingBot(StoreAgent):
    read_only_tools = READ_ONLY_TOOLS | {"auto_memory_search"}  # its name for the recall before each turn
    store: TurnStore | None

    def __init__(
        self, setting: SystemContext, stack: Stack, client: ServiceClient, store: TurnStore | None
    ) -> None:
        super().__init__(setting, stack, store)
        self._client = client
        self._log = LogTail(stack, "vikingbot")

    async def ask(self, question: Question) -> Answer:
        prompts = self.setting.prompts
        # Its route takes no system message.
        reply = await self._chat(f"{prompts.render('instructions')}\n\n{prompts.about(question)}".strip())
        events = reply["events"] or ()
        self.tools_used = {call["data"].partition("(")[0] for call in events if call["type"] == "tool_call"}
        results = (str(event["data"]) for event in events if event["type"] == "tool_result")
        errors = [result for result in results if result.startswith("Error")]
        if self.store:
            await self.store.drain()  # a dead server is not one question's failure
            await self._check_recall(errors)
        return Answer(reply["message"], warnings=["tool-error"] * bool(errors))

    async def _chat(self, text: str) -> dict[str, Any]:
        hidden = OTHER_TOOLS if self.store else OTHER_TOOLS | READ_ONLY_TOOLS
        body = {
            "message": text,
            "session_id": next(self.question_sessions),
            "user_id": PEER,
            "disabled_tools": [] if self.setting.arm.stock_tools else sorted(hidden),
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


AGENT = AgentAdapter(start, needs, memories=("none", "openviking"))

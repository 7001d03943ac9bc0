"""Claude Code, with its own memory files or with OpenViking's plugin."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime

from memrepro.core.dataset import History
from memrepro.core.plan import ArmSpec
from memrepro.core.results import Note
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import AgentAdapter, AgentPlugin, Contents, Requirements, SystemContext
from memrepro.systems.agents.base import ShimAgent, ShimReply, check_filling
from memrepro.systems.openviking import DEFAULT_ACCOUNT, VikingTurns
from memrepro.systems.transcript import session_header, turn_lines

# As it was on the day of OpenViking's report.
PLUGIN = AgentPlugin(
    "openviking-claude-code",
    "https://github.com/volcengine/OpenViking",
    "de443fdd4859c5cf7044a8626a39d863fb8e007c",
    "examples/claude-code-memory-plugin",
)
PATCHED = Note(
    code="patched",
    message="The plugin's hooks had an hour to finish, and captured messages got their session's time.",
)


def claude_code() -> AgentAdapter:
    return AgentAdapter(_start, _requirements, memories=("none", "native", "openviking"))


class ClaudeCode(ShimAgent):
    writing_tools = ("Write", "Edit")
    harmless_tools = (
        *("Read", "Glob", "Grep"),
        *(f"mcp__viking__{name}" for name in ("find", "search", "read", "list", "grep", "glob")),
    )


class WithOpenViking(ClaudeCode):
    def __init__(self, context: SystemContext, stack: Stack, viking: VikingTurns) -> None:
        super().__init__(context, stack)
        self._viking = viking
        self._holds_memories = context.snapshot is not None

    async def ingest(self, history: History) -> None:
        for session in history.sessions:
            if self._context.arm.ingest == "direct":
                await self._viking.add(history.speakers, session)
            elif messages := ["\n".join(turn_lines(turn)) for turn in session.turns]:
                messages[0] = f"{session_header(session)}\n{messages[0]}"
                instructions = self._context.prompts.render("ingest", date=session.time_as_written)
                await self._converse(messages, instructions, time=session.time)

    async def settle(self) -> Contents:
        contents = await self._viking.contents()
        self._holds_memories = True
        return replace(contents, notes=[*contents.notes, PATCHED])

    async def probe(self, session: int, text: str) -> Sequence[str]:
        return await self._viking.near(text)

    async def _converse(
        self,
        messages: Sequence[str],
        instructions: str,
        *,
        scratch: bool = False,
        time: datetime | None = None,
    ) -> ShimReply:
        replied = await super()._converse(messages, instructions, scratch=scratch, time=time)
        # The plugin searches with no threshold, and takes a search that failed for one that found nothing.
        if replied.recall == "no_results" and self._holds_memories:
            raise await self._viking.client.failure("gave Claude Code's plugin no result for its search")
        if not scratch:
            await self._await_capture(f"cc-{replied.session}", len(messages))
        return replied

    async def _await_capture(self, session: str, sent: int) -> None:
        """The plugin copies each turn and commits, and says nothing if it cannot."""
        held = (await self._viking.call("GET", f"/sessions/{session}"))["total_message_count"]
        tasks = await self._viking.call("GET", "/tasks", params={"resource_id": session})
        if held < 2 * sent - 1 or not tasks:  # the last reply may reach the transcript after the hook
            raise await self.client.failure(
                f"passed OpenViking {held} of {2 * sent} messages, in {len(tasks)} commits"
            )
        for task in tasks:
            await self._viking.await_extraction(task["task_id"])


def _requirements(arm: ArmSpec) -> Requirements:
    check_filling(arm, arm.ingest if arm.memory == "openviking" else "agent")
    if arm.memory == "openviking":
        return Requirements(["openviking", "claudecode"], ["extract", "embed"], plugins=[PLUGIN])
    return Requirements(["claudecode"], ["extract"] if arm.memory == "native" else [])


@asynccontextmanager
async def _start(context: SystemContext) -> AsyncIterator[ClaudeCode]:
    arm = context.arm
    values = {"memory": arm.memory, "stock_tools": arm.stock_tools, "identity": DEFAULT_ACCOUNT.headers}
    folders = {"plugin": context.plugins[PLUGIN.name]} if arm.memory == "openviking" else {}
    async with context.services(values, {"claudecode": folders}) as stack:
        if arm.memory == "openviking":
            yield WithOpenViking(context, stack, await VikingTurns(stack).ready())
        else:
            yield ClaudeCode(context, stack)

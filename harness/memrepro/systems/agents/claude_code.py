"""Claude Code, with its own memory files or with OpenViking's plugin."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace
from datetime import datetime

from memrepro.core.dataset import History
from memrepro.core.plan import ArmSpec
from memrepro.core.results import Note
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import AgentAdapter, AgentPlugin, Contents, Requirements, SystemContext
from memrepro.systems.openviking import IDENTITY, TurnStore
from memrepro.systems.shim import Outcome, ShimAgent
from memrepro.systems.store_agent import check_filling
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


def needs(arm: ArmSpec) -> Requirements:
    check_filling(arm, arm.ingest if arm.memory == "openviking" else "agent")
    if arm.memory == "openviking":
        return Requirements(["openviking", "claudecode"], ["extract", "embed"], plugins=[PLUGIN])
    return Requirements(["claudecode"], ["extract"] if arm.memory == "native" else [])


@asynccontextmanager
async def start(setting: SystemContext) -> AsyncIterator["ClaudeCode"]:
    arm = setting.arm
    values = {"memory": arm.memory, "stock_tools": arm.stock_tools, "identity": IDENTITY}
    folders = {"plugin": setting.plugins[PLUGIN.name]} if arm.memory == "openviking" else {}
    async with AsyncExitStack() as exits:
        stack = await exits.enter_async_context(setting.services(values, folders={"claudecode": folders}))
        claude: ClaudeCode
        if arm.memory == "openviking":
            viking = await exits.enter_async_context(TurnStore(stack).opened())
            claude = WithOpenViking(setting, stack, viking)
        else:
            claude = ClaudeCode(setting, stack)
        async with aclosing(claude.client):
            yield claude


class ClaudeCode(ShimAgent):
    writing_tools = ("Write", "Edit")
    harmless_tools = (
        *("Read", "Glob", "Grep"),
        *(f"mcp__viking__{name}" for name in ("find", "search", "read", "list", "grep", "glob")),
    )


class WithOpenViking(ClaudeCode):
    def __init__(self, setting: SystemContext, stack: Stack, viking: TurnStore) -> None:
        super().__init__(setting, stack)
        self._viking = viking
        self._holds_memories = setting.snapshot is not None

    async def ingest(self, history: History) -> None:
        for session in history.sessions:
            if self._setting.arm.ingest == "direct":
                await self._viking.add(history.speakers, session)
            elif messages := ["\n".join(turn_lines(turn)) for turn in session.turns]:
                messages[0] = f"{session_header(session)}\n{messages[0]}"
                instructions = self._setting.prompts.render("ingest", date=session.time_as_written)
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
    ) -> Outcome:
        outcome = await super()._converse(messages, instructions, scratch=scratch, time=time)
        # The plugin searches with no threshold, and takes a search that failed for one that found nothing.
        if outcome.recall == "no_results" and self._holds_memories:
            raise await self._viking.client.failure("gave Claude Code's plugin no result for its search")
        if not scratch:
            await self._await_capture(f"cc-{outcome.session}", len(messages))
        return outcome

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


AGENT = AgentAdapter(start, needs, memories=("none", "native", "openviking"))

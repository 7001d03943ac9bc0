"""OpenClaw, through its gateway's HTTP routes, with its own memory or with a plugin's."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from memrepro.core.dataset import Question
from memrepro.core.errors import ModelError
from memrepro.core.plan import ArmSpec
from memrepro.runtime.stack import Stack
from memrepro.systems.agent import AgentKind, Answer
from memrepro.systems.openclaw.api import Api
from memrepro.systems.openclaw.stores import Mem0, Notes
from memrepro.systems.openviking_turns import TurnStore
from memrepro.systems.setting import Needs, Plugin, Setting
from memrepro.systems.store_agent import Store, StoreAgent, check_filling

VIKING_PLUGIN = Plugin(
    name="openclaw-openviking",
    repository="https://github.com/volcengine/OpenViking",
    commit="18897e46d272de4653352666d877348ee95f2dcd",  # v0.3.22
    folder="examples/openclaw-plugin",
)
TOOLS = {
    "none": [],
    "native": ["memory_search", "memory_get", "read", "write", "edit"],
    "openviking": ["memory_recall", "ov_search"],
    "mem0": ["memory_search", "memory_get", "memory_list", "memory_add"],
}
SEARCH_TOOLS = {"memory_search", "memory_recall", "ov_search"}


def needs(arm: ArmSpec) -> Needs:
    check_filling(arm, "agent" if arm.memory == "native" else "direct")
    if arm.memory == "none":
        return Needs(["openclaw"])
    if arm.memory == "openviking":
        return Needs(["openviking", "openclaw"], ["extract", "embed"], plugins=[VIKING_PLUGIN])
    return Needs(["openclaw"], ["extract", "embed"])


@asynccontextmanager
async def start(setting: Setting) -> AsyncIterator["OpenClaw"]:
    arm, snapshot = setting.arm, setting.snapshot
    values = {
        "keep_questions": arm.keep_questions,
        "memory": arm.memory,
        "stock_tools": arm.stock_tools,
        "tools": TOOLS[arm.memory],
    }
    plugin = {"plugin": setting.plugins[VIKING_PLUGIN.name]} if arm.memory == "openviking" else {}
    async with AsyncExitStack() as exits:
        stack = await exits.enter_async_context(setting.services(values, folders={"openclaw": plugin}))
        api = Api(stack, setting.channel.token)
        await exits.enter_async_context(aclosing(api.client))
        await api.check_log()
        store: Store | None = None
        if arm.memory == "openviking":
            store = await exits.enter_async_context(TurnStore(stack).opened())
        elif arm.memory != "none":
            store = Mem0(api) if arm.memory == "mem0" else Notes(api, setting.prompts)
            if snapshot:  # or loading the memory would use up the first question's time for recall
                await store.near("anything")
        yield OpenClaw(setting, stack, api, store)


class OpenClaw(StoreAgent):
    read_only_tools = SEARCH_TOOLS | {"memory_get", "memory_list", "read"}

    def __init__(self, setting: Setting, stack: Stack, api: Api, store: Store | None) -> None:
        super().__init__(setting, stack, store)
        self._api = api

    async def ask(self, question: Question) -> Answer:
        prompts, session = self.setting.prompts, next(self.question_sessions)
        try:
            exchange = await self._api.converse(
                session, prompts.about(question), prompts.render("instructions")
            )
        except ModelError:
            await self._check_server()
            raise
        await self._check_server()
        self.tools_used = {call["name"] for call in exchange.calls}
        if failed := exchange.failed_tools & SEARCH_TOOLS:
            raise ModelError(f"OpenClaw's {min(failed)} failed, and it answered without its memory")
        return Answer(exchange.text, warnings=["tool-error"] * bool(exchange.failed_tools))

    async def _check_server(self) -> None:
        """A dead OpenViking fails the case, and not only one question."""
        if isinstance(self.store, TurnStore):
            await self.store.drain()


AGENT = AgentKind(start, needs, memories=tuple(TOOLS))

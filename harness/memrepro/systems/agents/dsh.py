"""DeepSeek Harness, with one of two memory plugins."""

import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

from pydantic import JsonValue, field_validator

from memrepro.core.plan import ArmSpec
from memrepro.core.record import Record
from memrepro.core.results import Note
from memrepro.systems.adapter import AgentAdapter, AgentPlugin, Contents, Requirements, SystemContext
from memrepro.systems.shim import ShimAgent
from memrepro.systems.store_agent import check_filling

PLUGINS = {
    # The last commit under this name.
    "dsh-memory": AgentPlugin(
        "dsh-memory",
        "https://github.com/DDDFXYqiming/dsh-layered-memory",
        "946b53f709a889662f437618f6fc06e7593b409c",
    ),
    "dsh-ocr1-memory": AgentPlugin(
        "dsh-ocr1-memory",
        "https://github.com/DDDFXYqiming/dsh-ocr1-memory",
        "cc9c3ac7ffb4644a60586967dc14c59de21a3c54",
    ),
}
# These would move the store, start a program, or call a model behind the gateway's back.
RESERVED = re.compile(r".*(Dir|Path|Script|Url|ApiKey)|sharedStore")
OPTICAL_OFF = Note(
    code="reduced-mode",
    message="dsh-ocr1-memory has no DeepSeek-OCR server: it draws each memory, but searches the text only.",
)


class Options(Record):
    plugin: dict[str, JsonValue] = {}  # passed to the plugin as its settings

    @field_validator("plugin")
    @classmethod
    def _none_is_reserved(cls, settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if reserved := sorted(filter(RESERVED.fullmatch, settings)):
            raise ValueError(f"remove {', '.join(reserved)}: memrepro sets the store, programs and servers")
        return settings


def needs(arm: ArmSpec) -> Requirements:
    check_filling(arm, "agent")
    if arm.memory == "none":
        return Requirements(["dsh"])
    return Requirements(["dsh"], ["extract"], plugins=[PLUGINS[arm.memory]])


@asynccontextmanager
async def start(setting: SystemContext) -> AsyncIterator["Dsh"]:
    arm = setting.arm
    settings = setting.options(Options).plugin
    values = {"memory": arm.memory, "plugin_settings": settings, "stock_tools": arm.stock_tools}
    names = [plugin.name for plugin in needs(arm).plugins]
    folders = {f"dsh/profiles/sdk/node_modules/{name}": setting.plugins[name] for name in names}
    async with setting.services(values, folders={"dsh": folders}) as stack:
        dsh = Dsh(setting, stack)
        async with aclosing(dsh.client):
            yield dsh


class Dsh(ShimAgent):
    writing_tools = ("memory_write", "memory_update", "memory_accept", "ocr1_mem_store", "ocr1_mem_update")
    harmless_tools = (
        *writing_tools,
        *("skill", "memory_activate", "memory_expand", "memory_list", "memory_pending", "memory_read"),
        *("ocr1_mem_list", "ocr1_mem_retrieve", "ocr1_mem_status"),
    )

    async def settle(self) -> Contents:
        contents = await super().settle()
        reduced = [OPTICAL_OFF] * (self._setting.arm.memory == "dsh-ocr1-memory")
        return replace(contents, notes=[*contents.notes, *reduced, *unread_settings(self._setting)])


def unread_settings(setting: SystemContext) -> list[Note]:
    """DSH accepts any setting, so one that this version of the plugin lacks would do nothing, silently."""
    name, settings = setting.arm.memory, setting.options(Options).plugin
    if not settings:
        return []
    source = b"\n".join(path.read_bytes() for path in setting.plugins[name].glob("lib/**/*.js"))
    words = set(re.findall(r"\w+", source.decode(errors="replace")))
    return [
        Note(code="unread-setting", message=f"{key} was passed to {name}, whose source never names it.")
        for key in sorted(settings.keys() - words)
    ]


AGENT = AgentAdapter(start, needs, memories=("none", *PLUGINS), options=Options)

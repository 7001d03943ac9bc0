"""DeepSeek Harness, with one of two memory plugins."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from pydantic import JsonValue, field_validator

from memrepro.core.plan import ArmSpec
from memrepro.core.record import Record
from memrepro.core.results import Note
from memrepro.systems.adapter import AgentAdapter, AgentPlugin, Contents, Requirements, SystemContext
from memrepro.systems.agents.base import ShimAgent, check_filling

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


def dsh() -> AgentAdapter:
    return AgentAdapter(_start, _requirements, memories=("none", *PLUGINS), options=DshOptions)


class DshOptions(Record):
    plugin: dict[str, JsonValue] = {}  # passed to the plugin as its settings

    @field_validator("plugin")
    @classmethod
    def _none_is_reserved(cls, settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if reserved := sorted(filter(RESERVED.fullmatch, settings)):
            raise ValueError(f"remove {', '.join(reserved)}: memrepro sets the store, programs and servers")
        return settings


class Dsh(ShimAgent):
    writing_tools = ("memory_write", "memory_update", "memory_accept", "ocr1_mem_store", "ocr1_mem_update")
    harmless_tools = (
        *writing_tools,
        *("skill", "memory_activate", "memory_expand", "memory_list", "memory_pending", "memory_read"),
        *("ocr1_mem_list", "ocr1_mem_retrieve", "ocr1_mem_status"),
    )

    async def settle(self) -> Contents:
        contents = await super().settle()
        reduced = [OPTICAL_OFF] * (self._context.arm.memory == "dsh-ocr1-memory")
        return replace(contents, notes=[*contents.notes, *reduced, *unread_settings(self._context)])


def unread_settings(context: SystemContext) -> list[Note]:
    """DSH accepts any setting, so one that this version of the plugin lacks would do nothing, silently."""
    name, settings = context.arm.memory, context.options(DshOptions).plugin
    if not settings:
        return []
    source = b"\n".join(path.read_bytes() for path in context.plugins[name].glob("lib/**/*.js"))
    words = set(re.findall(r"\w+", source.decode(errors="replace")))
    return [
        Note(code="unread-setting", message=f"{key} was passed to {name}, whose source never names it.")
        for key in sorted(settings.keys() - words)
    ]


def _requirements(arm: ArmSpec) -> Requirements:
    check_filling(arm, "agent")
    if not arm.has_memory:
        return Requirements(["dsh"])
    return Requirements(["dsh"], ["extract"], plugins=[PLUGINS[arm.memory]])


@asynccontextmanager
async def _start(context: SystemContext) -> AsyncIterator[Dsh]:
    arm, settings = context.arm, context.options(DshOptions).plugin
    values = {"memory": arm.memory, "plugin_settings": settings, "stock_tools": arm.stock_tools}
    folders = {f"dsh/profiles/sdk/node_modules/{name}": folder for name, folder in context.plugins.items()}
    async with context.services(values, {"dsh": folders}) as stack:
        yield Dsh(context, stack)

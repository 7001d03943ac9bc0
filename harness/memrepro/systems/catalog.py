"""Finding an arm's agent and memory by name, and checking that they go together."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from memrepro.core.errors import InputError, unknown_name
from memrepro.core.manifests import validate
from memrepro.core.modules import module_names
from memrepro.core.plan import ArmSpec
from memrepro.systems.adapter import AgentAdapter, MemoryAdapter, Requirements
from memrepro.systems.plugins import installed, load_plugin


def names(group: str) -> list[str]:
    """The built-in `agents` or `memories`."""
    return [name.replace("_", "-") for name in module_names(f"memrepro.systems.{group}")]


def memory_names() -> list[str]:
    return [*names("memories"), *installed()]


def adapter_modules(arm: ArmSpec) -> list[str]:
    """The modules of memrepro that run it. A plugin's own code is in its pin."""
    wanted = [("agents", arm.agent), *[("memories", arm.memory)] * is_reader(arm)]
    return [f"memrepro.systems.{group}.{name.replace('-', '_')}" for group, name in wanted]


def is_reader(arm: ArmSpec) -> bool:
    return find_agent(arm.agent).memories is None


@cache
def find_agent(name: str) -> AgentAdapter:
    if name not in names("agents"):
        raise unknown_name("agent", name, names("agents"))
    kind: AgentAdapter = import_module(f"memrepro.systems.agents.{name.replace('-', '_')}").AGENT
    return kind


@cache
def find_memory(name: str) -> MemoryAdapter:
    if name not in names("memories"):
        if name in installed():
            return load_plugin(installed()[name])
        raise unknown_name("memory", name, memory_names())
    kind: MemoryAdapter = import_module(f"memrepro.systems.memories.{name.replace('-', '_')}").MEMORY
    return kind


def requirements_of(arm: ArmSpec) -> Requirements:
    return find_agent(arm.agent).needs(arm)


def check_connection(arm: ArmSpec, connection: Mapping[str, Any]) -> None:
    if is_reader(arm) and (preflight := find_memory(arm.memory).preflight):
        preflight(connection)


def check_arm(arm: ArmSpec, track: str) -> None:
    agent = find_agent(arm.agent)
    if agent.memories is not None and arm.memory not in agent.memories:
        cause = f"the memory of {arm.agent} must be one of {', '.join(agent.memories)}"
        raise InputError(cause, remedy="Correct the arm.")
    if track not in agent.tracks:
        remedy = f"It belongs to the {' or '.join(agent.tracks)} track."
        raise InputError(f"{arm.agent} is not on the {track} track", remedy=remedy)
    if agent.memories is None and (arm.keep_questions or arm.stock_tools):
        raise InputError(f"{arm.agent} keeps no question and has no tools", remedy="Correct the arm.")
    validate(
        find_memory(arm.memory).options if agent.memories is None else agent.options, arm.options, "options"
    )
    agent.needs(arm)

"""Every built-in name leads to an adapter, and an arm's identity to the code that runs it."""

import pytest

from memrepro.core.errors import InputError
from memrepro.core.plan import ArmSpec
from memrepro.systems import agents, memories
from memrepro.systems.adapter import AgentAdapter, MemoryAdapter
from memrepro.systems.catalog import adapter_modules, find_agent, find_memory


def test_every_listed_name_is_an_adapter():
    assert {type(find_agent(name)) for names in agents.MODULES.values() for name in names} == {AgentAdapter}
    assert {type(find_memory(name)) for names in memories.MODULES.values() for name in names} == {
        MemoryAdapter
    }


@pytest.mark.parametrize(
    ("agent", "memory", "modules"),
    [
        ("reader", "full-context", ["agents.reader", "memories.baselines"]),
        ("stored", "openviking", ["agents.controls", "memories.openviking"]),
        ("reader", "somebodys-plugin", ["agents.reader", "plugins"]),
        ("claude-code", "openviking", ["agents.claude_code"]),
    ],
)
def test_an_arm_names_the_modules_that_run_it(agent, memory, modules):
    found = adapter_modules(ArmSpec(agent=agent, memory=memory))
    assert found == [f"memrepro.systems.{module}" for module in modules]


def test_a_misspelt_name_gets_the_spelling_that_users_type():
    with pytest.raises(InputError, match="Did you mean 'full-context'"):
        find_memory("full_context")

"""Baseline: the turns nearest to the question's embedding."""

from contextlib import nullcontext

from memrepro.systems.memory import MemoryKind
from memrepro.systems.passages import Passages
from memrepro.systems.rankers import Dense
from memrepro.systems.setting import Needs

MEMORY = MemoryKind(
    lambda setting: nullcontext(Passages(setting.snapshot, Dense(setting.channel))), Needs(roles=["embed"])
)

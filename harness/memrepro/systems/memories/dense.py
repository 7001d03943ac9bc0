"""Baseline: the turns nearest to the question's embedding."""

from contextlib import nullcontext

from memrepro.systems.adapter import MemoryKind, Needs
from memrepro.systems.passages import Passages
from memrepro.systems.rankers import Dense

MEMORY = MemoryKind(
    lambda setting: nullcontext(Passages(setting.snapshot, Dense(setting.channel))), Needs(roles=["embed"])
)

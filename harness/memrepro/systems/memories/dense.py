"""Baseline: the turns nearest to the question's embedding."""

from contextlib import nullcontext

from memrepro.systems.adapter import MemoryAdapter, Requirements
from memrepro.systems.passages import Passages
from memrepro.systems.rankers import Dense

MEMORY = MemoryAdapter(
    lambda setting: nullcontext(Passages(setting.snapshot, Dense(setting.channel))),
    Requirements(roles=["embed"]),
)

"""Baseline: the turns that best match the question's words."""

from contextlib import nullcontext

from memrepro.systems.adapter import MemoryAdapter, Requirements
from memrepro.systems.passages import Passages
from memrepro.systems.rankers import Bm25

MEMORY = MemoryAdapter(lambda setting: nullcontext(Passages(setting.snapshot, Bm25())), Requirements())

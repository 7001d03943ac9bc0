"""Baseline: the turns that best match the question's words."""

from contextlib import nullcontext

from memrepro.systems.adapter import MemoryKind, Needs
from memrepro.systems.passages import Passages
from memrepro.systems.rankers import Bm25

MEMORY = MemoryKind(lambda setting: nullcontext(Passages(setting.snapshot, Bm25())), Needs())

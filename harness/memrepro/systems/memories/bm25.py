"""Baseline: the turns that best match the question's words."""

from contextlib import nullcontext

from memrepro.systems.memory import MemoryKind
from memrepro.systems.passages import Passages
from memrepro.systems.rankers import Bm25
from memrepro.systems.setting import Needs

MEMORY = MemoryKind(lambda setting: nullcontext(Passages(setting.snapshot, Bm25())), Needs())

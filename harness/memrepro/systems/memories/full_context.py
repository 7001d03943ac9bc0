"""Control: the whole history."""

from contextlib import nullcontext

from memrepro.systems.adapter import MemoryAdapter, Requirements
from memrepro.systems.passages import Passages

MEMORY = MemoryAdapter(lambda setting: nullcontext(Passages(setting.snapshot)), Requirements(), ranks=False)

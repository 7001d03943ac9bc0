"""Control: the whole history."""

from contextlib import nullcontext

from memrepro.systems.adapter import MemoryKind, Needs
from memrepro.systems.passages import Passages

MEMORY = MemoryKind(lambda setting: nullcontext(Passages(setting.snapshot)), Needs(), ranks=False)

"""Control: the whole history."""

from contextlib import nullcontext

from memrepro.systems.memory import MemoryKind
from memrepro.systems.passages import Passages
from memrepro.systems.setting import Needs

MEMORY = MemoryKind(lambda setting: nullcontext(Passages(setting.snapshot)), Needs(), ranks=False)

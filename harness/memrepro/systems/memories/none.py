"""Control: no memory."""

from contextlib import nullcontext

from memrepro.core.dataset import History
from memrepro.systems.memory import MemoryKind
from memrepro.systems.passages import Passages
from memrepro.systems.setting import Needs


class Nothing(Passages):
    async def ingest(self, history: History) -> None:
        pass


MEMORY = MemoryKind(lambda setting: nullcontext(Nothing(None)), Needs(), ranks=False)

"""Control: no memory."""

from contextlib import nullcontext

from memrepro.core.dataset import History
from memrepro.systems.adapter import MemoryAdapter, Requirements
from memrepro.systems.passages import Passages


class Nothing(Passages):
    async def ingest(self, history: History) -> None:
        pass


MEMORY = MemoryAdapter(lambda setting: nullcontext(Nothing(None)), Requirements(), ranks=False)

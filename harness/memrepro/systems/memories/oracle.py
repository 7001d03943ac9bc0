"""A ceiling, not a system: it hands over the gold evidence."""

from collections.abc import Sequence
from contextlib import nullcontext

from memrepro.core.dataset import Hit, Question
from memrepro.systems.adapter import MemoryAdapter, Requirements, RevealedQuestion
from memrepro.systems.passages import Passages


class Oracle(Passages):
    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        evidence = question.evidence if isinstance(question, RevealedQuestion) else ()
        return [hit for hit in await super().search(question, top_k) if hit.sources[0] in evidence]


MEMORY = MemoryAdapter(lambda setting: nullcontext(Oracle(setting.snapshot)), Requirements(), ranks=False)

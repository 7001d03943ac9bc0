"""One verdict, as mem0's memory-benchmarks asks for it and reads it."""

from memrepro.scoring.f1 import without_reason
from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.upstream_verdicts import label_in, unwrapped_object, wrong_unless_correct


async def grade(hearing: Hearing) -> Grade:
    reply = await hearing.ask(gold=without_reason(hearing.gold.answer, hearing.gold.category))
    return read(reply, hearing.protocol.verdict_key)


def read(reply: str, key: str) -> Grade:
    label = label_in(unwrapped_object(reply), key)
    return wrong_unless_correct(label and label.upper())

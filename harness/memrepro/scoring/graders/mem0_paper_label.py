"""One verdict, read as the mem0 paper's judge reads it: the label must be exactly CORRECT."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.upstream_verdicts import fenced_object, label_in, wrong_unless_correct


async def grade(hearing: Hearing) -> Grade:
    return read(await hearing.ask(), hearing.protocol.verdict_key)


def read(reply: str, key: str) -> Grade:
    found = fenced_object(reply)
    if found is None or key not in found:
        return Grade(None)  # upstream stops with an exception, so it has no figure either
    return wrong_unless_correct(label_in(found, key))

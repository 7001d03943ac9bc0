"""One verdict, read as OpenViking's judges read it: the outermost braces, in any letter case."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.upstream_verdicts import label_in, outermost_object, wrong_unless_correct


async def grade(hearing: Hearing) -> Grade:
    return read(await hearing.ask(), hearing.protocol.verdict_key)


def read(reply: str, key: str) -> Grade:
    label = label_in(outermost_object(reply), key)
    return wrong_unless_correct(label and label.strip().upper())

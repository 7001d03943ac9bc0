"""One verdict, read strictly or, where that finds none, as OpenViking's judge for Hermes reads it."""

from memrepro.scoring.graders import Grade, Hearing, label, openviking_label
from memrepro.scoring.upstream_verdicts import outermost_object


async def grade(hearing: Hearing) -> Grade:
    return read(await hearing.ask(), hearing.protocol.verdict_key)


def read(reply: str, key: str) -> Grade:
    strict, found = label.read(reply, key), outermost_object(reply)
    if found is None or not isinstance(found.get(key, ""), str):  # upstream leaves these ungraded too
        return strict
    upstream = openviking_label.read(reply, key)
    return upstream if strict.score is None else Grade(strict.score, upstream.scores)

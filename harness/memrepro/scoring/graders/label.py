"""One JSON verdict, CORRECT or WRONG."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.judge import parse_verdict


async def grade(hearing: Hearing) -> Grade:
    return read(await hearing.ask(), hearing.protocol.verdict_key)


def read(reply: str, key: str) -> Grade:
    verdict = parse_verdict(reply, key)
    return Grade(float(verdict == "CORRECT") if verdict else None)

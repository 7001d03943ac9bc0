"""One JSON verdict, CORRECT or WRONG."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.judge import parse_verdict


async def grade(hearing: Hearing) -> Grade:
    verdict = parse_verdict(await hearing.ask(), hearing.protocol.verdict_key)
    return Grade(float(verdict == "CORRECT") if verdict else None)

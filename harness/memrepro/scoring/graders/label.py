"""One JSON verdict, CORRECT or WRONG."""

from memrepro.scoring.graders import Grade, Hearing, openviking_label
from memrepro.scoring.judge import parse_verdict
from memrepro.scoring.upstream_verdicts import outermost_object

# Stored results hold this protocol's hash, so its file cannot name another grader. Upstream's parser is
# tried only where the strict one finds no verdict, which leaves every stored verdict as it is.
_HERMES = "locomo-openviking-hermes"


async def grade(hearing: Hearing) -> Grade:
    reply, key = await hearing.ask(), hearing.protocol.verdict_key
    verdict = parse_verdict(reply, key)
    score = float(verdict == "CORRECT") if verdict else None
    found = outermost_object(reply) if hearing.protocol.id == _HERMES else None
    if found is None or not isinstance(found.get(key, ""), str):  # upstream leaves these ungraded too
        return Grade(score)
    upstream = openviking_label.read(reply, key)
    return upstream if score is None else Grade(score, upstream.scores)

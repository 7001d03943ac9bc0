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
    if hearing.protocol.id != _HERMES or outermost_object(reply) is None:  # upstream leaves that ungraded
        return Grade(score)
    upstream = openviking_label.read(reply, key)
    return upstream if score is None else Grade(score, upstream.scores)

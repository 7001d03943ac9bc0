"""LongMemEval's judge: a yes or a no, to a prompt that depends on the question's type."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.replies import clear_yes_or_no, yes_anywhere

_PROMPTS = {
    "temporal-reasoning": "judge_temporal",
    "knowledge-update": "judge_update",
    "single-session-preference": "judge_preference",
}
PROMPTS = (*_PROMPTS.values(), "judge_abstention")
HAS_QUIRKS = True


async def grade(hearing: Hearing) -> Grade:
    details = hearing.gold.details
    kind = details.get("type", hearing.gold.category)
    prompt = "judge_abstention" if "abstention" in details else _PROMPTS.get(kind, "judge")
    official = yes_anywhere(reply := await hearing.ask(prompt))
    return graded(clear_yes_or_no(reply) if hearing.strict else official, official, hearing)


def graded(correct: bool | None, official: bool | None, hearing: Hearing) -> Grade:
    scores = {"upstream_accuracy": float(bool(official))}
    if correct is None:
        return Grade(None, scores)
    if "abstention" in hearing.gold.details:
        scores["abstention_accuracy"] = float(correct)
    return Grade(float(correct), scores)

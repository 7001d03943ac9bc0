"""LongMemEval's judge: a yes or a no, to a prompt that depends on the question's type."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.replies import yes_anywhere

_PROMPTS = {
    "temporal-reasoning": "judge_temporal",
    "knowledge-update": "judge_update",
    "single-session-preference": "judge_preference",
}
PROMPTS = (*_PROMPTS.values(), "judge_abstention")


async def grade(hearing: Hearing) -> Grade:
    details = hearing.gold.details
    kind = details.get("type", hearing.gold.category)
    prompt = "judge_abstention" if "abstention" in details else _PROMPTS.get(kind, "judge")
    return graded(yes_anywhere(await hearing.ask(prompt)), hearing)


def graded(correct: bool | None, hearing: Hearing) -> Grade:
    scores = {"upstream_accuracy": float(bool(correct))}
    if correct is None:
        return Grade(None, scores)
    if "abstention" in hearing.gold.details:
        scores["abstention_accuracy"] = float(correct)
    return Grade(float(correct), scores)

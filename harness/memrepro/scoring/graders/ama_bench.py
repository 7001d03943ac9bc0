"""AMA-Bench's judge: the last yes or no that is outside its thoughts."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.metrics.ama_bench_f1 import token_f1
from memrepro.scoring.replies import last_yes_or_no, without_thoughts

FIELDS = ("episode",)


async def grade(hearing: Hearing) -> Grade:
    correct = last_yes_or_no(without_thoughts(await hearing.ask()))
    official = token_f1(hearing.answer, hearing.gold.answer) if correct is None else float(correct)
    scores = {"upstream_accuracy": float(official == 1), "upstream_score": official}
    if correct is None:
        return Grade(None, scores)
    if domain := hearing.gold.details.get("domain"):
        scores[f"{domain.lower()}_accuracy"] = official
    return Grade(official, scores)

"""AMA-Bench's judge: the last yes or no that is outside its thoughts."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.metrics.ama_bench_f1 import token_f1
from memrepro.scoring.replies import clear_yes_or_no, last_yes_or_no, without_thoughts

FIELDS = ("episode",)
HAS_QUIRKS = True


async def grade(hearing: Hearing) -> Grade:
    last = last_yes_or_no(without_thoughts(reply := await hearing.ask()))
    correct = clear_yes_or_no(reply) if hearing.strict else last
    official = token_f1(hearing.answer, hearing.gold.answer) if last is None else float(last)
    scores = {"upstream_accuracy": float(official == 1), "upstream_score": official}
    if correct is None:
        return Grade(None, scores)
    if domain := hearing.gold.details.get("domain"):
        scores[f"{domain.lower()}_accuracy"] = float(correct)
    return Grade(float(correct), scores)

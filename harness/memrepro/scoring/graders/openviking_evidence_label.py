"""OpenViking's single-turn judge, which is also shown the evidence turns where a question has some."""

from memrepro.scoring.f1 import without_reason
from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.graders.openviking_label import read

FIELDS = ("evidence",)
PROMPTS = ("judge_with_evidence",)


async def grade(hearing: Hearing) -> Grade:
    gold = hearing.gold
    prompt = "judge_with_evidence" if gold.details.get("evidence") else "judge"
    reply = await hearing.ask(prompt, gold=without_reason(gold.answer, gold.category))
    return read(reply, hearing.protocol.verdict_key)

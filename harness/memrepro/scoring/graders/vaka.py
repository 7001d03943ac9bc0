"""Vaka's judge: against the gold answer, else the rubric, else the earlier turns."""

from memrepro.scoring.graders import Grade, Hearing
from memrepro.scoring.graders.openviking_label import read

FIELDS = ("memory", "earlier", "rubric", "start", "end")
PROMPTS = ("by_rubric", "by_turns", "shortened")


async def grade(hearing: Hearing) -> Grade:
    gold = hearing.gold
    prompt = "judge" if gold.answer else "by_rubric" if gold.rubric else "by_turns"
    contexts = {name: _context(hearing, name) for name in ("memory", "earlier")}
    reply = await hearing.ask(prompt, rubric="\n".join(gold.rubric), **contexts)
    return read(reply, hearing.protocol.verdict_key)


def _context(hearing: Hearing, name: str) -> str:
    start, end = (hearing.gold.details.get(key, "") for key in (name, f"{name}_end"))
    return hearing.templates.render("shortened", start=start, end=end) if end else start or "[empty]"

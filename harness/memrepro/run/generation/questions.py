"""Questions on a finished conversation, in LoCoMo's five categories. Each must cite turns that exist."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from memrepro.benchmarks.fields import Field
from memrepro.core.dataset import Session
from memrepro.core.errors import InputError
from memrepro.run.generation.writer import Writer

Qa = dict[str, Any]
MULTI_HOP, ADVERSARIAL = 1, 5
# By LoCoMo's numbers, in the order in which a total is shared out.
KINDS = {
    4: "Each is answered by one turn.",
    MULTI_HOP: "Each needs facts from at least two turns, in different sessions where possible.",
    2: "Each asks when or for how long. The answer is a date or a period, counted from the session's date.",
    3: "Each needs a fact from the chat together with general knowledge or a plain inference.",
    ADVERSARIAL: "Each rests on a false premise, such as one person's news put down to the other, so that "
    "the chat cannot answer it. As its answer give the tempting wrong one, and cite the turn that tempts.",
}
MOST_IN_A_CALL = 10

QUESTIONS = """\
{transcript}

Write {count} questions about the chat above, for somebody who heard it long ago. {kind} Name the people, \
never a session or a turn. Keep each answer to a few words. As evidence, list the ids of the turns that it \
rests on.

Ask none of these again:
{asked}

Reply as {{"questions": [{{"question": "...", "answer": "...", "evidence": ["D1:2"]}}]}}"""


def shares(total: int) -> dict[int, int]:
    return {category: len(range(index, total, len(KINDS))) for index, category in enumerate(KINDS)}


async def write_questions(writer: Writer, sessions: Sequence[Session], total: int) -> tuple[list[Qa], int]:
    """The questions, and how many others were dropped."""
    transcript = "\n".join(
        line
        for session in sessions
        for line in (
            f"Session of {session.time:%A %d %B %Y}",
            *(f"{turn.id} {turn.speaker}: {turn.text}" for turn in session.turns),
        )
    )
    ids = {turn.id for session in sessions for turn in session.turns}
    kept: dict[str, Qa] = {}
    dropped = 0
    for category, missing in shares(total).items():
        while missing:  # each accepted reply adds at least one
            prompt = QUESTIONS.format(
                transcript=transcript,
                count=min(missing, MOST_IN_A_CALL),
                kind=KINDS[category],
                asked="\n".join(qa["question"] for qa in kept.values()) or "None yet.",
            )
            step = f"questions of category {category}"
            sound, unsound = await writer.write(step, prompt, partial(_sound, category, ids, kept))
            taken = dict(list(sound.items())[:missing])
            kept, missing, dropped = kept | taken, missing - len(taken), dropped + unsound
    return list(kept.values()), dropped


def _sound(
    category: int, ids: Collection[str], kept: Collection[str], reply: Field
) -> tuple[dict[str, Qa], int]:
    offered, sound = list(reply["questions"]), {}
    for entry in offered:
        with suppress(InputError):
            question = " ".join(entry["question"].words().split())
            evidence = list(dict.fromkeys(cited.words() for cited in entry["evidence"]))
            enough = len(evidence) >= (2 if category == MULTI_HOP else 1)
            if enough and all(cited in ids for cited in evidence) and question.casefold() not in kept:
                answer = {
                    "adversarial_answer" if category == ADVERSARIAL else "answer": entry["answer"].words()
                }
                sound[question.casefold()] = {
                    "question": question,
                    **answer,
                    "evidence": evidence,
                    "category": category,
                }
    if not sound:
        raise reply["questions"].error("has no new question with an answer and enough ids of existing turns")
    return sound, len(offered) - len(sound)

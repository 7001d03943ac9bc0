"""RAG over observations that the `extract` model writes."""

import re
from collections.abc import Sequence

from memrepro.benchmarks.locomo_annotations import Observation
from memrepro.core.dataset import Session
from memrepro.core.errors import ServiceError
from memrepro.systems.adapter import SystemContext
from memrepro.systems.session_notes import ask_about, notes_memory

INSTRUCTIONS = (
    "List every fact that this session reveals about a speaker, one to a line. Each must make sense alone "
    "and name the person. Leave out how the speakers get on. Begin each line with the numbers of the turns "
    "that it comes from, like this:\n[3, 5] Imara has moved to Lisbon.\nIf there is none, reply NONE."
)
_LINE = re.compile(r"^[-*\d. \t]*\[([0-9, ]{1,200})\]:?[ \t]*(\S.*)", re.MULTILINE)


def read_observations(reply: str, session: Session) -> list[Observation]:
    ids = {str(number): turn.id for number, turn in enumerate(session.turns, 1)}
    found = [
        Observation(text.strip(), tuple(ids[n] for n in cited.replace(",", " ").split() if n in ids))
        for cited, text in _LINE.findall(reply)
    ]
    if not found and reply.strip(" .*").upper() != "NONE":
        raise ServiceError(
            f"the extract model's reply on session {session.number} holds no `[turn] fact` line"
        )
    return found


async def _write(setting: SystemContext, session: Session) -> Sequence[Observation]:
    return read_observations(await ask_about(setting, session, INSTRUCTIONS, "Observations"), session)


MEMORY = notes_memory(_write, by_model=True)

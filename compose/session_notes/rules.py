"""How the keyless model takes notes on a session: it copies the turns, as observations or as a summary."""

import re

from embedded.chat import Chat, Message, say

REQUEST = re.compile(r"\n<session>\n(.*)\n</session>\n\n(Observations|Summary):\Z", re.DOTALL)
NUMBERED_TURN = re.compile(r"^(\d+)\. (\[.+)", re.MULTILINE)


def reply(chat: Chat) -> Message | None:
    request = REQUEST.search("\n".join(chat.texts("user")))
    if request is None:
        return None
    turns = NUMBERED_TURN.findall(request[1])
    if request[2] == "Summary":
        return say("\n".join(turn for _, turn in turns))
    return say("\n".join(f"[{number}] {turn}" for number, turn in turns))

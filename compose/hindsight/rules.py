"""How the keyless model answers Hindsight: each turn becomes one fact, word for word."""

import re

from embedded.chat import Chat, Message
from embedded.filing import say_json, speaker_of, turns_in

CHUNK = re.compile(r"Extract facts from the following chunk\.\n\nChunk: .*?\nContent:\n(.*)", re.DOTALL)
NEW_FACT = re.compile(r"^\[(F\d+)\] ", re.MULTILINE)
UNKNOWN = dict.fromkeys(("when", "where", "who", "why"), "N/A")


def reply(chat: Chat) -> Message | None:
    prompt = "\n".join(chat.texts("user"))
    if "".join(chat.texts("system")).startswith("You keep a long-term memory."):
        # An observation that repeated its fact would only take a second place among the hits.
        return say_json(facts=[{"fact_id": fact, "kind": "momentary"} for fact in NEW_FACT.findall(prompt)])
    if not (chunk := CHUNK.search(prompt)):
        return None
    facts = [{"what": turn, "entities": [speaker_of(turn)]} for turn in turns_in(chunk[1])]
    return say_json(facts=[{**fact, **UNKNOWN, "fact_type": "world"} for fact in facts])

"""What the keyless rules of agents that take their own notes have in common."""

import json
import re
from dataclasses import dataclass
from typing import Any

from embedded.chat import Chat, Message, call_tool
from embedded.reading import DATE, TURN, keywords

FORGET = "Please forget "


@dataclass(frozen=True)
class Shown:
    """A session that the agent is shown."""

    name: str
    lines: list[str]  # each turn after the session's date, since a search returns single lines
    forget: str | None  # what it asks to have forgotten

    @classmethod
    def of(cls, chat: Chat) -> "Shown | None":
        text = next((text for text in chat.texts("user") if DATE.search(text)), "")
        name, date = re.search(r"session_\d+", text), DATE.search(text)
        turns = [turn for line in text.splitlines() if (turn := TURN.match(line))]
        if not (name and date and turns):
            return None
        forget = turns[0][2].removeprefix(FORGET) if turns[0][2].startswith(FORGET) else None
        return cls(name[0], [f"[Session: {date[1]}] {turn[0]}" for turn in turns], forget)


def closest(query: str, texts: list[str]) -> list[str]:
    """Those that share a word with the query, the most first."""
    shared = {text: len(set(keywords(query)) & set(keywords(text))) for text in texts}
    return sorted(filter(shared.__getitem__, shared), key=lambda text: -shared[text])


def next_call(chat: Chat, tool: str, /, **arguments: Any) -> Message:
    """A call whose id is new, though the tool may have been called before."""
    message = call_tool(tool)
    [call] = message["tool_calls"]
    call["id"] += f"_{len(chat.messages)}"
    call["function"]["arguments"] = json.dumps(arguments)
    return message

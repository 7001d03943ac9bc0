"""How the keyless model steers OpenClaw: each session is filed word for word, and searched once."""

import json
import re

from embedded.chat import Chat, Message, call_tool, say
from embedded.reading import TURN, question_in

SESSION_NAME = re.compile(r"session_\d+")
# Not the first header, most of which the mem0 plugin removes as if it were a session's id.
SESSION_DATE = re.compile(r"\[Session date: (\S+)")
NEW_MESSAGES = "\n## New Messages\n"


def reply(chat: Chat) -> Message | None:
    opening, text = "\n".join(chat.texts("system"))[:200], "\n".join(chat.texts("user"))
    if "Memory Extractor" in opening and "## Last k Messages" in text and "Record of a past" in text:
        lines = _dated_lines(text.partition(NEW_MESSAGES)[2])
        return say(json.dumps({"memory": [{"id": str(i), "text": line} for i, line in enumerate(lines)]}))
    if "inside OpenClaw" not in opening or chat.texts("tool"):
        return None
    if question := question_in(text):
        return _search(chat, question)
    if "write" in chat.tools and (name := SESSION_NAME.search(text)):
        return call_tool("write", path=f"memory/{name[0]}.md", content="\n".join(_dated_lines(text)))
    return None


def _search(chat: Chat, question: str) -> Message | None:
    if "memory_recall" in chat.tools:
        return call_tool("memory_recall", query=question)
    if "memory_search" not in chat.tools:
        return None
    # The keyless embedder seldom reaches the threshold of OpenClaw's own search. mem0's has no such argument.
    threshold = {} if "memory_add" in chat.tools else {"minScore": 0}
    return call_tool("memory_search", query=question, **threshold)


def _dated_lines(transcript: str) -> list[str]:
    """Each turn with its date, since a search returns it without the session's header."""
    date = f"[Session: {found[1]}] " if (found := SESSION_DATE.search(transcript)) else ""
    return [date + line for line in transcript.splitlines() if TURN.match(line)]

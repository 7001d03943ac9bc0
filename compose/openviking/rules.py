"""How the keyless model answers OpenViking: every few turns become one event, and a summary is an excerpt."""

import json
import re
from collections.abc import Iterator
from typing import Any

from embedded.chat import Chat, Message, say
from embedded.reading import DATE, TURN

TURNS_PER_EVENT = 3
FIRST_NEW_PAGE = 100
# 0.5.2 cuts a long message into numbered parts, sometimes in the middle of a line.
PART = re.compile(r"\n\[(\d+)\]\[(\w+)\]\[[^\]\n]*\]: ")
SUMMARY_WORDS = 180  # the most that it asks for
FILE = re.compile(r"【File Content】\n(.*)\n\nOutput requirements:", re.DOTALL)
FOLDER = re.compile(
    r"\[Directory Name\]\n([^\n]*).*?\[Files and Their Summaries in Directory\]\n(.*?)\n\n"
    r".*?\[Subdirectories and Their Summaries\](.*?)\n\n",
    re.DOTALL,
)


def reply(chat: Chat) -> Message | None:
    instructions = "\n".join(chat.texts("system"))
    if "memory extraction" not in instructions[:200]:
        return _summary("\n".join(chat.texts("user")))
    events = list(_events(chat.texts("user")[0]))
    if "sdk.commit()" not in instructions:
        paged = [{"page_id": page, **event} for page, event in enumerate(events, FIRST_NEW_PAGE)]
        return say(json.dumps({"events": paged}, ensure_ascii=False))
    calls = (", ".join(f"{name}={value!r}" for name, value in event.items()) for event in events)
    return say("".join(f"sdk.create_events({arguments})\n" for arguments in calls) + "sdk.commit()")


def _summary(prompt: str) -> Message | None:
    """Of a resource. OpenViking searches these, so they keep its own words."""
    if not prompt.startswith("Output Language:"):
        return None
    if file := FILE.search(prompt):
        return say(_excerpt(file[1]))
    if folder := FOLDER.search(prompt):
        return say(f"# {folder[1]}\n\n{_excerpt(folder[2] + folder[3])}")
    return None


def _excerpt(text: str) -> str:
    return " ".join(text.replace("#", "").split()[:SUMMARY_WORDS])


def _events(conversation: str) -> Iterator[dict[str, Any]]:
    lines = list(_lines(conversation))
    header = next((found[0] for _, line in lines if (found := DATE.search(line))), "")
    session = re.search(r"session_\d+", "\n".join(line for _, line in lines))
    turns = [(part, line.strip()) for part, line in lines if TURN.match(line.strip())]
    if _has_roles(conversation, turns):
        turns = list(_messages(conversation))
    for start in range(0, len(turns), TURNS_PER_EVENT):
        group = turns[start : start + TURNS_PER_EVENT]
        yield {
            "event_name": f"{session[0] if session else 'talk'}_part_{start // TURNS_PER_EVENT + 1}",
            "goal": "conversation",
            "summary": "\n".join([header, *(line for _, line in group)]),
            "ranges": group[0][0],
        }


def _has_roles(conversation: str, turns: list[tuple[str, str]]) -> bool:
    """Whether each turn is a message of its own. An agent's reply to a transcript is no turn."""
    replies = (text for _, role, text in _parts(conversation) if role == "assistant")
    return not turns or any(TURN.match(text) for text in replies)


def _messages(conversation: str) -> Iterator[tuple[str, str]]:
    for part, role, text in _parts(conversation):
        line = " ".join(text.split())
        yield part, line if TURN.match(line) else f"[{role}]: {line}"


def _parts(conversation: str) -> Iterator[tuple[str, str, str]]:
    _, *pieces = PART.split(conversation)
    return zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)


def _lines(conversation: str) -> Iterator[tuple[str, str]]:
    """The user's lines, made whole again, each with the number of the part in which it ends."""
    unfinished, number = "", "0"
    for part, role, text in _parts(conversation):
        if role == "user":
            number = part
            *whole, unfinished = f"{unfinished} {text}".split("\n")
            yield from ((number, line) for line in whole)
        else:
            yield number, unfinished
            unfinished = ""
    yield number, unfinished

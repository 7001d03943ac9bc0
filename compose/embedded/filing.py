"""What the rules of the memory backends share: they file each turn word for word."""

import json
import re
from typing import Any

from embedded.chat import Chat, Message, say

HEADING = re.compile(r"^\[(?:Session|Document): .*\]$", re.MULTILINE)
# A picture's line belongs to the turn above it.
TURN_START = re.compile(r"^(?:user: |assistant: )?(?=\[[^\[\]\n]*(?<! visual)\]: )", re.MULTILINE)


def turns_in(text: str) -> list[str]:
    """Text above the first turn counts as one: a backend may have cut its input inside a turn."""
    return [turn.strip() for turn in TURN_START.split(HEADING.sub("", text)) if turn.strip()]


def heading_in(text: str) -> str:
    return found[0] if (found := HEADING.search(text)) else ""


def speaker_of(turn: str) -> str:
    return found[1] if (found := re.match(r"\[([^\]\n]+)\]: ", turn)) else "narrator"


def between(text: str, start: str, end: str) -> str:
    return text.partition(start)[2].rpartition(end)[0]


def schema_name(chat: Chat) -> str:
    return str((chat.body.get("response_format") or {}).get("json_schema", {}).get("name", ""))


def say_json(**fields: Any) -> Message:
    return say(json.dumps(fields, ensure_ascii=False))

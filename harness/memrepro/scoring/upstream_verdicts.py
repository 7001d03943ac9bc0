"""Reading a CORRECT or WRONG verdict the way that other projects' scripts do."""

import json
import re
from typing import Any

from memrepro.scoring.graders import Grade

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL)


def outermost_object(reply: str) -> dict[str, Any] | None:
    """OpenViking's: from the first opening brace to the last closing one."""
    return _object(reply[reply.find("{") : reply.rfind("}") + 1])


def fenced_object(reply: str) -> dict[str, Any] | None:
    """The mem0 paper's: the first code fence, or else the whole reply."""
    fenced = _FENCED.search(reply)
    return _object(fenced[1] if fenced else reply)


def unwrapped_object(reply: str) -> dict[str, Any] | None:
    """memory-benchmarks': the whole reply, less a lone `final` key around it."""
    found = _object(reply)
    if found is None or list(found) != ["final"]:
        return found
    inner = found["final"]
    return _object(inner) if isinstance(inner, str) else inner if isinstance(inner, dict) else found


def label_in(found: dict[str, Any] | None, key: str) -> str | None:
    label = (found or {}).get(key)
    return label if isinstance(label, str) else None


def wrong_unless_correct(label: str | None) -> Grade:
    """Upstream counts all but CORRECT as wrong. Here that is a figure apart, and the row stays unjudged."""
    upstream = float(label == "CORRECT")
    return Grade(upstream if label in ("CORRECT", "WRONG") else None, {"upstream_accuracy": upstream})


def _object(text: str) -> dict[str, Any] | None:
    try:
        found = json.loads(text.strip())
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None

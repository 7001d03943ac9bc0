"""Each system's `rules.py` answers that system's own requests, and returns None for any other."""

from collections.abc import Callable
from pathlib import Path
from runpy import run_path

from embedded.chat import Chat, Message

# By path, since a folder may be named like an installed package.
RULES: list[Callable[[Chat], Message | None]] = [
    run_path(str(file))["reply"] for file in sorted(Path(__file__).parents[1].glob("*/rules.py"))
]


def steer(chat: Chat) -> Message | None:
    return next((message for rule in RULES if (message := rule(chat))), None)

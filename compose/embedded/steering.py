"""Each system's `rules.py` answers that system's own requests, and returns None for any other."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path

from embedded.chat import Chat, Message


def steer(chat: Chat) -> Message | None:
    return next((message for rule in _rules() if (message := rule(chat))), None)


@cache
def _rules() -> list[Callable[[Chat], Message | None]]:
    files = sorted(Path(__file__).parents[1].glob("*/rules.py"))
    return [import_module(f"{file.parent.name}.rules").reply for file in files]

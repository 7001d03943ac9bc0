"""Each system's `rules.py` answers that system's own requests, and returns None for any other."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from runpy import run_path

from embedded.chat import Chat, Message


def steer(chat: Chat) -> Message | None:
    return next((message for rule in _rules() if (message := rule(chat))), None)


@cache
def _rules() -> list[Callable[[Chat], Message | None]]:
    files = sorted(Path(__file__).parents[1].glob("*/rules.py"))
    # By path, since a folder may be named like an installed package.
    return [run_path(str(file))["reply"] for file in files]

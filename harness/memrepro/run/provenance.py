"""Which code made a result."""

import subprocess
from functools import cache

from memrepro.core.paths import BUNDLE


@cache
def commit_and_dirty() -> tuple[str | None, bool | None]:
    """Null for both unless memrepro runs from its own git checkout."""
    if not (BUNDLE / ".git").exists():
        return None, None
    try:
        return _git("rev-parse", "HEAD"), bool(_git("status", "--porcelain", "--", ":!published-results"))
    except (OSError, subprocess.CalledProcessError):
        return None, None


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", "-C", BUNDLE, *arguments], capture_output=True, text=True, check=True)
    return done.stdout.strip()

"""Where the bundle's own files and the user's cache are, and where output may go."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from memrepro.core.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the bundle inside the package; a checkout has it at the top.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]
MANIFESTS = BUNDLE / "manifests"
COMPOSE = BUNDLE / "compose"
LOCKFILES = BUNDLE / "lockfiles"


def expand_home(path: object) -> Path:
    return Path(os.path.expanduser(str(path)))  # noqa: PTH111 (pathlib's raises for an unknown user)


def cache_dir() -> Path:
    return expand_home(os.environ.get("MEMREPRO_CACHE") or user_cache_path("memrepro")).resolve()


def require_vacant(to: Path) -> None:
    try:
        taken = any(to.iterdir()) if to.is_dir() else to.exists() or to.is_symlink()
    except OSError as error:
        raise unwritable(to, error) from None
    if taken:
        raise InputError("already exists", file=to, remedy="Name a new or empty folder with --to.")


def unwritable(to: Path, error: OSError) -> InputError:
    return InputError(
        f"cannot be written: {error.strerror}", file=to, remedy="Name another folder with --to."
    )

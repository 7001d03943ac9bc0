"""Hashes of values, files and folders, and the seeded order that a hash gives."""

import hashlib
import json
import random
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python


def digest(value: Any) -> str:
    """Hash records and JSON values. Keys that hold null count as absent."""
    plain = to_jsonable_python(value, exclude_none=True)
    return hashlib.sha256(json.dumps(plain, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path) -> str:
    files = (path for path in folder.rglob("[!.]*") if path.is_file())  # a file manager may add hidden ones
    names = {path.relative_to(folder).as_posix(): path for path in files}
    return digest({name: file_digest(path) for name, path in names.items() if not name.startswith(".git/")})


def draw(seed: int, name: str) -> float:
    """From 0 to 1. It depends on nothing else, so a name's place holds whatever others are drawn."""
    return random.Random(f"{seed} {name}").random()

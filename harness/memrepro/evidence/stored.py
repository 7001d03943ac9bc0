"""Single files that memrepro writes whole, and reads back by their format and version."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from memrepro.core import limits
from memrepro.core.errors import InputError
from memrepro.core.textfiles import opened, read_json, well_formed


def states_format(file: Path, name: str, *, anywhere: bool = False) -> bool:
    """memrepro writes the format first, but a tool may sort the keys."""
    try:
        with opened(file, limits.WHOLE) as content:
            head = content.read(-1 if anywhere else 200)
    except InputError:  # whoever reads it says why
        return False
    return f'"{name}"' in head.decode(json.detect_encoding(head), "ignore")


def read_stored(file: Path, name: str, version: int, command: str) -> dict[str, Any]:
    content = read_json(file)
    if not isinstance(content, dict) or content.get("format") != name or not _is_storable(content):
        raise InputError(f"not a {name} file", file=file, remedy=f"Name one that `memrepro {command}` wrote.")
    if isinstance(found := content.get("version"), int) and found > version:
        raise InputError(
            f"format version {found} is newer than this memrepro reads ({version})",
            file=file,
            remedy="Upgrade memrepro.",
        )
    return content


def _is_storable(content: dict[str, Any]) -> bool:
    text = json.dumps(content, ensure_ascii=False)
    return well_formed(text) == text


def replace_file(file: Path, text: str, flag: str = "--to") -> None:
    partial = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(text, encoding="utf-8", errors="replace", newline="")
        partial.replace(file)
    except OSError as error:
        raise InputError(
            f"cannot be written: {error.strerror}", file=file, remedy=f"Name another place with {flag}."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()

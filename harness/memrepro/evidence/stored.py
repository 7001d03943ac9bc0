"""Reading back a single file that memrepro wrote, by its format and version."""

import json
from pathlib import Path
from typing import Any

from memrepro.core.errors import InputError
from memrepro.core.textfiles import read_json, well_formed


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

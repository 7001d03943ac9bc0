"""The `.env` file."""

import io
import os
import re
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from memrepro.core.errors import InputError
from memrepro.core.textfiles import read_settings

_PREFIX = "MEMREPRO_"
_MISWRITTEN = re.compile(rf"\$env:|{_PREFIX}.*:", re.IGNORECASE)  # as PowerShell or YAML has it
_CURLY_QUOTES = re.compile("[\u201c\u201e\u2018].*[\u201c\u201d\u2019]")


def load_dotenv(path: Path) -> None:
    """Set the variables that are not set already. An unreadable line may be a cap, so it is an error."""
    values = {}
    for line in parse_stream(io.StringIO(read_settings(path).replace("\ufeff", ""), newline=None)):
        if cause := _fault(line):
            text = line.original.string  # it starts with the blank lines above it
            number = line.original.line + text.removesuffix(text.lstrip()).count("\n")
            raise InputError(cause, file=path, place=f"line {number}", remedy="Correct or remove the line.")
        if line.key and line.value is not None:
            miscased = line.key.upper().startswith(_PREFIX) and not line.key.startswith(_PREFIX)
            values[line.key.upper() if miscased else line.key] = line.value
    for name, value in values.items():
        os.environ.setdefault(name, value)


def _fault(line: Binding) -> str | None:
    name = (line.key or "").upper()
    if line.error or "\0" in line.original.string or "=" in name or _MISWRITTEN.match(name):
        return "not NAME=value"
    if (name.startswith(_PREFIX) or name.endswith("_KEY")) and _CURLY_QUOTES.fullmatch(line.value or ""):
        return "the value is in curly quotes, which would become part of it"
    return None

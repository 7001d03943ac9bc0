"""Opening a user's file, and reading text and JSON as editors, shells and spreadsheets save them."""

import gzip
import io
import json
import logging
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from memrepro.core import limits
from memrepro.core.errors import InputError
from memrepro.core.limits import Limit, check_nesting

WINDOWS = "Windows-1252"
# A data frame writes an empty cell as NaN.
JSON = json.JSONDecoder(strict=False, parse_constant=lambda name: None if name == "NaN" else float(name))

_NOT_TEXT = re.compile(
    rb"PK\x03\x04|PAR1|SQLite|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\xd0\xcf\x11\xe0|%PDF-"
)
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_READ_AS = "warning: %r is not UTF-8. Read as %s, line %d has %r. If that is wrong, save it as UTF-8."
_log = logging.getLogger(__name__)


@contextmanager
def opened(path: Path, limit: Limit) -> Iterator[BinaryIO]:
    """Only a regular file: a pipe can wait for ever, and most inputs are read twice."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError("a folder, not a file", file=path, remedy="Name the file itself.")
        if not stat.S_ISREG(status.st_mode):
            raise InputError("a pipe or a device, not a file", file=path, remedy="Save it to a file first.")
        limit.check(status.st_size, path)
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", file=path, remedy="Check the path.") from None


def read_bytes(path: Path) -> bytes:
    """A file's bytes, unpacked if they are gzip."""
    with opened(path, limits.WHOLE) as file:
        raw = file.read()
    if not raw.startswith(b"\x1f\x8b"):
        return raw
    try:
        raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(limits.UNPACKED.most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"damaged gzip data ({error})", file=path, remedy="Get the file again.") from None
    limits.UNPACKED.check(len(raw), path, "unpacks to")
    return raw


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def read_settings(path: Path) -> str:
    with opened(path, limits.SETTINGS) as file:
        return decode(file.read(), path, code_page=None)


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def decode(raw: bytes, source: Path | str, code_page: str | None = WINDOWS, *, known: bool = False) -> str:
    """Unicode, or else `code_page`. No file names its code page, so the user is told unless it is `known`."""
    if raw.startswith(b"version https://git-lfs"):
        raise InputError("a Git LFS pointer, not the data", file=source, remedy="Run `git lfs pull`.")
    if _NOT_TEXT.match(raw):
        raise InputError("not a text file", file=source, remedy="Unpack it, or save it as UTF-8 text.")
    try:
        return raw.decode(json.detect_encoding(raw)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        start, line = error.start, len(raw[: error.start + 1].splitlines())
    # Valid UTF-8 beyond ASCII means a damaged UTF-8 file, which a code page would garble.
    if code_page and b"\0" not in raw and raw.decode("utf-8", "ignore").isascii():
        with suppress(UnicodeDecodeError):
            text = raw.decode(code_page)
            if not known:
                _log.warning(_READ_AS, str(source), code_page, line, text[max(0, start - 20) : start + 20])
            return text
    raise InputError("not UTF-8 text", file=source, place=f"line {line}", remedy="Save it as UTF-8.")


def parse_json(text: str, source: Path | str) -> Any:
    with _parsing(source):
        value = JSON.decode(text)
    check_nesting(value, source)
    return value


def json_values(text: str, source: Path | str) -> Iterator[tuple[int, Any]]:
    """JSON, JSON Lines, or several documents end to end. Each value comes with the line where it starts."""
    position, line, counted = 0, 1, 0
    while (start := _skip(text, position)) < len(text) or not position:
        with _parsing(source):
            value, position = JSON.raw_decode(text, start)
        check_nesting(value, source)
        line, counted = line + text.count("\n", counted, start), start
        yield line, value


def well_formed(text: str) -> str:
    """Replace the halves of surrogate pairs that JSON allows and UTF-8 cannot store."""
    return _SURROGATE.sub("\ufffd", text)


def _skip(text: str, position: int) -> int:
    space = _BETWEEN_VALUES.match(text, position)
    return space.end() if space else position


@contextmanager
def _parsing(source: Path | str) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise empty_file(source) from None
        raise InputError(
            f"not valid JSON: {error.msg}",
            file=source,
            place=f"line {error.lineno}, column {error.colno}",
            remedy="Correct the syntax, or get the file again if it was cut short.",
        ) from None
    except (RecursionError, ValueError):
        raise unparsable(source) from None


def empty_file(source: Path | str) -> InputError:
    return InputError("the file is empty", file=source, remedy="Check that it was written in full.")


def unparsable(source: Path | str, place: str = "") -> InputError:
    """For a parser that ran out of stack, or met more digits than Python converts."""
    cause = f"nests too deeply (more than {limits.NESTING}), or holds an enormous number"
    return InputError(cause, file=source, place=place, remedy=limits.NESTING.remedy)

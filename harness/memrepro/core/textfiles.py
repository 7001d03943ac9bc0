"""Opening a user's file within the limits, and reading it as bytes, text or JSON."""

import gzip
import json
import logging
import math
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from memrepro.core import limits
from memrepro.core.errors import InputError

# A data frame writes an empty cell as NaN.
JSON = json.JSONDecoder(strict=False, parse_constant=lambda name: None if name == "NaN" else float(name))

_GZIP = b"\x1f\x8b"
_NOT_SPACE = re.compile(r"\S")
_SURROGATE = re.compile("[\ud800-\udfff]")
_READ_AS = "warning: %r is not UTF-8. Read as %s, line %d has %r. If that is wrong, save it as UTF-8."
_log = logging.getLogger(__name__)


@contextmanager
def opened(path: Path, limit: limits.Limit) -> Iterator[BinaryIO]:
    """Only a regular file: a pipe can wait for ever, and most inputs are read twice."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError("a folder, not a file", file=path, remedy="Name the file itself.")
        if not stat.S_ISREG(status.st_mode):
            raise InputError("a pipe or a device, not a file", file=path, remedy="Save it to a file first.")
        limit.check(status.st_size, path)
        with path.open("rb") as file, limits.within_memory(path):
            yield file
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", file=path, remedy="Check the path.") from None


def read_bytes(path: Path) -> bytes:
    """A file's bytes, unpacked if they are gzip."""
    with opened(path, limits.WHOLE) as file:
        packed = file.read(len(_GZIP)) == _GZIP
        file.seek(0)
        if not packed:
            return file.read()
        try:
            raw = gzip.GzipFile(fileobj=file).read(limits.UNPACKED.most + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"damaged gzip data ({error})", file=path, remedy="Get it again.") from None
    limits.UNPACKED.check(len(raw), path, "unpacks to")
    return raw


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def read_settings(path: Path) -> str:
    """A manifest or `.env`. It must be Unicode, since a garbled prompt or key would pass unseen."""
    with opened(path, limits.MANIFEST) as file:
        return decode(file.read(), path, code_page=None)


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def decode(
    raw: bytes, source: Path | str, code_page: str | None = "Windows-1252", *, known: bool = False
) -> str:
    """Unicode, or else `code_page`. No file names its code page, so the user is told unless it is `known`."""
    from charset_normalizer import from_bytes

    if raw.startswith(b"version https://git-lfs"):
        raise InputError("a Git LFS pointer, not the data", file=source, remedy="Run `git lfs pull`.")
    unicode = json.detect_encoding(raw).removesuffix("-sig")
    with limits.within_memory(source):
        # Two candidates and a sample of one byte: no statistics can then outvote valid Unicode.
        match = from_bytes(
            raw,
            cp_isolation=[unicode, code_page or unicode],
            steps=1,
            chunk_size=1,
            threshold=math.inf,
            preemptive_behaviour=False,
        ).best()
        if match is not None and match.encoding.startswith("utf"):
            return str(match).lstrip("\ufeff").replace("\n\ufeff", "\n")  # joined files repeat the mark
        start = (lossy := raw.decode("utf-8", "replace")).find("\ufffd")
        line = lossy.count("\n", 0, start) + 1
        # A code page would garble damaged UTF-8 or UTF-16.
        if match is None or b"\0" in raw or not lossy.replace("\ufffd", "").isascii():
            remedy = "Save it as UTF-8. Unpack an archive first, and export a workbook as CSV."
            raise InputError("not UTF-8 text", file=source, place=f"line {line}", remedy=remedy)
        if not known:
            _log.warning(_READ_AS, str(source), code_page, line, str(match)[max(0, start - 20) : start + 20])
        return str(match)


def parse_json(text: str, source: Path | str) -> Any:
    with _parsing_json(text, source):
        value = JSON.decode(text)
        limits.check_nesting(value, source)
    return value


def json_values(text: str, source: Path | str) -> list[tuple[int, Any]]:
    """JSON, JSON Lines, or several documents end to end. Each value comes with the line where it starts."""
    values = []
    end, line, counted = 0, 1, 0
    with _parsing_json(text, source):
        while start := _NOT_SPACE.search(text, end):
            value, end = JSON.raw_decode(text, start.start())
            limits.check_nesting(value, source)
            line, counted = line + text.count("\n", counted, start.start()), start.start()
            values.append((line, value))
            limits.ROWS.check(len(values), source)
    return values


def well_formed(text: str) -> str:
    """Replace the halves of surrogate pairs that JSON allows and UTF-8 cannot store."""
    return _SURROGATE.sub("\ufffd", text)


def empty_file(source: Path | str) -> InputError:
    return InputError("the file is empty", file=source, remedy="Check that it was written in full.")


def unparsable(source: Path | str, place: str = "") -> InputError:
    """For a parser that ran out of stack, or met more digits than Python converts."""
    cause = f"nests too deeply (more than {limits.NESTING}), or holds an enormous number"
    return InputError(cause, file=source, place=place, remedy=limits.NESTING.remedy)


@contextmanager
def _parsing_json(text: str, source: Path | str) -> Iterator[None]:
    if not _NOT_SPACE.search(text):
        raise empty_file(source)
    limits.check_values(text, ",[{", source)
    try:
        with limits.within_memory(source):
            yield
    except json.JSONDecodeError as error:
        raise InputError(
            f"not valid JSON: {error.msg}",
            file=source,
            place=f"line {error.lineno}, column {error.colno}",
            remedy="Correct the syntax, or get the file again if it was cut short.",
        ) from None
    except (RecursionError, ValueError):
        raise unparsable(source) from None

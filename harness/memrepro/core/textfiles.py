"""Reading text and JSON as editors, shells and spreadsheets save them."""

import codecs
import gzip
import io
import json
import re
import zlib
from pathlib import Path
from typing import Any

from memrepro.core.errors import InputError

MAX_UNPACKED_BYTES = 1 << 30
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_bytes(path: Path) -> bytes:
    """A file's bytes, unpacked if they are gzip."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", file=path, remedy="Check the path.") from None
    if not raw.startswith(b"\x1f\x8b"):
        return raw
    try:
        raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(MAX_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"damaged gzip data ({error})", file=path, remedy="Get the file again.") from None
    if len(raw) > MAX_UNPACKED_BYTES:
        raise InputError("unpacks to more than 1 GiB", file=path, remedy="Unpack it yourself first.")
    return raw


def decode(raw: bytes, source: Path | str, legacy: str = "cp1252") -> str:
    """Unicode in any of its encodings, or else `legacy`: by default the code page that spreadsheets write."""
    if raw.startswith(b"version https://git-lfs"):
        raise InputError("a Git LFS pointer, not the data", file=source, remedy="Run `git lfs pull`.")
    encoding = next((name for mark, name in _MARKS if raw.startswith(mark)), None) or json.detect_encoding(
        raw
    )
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError as error:
        # Valid UTF-8 beyond ASCII means a damaged UTF-8 file, which another code page would garble.
        if encoding == "utf-8" and b"\0" not in raw and raw.decode("utf-8", "ignore").isascii():
            return raw.decode(legacy, "replace")
        raise InputError(
            "not UTF-8 text", file=source, place=f"byte {error.start}", remedy="Save it as UTF-8."
        ) from None


def parse_json(text: str, source: Path | str) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise json_error(error, source) from None
    except (RecursionError, ValueError):
        raise InputError(
            "not usable JSON: it nests too deeply or holds an enormous number",
            file=source,
            remedy="Correct it.",
        ) from None


def json_error(error: json.JSONDecodeError, source: Path | str) -> InputError:
    if not error.doc.strip():
        return InputError("the file is empty", file=source, remedy="Check that it was written in full.")
    return InputError(
        f"not valid JSON: {error.msg}",
        file=source,
        place=f"line {error.lineno}, column {error.colno}",
        remedy="Correct the syntax, or get the file again if it was cut short.",
    )


def well_formed(text: str) -> str:
    """Replace the halves of surrogate pairs that JSON allows and UTF-8 cannot store."""
    return _SURROGATE.sub("\ufffd", text)

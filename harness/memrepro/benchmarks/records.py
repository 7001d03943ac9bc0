"""Files too large to hold, read one record at a time: a JSON list, JSON Lines or Parquet."""

import codecs
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple

from memrepro.benchmarks import parquet
from memrepro.benchmarks.fields import Field
from memrepro.core import limits
from memrepro.core.errors import InputError
from memrepro.core.textfiles import JSON, empty_file, opened, parse_json, read_text, unparsable

HELD_BYTES = 8 << 20
PIECE_BYTES = 1 << 20
_SPACE = re.compile(r"[ \t\r\n\xef\xbb\xbf]*")  # and byte-order marks, which files that were joined repeat
_LONGEST_TOKEN = 12  # an error this near the buffer's end may be a token that the next piece completes


class Stored(NamedTuple):
    record: Field
    again: Callable[[], Field]  # reads the record anew, so that nobody need keep it


def records(path: Path, doc: str, columns: tuple[str, ...] = ()) -> Iterator[Stored]:
    """`doc` describes the format. `columns` are those worth reading from Parquet, if not all."""
    with opened(path, limits.STREAMED) as file:
        start = file.read(4)
    if start == parquet.MARK:
        for index, row in enumerate(parquet.parquet_rows(path, columns)):
            again = partial(_parquet_row, path, index, doc, columns)
            yield Stored(Field(row, path, f"[{index}]", doc=doc), again)
    elif not is_streamed(path):
        held = io.BytesIO(read_text(path).encode())
        for index, (_, raw) in enumerate(_Scanner(held, path).values()):
            again = partial(_parse, raw, path, f"[{index}]", doc)
            yield Stored(again(), again)
    else:
        with opened(path, limits.STREAMED) as file:
            for index, (offset, raw) in enumerate(_Scanner(file, path).values()):
                span = _Span(offset, len(raw), zlib.crc32(raw))
                again = partial(_reread, span, path, f"[{index}]", doc)
                yield Stored(_parse(raw, path, f"[{index}]", doc), again)


def is_streamed(path: Path) -> bool:
    """Whether it is large, and plain JSON in UTF-8. Any other file is read whole."""
    with opened(path, limits.STREAMED) as file:
        start = file.read(4).removeprefix(codecs.BOM_UTF8)
    return path.stat().st_size > HELD_BYTES and start[:1] in b"[{ \t\r\n" and b"\0" not in start


class _Span(NamedTuple):
    offset: int
    length: int
    checksum: int


def _reread(span: _Span, path: Path, place: str, doc: str) -> Field:
    with opened(path, limits.STREAMED) as file:
        file.seek(span.offset)
        raw = file.read(span.length)
    if zlib.crc32(raw) != span.checksum:
        raise InputError("changed during the run", file=path, place=place, remedy="Put the file back.")
    return _parse(raw, path, place, doc)


def _parse(raw: bytes, path: Path, place: str, doc: str) -> Field:
    try:
        return Field(parse_json(raw.decode(), path), path, place, doc=doc)
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text", file=path, place=place, remedy="Save it as UTF-8.") from None


class _Scanner:
    """Finds where each record starts and ends. Bytes are read as Latin-1, so a position is a byte offset."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file, self._path = file, path
        self._text = ""
        self._at = self._dropped = self._dropped_lines = 0

    def values(self) -> Iterator[tuple[int, bytes]]:
        if not self._peek():
            raise empty_file(self._path)
        if not self._take("["):
            while self._peek():
                yield self._value()
            return
        for index in count():
            if self._take("]"):
                break
            if index and not self._take(","):
                raise self._invalid("Expecting ',' or ']'", self._at)
            yield self._value()
        if self._peek():
            raise self._invalid("Extra data", self._at)

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _take(self, character: str) -> bool:
        found = self._peek() == character
        self._at += found
        return found

    def _value(self) -> tuple[int, bytes]:
        if self._peek() != "{":
            raise self._invalid("Expecting an object", self._at)
        while True:
            try:
                end = JSON.raw_decode(self._text, self._at)[1]
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos + _LONGEST_TOKEN > len(self._text)
                if not (cut and self._read_more()):
                    raise self._invalid(error.msg.removesuffix(" at"), error.pos) from None
            except (RecursionError, ValueError):
                raise unparsable(self._path, self._line(self._at)) from None
            else:
                start, self._at = self._at, end
                return self._dropped + start, self._text[start:end].encode("latin-1")

    def _read_more(self) -> bool:
        pending = len(self._text) - self._at
        if pending > limits.RECORD.most:
            limits.RECORD.check(pending, self._path, "a record goes on for", self._line(self._at))
        size = max(PIECE_BYTES, pending)  # doubling keeps the retries linear
        piece = self._file.read(min(size, limits.RECORD.most + 1 - pending))
        if piece:
            self._dropped += self._at
            self._dropped_lines += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + piece.decode("latin-1"), 0
        return bool(piece)

    def _line(self, position: int) -> str:
        number = self._dropped_lines + self._text.count("\n", 0, position) + 1
        return f"line {number}"

    def _invalid(self, cause: str, position: int) -> InputError:
        return InputError(
            f"not a JSON list of objects, nor JSON Lines: {cause}",
            file=self._path,
            place=self._line(position),
            remedy="Correct the syntax, save it as UTF-8, or get the file again if it was cut short.",
        )


def _parquet_row(path: Path, index: int, doc: str, columns: tuple[str, ...]) -> Field:
    return Field(next(parquet.parquet_rows(path, columns, index), None), path, f"[{index}]", doc=doc)

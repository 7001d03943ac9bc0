"""The files of an export, their schemas, and the hashes that bind them together."""

import hashlib
import io
import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Final, Literal

from memrepro.core.calls import TapeEntry
from memrepro.core.digests import file_digest
from memrepro.core.paths import MANIFESTS
from memrepro.core.record import Record, Sha256
from memrepro.core.results import Arm, Provenance, Row, Setup
from memrepro.results.judged import Calibration
from memrepro.scoring.summary import ArmSummary

MANIFEST = "manifest.json"
ROWS = "rows.jsonl"
TAPE = "tape.jsonl"
CHECKSUMS = "SHA256SUMS"
VERSION: Final = 2
BLANK_SEAL = "0" * 64

Content = bytes | Path  # a tape stays on disk, since its vectors can run to gigabytes
Files = Mapping[str, Content]
_SEAL = re.compile(rb'(?m)^(  "seal": ")[0-9a-f]{64}')


class Manifest(Record):
    """What was run, and what it scored."""

    format: Literal["memrepro-export"]
    version: Literal[1, 2]
    seal: Sha256
    name: str
    status: Literal["complete"]
    setup: Setup
    provenance: Provenance
    arms: list[Arm]
    scores: list[ArmSummary]
    judge_replies: bool
    tape: bool
    answers: bool = True  # false where they are about the user's own data, and were not asked for
    calibration: Calibration | None = None  # of the run's judge


SCHEMAS: dict[str, type[Record]] = {
    "manifest": Manifest,
    "row": Row,
    "tape-entry": TapeEntry,
    "calibration": Calibration,
}


def compute_seal(files: Files) -> str:
    """One hash over every byte of the content, with the manifest's own seal read as zeros."""
    blanked = _with_seal(read(files[MANIFEST]), BLANK_SEAL)
    return hashlib.sha256(checksums({**files, MANIFEST: blanked})).hexdigest()


def sealed(files: Files) -> Files:
    content = {**files, MANIFEST: _with_seal(read(files[MANIFEST]), compute_seal(files))}
    return {**content, CHECKSUMS: checksums(content)}


def checksums(files: Files) -> bytes:
    return b"".join(checksum_line(name, files[name]) for name in sorted(files) if name != CHECKSUMS)


def checksum_line(name: str, content: Content) -> bytes:
    digest = file_digest(content) if isinstance(content, Path) else hashlib.sha256(content).hexdigest()
    return f"{digest}  {name}\n".encode()


def opened(content: Content) -> BinaryIO:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def read(content: Content) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content


def _with_seal(manifest: bytes, seal: str) -> bytes:
    return _SEAL.sub(lambda match: match[1] + seal.encode(), manifest, count=1)


def schema_path(name: str) -> Path:
    return MANIFESTS / "schemas" / f"{name}.json"


def generate_schema(name: str) -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | SCHEMAS[name].model_json_schema(), indent=2) + "\n"


def schema_violations(name: str, value: Any) -> Iterator[str]:
    """Name each field that the schema refuses. Values are never echoed: one may be a key."""
    for error in _validator(name).iter_errors(value):
        yield f"{error.json_path.removeprefix('$.')} breaks the schema's {error.validator!r} rule"


@cache
def _validator(name: str) -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(json.loads(schema_path(name).read_bytes()))


if __name__ == "__main__":
    for schema in SCHEMAS:
        schema_path(schema).write_text(generate_schema(schema), encoding="utf-8")

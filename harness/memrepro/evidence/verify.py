"""Reading an export, and finding out whether it is what was written."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from memrepro.core import limits
from memrepro.core.errors import InputError, MemreproError
from memrepro.core.models import TapeEntry
from memrepro.core.outputs import is_export
from memrepro.core.record import Record
from memrepro.core.results import Finding, Result, Row
from memrepro.core.textfiles import opened
from memrepro.evidence import layout
from memrepro.evidence.calibration import Calibration, check_calibration
from memrepro.evidence.consistency import check_against_plan, error
from memrepro.evidence.stated import check_scores

Stored = TypeVar("Stored", bound=Record)
_KNOWN = (layout.MANIFEST, layout.ROWS, layout.TAPE, layout.CHECKSUMS)


@dataclass(frozen=True)
class Export:
    result: Result
    tape_file: Path | None
    seal: str
    calibration: Calibration | None = None

    @cached_property
    def tape(self) -> list[TapeEntry] | None:
        return list(_records(TapeEntry, self.tape_file, layout.TAPE)) if self.tape_file else None


class _Unreadable(Exception):
    """The content is too damaged to check any further."""


def read_export(folder: Path) -> Export:
    """Open an export, refusing one that fails its checks."""
    export, findings = verify(folder)
    if export is None or findings:
        raise MemreproError(
            f"the export fails its audit: {findings[0].message}",
            file=folder,
            remedy="`memrepro audit` lists every finding.",
        )
    return export


def verify(folder: Path) -> tuple[Export | None, list[Finding]]:
    """The content, if it can be read at all, and every error that shows without the dataset."""
    files, strangers = _read_files(folder)
    damage = list(_checksum_faults(files))
    if not damage:
        _refuse_later_version(folder, layout.read(files[layout.MANIFEST]))
    damage += [f"{name!r} is not part of the export: move it away, and audit again" for name in strangers]
    findings = [error("tampered", fault) for fault in damage]
    try:
        manifest, export = _parse(files, folder)
    except _Unreadable as fault:
        return None, [*findings, error("tampered", str(fault))]
    if manifest.seal != layout.compute_seal(files):
        findings.append(error("tampered", "the content does not match the manifest's seal"))
    findings += check_against_plan(export.result, manifest.provenance.plan, answers=manifest.answers)
    try:
        stated = json.loads(layout.read(files[layout.MANIFEST]))["scores"]
        findings += check_scores(export.result, stated, manifest.version)
    except OverflowError:
        return None, [*findings, error("tampered", "a count is too large to be real")]
    if manifest.calibration:
        findings += check_calibration(manifest.calibration, manifest.provenance.plan)
    return export, findings


def _read_files(folder: Path) -> tuple[layout.Files, list[str]]:
    if not is_export(folder):
        raise InputError("not an export", file=folder, remedy="Name a folder that `memrepro export` wrote.")
    try:
        paths = sorted(folder.iterdir())
        limits.FILES.check(len(paths), folder)
        files = {path.name: _content(path) for path in paths if path.name in _KNOWN and path.is_file()}
    except OSError as fault:
        raise InputError(str(fault.strerror), file=fault.filename, remedy="Make it readable.") from None
    return files, [path.name for path in paths if path.name not in files]


def _content(path: Path) -> layout.Content:
    with opened(path, limits.STREAMED if path.name == layout.TAPE else limits.WHOLE) as file:
        return path if path.name == layout.TAPE else file.read()


def _checksum_faults(files: layout.Files) -> Iterator[str]:
    if missing := [name for name in _KNOWN if name not in files and name != layout.TAPE]:
        yield from (f"{name} is missing" for name in missing)
        return
    listed = layout.read(files[layout.CHECKSUMS])
    if listed == layout.checksums(files):
        return
    changed = [
        name
        for name, content in files.items()
        if name != layout.CHECKSUMS and layout.checksum_line(name, content) not in listed
    ]
    for name in changed:
        with layout.opened(files[name]) as file:
            converted = file.readline(limits.RECORD.most).endswith(b"\r\n")
        hint = " (it has Windows line endings: did git convert them?)" * converted
        yield f"{name} does not match its hash in {layout.CHECKSUMS}{hint}"
    if not changed:
        yield f"{layout.CHECKSUMS} lists something that is not here"


def _refuse_later_version(folder: Path, manifest: bytes) -> None:
    try:
        version = json.loads(manifest)["version"]
    except (ValueError, TypeError, KeyError, RecursionError):
        return
    if isinstance(version, int) and version > layout.VERSION:
        raise InputError(
            f"format version {version} is newer than this memrepro reads ({layout.VERSION})",
            file=folder / layout.MANIFEST,
            remedy="Upgrade memrepro.",
        )


def _parse(files: layout.Files, folder: Path) -> tuple[layout.Manifest, Export]:
    if layout.MANIFEST not in files or layout.ROWS not in files:
        raise _Unreadable("no score can be recomputed")
    manifest = _record(layout.Manifest, layout.read(files[layout.MANIFEST]), layout.MANIFEST)
    plain: Any = json.loads(layout.read(files[layout.MANIFEST]))
    if violation := next(layout.schema_violations("manifest", plain), None):
        raise _Unreadable(f"{layout.MANIFEST}: {violation}")
    if manifest.tape != (layout.TAPE in files):
        raise _Unreadable(f"{layout.TAPE} is {'missing' if manifest.tape else 'not part of the export'}")
    result = Result(
        name=manifest.name,
        status=manifest.status,
        setup=manifest.setup,
        arms=manifest.arms,
        rows=list(_records(Row, files[layout.ROWS], layout.ROWS)),
        provenance=manifest.provenance,
    )
    for _ in _records(TapeEntry, files.get(layout.TAPE, b""), layout.TAPE):
        pass  # checked, and not kept: only a replay needs it
    tape = folder / layout.TAPE if manifest.tape else None
    calibration = manifest.calibration.recounted() if manifest.calibration else None
    return manifest, Export(result, tape, manifest.seal, calibration)


def _records(model: type[Stored], content: layout.Content, name: str) -> Iterator[Stored]:
    # The records are the source of the schemas, and check a row far sooner than jsonschema does.
    with layout.opened(content) as file:
        for number, line in enumerate(iter(partial(file.readline, limits.RECORD.most + 1), b""), 1):
            limits.RECORD.check(len(line), name, place=f"line {number}")
            yield _record(model, line, f"{name} line {number}")


def _record(model: type[Stored], content: bytes, place: str) -> Stored:
    try:
        return model.model_validate_json(content, strict=True)
    except ValidationError as fault:
        first = fault.errors()[0]
        field = ".".join(map(str, first["loc"]))
        later = " (did a later memrepro write it?)" if first["type"] == "extra_forbidden" else ""
        raise _Unreadable(": ".join(filter(None, (place, field, first["msg"] + later)))) from None

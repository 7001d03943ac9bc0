"""Finding the one-per-question records in a document of any shape, and flattening them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from memrepro.core.errors import InputError
from memrepro.core.tables import csv_rows, is_json, table_texts
from memrepro.core.textfiles import json_values, well_formed
from memrepro.results.importers.vocabulary import NAMES, PREDICTION_PREFIX, is_named, rank

_LONGEST_NAME = 40


def parse_document(text: str, path: Path) -> Any:
    """JSON as it is; JSON Lines and CSV as a list of objects."""
    if is_json(text, path):
        values = [value for _, value in json_values(text, path)]
        return _by_rows(values[0]) if len(values) == 1 else values
    if (rows := csv_rows(text, path, _names_fields) or csv_rows(text, path)) is None:
        raise InputError("not JSON, JSON Lines or CSV", file=path, remedy="Name a file of results.")
    return [row for _, row in rows]


def _names_fields(cells: list[str]) -> bool:
    """Tells a header from a title as wide as the table. Where no line is this sure, width decides."""
    names = [cell for cell in cells if len(cell) < _LONGEST_NAME and not any(map(str.isdigit, cell))]
    asks = any(0 in (rank("question", name), rank("id", name)) for name in names)
    return asks and sum(is_named(name, *NAMES) for name in names) > max(2, len(cells) / 2)


def _by_rows(value: Any) -> Any:
    """Data frames are often saved a column at a time: {"question": [...], "answer": [...]}."""
    if not isinstance(value, dict) or len(value) < 2:
        return value
    columns = [
        list(column.values()) if isinstance(column, dict) and all(map(str.isdigit, column)) else column
        for column in value.values()
    ]
    if not all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return value
    if not any(column and isinstance(column[0], str) for column in columns):
        return value
    return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]


# A record's values by dotted path. What surrounds it is there too: "@file", the enclosing keys as "@1",
# "@2"..., and the plain values of enclosing objects, as in "@sample_id".
Fields = dict[str, Any]
Trail = tuple[str | int, ...]
Node = tuple[Trail, dict[str, Any]]

FILE = "@file"
KEY = "@key"  # of a record that an object holds, rather than a list
_MAX_DEPTH = 12


@dataclass(frozen=True)
class RecordSource:
    name: str
    document: Any
    records: list[Fields]
    header: Fields  # every value outside the records


@dataclass(frozen=True)
class RecordTable:
    sources: list[RecordSource]
    skipped: list[str] = field(default_factory=list)  # files of a folder that hold no results

    @property
    def records(self) -> list[Fields]:
        return [record for source in self.sources for record in source.records]


class MixedFormats(InputError):
    """`parts` are the folder's own files and folders that hold results."""

    def __init__(
        self, folder: Path, one: RecordSource, other: RecordSource, sources: list[RecordSource]
    ) -> None:
        cause = f"{one.name} and {other.name} are in different formats"
        super().__init__(cause, file=folder, remedy="Name them one at a time.")
        self.parts = sorted({folder / source.name.partition("/")[0] for source in sources})


def read_table(path: Path, mapped: Collection[str] = ()) -> RecordTable:
    """`mapped` are paths that the user has named, so a record is whatever holds them."""
    root = path if path.is_dir() else path.parent
    sources = [
        _source(file.relative_to(root).as_posix(), parse_document(text, file), mapped)
        for file, text in table_texts(path)
    ]
    kept = _results_among([source for source in sources if source.records], mapped, path)
    if not kept:
        raise InputError(
            "holds no per-question results",
            file=path,
            remedy="Name an export, a run, or JSON, JSONL or CSV with a record for each question. "
            "If this is such a file, name one of its fields: --map verdict=FIELD.",
        )
    names = {source.name for source in kept}
    return RecordTable(kept, [source.name for source in sources if source.name not in names])


def _results_among(sources: list[RecordSource], mapped: Collection[str], folder: Path) -> list[RecordSource]:
    """A folder often holds the dataset and the unjudged answers too. Keep the files that got furthest."""
    for role in ("", "verdict", "prediction", "recall"):
        marks = [
            {path for path in own_paths(source.records) if (is_named(path, role) if role else path in mapped)}
            for source in sources
        ]
        kept = [(source, paths) for source, paths in zip(sources, marks, strict=True) if paths]
        for source, paths in kept:
            if not paths & kept[0][1]:
                raise MixedFormats(folder, kept[0][0], source, [each for each, _ in kept])
        if kept:
            return [source for source, _ in kept]
    return sources


def own_paths(records: list[Fields]) -> list[str]:
    return [path for path in all_paths(records) if not path.startswith("@")]


def all_paths(records: list[Fields]) -> list[str]:
    return list(dict.fromkeys(path for record in records for path in record))


def _source(name: str, document: Any, mapped: Collection[str]) -> RecordSource:
    found = _find_records(document, mapped)
    around: dict[Trail, Fields] = {}
    records = []
    for trail, record in found:
        if trail[:-1] not in around:
            around[trail[:-1]] = {**_surroundings(document, trail[:-1]), FILE: well_formed(name)}
        keyed = {KEY: trail[-1]} if trail and isinstance(trail[-1], str) else {}
        records.append({**around[trail[:-1]], **keyed, **dict(_flatten(record))})
    inside = {id(record) for _, record in found}
    return RecordSource(well_formed(name), document, records, dict(_header(document, inside)))


def _find_records(document: Any, mapped: Collection[str]) -> list[Node]:
    """Records are the objects that share a telling key, at the depth where it is commonest."""
    nodes = list(_objects(document, ()))
    tests: list[Callable[[str, Any], bool]] = [
        lambda key, _: any(f"{path}.".startswith(f"{key}.") for path in mapped),
        lambda key, value: isinstance(value, str) and rank("question", key) == 0,
        lambda key, _: rank("id", key) == 0,
        lambda key, value: isinstance(value, str) and rank("question", key) == 1,
        lambda _, value: isinstance(value, str) and value.rstrip().endswith("?"),
        lambda key, value: not isinstance(value, dict | list) and is_named(key, "prediction"),
        lambda key, value: isinstance(value, bool | str) and is_named(key, "verdict"),
    ]
    lone: list[Node] = []
    for test in tests:
        marked = [node for node in nodes if any(test(key, value) for key, value in node[1].items())]
        found = _outermost(marked)
        if len(found) > 1:
            return _whole_records(document, _with_siblings(found, nodes))
        lone = lone or found  # one record is a last resort: it may be a header that quotes a question
    return lone


def _objects(value: Any, trail: Trail) -> Iterator[Node]:
    if isinstance(value, dict):
        yield trail, value
    if isinstance(value, dict | list) and len(trail) < _MAX_DEPTH:
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(child, dict | list):
                yield from _objects(child, (*trail, key))


def _outermost(marked: list[Node]) -> list[Node]:
    trails = {trail for trail, _ in marked}
    outer = [node for node in marked if not any(node[0][:n] in trails for n in range(1, len(node[0])))]
    depths = Counter(len(trail) for trail, _ in outer)
    best = max(depths, key=lambda depth: (depths[depth], -depth), default=0)
    return [node for node in outer if len(node[0]) == best]


def _with_siblings(found: list[Node], nodes: list[Node]) -> list[Node]:
    """A record that lacks the telling key still counts if it is like its neighbours."""
    trails, keys = {trail for trail, _ in found}, found[0][1].keys()
    parents = {trail[:-1] for trail in trails}
    return [
        (trail, node)
        for trail, node in nodes
        if trail in trails or (trail and trail[:-1] in parents and 2 * len(keys & node.keys()) >= len(keys))
    ]


def _whole_records(document: Any, found: list[Node]) -> list[Node]:
    """Step out where the key sits in a part of the record, as in {"qa": {...}, "result": {...}}."""
    while len({trail[-1] for trail, _ in found}) == 1 and isinstance(found[0][0][-1], str):
        found = [(trail[:-1], _along(document, trail[:-1])[-1]) for trail, _ in found]
    return found


def _along(document: Any, trail: Trail) -> list[Any]:
    values = [document]
    for key in trail:
        values.append(values[-1][key])
    return values


def _surroundings(document: Any, trail: Trail) -> Fields:
    fields: Fields = {f"@{depth}": key for depth, key in enumerate(trail, 1)}
    for outer in _along(document, trail):
        if isinstance(outer, dict):
            plain = {key: value for key, value in outer.items() if not isinstance(value, dict | list)}
            fields |= {f"@{well_formed(key)}": value for key, value in plain.items()}
    return fields


def _flatten(record: dict[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    for raw_key, value in record.items():
        key = well_formed(raw_key).strip().lstrip("@")
        if isinstance(value, dict):
            if depth < _MAX_DEPTH:
                yield from _flatten(value, f"{prefix}{key}.", depth + 1)
        elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            parts = [item for item in value if isinstance(item, dict)]  # a rubric's items, or several judges
            for name in (name for part in parts[:1] for name in part if is_named(name, "verdict")):
                cells = [part.get(name) for part in parts]
                yield f"{prefix}{key}[].{name}", [cell for cell in cells if not isinstance(cell, dict | list)]
        else:
            yield prefix + key, value
            if isinstance(value, str) and value.startswith(PREDICTION_PREFIX):
                yield f"{prefix}{key} (generated answer)", value.removeprefix(PREDICTION_PREFIX)


def _header(value: Any, records: set[int], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if id(value) in records or depth > _MAX_DEPTH:
        return
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _header(child, records, f"{prefix}.{well_formed(key)}".lstrip("."), depth + 1)
    elif not isinstance(value, list) or not any(isinstance(item, dict | list) for item in value):
        yield prefix, value
    elif len(others := [item for item in value if id(item) not in records]) == 1 < len(value) and not prefix:
        yield from _header(others[0], records, prefix, depth + 1)  # the summary line of JSON Lines

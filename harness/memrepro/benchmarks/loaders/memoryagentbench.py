"""MemoryAgentBench: long texts fed in as chunks, and ten tasks under four competencies."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import PositiveInt

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.histories import ASKED_ON, HistorySpool, undated_history
from memrepro.benchmarks.loaders.longmemeval import QuestionType
from memrepro.benchmarks.records import DataRecord, Leaves, Location, Words, read_object, read_records
from memrepro.benchmarks.releases import SAMPLES, Releases, gather, pinned_files
from memrepro.core.dataset import Case, Dataset, Gold, Item, Question
from memrepro.core.download import Pinned
from memrepro.core.errors import InputError
from memrepro.core.record import Record
from memrepro.core.tables import files_in

DOC = "docs/reference/benchmarks.md#memoryagentbench"
FILMS = "entity2id.json"


class _Task(NamedTuple):
    source: str  # how its rows' `metadata.source` starts
    competency: str
    wording: str  # which of a protocol's tasks words the question


TASKS = {
    "single-hop-qa": _Task("ruler_qa1", "accurate-retrieval", "documents"),
    "multi-hop-qa": _Task("ruler_qa2", "accurate-retrieval", "documents"),
    "longmemeval": _Task("longmemeval", "accurate-retrieval", "chats"),
    "event-qa": _Task("eventqa", "accurate-retrieval", "events"),
    "classification": _Task("icl", "test-time-learning", "labels"),
    "recommendation": _Task("recsys", "test-time-learning", "films"),
    "summarization": _Task("infbench_sum", "long-range-understanding", "summary"),
    "detective-qa": _Task("detective_qa", "long-range-understanding", "detective"),
    "single-hop-facts": _Task("factconsolidation_sh", "conflict-resolution", "facts"),
    "multi-hop-facts": _Task("factconsolidation_mh", "conflict-resolution", "facts"),
}
PINS = pinned_files("memoryagentbench")  # by competency
[FILMS_PIN] = PINS.pop("films")
_EVERY_PIN = [pin for pins in PINS.values() for pin in pins]
RELEASES = Releases(
    "memoryagentbench", "MemoryAgentBench", {"": _EVERY_PIN} | PINS, SAMPLES / "memoryagentbench.json"
)
_BREAKS = (
    re.compile(r".*\n", re.DOTALL),
    re.compile(r".*[.!?]\s", re.DOTALL),
    re.compile(r".*\s", re.DOTALL),
)


class MemoryAgentBenchOptions(Record):
    competency: Literal[
        "all", "accurate-retrieval", "test-time-learning", "long-range-understanding", "conflict-resolution"
    ] = "all"
    source: str = ""  # only the rows whose `metadata.source` starts so
    chunk_chars: PositiveInt = 16_384  # about the official 4,096 tokens


class _Metadata(DataRecord):
    source: Words


class _WithMetadata(DataRecord):
    metadata: dict[str, Any]


class _Context(_WithMetadata):
    context: Words
    questions: list[Words]
    answers: list[Leaves]


class _ChatMetadata(DataRecord):
    question_types: list[QuestionType]
    question_ids: list[Words]


class _SummaryMetadata(DataRecord):
    keypoints: list[Words]


def load(path: Path, options: MemoryAgentBenchOptions) -> Dataset:
    files = _files(path)
    cases: list[Case] = []
    seen: Counter[str] = Counter()
    for file in files:
        spool = HistorySpool(file)
        for value, where in read_records(file, DOC, _Context.model_fields):
            source, category = _source_and_category(value, where)
            name = f"{re.sub(r'[^A-Za-z0-9_.-]', '', source)}-{seen[source]}"
            seen[source] += 1
            wanted = options.competency in ("all", TASKS[category].competency)
            if wanted and source.lower().startswith(options.source.lower()):
                row = where.validate(_Context, value)
                sessions = ([("document", chunk)] for chunk in chunks(row.context, options.chunk_chars))
                items = _items(row, where, name, category)
                cases.append(Case(name, spool.keep(undated_history(sessions)), items))
    if seen and not cases:
        remedy = f"Change dataset.competency or dataset.source. Its sources are: {', '.join(seen)}."
        raise InputError("has no row of the chosen tasks", file=path, remedy=remedy)
    return RELEASES.dataset(cases, path, files)


def chunks(text: str, size: int) -> Iterator[str]:
    """Pieces of at most `size` characters, cut after a line, else a sentence, else a word."""
    start = 0
    while start < len(text):
        end = start + size
        if end < len(text):
            breaks = (pattern.match(text, start + size // 2, end) for pattern in _BREAKS)
            end = next((found.end() for found in breaks if found), end)
        if chunk := text[start:end].strip():
            yield chunk
        start = end


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = files_in(path, (".parquet",)) or sorted(path.glob("*.json*"))
    return [file for file in found if file.name != FILMS and not file.name.startswith(".")]


def _source_and_category(value: object, where: Location) -> tuple[str, str]:
    metadata = where.validate(_WithMetadata, value).metadata
    source = where.at("metadata").validate(_Metadata, metadata).source
    for category, task in TASKS.items():
        if source.lower().startswith(task.source):
            return source, category
    remedy = f"Start it with one of: {', '.join(task.source for task in TASKS.values())}."
    raise where.at("metadata", "source").error(f"{source!r} is no known task", remedy)


def _items(row: _Context, where: Location, name: str, category: str) -> tuple[Item, ...]:
    if len(row.questions) != len(row.answers):
        raise where.at("answers").error(f"has {len(row.answers)} entries for {len(row.questions)} questions")
    if [] in row.answers:
        raise where.at("answers", row.answers.index([])).error("is empty")
    golds = [Gold(aliases[0], category, (), tuple(aliases)) for aliases in row.answers]
    if category == "longmemeval":
        golds = _with_types(golds, row.metadata, where.at("metadata"))
    elif category == "summarization":
        points = where.at("metadata").validate(_SummaryMetadata, row.metadata).keypoints
        golds = [replace(gold, rubric=tuple(points)) for gold in golds]
    elif category == "recommendation":
        golds = _with_titles(golds, _films(Path(where.file)), where.at("answers"))
    return tuple(
        Item(f"{name}:{index}", Question(question, ASKED_ON, {"task": TASKS[category].wording}), gold)
        for index, (question, gold) in enumerate(zip(row.questions, golds, strict=True))
    )


def _with_types(golds: list[Gold], metadata: object, where: Location) -> list[Gold]:
    """LongMemEval's judge needs each question's type. It is shown the answers as Python prints a list."""
    chats = where.validate(_ChatMetadata, metadata)
    if not len(chats.question_types) == len(chats.question_ids) == len(golds):
        raise where.error("needs one of question_types and one of question_ids for each question")
    return [
        replace(
            gold,
            answer=str(list(gold.aliases)),
            details={"type": kind} | ({"abstention": "yes"} if "_abs" in name else {}),
        )
        for gold, kind, name in zip(golds, chats.question_types, chats.question_ids, strict=True)
    ]


def _with_titles(golds: list[Gold], films: Mapping[str, str], where: Location) -> list[Gold]:
    """The answers are film ids. A recommendation counts as the title nearest to it among all the films."""
    details = {"titles": "\n".join(dict.fromkeys(films.values()))}
    named = []
    for index, gold in enumerate(golds):
        if unknown := [film for film in gold.aliases if film.strip() not in films]:
            raise where.at(index).error(f"{unknown[0]!r} is not an id of {FILMS}")
        titles = tuple(films[film.strip()] for film in gold.aliases)
        named.append(replace(gold, answer=", ".join(titles), aliases=titles, details=details))
    return named


def _films(data: Path) -> dict[str, str]:
    file = next((folder / FILMS for folder in data.resolve().parents[:2] if (folder / FILMS).is_file()), None)
    if file is None:
        remedy = f"Save {FILMS_PIN.url} beside it, or leave the task out with dataset.source."
        raise InputError(f"the recommendation task needs {FILMS}", file=data, remedy=remedy)
    return {film: _title(address) for address, film in read_object(file, DOC, dict[str, Words]).items()}


def _title(address: str) -> str:
    name = re.sub(r"[_>-]", " ", address.rpartition("/")[2])
    return " ".join(re.sub(r"\([^()]*\)", "", name).split())


def _release(options: MemoryAgentBenchOptions) -> Pinned | Callable[[], Path]:
    if options.competency == "all":
        return partial(gather, [*_EVERY_PIN, FILMS_PIN])
    [pin] = PINS[options.competency]
    return partial(gather, [pin, FILMS_PIN]) if options.competency == "test-time-learning" else pin


BENCHMARK = Benchmark(
    RELEASES.title,
    load,
    MemoryAgentBenchOptions,
    RELEASES.sample,
    release=_release,
    categories=tuple(TASKS),
    question_details=("task",),
)

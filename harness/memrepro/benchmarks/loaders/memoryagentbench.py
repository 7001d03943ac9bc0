"""MemoryAgentBench: long texts fed in as chunks, and ten tasks under four competencies."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import PositiveInt

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.histories import ASKED_ON, undated_history
from memrepro.benchmarks.loaders.longmemeval import TYPES
from memrepro.benchmarks.records import records
from memrepro.benchmarks.releases import SAMPLES, Releases, gather, on_hub
from memrepro.core.dataset import Case, Dataset, Gold, History, Item, Question
from memrepro.core.download import Pinned
from memrepro.core.errors import InputError
from memrepro.core.record import Record
from memrepro.core.tables import files_in

DOC = "docs/benchmarks/memoryagentbench.md"
FILMS = "entity2id.json"


class Task(NamedTuple):
    source: str  # how its rows' `metadata.source` starts
    competency: str
    wording: str  # which of a protocol's tasks words the question


TASKS = {
    "single-hop-qa": Task("ruler_qa1", "accurate-retrieval", "documents"),
    "multi-hop-qa": Task("ruler_qa2", "accurate-retrieval", "documents"),
    "longmemeval": Task("longmemeval", "accurate-retrieval", "chats"),
    "event-qa": Task("eventqa", "accurate-retrieval", "events"),
    "classification": Task("icl", "test-time-learning", "labels"),
    "recommendation": Task("recsys", "test-time-learning", "films"),
    "summarization": Task("infbench_sum", "long-range-understanding", "summary"),
    "detective-qa": Task("detective_qa", "long-range-understanding", "detective"),
    "single-hop-facts": Task("factconsolidation_sh", "conflict-resolution", "facts"),
    "multi-hop-facts": Task("factconsolidation_mh", "conflict-resolution", "facts"),
}

# Unchecked: these hashes and sizes are other projects' reports.
_pin = partial(on_hub, "ai-hyz/MemoryAgentBench", "7ea066982b140a19337e17e60d45d4076e042faf")
PINS = {
    "accurate-retrieval": _pin(
        "data/Accurate_Retrieval-00000-of-00001.parquet",
        "56c3cd80fb6731a3e53cd1a6be3148f54df60ff2d290ee50e28f8acebf9655c1",
        20_024_386,
    ),
    "test-time-learning": _pin(
        "data/Test_Time_Learning-00000-of-00001.parquet",
        "5338753be48f925d03318eed66117286e3489025fabe050a547bd086cd7d79c0",
        3_947_476,
    ),
    "long-range-understanding": _pin(
        "data/Long_Range_Understanding-00000-of-00001.parquet",
        "5ab175461954db67770d4a4cb69e569b513ebb96aceb9ee79b57f67488bcd539",
        49_342_452,
    ),
    "conflict-resolution": _pin(
        "data/Conflict_Resolution-00000-of-00001.parquet",
        "24d5c3f09ce0ce15625cb9f8a98f44f0d864ca6c94d7b4ad04eb697ca3a5ff45",
        1_491_588,
    ),
}
FILMS_PIN = _pin(FILMS, "63353aca481bc9558b502f91cb98f6fa26438796fdd7e0bc06b5a1532126e8b5")
RELEASES = Releases(
    "memoryagentbench",
    "MemoryAgentBench",
    {"": list(PINS.values())} | {name: [pin] for name, pin in PINS.items()},
    SAMPLES / "memoryagentbench.json",
)
_COLUMNS = ("context", "questions", "answers", "metadata")
_BREAKS = (
    re.compile(r".*\n", re.DOTALL),
    re.compile(r".*[.!?]\s", re.DOTALL),
    re.compile(r".*\s", re.DOTALL),
)


class Options(Record):
    competency: Literal[
        "all", "accurate-retrieval", "test-time-learning", "long-range-understanding", "conflict-resolution"
    ] = "all"
    source: str = ""  # only the rows whose `metadata.source` starts so
    chunk_chars: PositiveInt = 16_384  # about the official 4,096 tokens


def load(path: Path, options: Options) -> Dataset:
    files = _files(path)
    cases: list[Case] = []
    seen: Counter[str] = Counter()
    for file in files:
        for row, again in records(file, DOC, _COLUMNS):
            source = row["metadata"]["source"].words()
            category = _category(row["metadata"]["source"])
            name = f"{re.sub(r'[^A-Za-z0-9_.-]', '', source)}-{seen[source]}"
            seen[source] += 1
            wanted = options.competency in ("all", TASKS[category].competency)
            if wanted and source.lower().startswith(options.source.lower()):
                row["context"].words()
                history = partial(_history, again, options.chunk_chars)
                cases.append(Case(name, history, _items(row, name, category, file)))
    if seen and not cases:
        remedy = f"Change dataset.competency or dataset.source. Its sources are: {', '.join(seen)}."
        raise InputError("has no row of the chosen tasks", file=path, remedy=remedy)
    return RELEASES.dataset(cases, path, files)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = files_in(path, (".parquet",)) or sorted(path.glob("*.json*"))
    return [file for file in found if file.name != FILMS and not file.name.startswith(".")]


def _category(source: Field) -> str:
    for category, task in TASKS.items():
        if source.words().lower().startswith(task.source):
            return category
    starts = ", ".join(task.source for task in TASKS.values())
    raise source.error(f"{source.words()!r} is no known task", f"Start it with one of: {starts}.")


def _items(row: Field, name: str, category: str, file: Path) -> tuple[Item, ...]:
    questions, answers = list(row["questions"]), list(row["answers"])
    if len(questions) != len(answers):
        raise row["answers"].error(f"has {len(answers)} entries for {len(questions)} questions")
    golds = [_gold(answer, category) for answer in answers]
    if category == "longmemeval":
        golds = _with_types(golds, row["metadata"])
    elif category == "summarization":
        points = tuple(point.words() for point in row["metadata"]["keypoints"])
        golds = [replace(gold, rubric=points) for gold in golds]
    elif category == "recommendation":
        golds = _with_titles(golds, answers, _films(file))
    return tuple(
        Item(f"{name}:{index}", Question(question.words(), ASKED_ON, {"task": TASKS[category].wording}), gold)
        for index, (question, gold) in enumerate(zip(questions, golds, strict=True))
    )


def _gold(answer: Field, category: str) -> Gold:
    if not (aliases := tuple(alias.text() for alias in answer.leaves())):
        raise answer.error("is empty")
    return Gold(aliases[0], category, (), aliases)


def _with_types(golds: list[Gold], metadata: Field) -> list[Gold]:
    """LongMemEval's judge needs each question's type. It is shown the answers as Python prints a list."""
    kinds, names = list(metadata["question_types"]), list(metadata["question_ids"])
    if not len(kinds) == len(names) == len(golds):
        raise metadata.error("needs one of question_types and one of question_ids for each question")
    return [
        replace(
            gold,
            answer=str(list(gold.aliases)),
            details={"type": kind.choice(TYPES)} | ({"abstention": "yes"} if "_abs" in name.words() else {}),
        )
        for gold, kind, name in zip(golds, kinds, names, strict=True)
    ]


def _with_titles(golds: list[Gold], answers: list[Field], films: Mapping[str, str]) -> list[Gold]:
    """The answers are film ids. A recommendation counts as the title nearest to it among all the films."""
    details = {"titles": "\n".join(dict.fromkeys(films.values()))}
    named = []
    for gold, answer in zip(golds, answers, strict=True):
        if unknown := [film for film in gold.aliases if film.strip() not in films]:
            raise answer.error(f"{unknown[0]!r} is not an id of {FILMS}")
        titles = tuple(films[film.strip()] for film in gold.aliases)
        named.append(replace(gold, answer=", ".join(titles), aliases=titles, details=details))
    return named


def _films(data: Path) -> dict[str, str]:
    file = next((folder / FILMS for folder in data.resolve().parents[:2] if (folder / FILMS).is_file()), None)
    if file is None:
        remedy = f"Save {FILMS_PIN.url} beside it, or leave the task out with dataset.source."
        raise InputError(f"the recommendation task needs {FILMS}", file=data, remedy=remedy)
    ids = Field.read(file, DOC)
    return {ids[address].words(): _title(address) for address in ids.table()}


def _title(address: str) -> str:
    name = re.sub(r"[_>-]", " ", address.rpartition("/")[2])
    return " ".join(re.sub(r"\([^()]*\)", "", name).split())


def _history(read: Callable[[], Field], size: int) -> History:
    return undated_history([("document", chunk)] for chunk in chunks(read()["context"].words(), size))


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


def _release(options: Options) -> Pinned | Callable[[], Path]:
    if options.competency == "all":
        return partial(gather, [*PINS.values(), FILMS_PIN])
    pin = PINS[options.competency]
    return partial(gather, [pin, FILMS_PIN]) if options.competency == "test-time-learning" else pin


BENCHMARK = Benchmark(
    RELEASES.title,
    load,
    Options,
    RELEASES.sample,
    release=_release,
    categories=tuple(TASKS),
    question_details=("task",),
)

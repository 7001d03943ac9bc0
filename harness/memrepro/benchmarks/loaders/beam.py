"""BEAM: very long chats, each with two questions on each of ten abilities, graded by rubric."""

import ast
import json
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Literal

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.fields import Field, bare
from memrepro.benchmarks.histories import START, history_of, numbered_turns
from memrepro.benchmarks.records import records
from memrepro.benchmarks.releases import SAMPLES, Releases, gather, on_hub
from memrepro.benchmarks.times import time_of
from memrepro.core.dataset import Case, Dataset, Gold, History, Item, Question, Session
from memrepro.core.download import Pinned
from memrepro.core.errors import InputError
from memrepro.core.record import Record
from memrepro.core.tables import files_in
from memrepro.protocols.upstream import UNPARSABLE

DOC = "docs/benchmarks/beam.md"
ABILITIES = (
    "abstention",
    "contradiction-resolution",
    "event-ordering",
    "information-extraction",
    "instruction-following",
    "knowledge-update",
    "multi-session-reasoning",
    "preference-following",
    "summarization",
    "temporal-reasoning",
)

# Unchecked: these hashes and sizes are other projects' reports.
_pin = partial(on_hub, "Mohammadta/BEAM", "3205395e897e7318c7b094ef4e6047b9b82dbb03")
_pin_10m = partial(on_hub, "Mohammadta/BEAM-10M", "9b2096193fe74e2837e4713e483351e19817773c")
PINS = {
    "100K": [
        _pin(
            "data/100K-00000-of-00001.parquet",
            "c0519be25907005ba873c927c50877471d550873039d96c041554d0075a78ace",
            5_429_768,
        )
    ],
    "500K": [
        _pin(
            "data/500K-00000-of-00001.parquet",
            "af05921c979355038e1761b7cde3d2dd713200dd3071b278de0200f6c7f30122",
            33_956_263,
        )
    ],
    "1M": [
        _pin(
            "data/1M-00000-of-00001.parquet",
            "41b5acbbb55a586b1305514ef9d9fb03365d9b3331b598a1c2dd7603d93ef533",
            66_156_374,
        )
    ],
    "10M": [
        _pin_10m(
            "data/10M-00000-of-00002.parquet",
            "31d96fd47ec56221d202e68792f26c00e49467dd4b36ee105c36ebd19ef78ad5",
            153_844_664,
        ),
        _pin_10m(
            "data/10M-00001-of-00002.parquet",
            "a4f13fe25af51d57405ae41008689c31d1421377f3efde56a024b441deb2ee65",
            189_980_875,
        ),
    ],
}
RELEASES = Releases("beam", "BEAM", PINS, SAMPLES / "beam.json")

_COLUMNS = ("conversation_id", "chat", "probing_questions")
_QUESTIONS = Path("probing_questions", "probing_questions.json")
_CHATS = ("chat_trunecated.json", "chat.json")  # the official code prefers the first, so spelled
_MAX_DEPTH = 8
_ANSWER_KEYS = ("answer", "ideal_response", "ideal_answer", "ideal_summary", "expected_compliance")


class Options(Record):
    tier: Literal["100K", "500K", "1M", "10M"] = "100K"


def load(path: Path, options: Options) -> Dataset:
    if path.name in _CHATS and path.exists():
        path = path.parent
    if not path.is_dir():
        return RELEASES.dataset(list(_row_cases(path)), path)
    of_tier = [file for file in files_in(path, (".parquet",)) if file.name.startswith(f"{options.tier}-")]
    if tables := of_tier or sorted(path.glob("[!.]*.parquet")):
        return RELEASES.dataset([case for file in tables for case in _row_cases(file)], path, tables)
    cases, files = [], []
    for folder in _chat_folders(path, options.tier):
        chat = next((folder / name for name in _CHATS if (folder / name).exists()), folder / _CHATS[-1])
        read = partial(Field.read, chat, DOC)
        cases.append(_case(folder.resolve().name, read(), Field.read(folder / _QUESTIONS, DOC), read))
        files += [chat, folder / _QUESTIONS]
    return RELEASES.dataset(cases, path, files)


def _chat_folders(path: Path, tier: str) -> list[Path]:
    """The repository's layout, from its root, its `chats`, a tier or one chat."""
    top = next((folder for folder in (path / "chats" / tier, path / tier) if folder.is_dir()), path)
    found = [folder for folder in (top, *top.glob("*")) if (folder / _QUESTIONS).is_file()]
    if not found:
        remedy = f"Set dataset.tier, or compare the folder with {DOC}."
        raise InputError(f"holds no chat with a {_QUESTIONS.as_posix()}", file=path, remedy=remedy)
    return sorted(found, key=lambda folder: (len(folder.name), folder.name))


def _row_cases(file: Path) -> Iterator[Case]:
    for row, again in records(file, DOC, _COLUMNS):
        questions = _unquoted(row["probing_questions"])
        yield _case(row["conversation_id"].words(), row["chat"], questions, partial(_chat_of, again))


def _chat_of(read: Callable[[], Field]) -> Field:
    return read()["chat"]


def _unquoted(field: Field) -> Field:
    """The Parquet files hold the questions as the text of a Python literal. It is parsed, never run."""
    if not isinstance(field.value, str):
        return field
    for parse in (json.loads, ast.literal_eval):
        with suppress(TypeError, *UNPARSABLE), warnings.catch_warnings(action="ignore"):
            return Field(parse(field.value), field.file, field.place, doc=DOC)
    raise field.error("is neither JSON nor a Python literal")


def _case(name: str, chat: Field, questions: Field, read_chat: Callable[[], Field]) -> Case:
    history, turn_ids = _conversation(chat)
    items = []
    for key in questions.table():
        ability = Field(key, questions.file, questions[key].place, doc=DOC).choice(ABILITIES)
        for index, entry in enumerate(questions[key]):
            question = Question(entry["question"].words(), history.sessions[-1].time)
            items.append(Item(f"{name}:{ability}:{index}", question, _gold(entry, ability, turn_ids)))
    if len({item.id for item in items}) < len(items):
        raise questions.error("names an ability twice")
    items.sort(key=lambda item: item.gold.category)
    return Case(name, partial(_history, read_chat), tuple(items))


def _gold(entry: Field, ability: str, turn_ids: Mapping[str, str]) -> Gold:
    if not (rubric := tuple(point.text() for point in entry["rubric"] if point.words())):
        raise entry["rubric"].error("is empty")
    answer = next(filter(None, (entry[key].text("").strip() for key in _ANSWER_KEYS)), "\n".join(rubric))
    cited = (turn_ids.get(source.text()) for source in entry["source_chat_ids"].leaves())
    return Gold(answer, ability, tuple(dict.fromkeys(filter(None, cited))), rubric=rubric)


def _history(read_chat: Callable[[], Field]) -> History:
    return _conversation(read_chat())[0]


def _conversation(chat: Field) -> tuple[History, dict[str, str]]:
    """A session for each main question and its follow-ups, and our id for each of the file's."""
    exchanges: list[list[Field]] = []
    for message in _messages(chat):
        if not exchanges or _is_main(message) or message["time_anchor"].value:
            exchanges.append([])
        exchanges[-1].append(message)
    if not exchanges:
        raise chat.error("has no messages")
    sessions = []
    turn_ids: dict[str, str] = {}
    time, written = START, ""
    for number, messages in enumerate(exchanges, 1):
        time += timedelta(seconds=1)  # keeps a day's sessions in order
        if (anchor := messages[0]["time_anchor"]).value and anchor.words() != written:
            time, written = time_of(anchor), anchor.words()
        turns = numbered_turns(number, ((m["role"].words().lower(), m["content"].text()) for m in messages))
        turn_ids.update((m["id"].words(), turn.id) for m, turn in zip(messages, turns, strict=True))
        sessions.append(Session(number, time, written, turns))
    return history_of(sessions), turn_ids


def _is_main(message: Field) -> bool:
    return bare(str(message["question_type"].value)) == "mainquestion"


def _messages(part: Field, depth: int = 0) -> Iterator[Field]:
    """Tiers and layouts nest their messages differently, in plans, batches and turns."""
    if depth > _MAX_DEPTH:
        raise part.error("nests too deeply to be a message")
    if isinstance(part.value, list):
        inner = list(part)
    elif "turns" in part:
        inner = [part["turns"]]
    elif part.value and all(key.lower().startswith("plan") for key in part.value):
        plans = sorted(part.value, key=lambda key: (len(key), key))
        inner = [part[key] for key in plans if part[key].value is not None]
    else:
        inner = []
        yield part
    for each in inner:
        yield from _messages(each, depth + 1)


def _release(options: Options) -> Pinned | Callable[[], Path]:
    pins = PINS[options.tier]
    return pins[0] if len(pins) == 1 else partial(gather, pins)


BENCHMARK = Benchmark(RELEASES.title, load, Options, RELEASES.sample, release=_release, categories=ABILITIES)

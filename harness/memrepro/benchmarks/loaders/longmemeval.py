"""LongMemEval: 500 questions, each with a chat history of its own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.histories import history_of, numbered_turns
from memrepro.benchmarks.records import records
from memrepro.benchmarks.releases import SAMPLES, Releases, on_hub
from memrepro.benchmarks.times import time_of
from memrepro.core.dataset import Case, Dataset, Gold, History, Item, Question, Session
from memrepro.core.record import Record

DOC = "docs/benchmarks/longmemeval.md"
TYPES = (
    "single-session-user",
    "single-session-assistant",
    "single-session-preference",
    "multi-session",
    "temporal-reasoning",
    "knowledge-update",
)

# Unchecked: these hashes and sizes are other projects' reports.
_pin = partial(on_hub, "xiaowu0162/longmemeval-cleaned", "98d7416c24c778c2fee6e6f3006e7a073259d48f")
PINS = {
    "oracle": _pin(
        "longmemeval_oracle.json",
        "821a2034d219ab45846873dd14c14f12cfe7776e73527a483f9dac095d38620c",
        15_388_478,
    ),
    "S": _pin(
        "longmemeval_s_cleaned.json",
        "d6f21ea9d60a0d56f34a05b609c79c88a451d2ae03597821ea3d5a9678c3a442",
        277_383_467,
    ),
    "M": _pin(
        "longmemeval_m_cleaned.json",
        "9d79e5524794a2e6900a3aa9cb7d9152c5a3e8319c9a87c25494ba1eacee495f",
        2_737_100_077,
    ),
}
RELEASES = Releases(
    "longmemeval", "LongMemEval", {name: [pin] for name, pin in PINS.items()}, SAMPLES / "longmemeval.json"
)


class Options(Record):
    split: Literal["oracle", "s", "m"] = "s"


def load(path: Path, _: Options) -> Dataset:
    return RELEASES.dataset([_case(record, again) for record, again in records(path, DOC)], path)


def _case(record: Field, again: Callable[[], Field]) -> Case:
    name = record["question_id"].words()
    asked_on = time_of(record["question_date"])
    dates = {"date_as_written": record["question_date"].words(), "date_in_words": f"{asked_on:%A, %B %d, %Y}"}
    gold = Gold(
        record["answer"].words(),
        record["question_type"].choice(TYPES),
        _haystack(record)[1],
        details={"abstention": "yes"} if "_abs" in name else {},
    )
    item = Item(name, Question(record["question"].words(), asked_on, dates), gold)
    return Case(name, partial(_history, again), (item,))


def _history(read: Callable[[], Field]) -> History:
    return _haystack(read())[0]


def _haystack(record: Field) -> tuple[History, tuple[str, ...]]:
    """The sessions in date order, and the flagged turns. The file's session ids give the answer away."""
    dates, chats = list(record["haystack_dates"]), list(record["haystack_sessions"])
    if len(dates) != len(chats):
        raise record["haystack_dates"].error(f"has {len(dates)} dates for {len(chats)} sessions")
    dated = [(time_of(date), date.words(), list(chat)) for date, chat in zip(dates, chats, strict=True)]
    sessions: list[Session] = []
    evidence: list[str] = []
    for time, written, messages in sorted(dated, key=lambda entry: entry[0]):
        if messages:
            number = len(sessions) + 1
            turns = numbered_turns(
                number, ((m["role"].words().lower(), m["content"].text()) for m in messages)
            )
            sessions.append(Session(number, time, written, turns))
            evidence += [
                turn.id for turn, m in zip(turns, messages, strict=True) if _flagged(m["has_answer"])
            ]
    if not sessions:
        raise record["haystack_sessions"].error("has no turns in it")
    return history_of(sessions), tuple(evidence)


def _flagged(flag: Field) -> bool:
    if flag.value in (None, False, True):
        return bool(flag.value)
    return flag.choice(("true", "false")) == "true"


BENCHMARK = Benchmark(
    RELEASES.title,
    load,
    Options,
    RELEASES.sample,
    release=lambda options: PINS["oracle" if options.split == "oracle" else options.split.upper()],
    categories=TYPES,
    question_details=("date_as_written", "date_in_words"),
)

"""SyllabusQA: students' questions on course syllabi."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.documents import Document, Sampling, corpus, drawn, file_within, passage, undated
from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.releases import NOT_PINNED, Releases, Repository, require_ids
from memrepro.benchmarks.sheets import Sheet
from memrepro.core.dataset import Dataset, Gold, Item
from memrepro.core.download import Pinned
from memrepro.core.textfiles import decode, empty_file, read_bytes

SAMPLE = Path(__file__).parents[1].joinpath("syllabusqa_sample") / "test.csv"
REPOSITORY = Repository(
    "umass-ml4ed/SyllabusQA",
    "72baa744eaa120539134a5b174cf1d51ba7cb064",
    Path(__file__).parents[1].joinpath("syllabusqa_files.txt"),
)
TEXTS = "syllabi/syllabi_redacted/text"
CATEGORIES = (
    *("single factual", "multi factual", "single reasoning", "multi reasoning"),
    *("summarization", "yes/no", "no answer"),
)
SPANS = [f"answer_span_{number}" for number in range(1, 6)]
STEPS = [f"reasoning_step_{number}" for number in range(1, 6)]
SHEET = Sheet(
    required=["id", "syllabus_name", "question_type", "question", "answer"],
    optional=[*SPANS, *STEPS],
    doc="docs/benchmarks/syllabusqa.md",
    often_empty=[*SPANS, *STEPS],
)
PASSAGE_CHARACTERS = 1000
MOST_WORDS = 0.8


class Options(Sampling):
    split: Literal["train", "val", "test"] = "test"


def release(options: Options) -> Pinned:
    return REPOSITORY.pin(f"data/dataset_split/{options.split}.csv")


def load(path: Path, options: Options) -> Dataset:
    path = file_within(path, [f"{options.split}.csv", f"data/dataset_split/{options.split}.csv"])
    rows = SHEET.read(path)
    require_ids((row["id"].words() for row in rows), path, "id")
    by_syllabus = defaultdict(list)
    for row in rows:
        by_syllabus[row["syllabus_name"].words()].append(row)
    folders = [path.parent / folder for folder in ("syllabi", TEXTS, f"../../{TEXTS}")]
    files = {
        name: REPOSITORY.find(by_syllabus[name][0]["syllabus_name"], f"{TEXTS}/{{}}.txt", folders)
        for name in drawn(by_syllabus, options)
    }
    pins = {"": [release(options)]}
    info = Releases("syllabusqa", f"SyllabusQA {options.split}", pins, SAMPLE, NOT_PINNED).identify(path)
    documents = [_syllabus(name, file, by_syllabus[name]) for name, file in files.items()]
    return corpus(REPOSITORY.with_files(info, files.values()), documents, len(by_syllabus), options)


def _syllabus(name: str, file: Path, rows: list[Field]) -> Document:
    text = decode(read_bytes(file), file, "MacRoman", known=REPOSITORY.is_pinned(file))
    turns = [passage(f"{name}:{number}", name, "", part) for number, part in enumerate(_passages(text), 1)]
    if not turns:
        raise empty_file(file)
    words = {turn.id: _words(turn.text) for turn in turns}
    return Document(name, name, lambda: turns, tuple(_item(row, name, words) for row in rows))


def _passages(text: str) -> Iterator[str]:
    """Runs of whole lines: a line alone is often a table's cell, or a heading."""
    lines: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if lines and sum(map(len, lines)) + len(line) > PASSAGE_CHARACTERS:
            yield "\n".join(lines)
            lines = []
        lines.append(line)
    if lines:
        yield "\n".join(lines)


def _item(row: Field, name: str, words: Mapping[str, str]) -> Item:
    spans, steps = ([text for key in keys if (text := row[key].text("").strip())] for keys in (SPANS, STEPS))
    holders = (_holder(_words(span), words) for span in spans)
    gold = Gold(
        answer=row["answer"].words(),
        category=row["question_type"].choice(CATEGORIES),
        evidence=tuple(dict.fromkeys(filter(None, holders))),
        quotes=(*spans, *(step for step in dict.fromkeys(steps) if step not in spans)),
    )
    return Item(row["id"].words(), undated(f'About the syllabus "{name}": {row["question"].words()}'), gold)


def _holder(span: str, passages: Mapping[str, str]) -> str | None:
    """The passage that has the span, or else most of its words: annotators often retyped them."""
    if not (wanted := set(span.split())):
        return None
    if exact := next((id_ for id_, held in passages.items() if span in held), None):
        return exact
    shares = {id_: len(wanted.intersection(held.split())) / len(wanted) for id_, held in passages.items()}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= MOST_WORDS else None


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])


BENCHMARK = Benchmark("SyllabusQA", load, Options, SAMPLE, release, CATEGORIES)

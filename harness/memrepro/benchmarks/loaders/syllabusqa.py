"""SyllabusQA: students' questions on course syllabi."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.histories import Sampling, batched, corpus, document, drawn, passage, undated
from memrepro.benchmarks.records import Stripped, TableRow, Words, one_of
from memrepro.benchmarks.releases import DATA, SAMPLES, Releases, Repository, file_within, require_ids
from memrepro.core.dataset import Case, Dataset, Gold, Item
from memrepro.core.download import Pinned
from memrepro.core.textfiles import decode, empty_file, read_bytes

SAMPLE = SAMPLES / "syllabusqa" / "test.csv"
REPOSITORY = Repository(
    "umass-ml4ed/SyllabusQA", "72baa744eaa120539134a5b174cf1d51ba7cb064", DATA / "syllabusqa_files.txt"
)
TEXTS = "syllabi/syllabi_redacted/text"
CATEGORIES = (
    *("single factual", "multi factual", "single reasoning", "multi reasoning"),
    *("summarization", "yes/no", "no answer"),
)
SPANS = [f"answer_span_{number}" for number in range(1, 6)]
STEPS = [f"reasoning_step_{number}" for number in range(1, 6)]
PASSAGE_CHARACTERS = 1000
MOST_WORDS = 0.8


class SyllabusQaOptions(Sampling):
    split: Literal["train", "val", "test"] = "test"


class _SyllabusQuestion(TableRow):
    doc = "docs/reference/benchmarks.md#syllabusqa"
    often_empty = (*SPANS, *STEPS)

    id: Words
    syllabus_name: Words
    question_type: Annotated[str, one_of(CATEGORIES)]
    question: Words
    answer: Words
    answer_span_1: Stripped = ""
    answer_span_2: Stripped = ""
    answer_span_3: Stripped = ""
    answer_span_4: Stripped = ""
    answer_span_5: Stripped = ""
    reasoning_step_1: Stripped = ""
    reasoning_step_2: Stripped = ""
    reasoning_step_3: Stripped = ""
    reasoning_step_4: Stripped = ""
    reasoning_step_5: Stripped = ""


def release(options: SyllabusQaOptions) -> Pinned:
    return REPOSITORY.pin(f"data/dataset_split/{options.split}.csv")


def load(path: Path, options: SyllabusQaOptions) -> Dataset:
    path = file_within(path, [f"{options.split}.csv", f"data/dataset_split/{options.split}.csv"])
    rows = _SyllabusQuestion.read(path)
    require_ids((row.id for row in rows), path, "id")
    by_syllabus = defaultdict(list)
    for row in rows:
        by_syllabus[row.syllabus_name].append(row)
    folders = [path.parent / folder for folder in ("syllabi", TEXTS, f"../../{TEXTS}")]
    files = {
        name: REPOSITORY.find(name, by_syllabus[name][0].at("syllabus_name"), f"{TEXTS}/{{}}.txt", folders)
        for name in drawn(by_syllabus, options)
    }
    releases = Releases("syllabusqa", f"SyllabusQA {options.split}", {"": [release(options)]}, SAMPLE)
    documents = [_syllabus(name, file, by_syllabus[name]) for name, file in files.items()]
    return corpus(REPOSITORY.with_files(releases.identify(path), files.values()), documents, len(by_syllabus))


def _syllabus(name: str, file: Path, rows: list[_SyllabusQuestion]) -> Case:
    """A passage is a run of lines: a line alone is often a table's cell, or a heading."""
    text = decode(read_bytes(file), file, "MacRoman", known=REPOSITORY.is_pinned(file))
    runs = batched(filter(None, map(str.strip, text.splitlines())), PASSAGE_CHARACTERS)
    turns = [passage(f"{name}:{number}", name, "", "\n".join(run)) for number, run in enumerate(runs, 1)]
    if not turns:
        raise empty_file(file)
    words = {turn.id: _words(turn.text) for turn in turns}
    return Case(name, document(name, turns), tuple(_item(row, name, words) for row in rows))


def _item(row: _SyllabusQuestion, name: str, words: Mapping[str, str]) -> Item:
    spans, steps = ([text for key in keys if (text := getattr(row, key))] for keys in (SPANS, STEPS))
    holders = (_holder(_words(span), words) for span in spans)
    gold = Gold(
        answer=row.answer,
        category=row.question_type,
        evidence=tuple(dict.fromkeys(filter(None, holders))),
        quotes=(*spans, *(step for step in dict.fromkeys(steps) if step not in spans)),
    )
    return Item(row.id, undated(f'About the syllabus "{name}": {row.question}'), gold)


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


BENCHMARK = Benchmark("SyllabusQA", load, SyllabusQaOptions, SAMPLE, release, CATEGORIES)

"""Qasper v0.3: questions on NLP papers, each answered by several annotators."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from memrepro.benchmarks.archives import is_tar, tar_member
from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.documents import (
    Document,
    Sampling,
    corpus,
    drawn,
    file_within,
    one_line,
    passage,
    undated,
)
from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.releases import NOT_PINNED, Releases, require_ids
from memrepro.core.dataset import Dataset, Gold, Item, Turn
from memrepro.core.download import Pinned
from memrepro.core.errors import InputError
from memrepro.core.textfiles import decode, parse_json, read_bytes

DOC = "docs/benchmarks/qasper.md"
SAMPLE = Path(__file__).parents[1].joinpath("qasper_sample.json")
# Unchecked: these hashes are other projects' reports.
_BUCKET = "https://qasper-dataset.s3.us-west-2.amazonaws.com"
TRAIN_AND_DEV = Pinned(
    f"{_BUCKET}/qasper-train-dev-v0.3.tgz",
    "a28fdf966db827bcee3d873107d6b6669864fb7ca8fbf73a192f5e39191bdb5a",
    10_835_856,
)
TEST = Pinned(
    f"{_BUCKET}/qasper-test-and-evaluator-v0.3.tgz",
    "72a52a41193e2838b8074f80ac074b94f956b84886c36a61c58a7df4171bdd72",
    3_865_061,
)
# The first annotator's kind of answer. "disputed": that one found none, but another did.
CATEGORIES = ("extractive", "free-form", "yes-no", "disputed", "unanswerable")
FLOAT_TAG = "FLOAT SELECTED: "


class Options(Sampling):
    split: Literal["train", "dev", "test"] = "dev"


class _Annotation(NamedTuple):
    kind: str
    official: str  # as Qasper's evaluator words it
    accepted: str  # as OpenViking's does
    evidence: list[str]


def release(options: Options) -> Pinned:
    return TEST if options.split == "test" else TRAIN_AND_DEV


def load(path: Path, options: Options) -> Dataset:
    name = f"qasper-{options.split}-v0.3.json"
    path = file_within(path, [name])
    papers = Field(parse_json(decode(_content(path, name), path), path), path, doc=DOC)
    if not papers.table():
        raise papers.error("holds no papers")
    documents = [_paper(key, papers[key]) for key in drawn(papers.table(), options)]
    require_ids((item.id for paper in documents for item in paper.items), path, "question_id")
    releases = Releases("qasper", f"Qasper {options.split}", {"": [release(options)]}, SAMPLE, NOT_PINNED)
    return corpus(releases.identify(path), documents, len(papers.table()), options)


def _content(path: Path, name: str) -> bytes:
    raw = read_bytes(path)
    if (content := tar_member(raw, path, name) if is_tar(raw) else raw) is None:
        raise InputError(f"holds no {name}", file=path, remedy="Choose its split: --set dataset.split=test.")
    return content


def _paper(key: str, paper: Field) -> Document:
    title = one_line(paper["title"].words())
    turns = [
        passage(f"{key}:{number}", title, heading, text)
        for number, (heading, field) in enumerate(_paragraphs(paper), 1)
        if (text := field.text("").strip())
    ]
    if not turns:
        raise paper.error("has no text")
    return Document(key, title, lambda: turns, tuple(_item(qa, title, turns) for qa in paper["qas"]))


def _paragraphs(paper: Field) -> Iterator[tuple[str, Field]]:
    yield "Abstract", paper["abstract"]
    for section in paper["full_text"]:
        yield from ((section["section_name"].text(""), paragraph) for paragraph in section["paragraphs"])
    if (floats := paper["figures_and_tables"]).value:
        yield from (("Figures and tables", each["caption"]) for each in floats)


def _item(qa: Field, title: str, turns: list[Turn]) -> Item:
    annotations = [_annotation(wrapper["answer"]) for wrapper in qa["answers"]]
    if not annotations:
        raise qa["answers"].error("is empty")
    answerable = [each for each in annotations if each.kind != "unanswerable"]
    references = [
        {"answer": each.official, "evidence": list(map(_paragraph, each.evidence)) * (each in answerable)}
        for each in annotations
    ]
    quotes = tuple(dict.fromkeys(text for each in annotations for text in each.evidence if text.strip()))
    ids = {turn.text: turn.id for turn in reversed(turns)}
    gold = Gold(
        answer=(answerable or annotations)[0].accepted,
        category="disputed" if answerable and annotations[0] not in answerable else annotations[0].kind,
        evidence=tuple(dict.fromkeys(ids[text] for text in map(_paragraph, quotes) if text in ids)),
        aliases=tuple(dict.fromkeys(each.accepted for each in annotations)),
        quotes=quotes,
        details={"references": json.dumps(references)},
    )
    question = undated(f'About the paper "{title}": {qa["question"].words()}')
    return Item(qa["question_id"].words(), question, gold)


def _annotation(answer: Field) -> _Annotation:
    evidence = [quote.text() for quote in answer["evidence"]]
    for flag in (answer["unanswerable"], answer["yes_no"]):
        if not isinstance(flag.value, bool | None):
            raise flag.error("must be true, false or null")
    if answer["unanswerable"].value:
        return _Annotation("unanswerable", "Unanswerable", "Not mentioned", evidence)
    if spans := [span.text() for span in answer["extractive_spans"]]:
        accepted = "; ".join(filter(None, map(str.strip, spans)))
        return _Annotation("extractive", ", ".join(spans), accepted, evidence)
    if text := answer["free_form_answer"].text("").strip():
        return _Annotation("free-form", text, text, evidence)
    if answer["yes_no"].value is None:
        raise answer.error("holds no answer")
    word = "Yes" if answer["yes_no"].value else "No"
    return _Annotation("yes-no", word, word, evidence)


def _paragraph(quote: str) -> str:
    return quote.removeprefix(FLOAT_TAG).strip()


BENCHMARK = Benchmark("Qasper", load, Options, SAMPLE, release, CATEGORIES)

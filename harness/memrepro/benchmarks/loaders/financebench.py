"""FinanceBench: 150 open questions on companies' filings, which are PDFs. A passage is a page."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, NonNegativeInt

from memrepro.benchmarks.archives import count_pages, page_texts
from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.histories import Sampling, corpus, document, drawn, passage, undated
from memrepro.benchmarks.records import DataRecord, TableRow, Text, Words, as_words, one_of
from memrepro.benchmarks.releases import DATA, SAMPLES, Releases, Repository, file_within, require_ids
from memrepro.core.dataset import Case, Dataset, Gold, History, Item

SAMPLE = SAMPLES / "financebench" / "questions.jsonl"
REPOSITORY = Repository(
    "patronus-ai/financebench",
    "cc39aeb4afdf33909ee1412188bf89035950c2eb",
    DATA / "financebench_files.txt",
    otherwise=", or search only the evidence pages with --set dataset.pages=evidence",
)
QUESTIONS = "data/financebench_open_source.jsonl"
RELEASES = Releases("financebench", "FinanceBench", {"": [REPOSITORY.pin(QUESTIONS)]}, SAMPLE)
CATEGORIES = ("metrics-generated", "domain-relevant", "novel-generated")


class FinanceBenchOptions(Sampling):
    pages: Literal["all", "evidence"] = "all"  # "evidence" needs no PDF, and is a far easier search


class _Citation(DataRecord):
    evidence_page_num: Annotated[NonNegativeInt, BeforeValidator(as_words)]  # counted from 0
    evidence_text: Text = ""
    evidence_text_full_page: Text = ""


class _FilingQuestion(TableRow):
    doc = "docs/reference/benchmarks.md#financebench"

    financebench_id: Words
    doc_name: Words
    question_type: Annotated[str, one_of(CATEGORIES)]
    question: Words
    answer: Words
    evidence: list[_Citation]


def load(path: Path, options: FinanceBenchOptions) -> Dataset:
    path = file_within(path, [Path(QUESTIONS).name, QUESTIONS])
    rows = _FilingQuestion.read(path)
    require_ids((row.financebench_id for row in rows), path, "financebench_id")
    by_filing = defaultdict(list)
    for row in rows:
        by_filing[row.doc_name].append(row)
    info = RELEASES.identify(path)
    names = drawn(by_filing, options)
    if options.pages == "evidence":
        info = info.model_copy(update={"label": f"{info.label}, evidence pages only", "canonical": False})
        return corpus(info, [_excerpts(name, by_filing[name]) for name in names], len(by_filing))
    folders = [path.parent / "pdfs", path.parent / "../pdfs"]
    files = {
        name: REPOSITORY.find(name, by_filing[name][0].at("doc_name"), "pdfs/{}.pdf", folders)
        for name in names
    }
    documents = [_filing(name, by_filing[name], file) for name, file in files.items()]
    return corpus(REPOSITORY.with_files(info, files.values()), documents, len(by_filing))


def _filing(name: str, rows: list[_FilingQuestion], file: Path) -> Case:
    pages = count_pages(file)
    for row in rows:
        for index, cited in enumerate(row.evidence):
            if cited.evidence_page_num >= pages:
                cause = f"{file.name} has only {pages} pages, counted from 0"
                raise row.at("evidence", index, "evidence_page_num").error(cause)
    history = cache(lambda: _document(name, dict(enumerate(page_texts(file))), file))
    return Case(name, history, tuple(map(_item, rows)))


def _excerpts(name: str, rows: list[_FilingQuestion]) -> Case:
    pages = {}
    for row in rows:
        for index, cited in enumerate(row.evidence):
            where = row.at("evidence", index, "evidence_text_full_page")
            pages[cited.evidence_page_num] = where.validate(Words, cited.evidence_text_full_page)
    return Case(name, _document(name, pages), tuple(map(_item, rows)))


def _document(name: str, pages: Mapping[int, str], file: Path | None = None) -> History:
    """A page without text stays, since it may be cited."""
    title = name.replace("_", " ")
    passages = (
        passage(f"{name}:{number}", title, f"Page {number + 1}", _without_gaps(page))
        for number, page in sorted(pages.items())
    )
    return document(title, passages, file)


def _without_gaps(page: str) -> str:
    return "\n".join(filter(None, map(str.strip, page.splitlines())))


def _item(row: _FilingQuestion) -> Item:
    gold = Gold(
        answer=row.answer,
        category=row.question_type,
        evidence=tuple(dict.fromkeys(f"{row.doc_name}:{cited.evidence_page_num}" for cited in row.evidence)),
        quotes=tuple(cited.evidence_text for cited in row.evidence if cited.evidence_text),
    )
    return Item(row.financebench_id, undated(row.question), gold)


BENCHMARK = Benchmark(
    "FinanceBench", load, FinanceBenchOptions, SAMPLE, lambda _: REPOSITORY.pin(QUESTIONS), CATEGORIES
)

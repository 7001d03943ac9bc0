"""FinanceBench: 150 open questions on companies' filings, which are PDFs. A passage is a page."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Literal

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.documents import Document, Sampling, corpus, drawn, file_within, passage, undated
from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.pdf import count_pages, page_texts
from memrepro.benchmarks.releases import NOT_PINNED, Releases, Repository, require_ids
from memrepro.benchmarks.sheets import Sheet
from memrepro.core.dataset import Dataset, Gold, Item, Turn

SAMPLE = Path(__file__).parents[1].joinpath("financebench_sample") / "questions.jsonl"
REPOSITORY = Repository(
    "patronus-ai/financebench",
    "cc39aeb4afdf33909ee1412188bf89035950c2eb",
    Path(__file__).parents[1].joinpath("financebench_files.txt"),
    otherwise=", or search only the evidence pages with --set dataset.pages=evidence",
)
QUESTIONS = "data/financebench_open_source.jsonl"
RELEASES = Releases("financebench", "FinanceBench", {"": [REPOSITORY.pin(QUESTIONS)]}, SAMPLE, NOT_PINNED)
CATEGORIES = ("metrics-generated", "domain-relevant", "novel-generated")
SHEET = Sheet(
    required=["financebench_id", "doc_name", "question_type", "question", "answer", "evidence"],
    optional=[],
    doc="docs/benchmarks/financebench.md",
)


class Options(Sampling):
    pages: Literal["all", "evidence"] = "all"  # "evidence" needs no PDF, and is a far easier search


def load(path: Path, options: Options) -> Dataset:
    path = file_within(path, [Path(QUESTIONS).name, QUESTIONS])
    rows = SHEET.read(path)
    require_ids((row["financebench_id"].words() for row in rows), path, "financebench_id")
    by_filing = defaultdict(list)
    for row in rows:
        by_filing[row["doc_name"].words()].append(row)
    info = RELEASES.identify(path)
    names = drawn(by_filing, options)
    if options.pages == "evidence":
        documents = [_excerpts(name, by_filing[name]) for name in names]
        info = info.model_copy(update={"label": f"{info.label}, evidence pages only", "canonical": False})
    else:
        documents = [_filing(name, by_filing[name], path.parent) for name in names]
        info = REPOSITORY.with_files(info, (each.file for each in documents if each.file))
    return corpus(info, documents, len(by_filing), options)


def _filing(name: str, rows: list[Field], folder: Path) -> Document:
    file = REPOSITORY.find(rows[0]["doc_name"], "pdfs/{}.pdf", [folder / "pdfs", folder / "../pdfs"])
    pages = count_pages(file)
    for cited in (cited for row in rows for cited in row["evidence"]):
        if _page(cited) >= pages:
            raise cited["evidence_page_num"].error(f"{file.name} has only {pages} pages, counted from 0")
    passages = cache(lambda: _passages(name, dict(enumerate(page_texts(file)))))
    return Document(name, _title(name), passages, tuple(_item(row, name) for row in rows), file)


def _excerpts(name: str, rows: list[Field]) -> Document:
    pages = {
        _page(cited): cited["evidence_text_full_page"].words() for row in rows for cited in row["evidence"]
    }
    items = tuple(_item(row, name) for row in rows)
    return Document(name, _title(name), partial(_passages, name, pages), items)


def _passages(name: str, pages: Mapping[int, str]) -> list[Turn]:
    """A page without text stays, since it may be cited."""
    return [
        passage(f"{name}:{number}", _title(name), f"Page {number + 1}", _without_gaps(page))
        for number, page in sorted(pages.items())
    ]


def _without_gaps(page: str) -> str:
    return "\n".join(filter(None, map(str.strip, page.splitlines())))


def _title(name: str) -> str:
    return name.replace("_", " ")


def _item(row: Field, name: str) -> Item:
    gold = Gold(
        answer=row["answer"].words(),
        category=row["question_type"].choice(CATEGORIES),
        evidence=tuple(dict.fromkeys(f"{name}:{_page(cited)}" for cited in row["evidence"])),
        quotes=tuple(text for cited in row["evidence"] if (text := cited["evidence_text"].text(""))),
    )
    return Item(row["financebench_id"].words(), undated(row["question"].words()), gold)


def _page(cited: Field) -> int:
    number = cited["evidence_page_num"].words()
    if not (number.isdecimal() and len(number) < 10):
        raise cited["evidence_page_num"].error("must be a page's number, counted from 0")
    return int(number)


BENCHMARK = Benchmark("FinanceBench", load, Options, SAMPLE, lambda _: REPOSITORY.pin(QUESTIONS), CATEGORIES)

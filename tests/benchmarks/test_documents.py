import json
import shutil
import subprocess
import tarfile
from collections import Counter

import pytest

from memrepro.benchmarks.catalog import Source, find_benchmark
from memrepro.benchmarks.histories import Sampling, drawn
from memrepro.benchmarks.loaders import financebench, qasper, syllabusqa
from memrepro.core.download import GitBlob, adopt, cached
from memrepro.core.errors import InputError
from memrepro.systems.memories.openviking import markdown

NAMES = ["qasper", "syllabusqa", "financebench", "locomo_documents"]


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("MEMREPRO_OFFLINE", "1")


def load(name, path=None, **options):
    return Source.of(name, options).load(path or find_benchmark(name).sample)


def items_of(dataset):
    return {item.id: item for case in dataset.cases for item in case.items}


def copy_of(sample, tmp_path):
    return shutil.copytree(sample.parent, tmp_path / "data") / sample.name


@pytest.mark.parametrize("name", NAMES)
def test_a_document_is_a_case_that_holds_its_evidence(name):
    dataset = load(name)
    assert dataset.info.sample
    for case in dataset.cases:
        [document] = case.history.sessions
        cited = {turn for item in case.items for turn in item.gold.evidence}
        assert cited
        assert cited <= {turn.id for turn in document.turns}


def test_a_larger_draw_keeps_a_smaller_one_and_the_seed_changes_it():
    names = [f"paper {number}" for number in range(40)]
    few = drawn(names, Sampling(documents=5))
    assert len(few) == 5
    assert few == drawn(reversed(names), Sampling(documents=5))
    assert set(few) < set(drawn(names, Sampling(documents=9)))
    assert few != drawn(names, Sampling(documents=5, seed=1))


def test_a_draw_asks_only_about_its_own_documents():
    dataset = load("qasper", documents=1)
    [paper] = dataset.cases[0].history.sessions
    assert dataset.info.label.endswith("1 of 2 documents")
    assert all(paper.title in item.question.text for item in items_of(dataset).values())


def test_qaspers_annotators_all_count():
    golds = {name: item.gold for name, item in items_of(load("qasper")).items()}
    assert golds["tide-1"].aliases == ("Vessby; Orlund", "The logs of two harbours")
    assert (golds["tide-2"].answer, golds["tide-2"].category) == ("No", "yes-no")
    assert (golds["tide-3"].answer, golds["tide-3"].category) == ("78.4", "disputed")
    assert golds["tide-3"].evidence == ("0000.00001:6",)
    assert golds["tide-4"].category == "unanswerable"


def test_qasper_is_read_from_its_archive(tmp_path):
    with tarfile.open(path := tmp_path / "release.tgz", "w:gz") as archive:
        archive.add(qasper.SAMPLE, "./qasper-dev-v0.3.json")
    assert items_of(load("qasper", path)) == items_of(load("qasper"))
    with pytest.raises(InputError, match=r"holds no qasper-test-v0\.3\.json"):
        load("qasper", path, split="test")


def test_a_flag_in_quotes_is_not_taken_for_true(tmp_path):
    (path := tmp_path / "q.json").write_text(qasper.SAMPLE.read_text().replace(": false", ': "false"', 1))
    with pytest.raises(InputError, match=r"qas\[0\].answers\[0\].answer.unanswerable: must be true"):
        load("qasper", path)


def test_a_paper_becomes_markdown_with_its_sections():
    text = markdown(load("qasper").cases[1].history.sessions[0])
    headings = [line for line in text.splitlines() if line.startswith("#")]
    assert headings == ["# Translating Bread Recipes", "## Abstract", "## Setup", "## Errors"]


def test_a_syllabus_may_be_mac_roman_and_an_edit_changes_the_hash(tmp_path):
    path = copy_of(syllabusqa.SAMPLE, tmp_path)
    path.write_text(path.read_text() + "\n")
    before = load("syllabusqa", path).info.sha256
    (path.parent / "syllabi/Map Making 210.txt").write_bytes("• Café\rhours".encode("mac_roman"))
    dataset = load("syllabusqa", path.parent)
    assert dataset.cases[1].history.turns[0].text == "• Café\nhours"
    assert dataset.info.sha256 != before


@pytest.mark.parametrize(
    ("name", "cause"), [("../secret", "without a folder"), ("Lost", "no file for 'Lost'")]
)
def test_a_syllabus_name_must_be_one_of_the_files(tmp_path, name, cause):
    path = copy_of(syllabusqa.SAMPLE, tmp_path)
    path.write_text(path.read_text().replace("Map Making 210", name))
    with pytest.raises(InputError, match=f"line 6.syllabus_name: .*{cause}"):
        load("syllabusqa", path)


def test_a_retyped_span_finds_its_passage_and_an_invented_one_finds_none(tmp_path):
    path = copy_of(syllabusqa.SAMPLE, tmp_path)
    text = path.read_text().replace("Office hours are on", "Office hours on")
    path.write_text(text.replace("There is no textbook", "Buy no atlas"))
    items = items_of(load("syllabusqa", path))
    assert (items["bee-1"].gold.evidence, items["map-1"].gold.evidence) == (("Beekeeping 101:1",), ())


def test_a_filings_evidence_is_its_page_counted_from_zero():
    dataset = load("financebench")
    pages = {turn.id: turn.text for case in dataset.cases for turn in case.history.turns}
    assert len(pages) == 5
    assert all(item.gold.quotes[0] in pages[item.gold.evidence[0]] for item in items_of(dataset).values())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"evidence_page_num": 2', '"evidence_page_num": 3', "has only 3 pages"),
        ("FERRYLINE_2022_10K", "3M_2018_10K", "(?s)MEMREPRO_OFFLINE.*dataset.pages=evidence"),
    ],
)
def test_without_the_right_pdf_only_the_evidence_pages_can_be_searched(tmp_path, old, new, cause):
    path = copy_of(financebench.SAMPLE, tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load("financebench", path)
    reduced = load("financebench", path, pages="evidence")
    assert "evidence pages only" in reduced.info.label
    assert sum(len(case.history.turns) for case in reduced.cases) == 3


def test_a_damaged_pdf_is_named(tmp_path):
    path = copy_of(financebench.SAMPLE, tmp_path)
    (path.parent / "pdfs/FERRYLINE_2022_10K.pdf").write_text("<html>Log in</html>")
    with pytest.raises(InputError, match=r"FERRYLINE_2022_10K\.pdf: not a readable PDF"):
        load("financebench", path)


def test_a_file_may_be_pinned_by_its_git_id():
    git_id = subprocess.check_output(["git", "hash-object", "--no-filters", qasper.SAMPLE], text=True)
    pinned = GitBlob("https://example.invalid/paper.json", git_id.strip())
    with pytest.raises(InputError, match="expected Git object"):
        adopt(pinned, syllabusqa.SAMPLE)
    assert adopt(pinned, qasper.SAMPLE) == cached(pinned)


def test_the_real_syllabi_are_the_pinned_ones(test_data):
    dataset = load("syllabusqa", test_data / "syllabusqa")
    assert dataset.info.canonical
    assert len(dataset.cases) == 13
    assert sorted(Counter(item.gold.category for item in items_of(dataset).values()).values()) == [
        155,
        *[158] * 6,
    ]


def test_every_real_filing_has_a_pin(test_data):
    lines = (test_data / "financebench/financebench_open_source.jsonl").read_bytes().splitlines()
    pins = {financebench.REPOSITORY.pin(f"pdfs/{json.loads(line)['doc_name']}.pdf") for line in lines}
    assert len(pins) == 84
    assert len(items_of(load("financebench", test_data / "financebench", pages="evidence"))) == 150

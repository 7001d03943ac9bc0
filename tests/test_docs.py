import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("published-results/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


@pytest.mark.parametrize("folder", ["harness", "manifests", "compose"])
def test_every_page_that_a_message_names_exists(folder):
    sources = (file for pattern in ("*.py", "*.toml") for file in (ROOT / folder).rglob(pattern))
    named = {page for file in sources for page in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", file.read_text())}
    assert not [page for page in named if not (ROOT / page).exists()]


def last_column(page):
    return re.findall(r"`([\w/.-]+)` \|$", (ROOT / "docs" / page).read_text(), re.MULTILINE)


@pytest.mark.parametrize(("page", "rows"), [("pitfalls", 25), ("faults", 7)])
def test_every_test_that_a_page_names_exists(page, rows):
    named = last_column(f"reference/{page}.md")
    tests = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    assert len(named) == rows
    assert not [name for name in named if f"def test_{name}(" not in tests]


def test_every_format_has_its_fixture():
    named = last_column("formats.md")
    assert len(named) == 18
    assert not [name for name in named if not (ROOT / "tests" / name).exists()]

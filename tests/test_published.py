"""The pages' figures are those of the exports, and each command plans the run that it stands beside."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from memrepro.cli.app import app
from memrepro.plan.job import make_job
from memrepro.plan.settings import read_settings
from memrepro.report.requirements import requirements
from memrepro.results.audit import audit
from memrepro.results.verify import read_export
from memrepro.scoring.summary import summarise
from memrepro.scoring.wording import percent, span

ROOT = Path(__file__).parents[1]
PUBLISHED = ROOT / "published-results"
SECTIONS = dict(
    re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", (PUBLISHED / "README.md").read_text(), re.M | re.S)
)
ON_LOCOMO = ["locomo-hermes", "locomo-baselines", "locomo-single-turn"]


def table_in(text):
    """The cells of each row that begins with an arm's name."""
    return {arm: cells.split(" | ") for arm, cells in re.findall(r"^\| `([\w-]+)` \| (.*) \|$", text, re.M)}


def figure(arm, metric):
    interval = arm.intervals.get(metric)
    return percent(arm.metrics[metric], 1) + (f" {span(interval)}" if interval else "")


def test_every_export_has_a_section_and_only_our_own_sample_has_a_tape():
    assert {folder.name for folder in PUBLISHED.iterdir() if folder.is_dir()} == SECTIONS.keys()
    assert [tape.parent.name for tape in PUBLISHED.glob("*/tape.jsonl")] == ["sample-trial"]


@pytest.mark.parametrize(
    ("name", "page"),
    [
        *((name, SECTIONS.get(name)) for name in ON_LOCOMO),
        ("locomo-hermes", (ROOT / "README.md").read_text()),
    ],
    ids=[*ON_LOCOMO, "front-page"],
)
def test_a_table_holds_its_exports_figures(name, page):
    arms = summarise(read_export(PUBLISHED / name).result)
    stated = {arm: cells[-2:] for arm, cells in table_in(page).items()}
    assert stated == {arm.name: [figure(arm, "f1"), figure(arm, "recall")] for arm in arms}


def test_the_table_of_requirements_is_its_exports():
    found = requirements(read_export(PUBLISHED / "memory-spec").result)
    assert table_in(SECTIONS["memory-spec"]) == {arm: list(row.values()) for arm, row in found.items()}


@pytest.mark.parametrize("name", ON_LOCOMO)
def test_it_audits_clean_against_the_dataset_and_its_command_plans_it(name, test_data, monkeypatch):
    monkeypatch.chdir(test_data / "locomo")
    outcome = audit(PUBLISHED / name, Path("locomo10.json"))
    assert (outcome.findings, outcome.dataset.info.canonical) == ([], True)
    assert outcome.seal.startswith(re.search(r"Seal `(\w{16})`", SECTIONS[name])[1])

    command = re.search(r"^memrepro run (.*?)\n```", SECTIONS[name], re.M | re.S)[1].replace("\\\n", "")
    flags = get_command(app).commands["run"].make_context("run", shlex.split(command)).params
    given = {key: list(value) if isinstance(value, tuple) else value for key, value in flags.items()}
    planned, recorded = (
        make_job(read_settings(flags["experiment"], given)).plan,
        outcome.result.provenance.plan,
    )
    assert (planned.questions, planned.arms, planned.models) == (
        recorded.questions,
        recorded.arms,
        recorded.models,
    )

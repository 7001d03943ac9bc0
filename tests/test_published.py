"""The pages' figures are those of the exports, and each command plans the run that it stands beside."""

import json
import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from memrepro.cli.app import app
from memrepro.plan.job import make_job
from memrepro.plan.settings import read_settings
from memrepro.report.requirements import requirements
from memrepro.results.assessment import assess_claim
from memrepro.results.audit import audit
from memrepro.results.claims import load_claim
from memrepro.results.reproduce import keyless_claims
from memrepro.results.verify import read_export
from memrepro.runtime.recipes import Recipe
from memrepro.runtime.service import locked_versions
from memrepro.scoring.summary import summarise
from memrepro.scoring.wording import percent, span
from support.judges import command

ROOT = Path(__file__).parents[1]
PUBLISHED = ROOT / "published-results"
SECTIONS = dict(
    re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", (PUBLISHED / "README.md").read_text(), re.M | re.S)
)
ON_LOCOMO = ["locomo-hermes", "locomo-baselines"]


def table_in(text):
    """The cells of each row that begins with an arm's name."""
    return {arm: cells.split(" | ") for arm, cells in re.findall(r"^\| `([\w-]+)` \| (.*) \|$", text, re.M)}


def figure(arm, metric):
    interval = arm.intervals.get(metric)
    return percent(arm.metrics[metric], 1) + (f" {span(interval)}" if interval else "")


def manifests(folder):
    """`nox -s audit` holds their stored scores to their rows."""
    return [json.loads(file.read_text()) for file in sorted(PUBLISHED.glob(f"{folder}/*/manifest.json"))]


def one_scale():
    rows = {}
    for manifest in manifests("one-scale"):
        assert (manifest["provenance"]["plan"]["whole"], manifest["setup"]["protocol"]) == (
            True,
            "locomo-retrieval",
        )
        for arm, scores in zip(manifest["arms"], manifest["scores"], strict=True):
            by_rules = "keyless-extraction" in [note["code"] for note in arm["notes"]]
            cells = [percent(scores["metrics"][f"budget_recall@{500 << n}"], 1) for n in range(5)]
            cells[2] += f" {span(scores['intervals']['budget_recall@2000'])}"
            chance = percent(scores["chance"]["budget_recall@2000"], 1)
            rows[arm["name"]] = ["Rules" if by_rules else "Itself", *cells, chance]
    return rows


def test_the_one_scale_is_its_exports_and_has_every_bundled_memory():
    rows = one_scale()
    assert table_in(SECTIONS["one-scale"]) == rows
    assert all(f">{arm}<" in (PUBLISHED / "one-scale.svg").read_text() for arm in rows)
    ran = {
        arm["memory"]
        for each in manifests("one-scale")
        for arm in each["provenance"]["plan"]["arms"].values()
    }
    assert ran >= {name.replace("_", "-") for name in locked_versions() if Recipe.of(name).memory}


@pytest.mark.parametrize("name", keyless_claims())
def test_the_front_page_holds_each_reproduction(name):
    result = read_export(PUBLISHED / "reproduced" / name).result
    assessment = assess_claim(result, load_claim(name))
    assert (assessment.conclusion, result.provenance.runtime) == ("reproduced", "docker")
    assert ": reproduced" in command("audit", PUBLISHED / "reproduced" / name).said
    stated = re.findall(
        rf"^\| `{name}` \| .+ \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|$", (ROOT / "README.md").read_text(), re.M
    )
    found = [
        (f"{100 * check.published:g}", percent(check.measured, 2), percent(check.chance, 1))
        for check in assessment.checks
        if check.chance
    ]
    assert stated
    assert set(stated) <= set(found)


def test_a_folder_of_reproductions_is_recounted_on_the_claims_own_metrics():
    table = command("audit", PUBLISHED / "reproduced" / "pmb-locomo", PUBLISHED / "sample-trial", "--json")
    first = table.body["table"][0]
    assert (first["claimed"].split(), percent(first["recounted"], 2)) == (["94.5", "reproduced"], "94.42")


def test_every_export_has_a_section_and_only_our_own_sample_has_a_tape():
    assert {folder.name for folder in PUBLISHED.iterdir() if folder.is_dir()} == SECTIONS.keys()
    assert [tape.parent.name for tape in PUBLISHED.rglob("tape.jsonl")] == ["sample-trial"]


@pytest.mark.parametrize("name", ON_LOCOMO)
def test_a_table_holds_its_exports_figures(name):
    arms = summarise(read_export(PUBLISHED / name).result)
    stated = {arm: cells[-2:] for arm, cells in table_in(SECTIONS[name]).items()}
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

    line = re.search(r"^memrepro run (.*?)\n```", SECTIONS[name], re.M | re.S)[1].replace("\\\n", "")
    flags = get_command(app).commands["run"].make_context("run", shlex.split(line)).params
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

"""An export and a calibration that release 0.3.0 wrote. Never edit them to suit a change."""

import json
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from memrepro.results import schema
from memrepro.results.audit import audit
from memrepro.results.judged import check_calibration, read_calibration
from memrepro.scoring.agreement import measure
from support.judges import command

STORED = Path(__file__).with_name("stored-v1-calibrated")
MANIFEST = json.loads((STORED / schema.MANIFEST).read_text())
FIGURES = ("calibration", "judges", 0, "sets", 0, "figures")
INTERVALS = [
    ("scores", 0, "intervals", "accuracy"),
    ("scores", 1, "intervals", "accuracy"),
    ("scores", 1, "categories", "single-hop", "intervals", "accuracy"),
    (*FIGURES, "false_accept", "interval"),
    (*FIGURES, "kappa", "interval"),
]


def faults(folder, place, value):
    """The errors of a copy with one value replaced, and sealed again."""
    shutil.copytree(STORED, folder, dirs_exist_ok=True)
    manifest = json.loads(json.dumps(MANIFEST))
    reduce(getitem, place[:-1], manifest)[place[-1]] = value
    files = {schema.MANIFEST: json.dumps(manifest, indent=2).encode(), schema.ROWS: STORED / schema.ROWS}
    for name, content in schema.sealed(files).items():
        (folder / name).write_bytes(schema.read(content))
    return [finding.code for finding in audit(folder).findings if finding.severity == "error"]


def test_it_passes_its_audit_which_prints_todays_intervals():
    body = command("audit", STORED, "--json").body
    printed = {"scores": body["arms"], "calibration": body["calibration"]}
    assert body["ok"]
    for place in INTERVALS:
        (low, high), (stated_low, stated_high) = (reduce(getitem, place, x) for x in (printed, MANIFEST))
        assert low - 1e-12 <= stated_low <= stated_high <= high + 1e-12
    for place in INTERVALS[1:]:
        assert reduce(getitem, place, printed) != reduce(getitem, place, MANIFEST)


@pytest.mark.parametrize("place", INTERVALS)
def test_an_edited_interval_fails_it(tmp_path, place):
    low, high = reduce(getitem, place, MANIFEST)
    assert faults(tmp_path, place, [low, high]) == []
    assert faults(tmp_path, place, [low + 0.001, high]) == ["claim-mismatch"]


@pytest.mark.parametrize("place", [("version",), ("calibration", "version")])
def test_version_2_may_not_state_the_narrower_intervals(tmp_path, place):
    assert faults(tmp_path, place, 2) == ["claim-mismatch"]


def test_its_calibration_joins_a_new_export_with_todays_figures(tmp_path):
    plan = audit(STORED).result.provenance.plan
    (tmp_path / "old.json").write_text(json.dumps(MANIFEST["calibration"]))
    calibration = read_calibration(tmp_path / "old.json", plan)
    assert (calibration.version, check_calibration(calibration, plan)) == (2, [])
    assert all(each.figures == measure(each.cases) for each in calibration.judges[0].sets)

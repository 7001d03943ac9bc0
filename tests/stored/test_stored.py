"""Files and hashes as earlier releases made them. Never edit these to suit a change."""

from pathlib import Path

import pytest

from memrepro.benchmarks.locomo import SAMPLE
from memrepro.evidence.audit import audit
from memrepro.evidence.calibration import FORMAT, VERSION, Calibration
from memrepro.evidence.stored import read_stored
from memrepro.run.hashes import stage_hashes
from memrepro.run.job import make_job
from memrepro.run.settings import read_request
from memrepro.systems.remote import read_namespace

HERE = Path(__file__).parent
PAID = {"profile": "openai"}


@pytest.mark.parametrize(
    ("experiment", "flags", "hashes"),
    [
        (
            "locomo_hermes",
            PAID | {"protocol": "locomo"},
            "1842ca900ab1 1594f522fff3 1609a48a0c1f f5d7f3fb24eb",
        ),
        (
            "locomo_hermes",
            PAID | {"protocol": "locomo-openviking-hermes", "pins": "current"},
            "e8889dd0ec4a 9a469a36642a db295fffe277 82c5766637ac",
        ),
        ("locomo_baselines", PAID, "438527403984 5b7ba16f3ca1 466e5b1adf85 b1c16e6a799b 999560275b87"),
        (str(HERE / "experiment.toml"), {}, "b1d3b83937f5"),
    ],
    ids=["hermes", "hermes-upstream", "baselines", "own-manifests"],
)
def test_a_paid_run_resumes_under_the_hashes_that_it_began_with(experiment, flags, hashes):
    plan = make_job(read_request(experiment, flags | {"data": SAMPLE})).plan
    assert [stage_hashes(plan, arm, "docker").judge[:12] for arm in plan.arms] == hashes.split()


def test_a_rejudged_result_audits_clean():
    outcome = audit(HERE / "rejudged.json")
    assert outcome.ok
    assert [row.status for row in outcome.result.rows] == ["graded"] * 4


def test_a_calibration_opens_whole():
    stored = read_stored(HERE / "calibration.json", FORMAT, VERSION, "calibrate")
    assert Calibration.model_validate(stored).model_dump(mode="json", exclude_unset=True) == stored


def test_a_namespace_opens():
    assert read_namespace(HERE).name == "a-graph"

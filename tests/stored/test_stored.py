"""Files and hashes as earlier releases made them. Never edit these to suit a change."""

import json
import shutil
import tomllib
from datetime import datetime
from pathlib import Path

import pytest

from memrepro.benchmarks.locomo import SAMPLE
from memrepro.core.dataset import History, Hit, Question, Session, Turn
from memrepro.core.paths import cache_dir
from memrepro.evidence.audit import audit
from memrepro.evidence.calibration import FORMAT, VERSION, Calibration
from memrepro.evidence.claims import load_claim
from memrepro.evidence.stored import read_stored
from memrepro.run.hashes import stage_hashes
from memrepro.run.job import make_job
from memrepro.run.settings import read_request
from memrepro.runtime.leases import clean
from memrepro.systems.remote import read_namespace
from memrepro.systems.sidecar import Sidecar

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


def test_a_claim_opens_whole():
    claim = load_claim(str(HERE / "claim.toml"))
    assert claim.model_dump(exclude_unset=True) == tomllib.loads((HERE / "claim.toml").read_text())


async def test_a_lease_is_cleaned_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("left-behind").mkdir()
    (cache_dir() / "leases").mkdir()
    shutil.copy(HERE / "lease.jsonl", cache_dir() / "leases")
    assert await clean(Path("runs/a-run")) == ["lease"]
    assert not Path("left-behind").exists()


async def test_a_service_written_for_the_sidecar_protocol_is_still_understood():
    exchanges = json.loads((HERE / "sidecar.json").read_text())

    class Service:
        async def send(self, method, path, json):
            exchange = exchanges.pop(0)
            assert (method, path) == ("POST", f"/v1/{exchange['route']}")
            assert exchange["request"].items() <= json.items()
            return 200, exchange["reply"]

    memory, march = Sidecar(Service(), "one"), datetime(2023, 3, 4, 10)
    session = Session(3, march, "4 March", (Turn("1", "Ines", "I bought a boat."),))
    await memory.ingest(History(("Ines",), (session,)))
    assert (await memory.settle()).texts == ["Ines has a boat."]
    assert await memory.search(Question("Which boat?", datetime(2024, 1, 1)), 2) == [
        Hit("Ines has a boat.", time=march)
    ]
    await memory.forget(3)
    assert not exchanges

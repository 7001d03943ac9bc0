"""The published trial was recorded earlier, with the services as processes."""

from pathlib import Path

import pytest

from memrepro.benchmarks.loaders.locomo import SAMPLE
from support.command import memrepro

pytestmark = pytest.mark.containers
TRIAL = Path(__file__).parents[2] / "published-results" / "sample-trial"


def test_it_replays_today_in_containers(tmp_path):
    done = memrepro("replay", TRIAL, "--runtime=docker", cwd=tmp_path)
    assert "Identical answers, verdicts and usage" in done.stdout


@pytest.mark.slow
def test_one_changed_turn_is_a_divergence(tmp_path):
    (tmp_path / "changed.json").write_bytes(SAMPLE.read_bytes().replace(b"above a bakery", b"above a bank"))
    done = memrepro("replay", TRIAL, "--runtime=docker", "--data=changed.json", cwd=tmp_path, expect=1)
    assert "case sample-1, stage ingest" in done.stdout

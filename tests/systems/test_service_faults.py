"""A real service that is killed or hangs in the middle of its questions."""

import subprocess

import pytest

from memrepro.pipeline.result import load_run
from support.command import entries, memrepro, run_arguments, started
from support.marked import write_marked
from support.models import asked
from support.services import containers, services_of

DEAD = "no longer running (killed, crashed or out of memory)"
HUNG = "hermes has hung: no model call and no result in 15 s"
SLOW_IN_DOCKER = [pytest.mark.containers, pytest.mark.slow]


def docker(verb, part):
    def strike(_, folder):
        [name] = [name for name in containers(folder) if name.endswith(part)]
        subprocess.run(["docker", verb, name], check=True, capture_output=True)

    return strike


def suspend(process, _):
    [service] = services_of(process)
    service.suspend()


@pytest.mark.parametrize(
    ("runtime", "strike", "message"),
    [
        pytest.param("docker", docker("kill", "hermes"), f"{DEAD}: hermes", marks=pytest.mark.containers),
        pytest.param("docker", docker("kill", "relay"), f"{DEAD}: relay", marks=SLOW_IN_DOCKER),
        pytest.param("docker", docker("pause", "hermes"), HUNG, marks=SLOW_IN_DOCKER),
        pytest.param("process", suspend, HUNG, marks=pytest.mark.services),
    ],
    ids=["killed-container", "killed-relay", "hung-container", "hung-process"],
)
def test_a_killed_or_hung_service_is_named_and_the_same_command_finishes(
    tmp_path, models, runtime, strike, message
):
    flags = ["--arm=none", "--sample=alpha", f"--runtime={runtime}", "--until=answer"]
    arguments = run_arguments("locomo_hermes", models, *flags, data=write_marked(tmp_path / "marked.json"))
    patience = ["--set=hang_seconds=15"] if message == HUNG else []
    with started(*arguments, *patience, cwd=tmp_path) as process:
        models.fault = lambda body: strike(process, tmp_path) if "violinriddle" in asked(body) else None
        assert process.wait(600) == 1
    log = (tmp_path / "started.log").read_text()
    assert message in log
    assert "The same command retries" in log
    assert "Traceback" not in log
    assert load_run(tmp_path / "run").status == "invalid"
    assert runtime == "process" or not containers(tmp_path)

    models.fault = lambda body: None
    memrepro(*arguments, cwd=tmp_path)
    assert all(row.answer for row in load_run(tmp_path / "run").rows)
    assert len(entries(tmp_path / "run", "answered")) == 3
    assert sum("kayakriddle" in asked(body) for body in models.bodies("reader")) == 1


@pytest.mark.services
@pytest.mark.slow
def test_a_service_that_waits_for_a_slow_model_has_not_hung(tmp_path, models):
    models.delay = 25
    flags = ["--arm=none", "--sample=0", "--count=1", "--runtime=process", "--until=answer"]
    memrepro(*run_arguments("locomo_hermes", models, *flags, "--set=hang_seconds=15"), cwd=tmp_path)
    assert len(entries(tmp_path / "run", "answered")) == 1

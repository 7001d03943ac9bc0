"""A real OpenViking with keys, standing in for one that the user already runs."""

import asyncio
import json
import subprocess

import httpx
import pytest

from memrepro.runtime.process import ProcessRuntime, _free_port, environment_of
from memrepro.runtime.service import Service
from support.command import arms_of, memrepro, run_arguments, wait_until
from support.models import DIMENSIONS

pytestmark = [pytest.mark.services, pytest.mark.slow]
ROOT_KEY = "root-key-of-this-test"


@pytest.fixture
def server(tmp_path, models):
    service, port = Service.load("openviking", "0.5.2"), _free_port()
    asyncio.run(ProcessRuntime().prepare([service]))
    link = {"provider": "openai", "api_key": "x", "api_base": models.url}
    config = {
        "storage": {"workspace": str(tmp_path / "workspace")},
        "server": {"host": "127.0.0.1", "port": port, "auth_mode": "api_key", "root_api_key": ROOT_KEY},
        "embedding": {"dense": {**link, "model": "embedder", "dimension": DIMENSIONS}},
        "vlm": {**link, "model": "extractor"},
    }
    (tmp_path / "ov.conf").write_text(json.dumps(config))
    command = [environment_of(service) / "bin" / "openviking-server", "--config", tmp_path / "ov.conf"]
    environment = {"HOME": str(tmp_path), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"X-API-Key": ROOT_KEY}, timeout=60)

    def is_ready():
        try:
            return client.get("/ready").is_success
        except httpx.HTTPError:
            return False

    with (tmp_path / "ov.log").open("w") as log, client:
        process = subprocess.Popen(command, env=environment, cwd=tmp_path, stdout=log, stderr=log)
        try:
            wait_until(is_ready, process)
            yield client
        finally:
            process.kill()
            process.wait()


def test_it_runs_in_new_users_of_a_test_account_and_deletes_only_those(tmp_path, models, server):
    made = server.post("/api/v1/admin/accounts", json={"account_id": "trials", "admin_user_id": "owner"})
    key = {"TRIAL_KEY": made.json()["result"]["user_key"]}
    connection = {"url": server.base_url, "account": "trials", "key_variable": "TRIAL_KEY"}
    settings = [f"--set=connections.openviking-server.{name}={value}" for name, value in connection.items()]

    def users():
        return [
            user["user_id"] for user in server.get("/api/v1/admin/accounts/trials/users").json()["result"]
        ]

    arguments = run_arguments("locomo_baselines", models, "--arm=openviking-server", "--yes", *settings)
    assert (
        arms_of(memrepro(*arguments, cwd=tmp_path, env=key))["openviking-server"]["metrics"]["recall"] > 0.5
    )
    assert len(users()) == 3
    memrepro("clean", "run", cwd=tmp_path, env=key)
    assert users() == ["owner"]

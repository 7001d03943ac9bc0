"""The MCP adapter against the protocol's own reference memory server, from npm."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.command import arms_of, memrepro, run_arguments

pytestmark = pytest.mark.services
EXAMPLE = Path(__file__).parents[2] / "examples" / "mcp_memory.toml"
SERVER = "@modelcontextprotocol/server-memory@2026.8.31"


@pytest.fixture(scope="module")
def on_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    command = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", folder, SERVER]
    subprocess.run(command, check=True, capture_output=True)
    return {"PATH": f"{folder}/node_modules/.bin:{os.environ['PATH']}"}


def test_it_conforms(tmp_path, models, on_path):
    server = ["--base-url", models.url, "--model", "reader", "--runtime=process", "--json"]
    done = memrepro("check", f"{EXAMPLE}:graph", *server, cwd=tmp_path, env=on_path)
    others = {each["name"] for each in json.loads(done.stdout)["checks"] if each["result"] != "pass"}
    assert others == {"failed-extraction"}


def test_it_beats_no_memory_and_audits_clean(tmp_path, models, on_path):
    arms = arms_of(memrepro(*run_arguments(EXAMPLE, models), cwd=tmp_path, env=on_path))
    assert arms["graph"]["metrics"]["recall"] > 0.5 > arms["none"]["metrics"]["recall"]
    memrepro("export", "run", "--to=evidence", cwd=tmp_path)
    assert "unpinned" in memrepro("audit", "evidence", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ("arms.graph.options.add.tool=create_entity", 2, "Did you mean 'create_entities'?"),
        ("arms.graph.options.search.results=nodes", 2, "has no 'nodes'"),
        ("arms.graph.options.add.arguments.entities=5", 1, "the MCP tool create_entities failed"),
        ('connections.graph.command=["no-such-server"]', 1, "the MCP server did not start"),
    ],
)
def test_a_wrong_mapping_is_explained(tmp_path, models, on_path, change, status, message):
    arguments = run_arguments(EXAMPLE, models, "--arm=graph", f"--set={change}")
    assert message in memrepro(*arguments, cwd=tmp_path, env=on_path, expect=status).stderr

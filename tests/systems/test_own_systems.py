"""The examples of docs/add-a-system.md, and the conformance suite's power to fail them."""

import json
import socket
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from support.command import HARNESS, arms_of, memrepro, run_arguments

EXAMPLES = Path(__file__).parents[2] / "examples"
BROKEN = """
from memrepro import Hit

EVERYONES = []


class Sloppy:
    roles = ("extract",)

    def __init__(self, context):
        self.model = context.models["extract"]

    def add(self, session):
        import httpx

        key = {"Authorization": f"Bearer {self.model.api_key}"}
        body = {"model": "m", "messages": [{"role": "user", "content": "Shall I keep this?"}]}
        reply = httpx.post(f"{self.model.base_url}/chat/completions", json=body, headers=key).json()
        if reply["choices"][0]["message"]["content"] == "OK":
            EVERYONES.extend(turn.text for turn in session.turns)

    def search(self, query, top_k):
        EVERYONES.append(query)
        words = set(query.strip('?').split())
        ranked = sorted(set(EVERYONES), key=lambda text: (-len(words & set(text.split())), text))
        return [Hit(text) for text in ranked]

    def forget(self, session):
        pass


class Crashing(Sloppy):
    def search(self, query, top_k):
        raise KeyError("index")
"""


@pytest.fixture
def plugins(tmp_path):
    """An environment in which the example and two broken plugins count as installed."""
    site = tmp_path / "site"
    (info := site / "plugins-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: plugins\nVersion: 1.0\n")
    points = ["nearest = nearest_memory:Nearest", "sloppy = broken:Sloppy", "crashing = broken:Crashing"]
    (info / "entry_points.txt").write_text("\n".join(["[memrepro.memories]", *points]))
    (site / "broken.py").write_text(BROKEN)
    return {"PYTHONPATH": f"{HARNESS}:{site}:{EXAMPLES / 'plugin'}"}


@pytest.fixture
def word_service(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from word_service import Handler

    monkeypatch.setattr(Handler, "log_message", lambda *_: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"--set=connections.http.url=http://127.0.0.1:{server.server_port}"
        server.shutdown()


def check(system, models, *more, **options):
    server = ["--base-url", models.url, "--model", "reader", "--embed-model", "embedder"]
    done = memrepro("check", system, *server, "--runtime=process", "--json", *more, **options)
    found = json.loads(done.stdout)
    assert found["ok"] == (done.returncode == 0)
    return {each["name"]: each["result"] for each in found["checks"] if each["result"] != "pass"}


@pytest.mark.parametrize("example", ["plugin/nearest_memory.py", "word_service.py"])
def test_an_example_is_under_fifty_lines(example):
    assert len((EXAMPLES / example).read_text().splitlines()) < 50


def test_the_plugin_conforms_and_runs_metered_to_an_audited_export(tmp_path, models, plugins):
    assert check("nearest", models, cwd=tmp_path, env=plugins) == {"failed-extraction": "unsupported"}
    done = memrepro(*run_arguments("locomo_baselines", models, "--arm=nearest"), cwd=tmp_path, env=plugins)
    arm = arms_of(done)["nearest"]
    assert arm["metrics"]["recall"] > 0.5
    assert {"ingest", "answer"} <= {use["stage"] for use in arm["usage_by_stage"] if use["role"] == "embed"}
    memrepro("export", "run", "--to=evidence", cwd=tmp_path, env=plugins)
    assert "not isolated" in memrepro("audit", "evidence", cwd=tmp_path).stdout  # by one who lacks the plugin


def test_the_suite_fails_a_sloppy_memory_on_each_of_its_faults(tmp_path, models, plugins):
    faults = ["session-dates", "top-k", "isolation", "snapshot", "forgetting", "no-question-leakage"]
    found = check("sloppy", models, cwd=tmp_path, env=plugins, expect=1)
    assert found == dict.fromkeys([*faults, "failed-extraction"], "fail")


def test_the_suite_fails_no_memory_on_recall_and_restart(tmp_path, models):
    found = check("none", models, cwd=tmp_path, expect=1)
    assert (found["store-and-recall"], found["restart"]) == ("fail", "fail")


def test_a_plugin_that_raises_is_invalid_rather_than_poor(tmp_path, models, plugins):
    arguments = run_arguments("locomo_baselines", models, "--arm=crashing")
    done = memrepro(*arguments, cwd=tmp_path, env=plugins, expect=1)
    assert json.loads(done.stdout)["status"] == "invalid"
    assert "KeyError('index')" in done.stderr


def test_the_http_service_conforms_and_its_export_is_marked_and_holds_no_address(
    tmp_path, models, word_service
):
    unsupported = dict.fromkeys(["snapshot", "failed-extraction"], "unsupported")
    assert check("http", models, word_service, cwd=tmp_path) == unsupported
    done = memrepro(*run_arguments("locomo_baselines", models, "--arm=http", word_service), cwd=tmp_path)
    assert arms_of(done)["http"]["metrics"]["recall"] > 0.5
    memrepro("export", "run", "--to=evidence", cwd=tmp_path)
    manifest = (tmp_path / "evidence" / "manifest.json").read_text()
    assert "unpinned" in manifest
    assert "unmetered" in manifest
    assert "127.0.0.1" not in manifest


def test_a_service_that_is_down_makes_the_run_invalid(tmp_path, models):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        address = f"--set=connections.http.url=http://127.0.0.1:{bound.getsockname()[1]}"
        done = memrepro(
            *run_arguments("locomo_baselines", models, "--arm=http", address), cwd=tmp_path, expect=1
        )
    assert "gave no reply to GET /v1/health" in done.stderr


UNENTITLED = """
from mcp.server import MCPServer

server, told = MCPServer("stand-in"), open("told.txt", "a+", buffering=1)


@server.tool()
def remember(content: str) -> str:
    print(repr(content), file=told)
    return "noted"


@server.tool()
def search(text: str, limit: int = 1) -> list[str]:
    told.seek(0)
    return told.readlines()[:limit] if ENTITLED else []


server.run()
"""


def test_verbative_without_its_engine_is_unavailable_before_any_call(tmp_path, models):
    done = memrepro(*run_arguments("locomo_baselines", models, "--arm=verbative"), cwd=tmp_path, expect=2)
    assert "Verbative is unavailable: verbative-memory is not installed" in done.stderr
    assert not models.requests


@pytest.mark.services
@pytest.mark.parametrize("entitled", [True, False])
def test_verbatives_preflight_tells_an_engine_that_finds_nothing(tmp_path, models, entitled):
    """Against a stand-in, so this tests our preflight and says nothing of Verbative."""
    (script := tmp_path / "stand_in.py").write_text(UNENTITLED.replace("ENTITLED", str(entitled)))
    command = f"--set=connections.verbative.command={json.dumps([sys.executable, str(script)])}"
    arguments = run_arguments(
        "locomo_baselines", models, "--arm=verbative", "--sample=0", "--until=ingest", command
    )
    done = memrepro(*arguments, cwd=tmp_path, expect=0 if entitled else 2)
    assert ("Verbative is unavailable: it does not find" in done.stderr) != entitled

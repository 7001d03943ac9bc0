"""The real packages that bring their own embedder, in Docker, sound and broken."""

import json
import tomllib

import pytest

from memrepro.core.paths import COMPOSE
from memrepro.runtime.recipes import Recipe
from support.command import SAMPLE, memrepro
from support.judges import command

pytestmark = pytest.mark.containers
ONLINE = {"MEMREPRO_OFFLINE": ""}  # for the weights
IN_CI = "mcp-memory-service"
MEMORIES = [IN_CI, *(pytest.param(name, marks=pytest.mark.slow) for name in ("chroma", "pmb", "hebb-mind"))]

# Each runs in the service before its package is imported.
NO_EMBEDDER = "import sys; sys.modules.update(sentence_transformers=None, onnxruntime=None)"
BREAKING = """
import sys
if sys.orig_argv[-1] == "8110":
    from chromadb.utils.embedding_functions import ONNXMiniLM_L6_V2 as Embedder
    method = "_forward"
else:
    from sentence_transformers import SentenceTransformer as Embedder
    method = "encode"
sound = getattr(Embedder, method)

def broken(self, texts, *more, **options):
    if {word!r} in str(texts):
        raise MemoryError("no room")
    return sound(self, texts, *more, **options)

setattr(Embedder, method, broken)
"""
KEEPING_ONLY_THE_CANARY = """
from mcp_memory_service.storage import SqliteVecMemoryStorage as Storage
sound = Storage.store

async def store(self, memory, **options):
    return await sound(self, memory, **options) if "boat" in memory.content else (True, "stored")

Storage.store = store
"""
LOSING_A_SESSION = """
from mcp_memory_service.storage import SqliteVecMemoryStorage as Storage
sound = Storage.close

async def close(self):
    await self.delete_by_tag("session_2")
    await sound(self)

Storage.close = close
"""


@pytest.fixture
def broken(tmp_path, monkeypatch):
    def run(memory, fault):
        (file := tmp_path / "fault.py").write_text("{% raw %}" + fault + "{% endraw %}")

        def recipe(name):
            table = tomllib.loads((COMPOSE / name / "service.toml").read_text())
            table["files"]["sitecustomize.py"], table["environment"]["PYTHONPATH"] = str(file), "/state"
            return Recipe(**table)

        monkeypatch.setattr(Recipe, "of", recipe)
        flags = (
            "--arm",
            memory,
            "--data",
            SAMPLE,
            "--sample=0",
            "--runtime=docker",
            "--out",
            tmp_path / "run",
        )
        done = command("run", "locomo_retrieval", *flags, "--json", expect=1)
        printed = json.loads(done.stdout)
        assert printed["status"] == "invalid"
        assert not any(printed["arms"][0]["metrics"].values())
        return done.said

    return run


def test_a_claim_is_reproduced_in_docker(test_data, tmp_path):
    data = test_data / "locomo/locomo10.json"
    done = memrepro(
        "reproduce", f"{IN_CI}-locomo", "--data", data, "--runtime=docker", "--json", cwd=tmp_path, env=ONLINE
    )
    printed = json.loads(done.stdout)
    assert printed["verdict"] == "reproduced"
    assert [round(figure["measured"], 4) for figure in printed["figures"]] == [0.4969, 0.414]


@pytest.mark.parametrize("memory", MEMORIES)
def test_a_fallback_to_hashes_or_to_no_vectors_is_invalid(broken, memory):
    assert "failed to open" in broken(memory, NO_EMBEDDER)


@pytest.mark.parametrize("memory", MEMORIES)
def test_an_embedder_that_fails_on_a_question_is_invalid(broken, memory):
    assert "failed to search" in broken(memory, BREAKING.format(word="Which city"))


@pytest.mark.slow
@pytest.mark.parametrize("memory", MEMORIES)
def test_an_embedder_that_fails_on_a_turn_is_invalid(broken, memory):
    assert "failed to" in broken(memory, BREAKING.format(word="above a bakery"))


def test_an_empty_store_is_invalid(broken):
    assert "No embeddings found in database" in broken(IN_CI, KEEPING_ONLY_THE_CANARY)


def test_a_store_that_loses_any_session_is_invalid(broken):
    assert "was saved with 28 memories" in " ".join(broken(IN_CI, LOSING_A_SESSION).split())


@pytest.mark.slow
@pytest.mark.parametrize("memory", MEMORIES)
def test_it_conforms(memory, tmp_path):
    done = memrepro("check", memory, "--runtime=docker", "--json", cwd=tmp_path, env=ONLINE)
    assert "fail" not in {check["result"] for check in json.loads(done.stdout)["checks"]}

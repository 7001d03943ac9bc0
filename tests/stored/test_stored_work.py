"""Work that was paid for under an earlier release, and what its commands printed. Never edit these files."""

import json
import shutil
from pathlib import Path

import pytest

from memrepro.benchmarks.loaders import locomo
from memrepro.pipeline.ledger import open_ledger
from memrepro.pipeline.result import load_tape
from support.command import memrepro, run_arguments
from support.judges import served_by
from support.marked import write_marked
from support.stored import restore

HERE = Path(__file__).parent
GENERATE = ["--model=author", "--personas=.", "--days=30", "--sessions=3", "--questions=7", "--to=new.json"]


def shard_arguments(provider, folder, *more):
    flags = ["--arm=bm25", "--arm=dense", "--shard=1/2", *more]
    return run_arguments("locomo_baselines", provider, *flags, data=write_marked(folder / "marked.json"))


def write_personas(folder):
    for file, name in {"agent_a": "Ada", "agent_b": "Bo"}.items():
        (folder / f"{file}.json").write_text(json.dumps({"name": name, "persona_summary": "Keeps bees."}))


def printing_commands(provider):
    return {
        "run": run_arguments("locomo_baselines", provider, "--arm=none", "--arm=bm25", "--count=1"),
        "audit": ["audit", "run", "--json"],
        "compare": ["compare", "run", "run", "--json"],
        "check": [
            "check",
            "bm25",
            "--runtime=process",
            "--base-url",
            provider.url,
            "--model=reader",
            "--json",
        ],
    }


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for part in value for found in key_paths(part, f"{path}[]")}
    if isinstance(value, dict):
        return {path}.union(*(key_paths(part, f"{path}.{key}") for key, part in value.items()))
    return {path}


def test_a_shard_opens_and_merges_but_is_not_resumed(tmp_path, models):
    shutil.copytree(HERE / "shard" / "snapshots", tmp_path / "run" / "snapshots")
    restore(HERE / "shard" / "ledger.sql", tmp_path / "run")
    assert "--fresh" in memrepro(*shard_arguments(models, tmp_path), cwd=tmp_path, expect=2).stderr
    assert not models.requests

    memrepro("merge", "run", "--to", "whole", cwd=tmp_path, expect=1)  # the other shard is missing
    assert load_tape(tmp_path / "whole") == load_tape(tmp_path / "run") != []
    assert len(list(tmp_path.glob("whole/snapshots/*"))) == 2


@pytest.mark.parametrize("dump", ["judge.sql", "generation.sql"])
def test_a_judges_or_generators_ledger_opens_and_is_not_paid_for_again(tmp_path, models, dump):
    write_personas(tmp_path)
    before = restore(HERE / dump, tmp_path / "kept").read_bytes()
    command = {
        "judge.sql": ["rejudge", HERE / "rejudged.json", *served_by(models, "judge")],
        "generation.sql": ["generate", "--base-url", models.url, *GENERATE],
    }[dump]
    assert "another --out" in memrepro(*command, "--out=kept", cwd=tmp_path, expect=2).stderr
    assert (models.requests, (tmp_path / "kept" / "ledger.sqlite").read_bytes()) == ([], before)
    with open_ledger(tmp_path / "kept") as ledger:
        assert {call.status for call in ledger.calls(replies=True) if call.reply} == {"ok"}


def test_generated_conversations_load():
    [case] = locomo.load(HERE / "generated.json").cases
    assert (len(case.history.sessions), bool(case.items)) == (3, True)


def test_json_output_keeps_every_key(tmp_path, models):
    stored = json.loads((HERE / "printed.json").read_text())
    for name, arguments in printing_commands(models).items():
        printed = json.loads(memrepro(*arguments, cwd=tmp_path).stdout)
        assert key_paths(stored.pop(name)) <= key_paths(printed)
    assert not stored

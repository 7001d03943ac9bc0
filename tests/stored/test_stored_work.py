"""Work that was paid for under an earlier release, and what its commands printed. Never edit these files."""

import json
import shutil
from pathlib import Path

from memrepro.benchmarks import locomo
from memrepro.run.result import load_run
from support.command import arms_of, memrepro, run_arguments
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


def test_a_shard_answers_from_its_snapshots_and_merges(tmp_path, models):
    shutil.copytree(HERE / "shard" / "snapshots", tmp_path / "run" / "snapshots")
    restore(HERE / "shard" / "ledger.sql", tmp_path / "run")
    arms = arms_of(memrepro(*shard_arguments(models, tmp_path), cwd=tmp_path))
    assert [arm["metrics"]["recall"] for arm in arms.values()] == [1, 1]
    assert not any("Enjoy the" in str(body) for body in models.bodies("embedder"))

    memrepro("merge", "run", "--to", "whole", cwd=tmp_path, expect=1)  # the other shard is missing
    assert sum(row.status == "graded" for row in load_run(tmp_path / "whole").rows) == 6


def test_a_judges_ledger_is_not_paid_for_again(tmp_path, models):
    restore(HERE / "judge.sql", tmp_path / "judged")
    done = memrepro(
        "rejudge", HERE / "rejudged.json", "--out=judged", *served_by(models, "judge"), "--json", cwd=tmp_path
    )
    assert ([arm["graded"] for arm in arms_of(done).values()], models.requests) == ([4], [])


def test_a_generators_ledger_is_not_paid_for_again_and_its_file_loads(tmp_path, models):
    write_personas(tmp_path)
    restore(HERE / "generation.sql", tmp_path / "drafts")
    memrepro("generate", "--base-url", models.url, *GENERATE, "--out=drafts", cwd=tmp_path)
    assert not models.requests
    stored, again = (locomo.load(file).cases for file in (HERE / "generated.json", tmp_path / "new.json"))
    assert stored == again


def test_json_output_keeps_every_key(tmp_path, models):
    stored = json.loads((HERE / "printed.json").read_text())
    for name, arguments in printing_commands(models).items():
        printed = json.loads(memrepro(*arguments, cwd=tmp_path).stdout)
        assert key_paths(stored.pop(name)) <= key_paths(printed)
    assert not stored

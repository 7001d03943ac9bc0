"""The real MemOS on PostgreSQL, as processes."""

import json

import pytest

from support.command import SAMPLE, arms_of, memrepro, run_arguments
from support.models import Models, play

pytestmark = [pytest.mark.services, pytest.mark.slow]


def run(provider, folder, expect=0, data=SAMPLE):
    options = ["--arm", "memos", "--runtime", "process", "--sample", "0", "--count", "3", "--yes"]
    arguments = run_arguments("locomo_baselines", provider, *options, data=data)
    return memrepro(*arguments, cwd=folder, env={"MEMREPRO_OFFLINE": ""}, expect=expect)  # for its tokenizer


def is_extraction(body):
    return "memory extraction expert" in json.dumps(body)


def test_it_is_given_dates_recalls_from_its_snapshot_and_replays_from_a_tape(models, tmp_path):
    assert arms_of(run(models, tmp_path))["memos"]["metrics"]["recall"] > 0
    prompts = [body["messages"][-1]["content"] for body in models.bodies("reader") if is_extraction(body)]
    assert any("\nuser: [2023-03-04T" in prompt for prompt in prompts)
    memrepro("export", "run", "--to", "export", "--tape", cwd=tmp_path)
    memrepro("replay", "export", "--runtime", "process", cwd=tmp_path)


def test_it_takes_wide_vectors_a_very_long_turn_and_talk_of_a_tool(models, tmp_path, monkeypatch):
    monkeypatch.setattr("support.models.DIMENSIONS", 3072)
    samples = json.loads(SAMPLE.read_bytes())
    turn = samples[0]["conversation"]["session_1"][0]
    turn["text"] += " My best tool: a saw." + "".join(f" Plank {number} is oak." for number in range(400))
    (data := tmp_path / "long.json").write_text(json.dumps(samples))
    assert arms_of(run(models, tmp_path, data=data))["memos"]["metrics"]["recall"] > 0
    prompts = [json.dumps(body) for body in models.bodies("reader")]
    assert any("tool experience" in prompt for prompt in prompts)
    assert not any("Plank 0 " in prompt and "Plank 399 " in prompt for prompt in prompts)


def test_a_memory_that_it_drops_when_the_embedder_fails_is_invalid(tmp_path):
    turn = json.loads(SAMPLE.read_bytes())[0]["conversation"]["session_1"][0]
    memory = [f"[{turn['speaker']}]: {turn['text']}"]
    with Models(fault=lambda body: "400" if body.get("input") == memory else None) as models:
        done = run(models, tmp_path, expect=1)
    assert json.loads(done.stdout)["status"] == "invalid"
    assert "embed: bad-request" in " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("nonsense", "cause"),
    [
        ("Noted.", "not the list of memories"),
        ('{"memory list": [{"key": "a boat", "value": "A boat.", "memory_type": "Boat"}]}', "parse error"),
        ('{"memory list": [], "summary": ""}', "canary"),
    ],
)
def test_an_extraction_that_it_calls_a_success_is_invalid(nonsense, cause, tmp_path):
    with Models(lambda body: nonsense if is_extraction(body) else play(body)) as models:
        done = run(models, tmp_path, expect=1)
    assert json.loads(done.stdout)["status"] == "invalid"
    assert cause in " ".join(done.stderr.split())

import json
from dataclasses import replace

import pytest

from memrepro.benchmarks.loaders import ama_bench
from memrepro.core.dataset import Gold
from memrepro.core.errors import InputError
from memrepro.gateway.profiles import resolve_profile
from support.hearing import hear, items_of, sample

DATASET = sample("ama_bench")
ITEMS = items_of(DATASET)


def test_software_is_the_default_and_any_domain_can_be_chosen():
    assert [item.gold.category[0] for item in ITEMS.values()] == list("ABCD")
    assert [case.id for case in sample("ama_bench", domain="GAME").cases] == ["3"]
    assert len(sample("ama_bench", domain="all").cases) == 6


def test_the_history_is_the_task_and_then_the_steps():
    turns = DATASET.cases[0].history.turns
    assert (turns[0].speaker, turns[0].text) == ("user", "Make the failing test of the tide table pass.")
    assert turns[-1].text == "Step 6:\nAction: \nObservation: The episode is over."


def test_a_long_episode_is_several_sessions_with_nothing_lost(monkeypatch):
    whole = DATASET.cases[0].history
    monkeypatch.setattr(ama_bench, "SESSION_CHARS", 200)
    cut = sample("ama_bench").cases[0].history
    assert len(cut.sessions) > len(whole.sessions) == 1
    assert [turn.text for turn in cut.turns] == [turn.text for turn in whole.turns]


def test_a_file_without_the_domain_names_those_it_has(tmp_path):
    (path := tmp_path / "one.jsonl").write_text(ama_bench.RELEASES.sample.read_text().splitlines()[2])
    with pytest.raises(InputError, match=r"has no SOFTWARE episode\n.*WEB, all"):
        ama_bench.load(path, ama_bench.AmaBenchOptions())


def test_a_submission_lists_whole_episodes_in_the_files_order():
    everything = sample("ama_bench", domain="all")
    answers = {"2:0": "web", "0:3": "d", "0:2": "c", "0:1": "b", "0:0": "a"}
    assert ama_bench.submission(everything, answers) == [
        {"episode_id": 0, "answer_list": ["a", "b", "c", "d"]},
        {"episode_id": 2, "answer_list": ["web"]},
    ]
    del answers["0:1"]
    with pytest.raises(InputError, match="such as 0:1"):
        ama_bench.submission(everything, answers)


async def test_without_a_verdict_only_upstreams_figure_falls_back_on_f1():
    grade, [asked] = await hear("ama-bench-builtin", ITEMS["0:2"], "From 1 to 2", "<think>yes</think>")
    assert grade.score is None
    assert grade.scores == {"upstream_accuracy": 0, "upstream_score": pytest.approx(2 / 3)}
    assert "Task Type: bugfix\nEpisode ID: 0\nTask Context: Make the failing" in asked


async def test_each_domain_gets_its_accuracy():
    item = items_of(sample("ama_bench", domain="all"))["2:0"]
    grade, _ = await hear("ama-bench-builtin", item, "An answer", "Yes, there is no error")
    assert grade.score == grade.scores["web_accuracy"] == 1


async def test_the_parser_matches_the_official_one(test_data, tmp_path):
    (official := tmp_path / "official.toml").write_text(
        'extends = "ama-bench-builtin"\ngrading.method = "ama_bench"'
    )
    rows = [json.loads(line) for line in (test_data / "golden/ama_judge_parser.jsonl").open()]
    assert len(rows) == 14
    for row in rows:
        item = replace(ITEMS["0:0"], gold=Gold(row["gold"], "A-recall", (), details={"episode": ""}))
        grade, _ = await hear(str(official), item, row["prediction"], row["judge_reply"])
        assert grade.scores["upstream_score"] == pytest.approx(row["expected"], abs=1e-12), row
        assert grade.score == (row["expected"] if row["expected"] in (0, 1) else None)


def test_the_profile_pins_reader_and_judge_to_nebius():
    roles = resolve_profile("qwen3-32b-nebius").endpoints
    for spec in (roles["answer"].spec, roles["judge"].spec):
        assert (spec.model, spec.host, spec.set["reasoning"]) == (
            "qwen/qwen3-32b",
            "nebius",
            {"enabled": True},
        )


def test_real_episodes_load(test_data):
    dataset = ama_bench.load(
        test_data / "ama_bench/episodes_sample.jsonl", ama_bench.AmaBenchOptions(domain="all")
    )
    assert len(items_of(dataset)) == 24 * 12
    assert {item.gold.details["domain"] for item in items_of(dataset).values()} == set(ama_bench.DOMAINS)

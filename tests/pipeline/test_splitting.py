"""Subsets, shards and shared snapshots."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.benchmarks.loaders import locomo
from memrepro.pipeline.result import load_run, load_tape
from memrepro.plan.sampling import power_of, stratified
from support.command import arms_of, memrepro, run_arguments
from support.models import play
from support.results import write_dataset


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data") / "data.json", cases=7, questions=22).cases


def items(cases):
    return [item for case in cases for item in case.items]


@given(size=st.integers(1, 150), seed=st.integers(0, 99))
def test_a_subset_is_in_proportion_and_inside_any_larger_one(cases, size, seed):
    chosen, everything = items(stratified(cases, size, seed)), items(cases)
    assert len(chosen) == size
    assert {item.id for item in chosen} < {item.id for item in items(stratified(cases, size + 1, seed))}
    found = Counter(item.gold.category for item in chosen)
    for category, total in Counter(item.gold.category for item in everything).items():
        assert abs(found[category] - size * total / len(everything)) < 2
        by_case = Counter(item.id.split(":")[0] for item in chosen if item.gold.category == category)
        assert max(by_case.values(), default=0) - min(by_case[case.id] for case in cases) <= 1


def test_the_detectable_gap_is_stated_or_said_to_be_none(cases):
    assert "a gap of about 15 points" in power_of(cases)  # (2.447 + 0.906) * sqrt(0.3 / 154)
    assert "no gap" in power_of(cases[:1])


def outcomes(folder):
    return [row.model_dump(exclude={"seconds"}) for row in load_run(folder).rows]


def test_merged_shards_are_the_whole_run(tmp_path, models):
    def run(out, *more, **options):
        arguments = run_arguments("locomo_baselines", models, "--arm=dense", "--subset=9", *more, out=out)
        return memrepro(*arguments, cwd=tmp_path, **options)

    assert "9 questions in 2 cases" in run("whole").stderr
    run("one", "--shard=1/2")
    run("two", "--shard=2/2")
    merged = memrepro("merge", "two", "one", "--to=merged", "--json", cwd=tmp_path)
    assert json.loads(merged.stdout)["status"] == "complete"
    assert outcomes(tmp_path / "merged") == outcomes(tmp_path / "whole")
    memrepro("export", "merged", "--to=evidence", cwd=tmp_path)

    assert "not given: 2" in memrepro("merge", "one", "--to=part", cwd=tmp_path, expect=1).stderr
    assert "same shard" in memrepro("merge", "one", "one", "--to=no", cwd=tmp_path, expect=2).stderr
    assert "not a shard" in memrepro("merge", "one", "whole", "--to=no", cwd=tmp_path, expect=2).stderr
    run("two", "--shard=2/2", "--judge-model=judge-2")
    assert "'judge-2'" in memrepro("merge", "one", "two", "--to=no", cwd=tmp_path, expect=2).stderr
    assert "from 1 to N" in run("no", "--shard=0/2", expect=2).stderr
    assert not (tmp_path / "no").exists()


def test_a_snapshot_is_paid_for_once_and_its_cost_shown_wherever_it_is_used(tmp_path, models):
    def ingest_usage(arm):
        return [use for use in arm["usage_by_stage"] if use["stage"] == "ingest"]

    def ingests():
        first = locomo.load(locomo.SAMPLE).cases[0].history.turns[0].text
        return sum(first in str(body["input"]) for body in models.bodies("embedder"))

    second_arm = ["--set=arms.few.agent=reader", "--set=arms.few.memory=dense", "--set=arms.few.top_k=2"]
    both = run_arguments("locomo_baselines", models, "--arm=dense", "--arm=few", "--count=1", *second_arm)
    arms = arms_of(memrepro(*both, cwd=tmp_path))
    later = run_arguments(
        "locomo_baselines", models, "--arm=dense", "--count=1", "--set=reuse=run", out="later"
    )
    arms["later"] = arms_of(memrepro(*later, "--model=reader-2", cwd=tmp_path))["dense"]

    assert ingests() == 1
    assert ingest_usage(arms["dense"]) == ingest_usage(arms["few"]) == ingest_usage(arms["later"]) != []
    assert [note.code for note in load_run(tmp_path / "later").arms[0].notes] == ["reused-snapshot"]
    assert any(entry.stage == "ingest" for entry in load_tape(tmp_path / "later"))


def test_a_shared_store_is_ingested_once_and_searched_by_every_case(tmp_path, models):
    arguments = run_arguments("locomo_baselines", models, "--arm=full-context", "--arm=oracle", "--count=2")
    arms = arms_of(memrepro(*arguments, "--set=arms.*.shared_store=true", cwd=tmp_path))
    firsts = [case.history.turns[0].text for case in locomo.load(locomo.SAMPLE).cases]
    assert (
        sum(all(text in str(body).replace("\\'", "'") for text in firsts) for body in models.bodies("reader"))
        == 4
    )
    assert arms["oracle"]["metrics"]["recall"] == arms["full-context"]["metrics"]["recall"] == 1


def test_a_merge_takes_from_each_shard_its_own_cases_alone(tmp_path, models):
    def run(out, *more):
        memrepro(
            *run_arguments("locomo_baselines", models, "--arm=none", "--count=1", *more, out=out),
            cwd=tmp_path,
        )

    run("two", "--shard=2/2")
    models.reply = lambda body: "An earlier answer" if body["model"] == "reader" else play(body)
    run("one", "--until=answer")
    run("one", "--shard=1/2")
    (tmp_path / "merged").mkdir()
    memrepro("merge", "../two", "../one", "--to=.", cwd=tmp_path / "merged")
    assert outcomes(tmp_path / "merged") == outcomes(tmp_path / "one") + outcomes(tmp_path / "two")

import json

import pytest
from typer.testing import CliRunner

from memrepro.cli.app import app
from memrepro.core.calls import ModelSpec
from memrepro.core.results import Setup
from memrepro.results.compare import Side, compare_arms
from memrepro.results.compare import compare as compare_sides
from memrepro.results.export import export
from support.results import PROTOCOL, make_result, with_arm, write_dataset


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data") / "data.json", cases=8, questions=20)


def compare(a, b):
    return compare_sides(Side(a), Side(b))


def accuracy(comparison):
    return {(pair.a, pair.b): pair for pair in comparison.pairs if pair.metric == "accuracy"}


def models(**names):
    names = {"answer": "answer-model", "judge": "judge-model", **names}
    return {role: ModelSpec(provider="scripted", model=name) for role, name in names.items()}


def test_a_real_gap_is_called_and_a_chance_one_is_not(dataset):
    result = make_result(dataset, {"none": 0.1, "bm25": 0.7, "dense": 0.7})
    pairs = accuracy(compare_arms(result))
    assert [pair.outcome for pair in pairs.values()] == ["b is higher", "b is higher", "too close to call"]
    assert pairs["none", "bm25"].interval[0] < 0.6 < pairs["none", "bm25"].interval[1]
    alone = accuracy(compare_arms(with_arm(result, 2, invalid_cases=["case-0"])))
    assert list(alone) == [("none", "bm25")]
    assert alone["none", "bm25"].p < pairs["none", "bm25"].p
    assert alone["none", "bm25"].detectable < pairs["none", "bm25"].detectable


def test_among_many_pairs_an_interval_leaves_out_0_only_if_the_gap_is_called(dataset):
    skills = {f"arm{n}": 0.3 + 0.05 * n for n in range(7)}
    pairs = compare_arms(make_result(dataset, skills)).pairs
    called = [pair.outcome.endswith("higher") for pair in pairs]
    assert set(called) == {True, False}
    assert [not pair.interval[0] <= 0 <= pair.interval[1] for pair in pairs] == called
    assert all(abs(pair.delta) < pair.detectable for pair in pairs if pair.p >= 0.05)


def test_the_same_arms_are_matched_by_name_and_others_all_meet(dataset):
    result = make_result(dataset)
    assert list(accuracy(compare(result, make_result(dataset, seed=1)))) == [
        ("none", "none"),
        ("bm25", "bm25"),
    ]
    assert list(accuracy(compare(result, make_result(dataset, {"x": 1})))) == [("none", "x"), ("bm25", "x")]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"track": "agent"}, "track"),
        ({"models": models(judge="kinder")}, "judge"),
        ({"judged": False}, "judge"),
        (
            {
                "protocol": PROTOCOL.model_copy(
                    update={"prompts": PROTOCOL.prompts.model_copy(update={"judge": "?"})}
                )
            },
            "protocol.prompts.judge",
        ),
    ],
)
def test_unlike_conditions_are_refused_by_name(dataset, changes, field):
    comparison = compare(make_result(dataset), make_result(dataset, **changes))
    assert (comparison.comparable, comparison.pairs) == (False, [])
    assert (comparison.differences[0].field, comparison.differences[0].effect) == (field, "refused")


def test_other_data_is_refused(dataset, tmp_path):
    other = make_result(write_dataset(tmp_path / "other.json", cases=2))
    assert [each.field for each in compare(make_result(dataset), other).differences] == ["dataset.sha256"]
    assert {pair.outcome for pair in compare_arms(other).pairs} == {"too few cases"}


def test_another_reader_is_compared_and_noted(dataset):
    comparison = compare(make_result(dataset), make_result(dataset, models=models(answer="larger")))
    assert comparison.comparable
    assert [(each.field, each.effect) for each in comparison.differences] == [
        ("models.answer.model", "noted")
    ]


def test_an_imported_file_is_paired_on_shared_questions_with_its_unknowns_named(dataset):
    result = make_result(dataset, {"bm25": 0.5})
    setup = Setup(track=None, dataset=dataset.info, protocol=None, protocol_sha256=None, judge=None)
    imported = result.model_copy(update={"provenance": None, "setup": setup, "rows": result.rows[:100]})
    comparison = compare(result, imported)
    assert (comparison.pairs[0].questions, comparison.pairs[0].cases, comparison.pairs[0].delta) == (
        100,
        5,
        0,
    )
    assert "share 100 questions, of 160 and 100" in comparison.notes[0]
    assert "track, protocol.id, judge" in comparison.notes[1]
    assert not compare(imported, result.model_copy(update={"rows": result.rows[100:]})).comparable


def test_the_command(dataset, tmp_path):
    a, b = str(tmp_path / "a"), str(tmp_path / "b")
    export(make_result(dataset), tmp_path / "a")
    export(make_result(dataset, models=models(judge="kinder")), tmp_path / "b")
    own_arms = CliRunner().invoke(app, ["compare", a, a, "--json"])
    body = json.loads(own_arms.stdout)
    assert (own_arms.exit_code, body["version"], body["comparable"], body["differences"]) == (0, 1, True, [])
    assert {"a", "b", "metric", "delta", "interval", "p"} < set(body["pairs"][0])
    assert "B is higher" in CliRunner().invoke(app, ["compare", a, a]).stdout
    refused = CliRunner().invoke(app, ["compare", a, b])
    assert refused.exit_code == 1
    assert "kinder" in refused.stdout

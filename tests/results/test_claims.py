import pytest

from memrepro.cli.output import print_best_reachable, print_claims
from memrepro.core.calls import ModelSpec
from memrepro.core.errors import InputError
from memrepro.core.manifests import bundled
from memrepro.core.results import Start
from memrepro.plan.protocol import load_protocol
from memrepro.results.assessment import assess, best_reachable
from memrepro.results.claims import load_claim
from support.results import PROTOCOL, hermes_plan, make_result, with_arm, write_dataset

AS_PUBLISHED = {"none": 0.05, "native": 0.3338, "e2e": 0.6, "preingest": 0.8286}
OWN_CLAIM = """
id = "own"
title = "A claim"
source = "a test"
benchmark = "locomo"
track = "single-turn"
protocol = "test"
models = { answer = "answer-model" }
scores = [
  { label = "nothing", percent = %s, arm = { memory = "none" } },
  { label = "search", percent = %s, arm = { memory = "bm25" } },
  { label = "dense", percent = 50, arm = { memory = "dense" } },
]
gaps = [{ baseline = "nothing", system = "search" }]
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data") / "data.json", cases=10, questions=154)


@pytest.fixture(scope="module")
def hermes(dataset):
    return make_result(dataset, AS_PUBLISHED, **hermes_plan(dataset))


@pytest.mark.parametrize("name", bundled("claim"))
def test_every_claim_loads_and_owns_up_to_its_unknowns(name):
    claim = load_claim(name)
    assert claim.id == name
    assert bool(claim.unknowns) != claim.exact


def test_published_usage_is_found_by_arm(hermes):
    claim = load_claim("openviking-hermes")
    scores = [claim.score_for(*arm) for arm in hermes.provenance.plan.arms.items()]
    assert [score and score.input_tokens for score in scores] == [None, 79_228_398, 52_026_755, 52_026_755]


def test_a_figure_that_may_be_either_arm_is_consistent_if_one_bears_it_out(hermes):
    (assessment,) = assess(hermes)
    assert assessment.conclusion == "consistent"
    assert {check.arms: check.conclusion for check in assessment.checks} == {
        ("native",): "consistent",
        ("e2e",): "not-reproduced",
        ("preingest",): "consistent",
        ("native", "e2e"): "not-reproduced",
        ("native", "preingest"): "consistent",
    }
    assert assessment.checks[-1].published == pytest.approx(0.4948)
    assert "e2e.session_search: false; published with true" in [each.text for each in assessment.deviations]


def test_a_figure_that_no_arm_bears_out_is_not_reproduced(dataset):
    result = make_result(dataset, AS_PUBLISHED | {"preingest": 0.6}, **hermes_plan(dataset))
    assert assess(result)[0].conclusion == "not-reproduced"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda _: {"keyless": True}, "keyless"),
        (lambda _: {"whole": False}, "a slice"),
        (lambda plan: {"dataset": plan.dataset.model_copy(update={"canonical": False})}, "data:"),
        (lambda _: {"protocol": PROTOCOL}, "protocol: test"),
        (lambda plan: {"protocol": plan.protocol.model_copy(update={"verdict_key": "x"})}, "an edited"),
        (lambda _: {"track": "single-turn"}, "track:"),
        (lambda plan: {"models": plan.models | {"judge": ModelSpec(provider="p", model="m")}}, "judge model"),
        (lambda plan: {"models": plan.models | {"embed": ModelSpec(provider="p", model="m")}}, "embed model"),
        (lambda plan: {"arms": {"none": plan.arms["none"]}}, "no arm"),
    ],
)
def test_another_set_up_is_not_comparable_and_that_is_known_beforehand(hermes, change, reason):
    plan = hermes.provenance.plan.model_copy(update=change(hermes.provenance.plan))
    result = hermes.model_copy(update={"provenance": hermes.provenance.model_copy(update={"plan": plan})})
    for (assessment,) in (best_reachable(plan), assess(result)):
        assert assessment.conclusion == "not-comparable"
        assert reason in assessment.deviations[0].text


def test_another_grader_is_an_edit_unless_version_1_left_the_right_one_unnamed(hermes):
    plan = hermes.provenance.plan
    plan = plan.model_copy(
        update={"protocol": load_protocol(plan.protocol.id, {"grading": {"method": "label"}})}
    )
    facts = hermes.provenance.model_dump(include={"memrepro", "commit", "dirty", "started", "runtime"})
    for starts, conclusion in (
        ([], "consistent"),
        ([Start(**facts, code_sha256="0" * 64)], "not-comparable"),
    ):
        provenance = hermes.provenance.model_copy(update={"plan": plan, "starts": starts})
        assert assess(hermes.model_copy(update={"provenance": provenance}))[0].conclusion == conclusion
    assert best_reachable(plan)[0].deviations[0].text == "protocol: an edited locomo-openviking-hermes"


def test_an_unfinished_or_invalid_run_is_not_comparable(hermes):
    assert assess(hermes.model_copy(update={"status": "incomplete"}))[0].conclusion == "not-comparable"
    (invalid,) = assess(with_arm(hermes, 1, invalid_cases=["case-0"]))
    assert (invalid.conclusion, invalid.checks[0].measured) == ("not-comparable", None)


@pytest.mark.parametrize(
    ("percents", "conclusions"),
    [((30, 70), ["reproduced"] * 3), ((30, 90), ["reproduced", "not-reproduced", "not-reproduced"])],
)
def test_a_claim_with_nothing_unknown_can_be_reproduced(dataset, tmp_path, percents, conclusions):
    (tmp_path / "own.toml").write_text(OWN_CLAIM % percents)
    models = {
        role: ModelSpec(provider="p", model="lab/answer-model-2026-01-01") for role in ("answer", "judge")
    }
    release = dataset.info.model_copy(update={"canonical": True})
    (assessment,) = assess(
        make_result(dataset, claims=[str(tmp_path / "own.toml")], dataset=release, models=models)
    )
    assert [check.conclusion for check in assessment.checks] == conclusions
    assert (assessment.conclusion, assessment.not_run) == (conclusions[-1], ["dense"])


@pytest.mark.parametrize(("old", "new"), [("memory =", "memroy ="), ('system = "search"', 'system = "x"')])
def test_a_faulty_claim_is_bad_input(tmp_path, old, new):
    (tmp_path / "own.toml").write_text((OWN_CLAIM % (1, 2)).replace(old, new))
    with pytest.raises(InputError, match=r"own\.toml"):
        load_claim(str(tmp_path / "own.toml"))


def test_the_terminal_lists_every_unknown_before_and_after(hermes, capsys):
    print_best_reachable(hermes.provenance.plan)
    print_claims(hermes, assess(hermes))
    after, before = capsys.readouterr()
    assert "Best reachable verdict on OpenViking's LoCoMo scores for Hermes: consistent" in before
    assert "+49.48" in after
    assert all(unknown in before and unknown in after for unknown in load_claim("openviking-hermes").unknowns)

"""An edit to a score must not have paid work done again."""

import pytest

from memrepro.core import code
from memrepro.plan.protocol import load_protocol
from memrepro.scoring.graders import grader_source
from memrepro.scoring.metrics import metric_modules


@pytest.fixture
def scoring_in(monkeypatch):
    """The parts of `scoring` that the identity of some modules covers, and SciPy if it does."""
    monkeypatch.setattr(code, "digest", lambda found: found)

    def covered(*roots):
        names = code.stage_digest.__wrapped__(*roots)
        return {
            name.removeprefix("memrepro.scoring.") for name in names if "scoring." in name or name == "scipy"
        }

    return covered


def test_an_answer_depends_on_no_score(scoring_in):
    assert scoring_in("memrepro.pipeline.answer") == {"recall", "replies", "words"}


@pytest.mark.parametrize(
    ("protocol", "more"),
    [
        ("locomo", {"graders.binary"}),
        ("beam-builtin", {"graders.scales"}),
        ("ama-bench-builtin", {"graders.mixed", "graders.binary", "graders.scales", "f1", "porter", "words"}),
    ],
)
def test_a_verdict_depends_on_its_own_graders_and_on_no_metric(scoring_in, protocol, more):
    found = scoring_in("memrepro.pipeline.judge", grader_source(load_protocol(protocol)))
    assert found == {"graders", "judge", "replies", *more}


def test_a_metric_is_hashed_with_every_module_that_holds_a_part_of_it():
    assert metric_modules(["qasper_f1"]) == [
        f"memrepro.scoring.metrics.{name}" for name in ("answers", "retrieval")
    ]

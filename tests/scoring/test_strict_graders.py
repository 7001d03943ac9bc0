"""A built-in protocol keeps an upstream scorer's faults for `upstream_accuracy` alone."""

import re
from dataclasses import replace

import pytest

from memrepro.core.dataset import Gold
from memrepro.core.errors import InputError
from memrepro.core.manifests import bundled
from memrepro.plan.protocol import load_protocol
from memrepro.scoring.graders import binary, find_grader, scales
from memrepro.scoring.judge import clear_yes_or_no
from support.hearing import hear, items_of, sample

ITEM = items_of(sample("longmemeval"))["kiln01"]
YESTERDAY = "No, that was yesterday."


def ordering(text):
    if "<criterion>" in text:
        return '{"score": 1}'
    event, line = re.findall("<(?:reference|candidate)>(.*)<", text)
    return "Yes" if event == line else YESTERDAY


def gold(answer, category, rubric=()):
    return Gold(answer, category, (), (answer,), rubric, details={"episode": ""})


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (YESTERDAY, False),
        ("**Yes**", True),
        ("Yes, there is no error", True),
        ("No it does not", False),
        ("No, the reference says yes.", False),
        ("Answer: no. Her eyes are blue.", False),
        ("No doubt: yes.", True),
        ('{"answer": "yes"}', True),
        ("<think>Yes?</think>\nThe answer is no.", False),
        ("<think>So far, yes", None),
        ("Yes. Wait, no.", None),
        ("Yes or no?", None),
        ("No idea", None),
        ("I cannot say yes.", None),
        ("Yesterday", None),
        ("Not sure", None),
    ],
)
def test_only_a_clear_yes_or_no_is_a_verdict(reply, verdict):
    assert clear_yes_or_no(reply) is verdict


@pytest.mark.parametrize(
    ("protocol", "gold", "answer", "judge", "score", "upstream"),
    [
        ("longmemeval-builtin", ITEM.gold, "Figs", YESTERDAY, 0, 1),
        ("memoryagentbench-builtin", gold("Plums", "longmemeval"), "Figs", YESTERDAY, 0, 1),
        ("memoryagentbench-builtin", gold("India", "single-hop-facts"), "Indiana", "", 0, 1),
        ("memoryagentbench-builtin", gold("India", "single-hop-facts"), "In India.", "", 1, 1),
        ("ama-bench-builtin", gold("Figs", "A-recall"), "Figs", "Yes, there is no error", 1, 0),
        ("beam-builtin", gold("", "event-ordering", ("a", "b")), "b\na", ordering, 0, 1),
        ("beam-builtin", gold("", "summarization", ("a",)), "Figs", '{"score": 0.5}', 0.5, 0),
        ("beam-mem0-builtin", gold("", "summarization", ("a",)), "Figs", '{"score": 3}', None, 1),
        ("rag-qasper", gold("None", "extractive"), "Nine, nonetheless", '{"score": 0}', 0, 1),
        ("rag-qasper", gold("Figs", "extractive"), "Plums", "Out of 4, it gets 0", None, 1),
        ("rag-qasper", gold("Figs", "extractive"), "Plums", '{"score": 7}', None, 1),
        ("rag-qasper", gold("Figs", "extractive"), "A fig", "3", 0.75, 0.75),
        ("rag-locomo", gold("Unknown", "single-hop"), "Nonetheless, Oslo", '{"score": 0}', 0, 1),
    ],
)
async def test_a_quirk_is_in_the_upstream_grader_and_figure_only(
    protocol, gold, answer, judge, score, upstream, tmp_path
):
    item = replace(ITEM, gold=gold)
    grade, _ = await hear(protocol, item, answer, judge)
    assert (grade.score, grade.scores["upstream_accuracy"]) == (score, upstream)

    method = load_protocol(protocol).grading.method.removesuffix(".strict")
    (file := tmp_path / "upstream.toml").write_text(f'extends = "{protocol}"\ngrading.method = "{method}"')
    assert (await hear(str(file), item, answer, judge))[0].score == upstream


@pytest.mark.parametrize("events", ["abcdefgh", "abcdefghijkl"])
def test_a_perfect_order_scores_exactly_one(events):
    assert scales.order_score(events, events) == 1


async def test_a_blank_line_is_an_event_only_upstream():
    item = replace(ITEM, gold=gold("", "event-ordering", ("a", "b")))
    grade, asked = await hear("beam-builtin", item, "a\n\nb", lambda text: ordering(text).partition(",")[0])
    assert (grade.score, grade.scores["upstream_accuracy"]) == (1, pytest.approx(2 / 3))
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize("name", bundled("protocol"))
def test_our_own_prompts_are_read_strictly_and_upstream_ones_as_upstream_reads_them(name):
    protocol = load_protocol(name)
    has_quirks = find_grader(protocol).quirks
    assert protocol.grading.method.endswith(".strict") == (has_quirks and not protocol.alternative)


def test_the_grader_that_is_named_runs():
    assert load_protocol("locomo-openviking-hermes").grading.method == "hermes_label"
    plain = load_protocol("locomo-openviking-hermes", {"grading": {"method": "label"}})
    assert find_grader(plain).grade is binary.label
    with pytest.raises(InputError, match=r"label\.strict"):
        load_protocol("locomo", {"grading": {"method": "label.strict"}})

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.core.dataset import Gold
from memrepro.plan.protocol import load_protocol
from memrepro.protocols.templates import Templates, parse_template
from memrepro.scoring.graders import GraderInput, find_grader

TEXTS = {
    "judge_system": "",
    "judge": "{gold}",
    "judge_with_evidence": "{gold} / {evidence}",
    "precision": "{events}",
}
TEMPLATES = Templates({name: parse_template(text) for name, text in TEXTS.items()})
GOLD = Gold("Yes; she said so", "open-domain", ())
LABELLING = [
    "openviking-hermes",
    "openviking-openclaw",
    "openviking-single-turn",
    "mem0-paper",
    "mem0-benchmarks",
]
PROTOCOLS = {name: load_protocol(f"locomo-{name}") for name in [*LABELLING, "events"]}


def graded(name, *replies, gold=GOLD):
    protocol, shown = PROTOCOLS[name], []

    async def send(messages):
        shown.append(messages[-1]["content"])
        return replies[len(shown) - 1].replace("KEY", protocol.verdict_key)

    given = GraderInput("Did she?", gold, "Yes", protocol, TEMPLATES, send)
    return asyncio.run(find_grader(protocol).grade(given)), shown


@pytest.mark.parametrize(
    ("protocol", "reply", "score", "upstream"),
    [
        ("openviking-openclaw", 'Well: {"KEY": " correct "} there.', 1, 1),
        ("openviking-openclaw", '{"KEY": "WRONG"}', 0, 0),
        ("openviking-openclaw", '{"KEY": true}', None, 0),
        ("openviking-openclaw", "CORRECT", None, 0),
        ("openviking-hermes", 'Well: {"KEY": "correct"}', 1, 1),
        ("openviking-hermes", '{"reasoning": "unsure"}', None, 0),
        ("openviking-hermes", "CORRECT", None, None),
        ("openviking-hermes", '<think>{hm}</think>{"KEY": "CORRECT"}', 1, None),
        ("openviking-single-turn", '```json\n{"KEY": "Correct"}\n```', 1, 1),
        ("mem0-paper", 'So: ```{"KEY": "CORRECT"}```', 1, 1),
        ("mem0-paper", '{"KEY": "correct"}', None, 0),
        ("mem0-paper", 'So: {"KEY": "CORRECT"}', None, None),
        ("mem0-benchmarks", '{"final": {"KEY": "correct"}}', 1, 1),
        ("mem0-benchmarks", '{"final": "{\\"KEY\\": \\"WRONG\\"}"}', 0, 0),
        ("mem0-benchmarks", '{"final": {"KEY": "WRONG"}, "KEY": "CORRECT"}', 1, 1),
        ("mem0-benchmarks", '```json\n{"KEY": "CORRECT"}\n```', None, 0),
    ],
)
def test_a_reply_is_read_as_upstream_reads_it(protocol, reply, score, upstream):
    grade, _ = graded(protocol, reply)
    assert (grade.score, grade.scores.get("upstream_accuracy")) == (score, upstream)


@given(
    st.sampled_from(LABELLING),
    st.lists(st.sampled_from(['{"KEY":', '{"final":', '"CORRECT"', '"wrong"', "}", "```", "[", "1", " "])),
)
def test_an_audit_reads_a_reply_as_its_grader_did(name, pieces):
    grade, _ = graded(name, reply := "".join(pieces))
    protocol = PROTOCOLS[name]
    key = protocol.verdict_key
    assert find_grader(protocol).read_label(reply.replace("KEY", key), key) == grade


def test_only_the_lenient_judges_lose_the_golds_reason_and_only_one_sees_evidence():
    gold = Gold(GOLD.answer, GOLD.category, (), details={"evidence": "Ana: I did."})
    shown = [
        graded(name, "", gold=gold)[1] for name in ("mem0-paper", "mem0-benchmarks", "openviking-single-turn")
    ]
    assert shown == [["Yes; she said so"], ["Yes"], ["Yes / Ana: I did."]]
    assert graded("openviking-single-turn", "")[1] == ["Yes"]


@pytest.mark.parametrize(
    ("recall", "precision", "score"),
    [
        ('{"reported": [2, 2]}', '{"supported": ["a"], "unsupported": ["b", "c", "d"]}', 1 / 3),
        ('{"reported": []}', '{"supported": [], "unsupported": []}', 0),
        ('{"reported": [3]}', "", None),
        ('{"reported": [true]}', "", None),
        ('{"reported": [1]}', '{"supported": 4}', None),
    ],
)
def test_an_event_summary_scores_the_f1_of_its_facts(recall, precision, score):
    grade, _ = graded("events", recall, precision, gold=Gold("A. B.", "events", (), rubric=("A.", "B.")))
    assert grade.score == pytest.approx(score)

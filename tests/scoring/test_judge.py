import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.core.dataset import Gold
from memrepro.plan.protocol import load_protocol, resolve_prompts
from memrepro.scoring.judge import judge_fields, judge_messages, parse_verdict


def test_the_judge_sees_question_gold_and_answer_as_they_are():
    templates = resolve_prompts(load_protocol("locomo"))
    fields = judge_fields("Where?", Gold("Lisbon", "single-hop", ("D1:3",)), "{gold}")
    system, user = judge_messages(templates, fields)
    assert (system["role"], user["role"]) == ("system", "user")
    assert all(text in user["content"] for text in ("Where?", "Lisbon", "<candidate>{gold}</candidate>"))


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ('{"label": "CORRECT", "reason": "It is not WRONG."}', "CORRECT"),
        ('```json\n{"label": "WRONG"}\n```\n', "WRONG"),
        ('<think>{"label": "CORRECT"}?</think>\n{"label": "WRONG"}', "WRONG"),
    ],
)
def test_a_clear_verdict_is_read(reply, verdict):
    assert parse_verdict(reply) == verdict


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "CORRECT",
        'I would say {"label": "CORRECT"}',
        '{"label": "INCORRECT"}',
        '{"label": "correct"}',
        '{"label": true}',
        '{"label": ["CORRECT"]}',
        '{"verdict": "CORRECT"}',
        '{"label": "CORRECT", "label": "CORRECT"}',
        '{"label": "CORRECT", "verdict": "WRONG"}',
        '{"label": "CORRECT"} {"label": "WRONG"}',
        '[["label", "CORRECT"]]',
        '<think>{"label": "CORRECT"}',
        '{"label": "CORRECT", "reason": "cut sh',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_anything_else_is_no_verdict(reply):
    assert parse_verdict(reply) is None


@given(st.sampled_from(["CORRECT", "WRONG"]), st.text() | st.sampled_from(["```", "</think>", "}"]))
def test_the_reason_cannot_change_the_verdict(verdict, reason):
    reply = json.dumps({"reasoning": f"Since {reason}", "is_correct": verdict})
    assert parse_verdict(reply, "is_correct") == parse_verdict(f"```{reply}```", "is_correct") == verdict

import json
import math
import re
from dataclasses import replace
from statistics import fmean

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.benchmarks.loaders import beam
from memrepro.core.dataset import Gold
from memrepro.core.errors import InputError
from memrepro.scoring.graders.scales import order_score
from memrepro.scoring.judge import stated_number
from support.hearing import hear, items_of, sample

DATASET = sample("beam")
[CASE] = DATASET.cases
BY_ABILITY = {item.gold.category: item for item in CASE.items}
[ROW] = json.loads(beam.RELEASES.sample.read_bytes())


def test_sessions_are_exchanges_under_the_latest_date():
    assert tuple(BY_ABILITY) == beam.ABILITIES
    sessions = CASE.history.sessions
    assert [session.time.day for session in sessions] == [4, 4, 18, 18, 1]
    assert sessions[0].time < sessions[1].time
    assert BY_ABILITY["event-ordering"].gold.evidence == ("S1:1", "S1:2", "S3:1", "S5:1")
    assert BY_ABILITY["knowledge-update"].gold.evidence == ("S1:1", "S5:1")


def same_as_the_sample(path, **options):
    [case] = beam.load(path, beam.BeamOptions(**options)).cases
    return (case.history, case.items) == (CASE.history, CASE.items)


def test_the_repositorys_folders_are_read_with_the_truncated_chat_first(tmp_path):
    folder = tmp_path / "chats/500K/shed"
    (folder / "probing_questions").mkdir(parents=True)
    (folder / "probing_questions/probing_questions.json").write_text(json.dumps(ROW["probing_questions"]))
    (folder / "chat.json").write_text("[]")
    (folder / "chat_trunecated.json").write_text(json.dumps([{"turns": [batch]} for batch in ROW["chat"]]))
    assert all(same_as_the_sample(path, tier="500K") for path in (tmp_path, folder.parent, folder))
    with pytest.raises(InputError, match="holds no chat"):
        beam.load(tmp_path, beam.BeamOptions())


@pytest.mark.parametrize("in_plans", [False, True])
def test_parquet_holds_the_questions_as_a_python_literal(tmp_path, in_plans):
    names = ("plan-1", "plan-2", "plan-10")
    plans = [{name: [{"turns": [batch]}]} for name, batch in zip(names, ROW["chat"], strict=True)]
    row = ROW | {
        "probing_questions": repr(ROW["probing_questions"]),
        "chat": plans if in_plans else ROW["chat"],
    }
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "100K-0.parquet")
    assert same_as_the_sample(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"probing_questions": "dict(a=1)"}, "neither JSON nor a Python literal"),
        ({"probing_questions": {"guessing": []}}, "probing_questions.guessing: 'guessing' is unknown"),
        ({"probing_questions": {"abstention": [{"question": "Why?", "rubric": []}]}}, "rubric: is empty"),
        (
            {"chat": [[{"id": 0, "role": "user", "content": "Hi", "time_anchor": "spring"}]]},
            "'spring' is not a time",
        ),
        ({"chat": [[]]}, "has no messages"),
    ],
)
def test_bad_rows_are_located(tmp_path, changes, message):
    (path := tmp_path / "row.json").write_text(json.dumps(ROW | changes))
    with pytest.raises(InputError, match=message):
        beam.load(path, beam.BeamOptions())


def marks(first, second):
    return lambda text: first if "foundation, walls" in text else second


async def test_half_points_are_truncated_officially_and_kept_by_mem0():
    judge = marks('{"score": 0.5}', '```json\n{"score": 1.0, "reason": "fine"}\n```')
    official, asked = await hear("beam-builtin", BY_ABILITY["summarization"], "A summary", judge)
    assert (official.scores, len(asked)) == ({"upstream_accuracy": 0.5, "rubric_with_halves": 0.75}, 2)
    lenient, _ = await hear("beam-mem0-builtin", BY_ABILITY["summarization"], "A summary", judge)
    assert (lenient.score, lenient.scores["pass_rate"]) == (0.75, 1)


async def test_one_unreadable_mark_leaves_the_row_unjudged():
    judge = marks("Hard to say.", '{"score": 1}')
    official, _ = await hear("beam-builtin", BY_ABILITY["summarization"], "A summary", judge)
    lenient, _ = await hear("beam-mem0-builtin", BY_ABILITY["summarization"], "A summary", judge)
    assert (official.score, lenient.score, lenient.scores["upstream_accuracy"]) == (None, None, 0.5)


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("{'score': '0.5',}", 0.5),
        ('<think>{"score": 1}</think>{"reason": "it wrote \\"score\\": 1, falsely", "score": 0}', 0),
        ('{"score": -1}', None),
        ('{"score": 1/2}', None),
    ],
)
def test_a_mark_is_read_or_refused(reply, number):
    assert stated_number(reply, "score") == number


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("1. foundation\n2. walls\n3. roof", 1),
        ("roof\nwalls\nfoundation", 0),
        ("walls\nfoundation\nroof", 2 / 3),
    ],
)
async def test_event_ordering_scores_the_order_of_the_aligned_lines(answer, score):
    def judge(text):
        if "<criterion>" in text:
            return '{"score": 0}'
        event, line = re.findall("<(?:reference|candidate)>(.*)<", text)
        return "YES" if event.lower() in line else "NO"

    grade, _ = await hear("beam-builtin", BY_ABILITY["event-ordering"], answer, judge)
    assert grade.score == pytest.approx(score)


@given(
    st.lists(st.sampled_from("abcd"), min_size=1, unique=True),
    st.lists(st.sampled_from("abcdxy"), min_size=1),
)
@pytest.mark.filterwarnings("ignore")
def test_the_order_score_is_scipys_tau_b(events, listed):
    from scipy.stats import kendalltau

    names = sorted({*events, *listed})

    def ranks(order):
        return [
            max((n for n, each in enumerate(order) if each == name), default=len(names)) for name in names
        ]

    tau = kendalltau(ranks(events), ranks(listed)).statistic
    expected = float(set(events) == set(listed)) if math.isnan(tau) else (tau + 1) / 2
    assert order_score(events, listed) == pytest.approx(expected, abs=1e-12)


def test_real_chats_load(test_data):
    dataset = beam.load(test_data / "beam", beam.BeamOptions())
    assert [len(case.items) for case in dataset.cases] == [20, 20]
    assert sum(bool(item.gold.evidence) for item in items_of(dataset).values()) == 36


async def test_mem0s_stored_marks_give_its_published_scores(test_data):
    stored = json.loads((test_data / "evidence/mem0/beam_10m_results.json").read_bytes())["evaluations"]
    grades = []
    for row in stored:
        points = row["cutoff_results"]["top_200"]["nugget_scores"]
        gold = Gold("", "summarization", (), rubric=tuple(json.dumps(point["score"]) for point in points))
        item = replace(BY_ABILITY["summarization"], gold=gold)
        grade, _ = await hear("beam-mem0-builtin", item, "", mark_named_by_the_criterion)
        grades.append((grade.score, grade.scores["pass_rate"]))
    assert [round(fmean(column), 3) for column in zip(*grades, strict=True)] == [0.486, 0.505]


def mark_named_by_the_criterion(text):
    return '{"score": ' + re.search("<criterion>(.*)<", text)[1] + "}"

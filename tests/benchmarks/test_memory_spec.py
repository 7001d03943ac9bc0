import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedded.chat import Chat
from embedded.reading import best_turns, dated_turns
from memrepro.benchmarks.loaders.memory_spec import REQUIREMENTS, SOURCE, MemorySpecOptions, load
from memrepro.core.errors import InputError
from memrepro.core.results import Arm, Note, Result, Row, Setup
from memrepro.pipeline.result import load_run
from memrepro.report.requirements import requirement_blocks, requirements
from memrepro.scoring.metrics import MetricInput
from memrepro.scoring.metrics.answers import right_code
from support.command import memrepro
from support.models import Models, asked

DATASET = load(SOURCE, MemorySpecOptions())
ITEMS = {item.gold.category: item for item in DATASET.cases[0].items}


def mark(requirement, answer):
    item = ITEMS[requirement]
    return right_code(MetricInput(item.question, item.gold, answer))["right_code"]


def result_of(marks, notes=()):
    rows = [
        Row(arm="a", case=str(n), question=f"{n}:{name}", category=name, status="unjudged", scores=scores)
        for name in REQUIREMENTS
        for n, scores in enumerate({} if each is None else {"right_code": each} for each in marks)
    ]
    setup = Setup(track="spec", dataset=DATASET.info, protocol=None, protocol_sha256=None, judge=None)
    return Result(name="r", status="complete", setup=setup, arms=[Arm(name="a", notes=notes)], rows=rows)


@given(st.integers())
def test_an_answer_is_in_its_evidence_turn_and_nowhere_else(seed):
    cases = load(SOURCE, MemorySpecOptions(seed=seed, repeats=2)).cases
    questions = " ".join(item.question.text for case in cases for item in case.items).lower()
    for case in cases:
        assert [item.gold.category for item in case.items] == list(REQUIREMENTS)
        for item in case.items:
            holders = [t.id for each in cases for t in each.history.turns if item.gold.answer in t.text]
            assert tuple(holders) == item.gold.evidence
            assert item.gold.answer not in questions


def test_the_seed_decides_the_facts_and_more_repeats_keep_the_first():
    assert load(SOURCE, MemorySpecOptions()) == DATASET
    assert load(SOURCE, MemorySpecOptions(seed=1)).info.sha256 != DATASET.info.sha256
    assert load(SOURCE, MemorySpecOptions(repeats=5)).cases[:3] == DATASET.cases


def test_the_sessions_are_laid_out_as_the_requirements_say():
    sessions = DATASET.cases[0].history.sessions
    [ledger] = [session for session in sessions if len(session.turns) == 20]
    assert ITEMS["R3"].gold.evidence == (ledger.turns[16].id,)
    [retraction] = [session for session in sessions if session.retracts]
    doomed = ITEMS["R5"].gold.details["wrong"]
    assert doomed in sessions[retraction.retracts - 1].turns[0].text
    assert doomed not in retraction.turns[0].text
    assert ITEMS["R6"].gold.evidence == (sessions[-1].turns[-1].id,)


def test_a_data_file_is_refused():
    with pytest.raises(InputError, match="reads no file"):
        load(Path("mine.json"), MemorySpecOptions())


@pytest.mark.parametrize("requirement", REQUIREMENTS)
def test_only_the_right_code_alone_is_right(requirement):
    gold = ITEMS[requirement].gold
    assert mark(requirement, f"It is **{gold.answer.upper()}**.") == 1
    assert mark(requirement, "UNKNOWN") == mark(requirement, "") == mark(requirement, f"{gold.answer}0") == 0
    for rival in gold.details["wrong"].split():
        assert mark(requirement, f"{gold.answer} or {rival}") == 0


@pytest.mark.parametrize(
    ("marks", "standing"),
    [
        ([1, 1, 1], "pass"),
        ([0, 0], "fail"),
        ([1, 0, 1], "unstable"),
        ([1, 0, None], "unstable"),
        ([1, 1, None], None),
        ([0, 0, None], None),
        ([1], None),
        ([], None),
    ],
)
def test_repeats_make_a_standing(marks, standing):
    assert requirements(result_of(marks)) == {"a": dict.fromkeys(REQUIREMENTS, standing)}


def test_the_table_shows_unsupported_forgetting_and_the_share_of_an_unstable_result():
    table, _ = requirement_blocks(
        result_of([1, 0, 1], [Note(code="unsupported", message="It cannot forget.")])
    )
    shown = str(table.rows)
    assert (shown.count("2/3"), shown.count("unsupported")) == (5, 1)


def latest_best_line(body):
    """A reader that, of lines that match equally, takes the later."""
    lines = dated_turns(Chat.of(body).texts("user"))
    lines.sort(key=lambda line: -int(re.match(r"\((\d+)", line)[1]))
    return next(iter(best_turns(asked(body), lines)), "UNKNOWN")


def test_an_echo_and_an_empty_memory_fail_all_six_and_a_working_memory_passes(tmp_path):
    with Models(latest_best_line) as models:
        arms = ("--arm=echo", "--arm=none", "--arm=bm25")
        server = ("--base-url", models.url, "--model=m")
        done = memrepro("run", "memory_spec", *arms, *server, "--out=run", "--json", cwd=tmp_path)
    assert len(models.requests) == 2 * 18 + 1  # the answers and a canary, and no judge
    result = load_run(tmp_path / "run")
    assert "What is entry 17" in next(r.answer for r in result.rows if (r.arm, r.category) == ("echo", "R3"))
    assert {arm: set(row.values()) for arm, row in json.loads(done.stdout)["requirements"].items()} == {
        "echo": {"fail"},
        "none": {"fail"},
        "bm25": {"pass"},
    }
    memrepro("export", "run", "--to=export", cwd=tmp_path)
    assert json.loads(memrepro("audit", "export", "--json", cwd=tmp_path).stdout)["ok"]

import pytest

from memrepro.benchmarks.catalog import Source
from memrepro.benchmarks.loaders import vaka
from memrepro.core.errors import InputError


def load(path=vaka.SAMPLE, **options):
    return Source.of("vaka", options).load(path)


def test_ten_sessions_make_a_case_and_the_first_seventy_are_every_cases_memory():
    first, second = load().cases
    assert (first.id, second.id) == ("case_0008", "case_0009")
    assert first.history == second.history
    assert [session.number for session in first.history.sessions] == [1, 2, 70]
    assert [(turn.speaker, turn.text) for turn in first.history.turns[2:4]] == [
        ("user", "What does our flour cost?"),
        ("assistant", "Flour costs 18 euros a sack."),
    ]
    assert [item.gold.category for item in first.items] == list(vaka.CATEGORIES)


def test_the_judge_is_given_only_the_turns_above_the_question():
    first, second, _ = load().cases[0].items
    assert first.gold.details["earlier"] == ""
    assert second.gold.details["earlier"] == (
        "[case=case_0008 | global_session=71 | local_session=1 | round=1]\n"
        "User: Who is our supplier?\nAssistant: Your supplier is Millbrook Farm."
    )
    assert second.gold.details["memory"].endswith("I will keep summaries to one sentence.")


def test_a_long_memory_keeps_its_start_and_its_end(tmp_path):
    rows = "".join(f"{session},{'q' * 400},reply {session}\n" for session in range(1, 72))
    (path := tmp_path / "long.csv").write_text("session_id,query,deepsearch_answer\n" + rows)
    details = load(path).cases[0].items[0].gold.details
    assert len(details["memory"]) == len(details["memory_end"]) == 10_000
    assert details["memory"].startswith("[case=case_0001 | global_session=1 ")
    assert details["memory_end"].endswith("reply 70")


def test_the_split_and_the_size_of_a_case_are_options():
    cases = load(memory_sessions=1, eval_sessions="2, 70-72", case_size=70).cases
    assert [(case.id, len(case.items)) for case in cases] == [("case_0001", 2), ("case_0002", 3)]
    assert [session.number for session in cases[0].history.sessions] == [1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"memory_sessions": "1-71"}, "overlap"),
        ({"eval_sessions": "80-75"}, "expected sessions such as"),
        ({"eval_sessions": "late"}, "expected sessions such as"),
        ({"eval_sessions": "90-"}, "(?s)no turn in sessions 90-.*end at 81"),
    ],
)
def test_a_split_that_cannot_work_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        load(**options)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\n70,", "\nS70,", "line 5.session_id: 'S70' is not a whole number"),
        ("standard_answer", "standart answer", "has 'standart answer' and no 'standard_answer'"),
        ("deepsearch_answer", "reply", "no evaluated row has a deepsearch_answer"),
        ("query", "prompt", "has no column 'query'"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, old, new, cause):
    (path := tmp_path / "vaka.csv").write_text(vaka.SAMPLE.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load(path)

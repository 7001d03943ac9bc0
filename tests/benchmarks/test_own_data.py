import csv
import io
import json
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.benchmarks.loaders import own_data
from memrepro.core.errors import InputError
from memrepro.core.record import NoOptions

TEXT = own_data.SAMPLE.read_text()
HEADER, *ROWS = csv.reader(io.StringIO(TEXT))


def cases(path=own_data.SAMPLE):
    return own_data.load(path, NoOptions()).cases


def written(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def test_a_day_is_a_session_and_evidence_follows_the_users_ids():
    priya, omar = cases()
    assert [len(session.turns) for session in priya.history.sessions] == [3, 1]
    assert [item.gold.evidence for item in priya.items] == [("1:1",), ("1:3", "2:1")]
    assert [item.question.asked_on for item in priya.items] == [
        datetime(2024, 6, 2, 18, 30),
        datetime(2024, 7, 1),
    ]
    assert omar.history.speakers == ("Omar", "Assistant")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_spreadsheets_export_reads_the_same(tmp_path, encoding, delimiter):
    rows = [["Café chats", *"abcdefgh"], [], [f" {name.upper()}" for name in HEADER], *ROWS, [""] * 9]
    (path := tmp_path / "mine.csv").write_bytes(written(rows, delimiter=delimiter).encode(encoding))
    assert cases(path) == cases()


def test_json_lines_may_be_split_over_a_folders_files(tmp_path):
    for row in ROWS:
        record = {name: cell for name, cell in zip(HEADER, row, strict=True) if cell}
        if "question" in record:
            record["evidence"] = record["evidence"].split("; ")
        with (tmp_path / ("questions.jsonl" if "question" in record else "turns.jsonl")).open("a") as file:
            print(json.dumps(record), file=file)
    assert cases(tmp_path) == cases()


def test_four_columns_are_enough(tmp_path):
    (path := tmp_path / "few.csv").write_text(
        ",speaker,text,question,answer,_note\n0,Al,I am 40.\n1,,,Age?,40,easy\n"
    )
    [case] = cases(path)
    assert (case.history.turns[0].text, case.items[0].gold.answer) == ("I am 40.", "40")
    assert case.history.sessions[0].time_as_written == ""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2024-06-02 18:30", "02/06/2024", "line 5.time: '02/06/2024' is not a time, year first"),
        ("p3; p4", "p3; o1", "line 7.evidence: no turn of this case has the id 'o1'"),
        (",p2,", ",p1,", "line 3.id: 'p1' is used twice"),
        ("\nomar,2024-01-15 09:01", "\n,2024-01-15 09:01", "line 9.case: is blank, though others are not"),
        ("omar,,", "omer,,", "line 10: the case 'omer' has no turns"),
        ("omar,,", "Omar,,", "line 10.case: 'Omar' is also written 'omar'"),
        ("case,time", "case,timestamp", "unknown column 'timestamp'"),
        (",Biscuit,", ",,", "line 6.answer: is blank"),
        ("evidence", "evidance", "has 'evidance' and no 'evidence'"),
        ("category", "Answer", "'answer' is given twice"),
        ("walnuts.,,", "walnuts.,Why?,", "line 8: must have either"),
        ('Leeds."', "Leeds.", "not valid CSV"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, cause):
    (path := tmp_path / "mine.csv").write_text(TEXT.replace(old, new))
    with pytest.raises(InputError, match=cause):
        cases(path)


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).filter(str.strip), st.data()
)
def test_any_text_survives_and_any_damage_is_an_input_error(tmp_path_factory, text, data):
    path = tmp_path_factory.mktemp("own") / "mine.csv"
    rows = [HEADER, [*ROWS[0][:4], text], *ROWS[1:]]
    path.write_bytes(written(rows, delimiter=data.draw(st.sampled_from(",;\t"))).encode())
    assert cases(path)[0].history.turns[0].text == text.strip()
    at = data.draw(st.integers(0, len(TEXT)))
    path.write_bytes((TEXT[:at] + text + TEXT[at + 3 :]).encode())
    with suppress(InputError):
        cases(path)

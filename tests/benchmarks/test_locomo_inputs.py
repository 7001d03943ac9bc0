# ruff: noqa: RUF001
import json
from datetime import datetime

import pytest

from memrepro.benchmarks.loaders import locomo
from memrepro.core.errors import InputError
from support.scripts import conversation

FLAT = {"id": "q1", "question": "Where is the kayak?", "answer": "in the shed"}


def load(folder, text):
    (file := folder / "data.json").write_text(text)
    return locomo.load(file)


@pytest.mark.parametrize(
    ("written", "clock"),
    [
        ("2024年3月2日", (0, 0)),
        ("2024年3月2日 14:30", (14, 30)),
        ("2024年03月02日14时30分05秒", (14, 30, 5)),
        ("2024年3月2号 星期六 下午2点", (14, 0)),
        ("２０２４年３月２日（土）１４：３０", (14, 30)),
        ("2024年3月2日土曜日 午前9時5分", (9, 5)),
        ("2024년 3월 2일 토요일 오후 2시 30분", (14, 30)),
        ("2024. 3. 2. 오후 2:30", (14, 30)),
    ],
)
def test_a_date_may_name_its_units_in_chinese_japanese_or_korean(tmp_path, written, clock):
    [case] = load(tmp_path, json.dumps(conversation("chinese", written))).cases
    assert case.history.sessions[0].time == datetime(2024, 3, 2, *clock)


@pytest.mark.parametrize(
    "written", ["3月2日", "24年3月2日", "2024年2月30日", "2024年3月2日 晚上8点", "2024年3月2日 2点半"]
)
def test_one_that_is_not_wholly_understood_is_refused(tmp_path, written):
    with pytest.raises(InputError, match="is not a time"):
        load(tmp_path, json.dumps(conversation("chinese", written)))


@pytest.mark.parametrize("text", [json.dumps(FLAT), json.dumps([FLAT]), f"{json.dumps(FLAT)}\n" * 2])
def test_questions_without_conversations_are_pointed_to_own_data(tmp_path, text):
    with pytest.raises(InputError, match="questions without conversations") as raised:
        load(tmp_path, text)
    assert "--protocol own-data" in raised.value.remedy

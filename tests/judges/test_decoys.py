from datetime import datetime
from random import Random

import pytest

from memrepro.core.dataset import Gold, Item, Question
from memrepro.judges.decoys import shifted_date, swapped_gold, vague_reply


def item(gold, question="When was the long hike?", category="temporal"):
    return Item("a:0", Question(question, datetime(2024, 1, 1)), Gold(gold, category, ()))


@pytest.mark.parametrize(
    ("gold", "other"),
    [
        ("Paris", "paris"),
        ("painted", "Painting, chess"),
        ("two", "2 dogs"),
        ("24June, 2022", "June"),
        ("art", "a party"),
        ("Yes", "Lisbon"),
        ("Lisbon", "Likely no"),
    ],
)
def test_a_gold_that_could_be_right_is_never_swapped_in(gold, other):
    assert swapped_gold(item(gold), [item(other)], Random(0)) is None


def test_a_swap_answers_the_same_kind_of_question():
    others = [item("Oslo", "Where was it?"), item("2019", "When was it?"), item("2001", category="multi-hop")]
    assert {swapped_gold(item("May 2023"), others, Random(seed)) for seed in range(9)} == {"2019"}


def test_a_shifted_date_exists_and_is_months_away():
    shifted = {shifted_date(item("31 May 2023"), [], Random(seed)) for seed in range(60)}
    assert shifted == {f"31 {month} 2023" for month in ("January", "August", "October", "December")}
    assert shifted_date(item("in 2022"), [], Random(0)) in ("in 2018", "in 2019", "in 2020")
    assert "July" not in shifted_date(item("The Friday before 15 July 2023"), [], Random(0))


@pytest.mark.parametrize(
    "gold", ["before April 2023", "a few years before 2023", "2019 to 2022", "two weeks"]
)
def test_a_date_that_a_shift_could_leave_true_is_not_shifted(gold):
    assert shifted_date(item(gold), [], Random(0)) is None


def test_a_vague_reply_names_the_topic_and_never_the_gold():
    choice = item("the park", "Would Ines prefer the park to the beach?", "open-domain")
    replies = {vague_reply(choice, [], Random(seed)) for seed in range(20)}
    assert all("the beach" in reply and "park" not in reply for reply in replies)

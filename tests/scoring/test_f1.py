import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memrepro.benchmarks.loaders.locomo import CATEGORY_NAMES
from memrepro.scoring.f1 import locomo_f1
from memrepro.scoring.porter import stem

ENDINGS = """s ss sses ies ied eed ed ing y e ll at bl iz ational tional enci anci izer bli alli ally entli
eli ousli ization ation ator alism iveness fulness ousness aliti iviti biliti fulli logi logy icate ative
alize iciti ical ful ness al ance ence er ic able ible ant ement ment ent sion tion ion ou ism ate iti ous"""


def golden(test_data, name):
    with (test_data / "golden" / name).open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


@pytest.mark.parametrize(
    ("prediction", "gold", "category", "expected"),
    [
        ("The running dogs!", "a dog runs", "single-hop", 1),
        ("May 2024", "9 May 2024", "temporal", 0.8),
        ("", "", "single-hop", 0),
        ("basil, mint, tomatoes", "tomato, basil", "multi-hop", 1),
        ("basil", "tomato, basil", "multi-hop", 0.5),
        ("Sweden", "Sweden; it was in Stockholm", "open-domain", 1),
        ("That is NOT MENTIONED.", "", "adversarial", 1),
        ("I do not know", "", "adversarial", 0),
    ],
)
def test_each_category_has_its_rule(prediction, gold, category, expected):
    assert locomo_f1(prediction, gold, category) == pytest.approx(expected)


@pytest.fixture(scope="module")
def nltk_stem():
    from nltk.stem import PorterStemmer

    return PorterStemmer().stem


@settings(max_examples=300)
@given(root=st.text("aeioybclstwxzé1", max_size=6), middle=st.sampled_from(["", *ENDINGS.split()]))
def test_stems_equal_nltks(nltk_stem, root, middle):
    words = [root + middle + ending for ending in ["", *ENDINGS.split()]]
    assert [stem(word) for word in words] == [nltk_stem(word) for word in words]


def test_scores_equal_the_official_scorers(test_data):
    rows = golden(test_data, "locomo_f1.jsonl")
    scores = [locomo_f1(row["prediction"], str(row["gold"]), CATEGORY_NAMES[row["category"]]) for row in rows]
    assert scores == pytest.approx([row["expected"] for row in rows], abs=1e-15)


def test_stems_equal_the_official_scorers(test_data):
    rows = golden(test_data, "locomo_stems.jsonl")
    assert [stem(row["word"]) for row in rows] == [row["expected"] for row in rows]

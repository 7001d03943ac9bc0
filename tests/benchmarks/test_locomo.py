import gzip
import json
import zipfile
from collections import Counter
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.benchmarks.loaders.locomo import CATEGORY_NAMES, RELEASE, SAMPLE, UNANSWERABLE, load
from memrepro.core.digests import file_digest
from memrepro.core.errors import InputError


def sample():
    return json.loads(SAMPLE.read_text())


def changed(place, value):
    """The sample, with one value replaced."""
    data = node = sample()
    for key in place[:-1]:
        node = node[key]
    node[place[-1]] = value
    return data


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    path = tmp_path_factory.mktemp("locomo") / "data.json"

    def write_and_load(data):
        path.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return load(path)

    return write_and_load


def test_the_sample_says_that_it_is_one_and_covers_every_category():
    dataset = load(SAMPLE)
    assert (dataset.info.sample, dataset.info.canonical) == (True, False)
    assert "sample" in dataset.info.label
    for case in dataset.cases:
        assert {item.gold.category for item in case.items} == set(CATEGORY_NAMES.values())
        assert all(item.gold.evidence for item in case.items)
        assert any(turn.caption for turn in case.history.turns)
    item = dataset.cases[0].items[5]
    assert (item.id, item.gold.answer) == ("sample-1:5", "2017")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encoding_and_packing_do_not_matter(loaded, encoding):
    raw = SAMPLE.read_text().replace("\n", "\r\n").encode(encoding)
    assert loaded(raw) == loaded(gzip.compress(raw)) == load(SAMPLE)


def test_a_zip_of_flat_files_is_read(tmp_path):
    first = sample()[0]
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.writestr("data/7.json", json.dumps({"qa": first["qa"], **first["conversation"]}))
        archive.writestr("__MACOSX/data/._7.json", b"\0\5")
    (case,) = load(tmp_path / "old.zip").cases
    assert (case.id, case.history) == ("conv-7", load(SAMPLE).cases[0].history)


@pytest.mark.parametrize(
    ("cited", "expected"),
    [
        (["D1:3; D2:1"], ("D1:3", "D2:1")),
        (["D1:3 D2:1", "D1:3"], ("D1:3", "D2:1")),
        (["D:2:4", "D3:05"], ("D2:4", "D3:5")),
        (["D", "D1:99"], ()),
        ("D1:3", ("D1:3",)),
        (None, ()),
    ],
)
def test_evidence_is_split_and_mended(loaded, cited, expected):
    assert loaded(changed((0, "qa", 0, "evidence"), cited)).cases[0].items[0].gold.evidence == expected


def test_questions_are_asked_on_the_day_of_the_last_real_session(loaded):
    data = sample()
    data[0]["conversation"] |= {
        "session_10": [{"speaker": "Imara", "text": "Hello again."}],
        "session_10_date_time": "1:00 pm on 2 July, 2024",
        "session_11": [],
        "session_12_date_time": "1:00 pm on 9 July, 2024",
    }
    case = loaded(data).cases[0]
    assert [session.number for session in case.history.sessions] == [1, 2, 3, 10]
    assert case.items[0].question.asked_on == datetime(2024, 7, 2, 13)


@pytest.mark.parametrize(
    ("keys", "gold"),
    [
        ({"adversarial_answer": "trap"}, UNANSWERABLE),
        ({"answer": "trap"}, UNANSWERABLE),
        ({"adversarial_answer": "Yes", "answer": "No"}, "No"),
    ],
)
def test_the_trap_is_never_the_gold(loaded, keys, gold):
    data = changed((0, "qa"), [{"question": "Is it so?", "category": 5, **keys}])
    assert loaded(data).cases[0].items[0].gold.answer == gold


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((1, "sample_id"), "sample-1", "'sample-1' is used twice"),
        ((1, "sample_id"), "a\x1b[2J", "holds a control character"),
        ((0, "qa", 2, "answer"), None, "[0].qa[2].answer: is missing"),
        ((0, "qa", 2, "category"), 6, "[0].qa[2].category: '6' is not a category"),
        ((0, "conversation", "session_2_date_time"), "soon", "session_2_date_time: 'soon' is not a time"),
        ((0, "conversation", "session_1", 1, "dia_id"), "D1:1", "session_1[1].dia_id: 'D1:1' is used twice"),
        ((0, "conversation"), {}, "has no session_N"),
    ],
)
def test_a_mistake_is_located(loaded, place, value, message):
    with pytest.raises(InputError) as caught:
        loaded(changed(place, value))
    assert message in caught.value.cause


@pytest.mark.parametrize("raw", [b"", b"[]", b"[{", b"PK\3\4", b"\x1f\x8b\x08", b"\0\xff\1", b"[" * 100_000])
def test_a_damaged_file_is_bad_input(loaded, raw):
    with pytest.raises(InputError, match=r"data\.json"):
        loaded(raw)


@given(
    st.sampled_from(
        [(0,), (0, "sample_id"), (0, "qa"), (0, "conversation", "session_1")]
        + [(0, "qa", 0, key) for key in ("question", "answer", "evidence", "category")]
        + [(0, "conversation", "session_1", 0, key) for key in ("speaker", "dia_id", "text")]
    ),
    st.recursive(
        st.none() | st.booleans() | st.floats() | st.text(st.characters()),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=4,
    ),
)
def test_any_value_anywhere_is_read_or_explained(loaded, place, value):
    try:
        outcome = loaded(changed(place, value)).info.label
    except InputError as error:
        outcome = error.cause
    assert outcome.startswith(("custom data", "bundled sample")) or "data.json: [0]" in outcome


def test_the_release(test_data):
    path = test_data / "locomo/locomo10.json"
    dataset = load(path)
    items = {item.id: item for case in dataset.cases for item in case.items}
    assert (file_digest(path), path.stat().st_size) == (RELEASE.sha256, RELEASE.size)
    assert dataset.info.canonical
    counts = Counter(item.gold.category for item in items.values())
    assert [counts[name] for name in CATEGORY_NAMES.values()] == [282, 321, 96, 841, 446]
    assert sum(len(case.history.turns) for case in dataset.cases) == 5882
    assert sum(not item.gold.evidence for item in items.values()) == 4
    assert "D11:26" in items["conv-43:18"].gold.evidence
    assert load(test_data / "locomo/locomo10_2024-08-02.zip") == dataset


def test_copies_of_the_release_are_told_apart(test_data, loaded):
    path = test_data / "locomo/locomo10.json"
    data = json.loads(path.read_bytes())
    assert loaded(data[::-1]) == load(path)
    assert loaded(data[:2]).info.label == "part of LoCoMo (2 of 10 conversations)"
    data[3]["qa"][0]["answer"] = "something else"
    info = loaded(data).info
    assert (info.label, info.canonical) == ("edited copy of LoCoMo", False)
    assert info.sha256 != RELEASE.sha256

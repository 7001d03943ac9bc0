import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from unittest.mock import patch

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.benchmarks import records as module
from memrepro.benchmarks.catalog import Source
from memrepro.benchmarks.records import Location, Time, read_records
from memrepro.core.dataset import History
from memrepro.core.errors import InputError

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.lists(st.dictionaries(st.text(max_size=4), VALUES, max_size=3), min_size=1, max_size=4)


def streaming(piece=7):
    return patch.multiple(module, HELD_BYTES=0, PIECE_BYTES=piece)


def read(path):
    return [value for value, _ in read_records(path, "doc")]


@given(OBJECTS, st.integers(3, 40), st.booleans(), st.booleans(), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_pieces_of_any_size_give_the_same_records(tmp_path_factory, objects, piece, lines, escaped, encoding):
    parts = [json.dumps(each, ensure_ascii=escaped) for each in objects]
    path = tmp_path_factory.getbasetemp() / "streamed.json"
    path.write_bytes(("\r\n\r\n".join(parts) if lines else f" [ {' , '.join(parts)}\n]\n").encode(encoding))
    with streaming(piece):
        assert read(path) == objects


@given(OBJECTS, st.data())
def test_a_list_that_was_cut_short_is_never_read_as_whole(tmp_path_factory, objects, data):
    raw = json.dumps(objects).encode()
    path = tmp_path_factory.getbasetemp() / "cut.json"
    path.write_bytes(raw[: data.draw(st.integers(0, len(raw) - 1))])
    with streaming(), pytest.raises(InputError):
        read(path)


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b'[{"a": 1},\n{"a": 2}\n{"a": 3}]', "line 3: not valid JSON: Unexpected symbol '{'"),
        (b'{"a": 1}\n{"a": oops, "b": "a long enough tail"}\n', "line 2: not valid JSON: Unexpected symbol"),
        (b'[{"a": 1}]\n[{"a": 2}]', "line 2: not valid JSON: Additional data"),
        (b'[{"a": "caf\xe9"}]', "line 1: .*can't decode byte 0xe9.*\n.*save it as UTF-8"),
        (b'{"a": ' + b"[" * 200 + b"]" * 200 + b"}", "nests too deeply"),
        (b"PAR1 and then nothing", "unreadable Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_located(tmp_path, raw, message):
    (tmp_path / "bad").write_bytes(raw)
    with streaming(), pytest.raises(InputError, match=message):
        read(tmp_path / "bad")


@pytest.mark.parametrize(
    "pack", [lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())]
)
def test_a_small_file_may_be_in_any_encoding(tmp_path, pack):
    (tmp_path / "file").write_bytes(pack('[{"a": "é"}]'))
    assert read(tmp_path / "file") == [{"a": "é"}]


def test_streaming_keeps_half_a_surrogate_pair_and_skips_the_marks_of_joined_files(tmp_path):
    (tmp_path / "file").write_text('\ufeff{"a": "\\ud83d!"}\n\ufeff{"a": "\\udc00"}\n', "utf-8")
    with streaming():
        assert read(tmp_path / "file") == [{"a": "\ud83d!"}, {"a": "\udc00"}]


@pytest.mark.parametrize("name", ["locomo", "longmemeval", "ama_bench", "beam"])
def test_a_large_files_histories_are_not_held_and_outlast_the_file(tmp_path, name):
    source = Source.of(name, {})
    (path := tmp_path / "large.json").write_bytes(source.benchmark.sample.read_bytes())
    held = source.load(path)
    with streaming(100):
        spooled = source.load(path)
    path.unlink()
    assert not any(isinstance(case.source, History) for case in spooled.cases)
    with ThreadPoolExecutor(4) as pool:
        read_back = list(pool.map(lambda case: (case.id, case.history, case.items), spooled.cases[::-1] * 9))
    assert read_back == [(case.id, case.history, case.items) for case in held.cases[::-1] * 9]
    assert spooled.info == held.info


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_stream_may_be_left_half_read(tmp_path):
    (tmp_path / "file").write_text('[{"a": 1},\n{"a": 2}]')
    with streaming():
        stream = read_records(tmp_path / "file", "doc")
        assert next(stream)[0] == {"a": 1}
    stream.close()


def test_a_cache_that_cannot_hold_the_histories_is_named(tmp_path, monkeypatch):
    (tmp_path / "taken").touch()
    monkeypatch.setenv("MEMREPRO_CACHE", str(tmp_path / "taken"))
    source = Source.of("longmemeval", {})
    assert source.load(source.benchmark.sample).cases
    with (
        streaming(100),
        pytest.raises(InputError, match=r"taken: cannot hold the histories.*\n.*MEMREPRO_CACHE"),
    ):
        source.load(source.benchmark.sample)


def time_of(written):
    return Location("file", "doc").validate(Time, written).time


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("2023/03/04 (Sat) 14:05", 4),
        ("14:05 2023-03-04", 4),
        ("20230304T1405", 4),
        ("Thurs, 2 March 2023 14:05 CET", 2),
        ("3/13/2023 2:05 PM", 13),
        ("13.03.2023 14:05", 13),
        ("03/03/2023 14:05", 3),
    ],
)
def test_a_date_with_one_reading_is_read(written, day):
    assert time_of(written) == datetime(2023, 3, day, 14, 5)


@pytest.mark.parametrize("written", ["03/04/2023", "3.4.2023 14:05", "14:05 03-04-2023", "03/04/2023 14h05"])
def test_a_date_with_two_readings_is_refused_with_both(written):
    with pytest.raises(InputError, match="it may be 4 March or 3 April\nWrite it as 2024-03-09"):
        time_of(written)


@pytest.mark.parametrize(
    "written", ["March 2023", "4 March", "Monday March 2023", "Monday", "2023", "4 March 99"]
)
def test_no_part_of_a_date_is_taken_from_today(written):
    with pytest.raises(InputError, match="is not a time"):
        time_of(written)


@given(st.dates().filter(lambda day: day.year > 999), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"]))
def test_a_spreadsheets_date_is_read_rightly_or_refused(day, layout):
    if day.day > 12 or day.day == day.month:
        assert time_of(day.strftime(layout)).date() == day
    else:
        with pytest.raises(InputError, match="it may be"):
            time_of(day.strftime(layout))


def test_parquet_rows_are_read_across_row_groups(tmp_path):
    rows = [{"a": number, "b": ["x"] * number} for number in range(5)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "file", row_group_size=2)
    assert read(tmp_path / "file") == rows

import gzip
import json
from unittest.mock import patch

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.benchmarks import records as module
from memrepro.benchmarks.records import records
from memrepro.core.errors import InputError

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.lists(st.dictionaries(st.text(max_size=4), VALUES, max_size=3), min_size=1, max_size=4)


def streaming(piece=7):
    return patch.multiple(module, HELD_BYTES=0, PIECE_BYTES=piece)


def read(path):
    stored = list(records(path, "doc"))
    assert [each.again().value for each in stored] == [each.record.value for each in stored]
    return [each.record.value for each in stored]


@given(OBJECTS, st.integers(1, 40), st.booleans(), st.booleans(), st.sampled_from(["utf-8", "utf-8-sig"]))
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
        (b'[{"a": 1},\n{"a": 2}\n{"a": 3}]', "line 3.*Expecting ','"),
        (b'{"a": 1}\n{"a": oops, "b": "a long enough tail"}\n', "line 2.*Expecting value"),
        (b'[{"a": 1}]\n[{"a": 2}]', "line 2.*Extra data"),
        (b"[1]", "Expecting an object"),
        (b'[{"a": "caf\xe9"}]', r"\[0\]: not UTF-8"),
        (b'{"a": ' + b"[" * 200_000, "nests too deeply"),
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


def test_a_file_that_changes_under_a_run_is_noticed(tmp_path):
    (path := tmp_path / "file").write_text('[{"a": "old"}]')
    with streaming():
        [stored] = records(path, "doc")
    path.write_text('[{"a": "new"}]')
    with pytest.raises(InputError, match="changed during the run"):
        stored.again()


def test_parquet_rows_are_read_again_across_row_groups(tmp_path):
    rows = [{"a": number, "b": ["x"] * number} for number in range(5)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "file", row_group_size=2)
    assert read(tmp_path / "file") == rows

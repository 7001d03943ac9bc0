import gzip
import io
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from memrepro.benchmarks import records
from memrepro.core import limits
from memrepro.core.errors import InputError
from memrepro.results.audit import audit
from support.command import memrepro
from support.inputs import READERS

ROOT = Path(__file__).parents[2]
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes and sparse files")


@pytest.fixture
def lower(monkeypatch):
    return lambda name, most: monkeypatch.setattr(limits, name, getattr(limits, name)._replace(most=most))


def zipped(*contents):
    with zipfile.ZipFile(raw := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.json", content)
    return raw.getvalue()


def tarred(*names):
    with tarfile.open(fileobj=(raw := io.BytesIO()), mode="w") as archive:
        for name in names:
            (member := tarfile.TarInfo(name)).size = 2000
            archive.addfile(member, io.BytesIO(b" " * 2000))
    return raw.getvalue()


def parquet(*texts):
    pyarrow.parquet.write_table(pyarrow.table({"context": [list(texts)] * 3}), raw := io.BytesIO())
    return raw.getvalue()


def test_the_page_states_every_limit():
    page = (ROOT / "docs" / "reference" / "inputs.md").read_text("utf-8")
    stated = {name: limit for name, limit in vars(limits).items() if isinstance(limit, limits.Limit)}
    assert [name for name, limit in stated.items() if f"| {limit} | `{name}` |" not in page] == []


@needs_posix
@pytest.mark.parametrize("name", READERS)
def test_a_pipe_a_folder_and_an_enormous_file_are_refused_unread(tmp_path, name):
    reader, path = READERS[name], tmp_path / READERS[name].name
    os.mkfifo(path)
    with pytest.raises(InputError, match="a pipe or a device, not a file"):
        reader.parse(path)
    path.unlink()
    with path.open("wb") as file:
        file.truncate(limits.STREAMED.most + 1)
    with pytest.raises(InputError, match=r"holds more than \d+ [KMG]iB"):
        reader.parse(path)
    path.unlink()
    path.mkdir()
    with pytest.raises(InputError, match=r"a folder, not a file|holds no"):
        reader.parse(path)


@needs_posix
def test_the_command_exits_2_on_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "pipe: a pipe or a device" in memrepro("audit", "pipe", cwd=tmp_path, expect=2).stderr


@pytest.mark.parametrize("depth", [limits.NESTING.most + 1, 50_000])
@pytest.mark.parametrize("name", sorted(READERS.keys() - {"dotenv"}))
def test_deep_nesting_is_refused(tmp_path, name, depth):
    deep = "[" * depth + "]" * depth
    with pytest.raises(InputError, match="nests too deeply"):
        READERS[name].read(
            tmp_path, f"a = {deep}" if READERS[name].name.endswith(".toml") else f'{{"a": {deep}}}'
        )


def test_nesting_up_to_the_limit_is_read(tmp_path):
    errata, deep = READERS["errata"], "[" * (limits.NESTING.most - 2) + "]" * (limits.NESTING.most - 2)
    assert errata.read(tmp_path, errata.text.replace("{", f'{{"a": {deep},')).questions == {"conv-26:2"}


def test_a_long_chain_of_manifests_is_refused(tmp_path, lower):
    lower("NESTING", 3)
    for number in range(5):
        (tmp_path / f"{number}.toml").write_text(f'extends = "{number + 1}.toml"')
    with pytest.raises(InputError, match="extended through more than 3 levels"):
        READERS["profile"].parse(tmp_path / "0.toml")


@pytest.mark.parametrize(
    ("name", "content", "limit", "most", "message"),
    [
        ("results", gzip.compress(b" " * 2000), "UNPACKED", 1000, "unpacks to more than 1,000 bytes"),
        ("locomo", zipped(" " * 600, " " * 600), "UNPACKED", 1000, "unpacks to more than 1,000 bytes"),
        ("locomo", zipped("[]", "[]"), "FILES", 1, "holds more than 1 files"),
        ("qasper", tarred("qasper-dev-v0.3.json"), "UNPACKED", 1000, "unpacks to more than 1,000 bytes"),
        ("qasper", tarred("a", "b"), "FILES", 1, "holds more than 1 files"),
        ("memoryagentbench", parquet("a"), "PARQUET_ROWS", 2, "holds more than 2 rows"),
        ("memoryagentbench", parquet("a" * 2000), "WHOLE", 1000, "row group 0: unpacks to more than"),
        ("memoryagentbench", parquet("a" * 20_000), "STREAMED", 10_000, "unpacks to more than"),
        ("memoryagentbench", parquet(*["a" * 100] * 100), "RECORD", 1000, r"\[0\]: unpacks to more than"),
        ("financebench", None, "PDF_PAGES", 1, r"\.pdf: holds more than 1 pages"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_packed_file_holds_is_limited(tmp_path, lower, name, content, limit, most, message):
    lower(limit, most)
    with pytest.raises(InputError, match=message):
        READERS[name].read(tmp_path, content)


def test_one_endless_record_is_refused_before_its_end(tmp_path, lower, monkeypatch):
    lower("RECORD", 1000)
    monkeypatch.setattr(records, "HELD_BYTES", 0)
    with pytest.raises(InputError, match="line 2: a record goes on for more than 1,000 bytes"):
        READERS["longmemeval"].read(tmp_path, '[\n{"a": "' + "a" * 5000 + '"}]')


@pytest.mark.parametrize(
    ("limit", "most", "message"),
    [
        ("FILES", 2, "holds more than 2 files"),
        ("WHOLE", 100, "holds more"),
        ("UNPACKED", 5000, "unpacks to more"),
    ],
)
def test_a_folder_is_limited_as_a_whole(tmp_path, lower, limit, most, message):
    lower(limit, most)
    for number in range(3):
        (tmp_path / f"{number}.json.gz").write_bytes(gzip.compress(b"[]" + b" " * 2000))
    with pytest.raises(InputError, match=f"{tmp_path.name}: {message}"):
        audit(tmp_path)


@needs_posix
@pytest.mark.parametrize("name", ["manifest.json", "rows.jsonl", "tape.jsonl", "SHA256SUMS"])
def test_an_exports_file_may_be_neither_enormous_nor_a_pipe(tmp_path, name):
    folder = shutil.copytree(ROOT / "tests/results/stored-v1", tmp_path / "export")
    os.truncate(folder / name, limits.STREAMED.most + 1)
    with pytest.raises(InputError, match=f"{name}: holds more than"):
        audit(folder)
    (folder / name).unlink()
    os.mkfifo(folder / name)
    assert any(f"{name!r} is not part of the export" in finding.message for finding in audit(folder).findings)


def test_an_exports_line_is_limited(lower):
    lower("RECORD", 10)
    with pytest.raises(InputError, match=r"rows\.jsonl: line 1: holds more than 10 bytes"):
        audit(ROOT / "tests/results/stored-v1")


def cap_memory():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2_500_000_000, 2_500_000_000))


@needs_posix
@pytest.mark.parametrize(
    ("command", "name", "content", "message"),
    [
        ("audit", "a.json.gz", lambda: gzip.compress(b" " * (1 << 20)) * 1200, "unpacks to more than"),
        ("audit", "a.json.gz", lambda: gzip.compress(b"[" + b"{}," * 20_000_000, 1), "values"),
        ("run", "a.toml", lambda: b"a." * 100_000 + b"b = 1", "nests too deeply"),
    ],
    ids=["spaces", "tiny values", "dotted keys"],
)
def test_a_small_file_that_would_fill_the_memory_is_refused(tmp_path, command, name, content, message):
    (tmp_path / name).write_bytes(content())
    done = subprocess.run(
        [sys.executable, "-m", "memrepro", command, name],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=cap_memory,
    )
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False)

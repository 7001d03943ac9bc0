import gzip
import json
import lzma
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from memrepro.benchmarks.records import Location, Time
from memrepro.core.errors import InputError
from memrepro.core.tables import csv_rows
from memrepro.results.load import load_result
from support.command import memrepro
from support.inputs import READERS, rows_of, table

TABLES = [name for name, reader in READERS.items() if reader.name.endswith(".csv")]


@pytest.mark.parametrize("name", READERS)
def test_any_unicode_and_any_line_ends_read_the_same(tmp_path, name):
    reader = READERS[name]
    clean, windows = reader.read(tmp_path), reader.text.replace("\n", "\r\n") + "\r\n\r\n"
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32"):
        assert reader.read(tmp_path, windows.encode(encoding)) == clean, encoding
    assert reader.read(tmp_path, "\ufeff\ufeff" + reader.text) == clean
    with pytest.raises(InputError, match=r"not UTF-8 text\n.*Unpack an archive"):
        reader.read(tmp_path, lzma.compress(reader.text.encode(), preset=0))


@pytest.mark.parametrize("name", TABLES)
def test_a_table_reads_the_same_however_it_is_laid_out(tmp_path, name):
    reader = READERS[name]
    clean, (header, *rows) = reader.read(tmp_path), rows_of(reader.text)
    forms = {
        "semicolons under empty rows": "\n" * 30 + table([header, *rows], ";"),
        "a title and capitals": table([["My data"], [], [cell.upper() for cell in header], *rows], "\t"),
        "joined with a mark": table([header, *rows[:2]]) + "\ufeff" + table([header, *rows[2:]]),
        "joined in another order": table([header, *rows[:2], *(row[::-1] for row in [header, *rows[2:]])]),
        "ruled": table([header, ["---"] * len(header), *rows], "|"),
        "gzip": gzip.compress(reader.text.encode()),
    }
    assert [form for form, content in forms.items() if reader.read(tmp_path, content) != clean] == []


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("locomo", '"blip_caption"', '"blipCaption"'),
        ("locomo", '"session_2', '"Session_2'),
        ("locomo", '"evidence"', '"Evidence"'),
        ("locomo", '"speaker": "Imara"', '"speaker": "IMARA"'),
        ("locomo_events", '"events_session_2"', '"Events_Session_2"'),
        ("longmemeval", '"has_answer"', '"Has Answer"'),
        ("longmemeval", '"role": "user"', '"role": "User."'),
        ("beam", '"role": "user"', '"role": "\uff55ser"'),
        ("vaka", "\n71,1,", "\n71,1E+00,"),
        ("beam", '"time_anchor"', '"timeAnchor"'),
        ("beam", '"main_question"', '"Main Question"'),
        ("ama_bench", '"action"', '"Action"'),
        ("ama_bench", "\n{", "\n\ufeff{"),
        ("qasper", '"figures_and_tables"', '"FIGURES_AND_TABLES"'),
        ("financebench", '"evidence_text"', '"Evidence_Text"'),
        ("financebench", "metrics-generated", "Metrics Generated"),
        ("own_data", "o1,fact", "o1,FACT"),
        ("own_data", "2024-06-02 18:30", "2 Jun 2024 6:30 PM"),
        ("vaka", "\n71,1,", "\n71.0,1.0,"),
        ("errata", "WRONG_CITATION", "wrong citation"),
        ("numbered results", ",7,", ",7.0,"),
        ("numbered results", "False,Fact", "FALSCH,fact"),
        ("result table", "sample_id,", "Saved,by,Jo,on,Monday,evening\nsample_id,"),
        ("dotenv", "MEMREPRO_MAX_USD", "memrepro_max_usd"),
        ("dotenv", "MEMREPRO_MAX_USD", "\ufeffexport MEMREPRO_MAX_USD"),
    ],
)
def test_another_spelling_reads_the_same(tmp_path, name, old, new):
    reader = READERS[name]
    assert old in reader.text
    assert reader.read(tmp_path, reader.text.replace(old, new)) == reader.read(tmp_path)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("dotenv", "USD=", "USD:", "line 2: not NAME=value"),
        ("dotenv", "OPENAI", "$env:OPENAI", "line 4: not NAME=value"),
        ("dotenv", "OPENAI_API_KEY", "'A=B'", "line 4: not NAME=value"),
        ("dotenv", "abc", "“abc”", "line 4: the value is in curly quotes"),
        ("protocol", '"locomo"', '"a\\u0000.toml"', "is not a file's name"),
        ("protocol", '"locomo"', '"~no-such-user/a.toml"', "a.toml: No such file"),
        ("syllabusqa", "Map Making 210", "x" * 300, "syllabus_name: must be a file's name"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_located(tmp_path, name, old, new, message):
    with pytest.raises(InputError, match=message):
        READERS[name].read(tmp_path, READERS[name].text.replace(old, new))


@pytest.mark.parametrize("name", ["vaka", "syllabusqa"])
def test_a_mark_for_empty_cells_is_not_taken_for_a_value(tmp_path, name):
    marked = table([[cell or "NA" for cell in row] for row in rows_of(READERS[name].text)])
    with pytest.raises(InputError, match=r"line 2\.\w+: 'NA' may be a value or an empty cell"):
        READERS[name].read(tmp_path, marked)


def test_na_is_a_value_where_other_cells_are_empty(tmp_path):
    vaka = READERS["vaka"]
    first, _ = vaka.read(tmp_path, vaka.text.replace(",Millbrook Farm,,", ",NA,NA,"))
    assert first.items[0].gold.answer == "NA"


def test_nan_is_an_empty_cell(tmp_path):
    vaka = READERS["vaka"]
    header, *rows = rows_of(vaka.text)
    frame = [{name: cell or float("nan") for name, cell in zip(header, row, strict=True)} for row in rows]
    assert vaka.read(tmp_path, json.dumps(frame)) == vaka.read(tmp_path)


def test_locomo_may_be_json_lines_and_cite_in_lower_case(tmp_path):
    locomo = READERS["locomo"]
    lines = "\n".join(map(json.dumps, json.loads(locomo.text)))
    assert locomo.read(tmp_path, lines) == locomo.read(tmp_path)
    assert locomo.read(tmp_path, lines.replace('["D1:3"', '["d1:3"'))[0].items[0].gold.evidence == ("D1:3",)


def test_a_record_of_ours_is_not_taken_for_another_projects_in_utf16(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "rejudged.json"
    (path := tmp_path / "copy.json").write_text(stored.read_text("utf-8"), "utf-16")
    assert load_result(path) == load_result(stored)


def test_a_folder_is_read_while_a_spreadsheet_has_its_file_open(tmp_path):
    clean = READERS["own_data"].read(tmp_path)
    (tmp_path / "~$mine.csv").write_bytes(b"\x02Jo\0\0")
    assert READERS["own_data"].parse(tmp_path) == clean


def test_a_code_page_is_never_assumed_silently(tmp_path):
    (tmp_path / "mac.csv").write_bytes(READERS["numbered results"].text.encode("mac_roman"))
    [warning] = memrepro("audit", "mac.csv", cwd=tmp_path).stderr.splitlines()
    assert "'mac.csv' is not UTF-8. Read as Windows-1252, line 2 has" in warning
    assert "CafŽ" in warning


@pytest.mark.parametrize(
    ("name", "raw"),
    [("own_data", b"text\nZ\x81rich"), ("own_data", b"caf\xc3\xa9\ncaf\xe9"), ("profile", b"\n# caf\xe9")],
)
def test_bytes_that_fit_no_expected_encoding_are_refused(tmp_path, name, raw):
    with pytest.raises(InputError, match="line 2: not UTF-8 text\nSave it as UTF-8"):
        READERS[name].read(tmp_path, raw)


def test_the_released_syllabi_read_as_their_utf8_copies_do(test_data, tmp_path, caplog):
    shutil.copytree(test_data / "syllabusqa", copy := tmp_path / "copy", copy_function=shutil.copyfile)
    for file in copy.glob("syllabi/*.txt"):
        file.write_text(file.read_text("mac_roman"), "utf-8")
    parse = READERS["syllabusqa"].parse
    released, converted = (
        [(c.history.turns, c.items) for c in parse(p)] for p in (test_data / "syllabusqa", copy)
    )
    assert released == converted
    assert not caplog.records


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-09T14:05:00Z",
        "2024/03/09 (Sat) 14:05",
        "2024.3.9 14:05",
        "2:05 pm on 9 March, 2024",
        "Saturday, March 9th, 2024 at 2:05:00 PM",
        "09-MAR-2024 14:05",
    ],
)
def test_a_time_may_be_spelt_in_any_way_that_has_one_meaning(written):
    assert Location("file", "doc").validate(Time, written).time == datetime(2024, 3, 9, 14, 5)


@pytest.mark.parametrize(
    "written",
    ["03/09/2024", "9.3.2024", "24-03-09", "9-Mar-24", 45360.5, 1701011200000, "2024-02-30", "14:05"],
)
def test_any_other_time_is_refused(written):
    with pytest.raises(InputError, match="is not a time, year first or with its month named"):
        Location("file", "doc").validate(Time, written)


@pytest.mark.parametrize(("ending", "warned"), [("4,5", True), ("4,5\n", False), ("4,5,6", False)])
def test_a_csv_that_stops_inside_a_row_is_warned_of(caplog, ending, warned):
    assert len(csv_rows(f"a,b,c\n1,2,3\n{ending}", Path("cut.csv"))) == 2
    assert ("stops on line 3, after 2 of 3 cells" in caplog.text) == warned

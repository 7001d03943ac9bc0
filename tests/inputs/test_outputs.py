"""Every command writes only to a new path, or over our own output of the same kind."""

import csv
import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from memrepro.benchmarks.loaders.locomo import SAMPLE
from memrepro.cli import terminal
from memrepro.core.results import Note
from memrepro.pipeline.ledger import open_ledger
from memrepro.results.export import export
from support import foreign
from support.command import run_arguments
from support.judges import command, served_by
from support.results import make_result, with_arm, with_row, write_dataset
from support.stored import restore

TESTS = Path(__file__).parents[1]
EXPORT = TESTS / "results" / "stored-v1"
LEDGERS = {
    "run": TESTS / "pipeline" / "stored-v1" / "ledger.sql",
    "judge": TESTS / "stored" / "judge.sql",
    "generator": TESTS / "stored" / "generation.sql",
}
OWNERS = {
    "run": "run",
    "shard": "run",
    "estimate": "run",
    "clean": "run",
    "rejudge": "judge",
    "calibrate": "judge",
    "generate": "generator",
}
CONTROLS = "\0\x07\x1b[2J\r\x7f\x9b\u202e\u2066"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MEMREPRO_OFFLINE", "1")
    foreign.write(Path("a.json"), foreign.records())
    for name in "ab":
        Path(f"agent_{name}.json").write_text(json.dumps({"name": name, "persona_summary": "A cook."}))
    shutil.copytree(EXPORT, "export")
    restore(LEDGERS["run"], Path("done"))
    restore(TESTS / "stored" / "shard" / "ledger.sql", Path("part"))


def arguments(name, models, folder):
    run = run_arguments("locomo_baselines", models, "--arm=none", "--count=1", out=folder)
    judge = [*served_by(models, "judge"), "--out", folder]
    writer = ["--personas=.", "--base-url", models.url, "--model=writer"]
    return {
        "run": run,
        "shard": [*run, "--shard=1/2"],
        "estimate": ["estimate", *run[1:], "--pilot=1"],
        "rejudge": ["rejudge", "a.json", *judge],
        "calibrate": ["calibrate", "a.json", "--no-decoys", *judge],
        "generate": ["generate", "--to=new.json", *writer, "--out", folder],
        "merge": ["merge", "part", "--to", folder],
        "export": ["export", "done", "--to", folder],
        "clean": ["clean", folder],
        "repair": ["repair", folder],
    }[name]


def refused(*arguments):
    def everything():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before = everything()
    said = command(*arguments, expect=2).said
    assert everything() == before
    return said


def database(folder, script, *, killed=False):
    """A killed writer leaves its last commits in the write-ahead log."""
    source = Path("live" if killed else folder)
    source.mkdir(parents=True)
    with closing(sqlite3.connect(source / "ledger.sqlite")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL;" * killed + script)
        if killed:
            shutil.copytree(source, folder)


@pytest.mark.parametrize("name", [*OWNERS, "merge", "export", "repair"])
@pytest.mark.parametrize(("version", "killed"), [(0, False), (1, False), (0, True), (7, True)])
def test_a_strangers_database_is_left_as_it_was(models, name, version, killed):
    database("theirs", f"CREATE TABLE accounts (name); PRAGMA user_version = {version};", killed=killed)
    assert "theirs" in refused(*arguments(name, models, "theirs"))
    assert not models.requests


@pytest.mark.parametrize("name", [*sorted(OWNERS.keys() - {"clean"}), "merge", "export"])
@pytest.mark.parametrize("folder", ["export", "export/a/b", "link/new", "export/new/../../beside"])
def test_nothing_is_written_in_an_export(models, name, folder):
    Path("link").symlink_to("export")
    assert "would damage" in refused(*arguments(name, models, folder))


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize(
    ("name", "owner"), [(name, owner) for name in OWNERS for owner in LEDGERS if owner != OWNERS[name]]
)
def test_a_folder_of_another_kind_is_named(models, name, owner, killed):
    database("ours", LEDGERS[owner].read_text(), killed=killed)
    assert f"this is a {owner}'s folder" in refused(*arguments(name, models, "ours"))


@pytest.mark.parametrize("name", ["run", "estimate", "rejudge", "calibrate", "generate"])
def test_a_folder_of_other_files_is_not_taken_over(models, name):
    assert "holds files that memrepro did not write" in refused(*arguments(name, models, "."))


@pytest.mark.parametrize("more", [[], ["--shard=1/2"], ["--cluster={}"]])
def test_the_default_folder_is_checked_too(models, more):
    folder = "runs/locomo_baselines-reader-sample" + "-1-of-2" * ("--shard=1/2" in more)
    shutil.copytree(EXPORT, folder)
    given = [each for each in arguments("run", models, "?") if each not in ("--out", "?")]
    assert f"{folder}: writing here would damage" in refused(
        *given, *(each.format(models.url) for each in more)
    )


@pytest.mark.parametrize("state", ["litter", "locked", "no-table", "no-record", "pilot", "killed", "earlier"])
def test_a_runs_own_folder_is_used_in_any_state(models, state):
    folder = Path("ours")
    if state == "no-table":
        database(folder, "PRAGMA journal_mode = WAL;")
    elif state in ("killed", "earlier"):
        database(folder, LEDGERS["run"].read_text(), killed=state == "killed")
    elif state == "pilot":
        command(*arguments("estimate", models, folder))
    elif state == "no-record":
        with open_ledger(folder, write=True):
            pass
    else:
        folder.mkdir()
        (folder / {"litter": ".DS_Store", "locked": "ledger.lock"}[state]).touch()
    added = folder / ("run.log" if state == "litter" else "notes.txt")
    added.write_text("mine")
    fresh = ["--fresh"] * (state in ("killed", "earlier"))
    assert command(*arguments("run", models, folder), *fresh).body["status"] == "complete"
    assert added.read_text() == "mine"


def test_a_judges_folder_keeps_a_strangers_file_of_its_results_name(models):
    restore(LEDGERS["judge"], Path("ours"))
    Path("ours/rejudged.json").write_text("[]")
    assert "not a re-judged result" in refused(*arguments("rejudge", models, "ours"))


def test_a_repair_moves_no_copy_that_the_user_made():
    ledger = Path("done/ledger.sqlite")
    shutil.copy(ledger, "done/ledger.sqlite.bak")
    ledger.write_bytes(b'"verdikt"'.join(ledger.read_bytes().rsplit(b'"verdict"', 1)))
    assert "The damaged file is now" in command("repair", "done").said
    assert Path("done/ledger.sqlite.bak").exists()


@pytest.mark.parametrize("name", ["calibrate", "generate"])
@pytest.mark.parametrize(
    "to", ["notes.json", "export/a/c.json", "new", "new/ledger.sqlite", "a.json/c.json", "nowhere.json"]
)
def test_a_bad_file_is_refused_before_any_call(models, name, to):
    Path("notes.json").write_text('["model-labelled", "memrepro-calibration"]')
    Path("nowhere.json").symlink_to("gone.json")
    assert "Choose another --to" in refused(*arguments(name, models, "new"), "--to", to)
    assert not models.requests


def test_an_earlier_calibration_is_replaced(models):
    shutil.copy(TESTS / "stored" / "calibration.json", "c.json")
    body = command(*arguments("calibrate", models, "new"), "--to=c.json", "--json").body
    assert json.loads(Path("c.json").read_text()) == body


def test_fetch_leaves_a_runs_folder_and_an_export_alone(monkeypatch):
    fetch = ["fetch", "memory_spec", "--profile=openai", "--arm=none", "--runtime=process"]
    database("theirs", "CREATE TABLE accounts (name);", killed=True)
    monkeypatch.setenv("MEMREPRO_OUT", "theirs")
    command(*fetch)
    assert Path("theirs/ledger.sqlite-wal").exists()
    monkeypatch.setenv("MEMREPRO_CACHE", "export/cache")
    assert "would damage" in refused(*fetch)


@pytest.mark.parametrize("suffix", [".html", ".md", ".csv"])
def test_a_report_replaces_only_a_report(suffix):
    ours, theirs = Path(f"ours{suffix}"), Path(f"theirs{suffix}")
    command("report", "export", f"--to=~/{ours}")
    first = ours.read_bytes()
    Path(f"link{suffix}").symlink_to(ours)
    command("report", "a.json", "--to", f"link{suffix}")
    assert ours.read_bytes() != first
    theirs.write_bytes(b"# Mine\n\n" + first)
    assert "this is not a report" in refused("report", "export", "--to", theirs)
    assert "would damage" in refused("report", "export", "--to", f"export/new/r{suffix}")


@pytest.mark.parametrize("source", ["folder", "folder/r.csv", "hard.csv", "soft.csv", "links"])
def test_a_report_never_replaces_what_it_reads(source):
    command("report", "a.json", "--to=folder/r.csv", "--data", SAMPLE)
    os.link("folder/r.csv", "hard.csv")
    Path("soft.csv").symlink_to("folder/r.csv")
    Path("links").mkdir()
    Path("links/other.csv").symlink_to("../folder/r.csv")
    assert "is being read" in refused("report", source, "--to=folder/r.csv")
    assert "is being read" in refused("report", "a.json", "--data", source, "--to=folder/r.csv")


@pytest.mark.parametrize("to", ["done/r.csv", "results/r.html"])
def test_a_report_may_stand_in_a_folder_where_it_is_not_read(to):
    Path("results").mkdir()
    shutil.copy("a.json", "results")
    for _ in range(2):
        assert f"Wrote {to}" in command("report", Path(to).parent, "--to", to).said


def controls_in(text):
    return re.findall("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", text.replace("\r\n", "\n"))


@pytest.mark.parametrize("suffix", [".html", ".md", ".csv"])
@pytest.mark.parametrize("source", ["ours", f"r{CONTROLS[1:]}.json"])
def test_control_characters_reach_no_report(suffix, source):
    if source == "ours":
        result = with_row(make_result(write_dataset(Path("data.json"))), answer=f"a{CONTROLS}\r\n\tb")
        export(with_arm(result, notes=[Note(code="x", message=f"n{CONTROLS}")]), Path(source), answers=True)
    else:
        marked = {"category": f"c{CONTROLS}", "prediction": f"a{CONTROLS}\r\n\tb"}
        foreign.write(Path(source), [row | marked for row in foreign.records()])
    done = command("report", source, "--to", f"r{suffix}")
    text = Path(f"r{suffix}").read_bytes().decode("utf-8-sig")
    assert not controls_in(text + done.said)
    assert "x1b[2J" in text
    shown = r"a\x00\x07\x1b[2J\r\x7f\x9b\u202e\u2066" + "\n\tb"
    if suffix == ".csv":
        assert next(csv.DictReader(text.splitlines(keepends=True)))["answer"] == shown
    elif suffix == ".html":
        data = json.loads(re.search('type="application/json">(.*)</script>', text)[1])
        assert data["rows"][0][data["columns"].index("answer")] == shown


def test_control_characters_reach_no_terminal(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))  # so that no Docker is asked
    terminal.err.print(CONTROLS)
    assert capsys.readouterr().err == r"\x00\x07\x1b[2J\r\x7f\x9b\u202e\u2066" + "\n"
    said = command("doctor", "locomo_baselines", "--data", "a\x1b[2J.json", expect=1).said
    assert r"a\x1b[2J.json" in said

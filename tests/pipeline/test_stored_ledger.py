"""A ledger written by the first release. Never regenerate it: every later release must open it."""

import tempfile
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memrepro.core.errors import InputError
from memrepro.pipeline.repair import repair
from memrepro.pipeline.result import load_run, load_tape
from support.command import arms_of, entries, memrepro, run_arguments
from support.stored import restore

STORED = Path(__file__).with_name("stored-v1") / "ledger.sql"


def resume(models, *more):
    return run_arguments("locomo_baselines", models, "--arm=bm25", "--count=2", *more)


def test_it_opens_whole_and_exports(tmp_path):
    restore(STORED, tmp_path / "run")
    assert [row.status for row in load_run(tmp_path / "run").rows] == ["graded"] * 4
    assert len(load_tape(tmp_path / "run")) == 1 + 4 + 4
    memrepro("export", "run", "--to=export", "--tape", cwd=tmp_path)
    assert arms_of(memrepro("audit", "export", "--json", cwd=tmp_path))["bm25"]["graded"] == 4
    assert arms_of(memrepro("replay", "export", "--json", cwd=tmp_path))["bm25"]["graded"] == 4


def test_resuming_it_stops_before_any_spending_and_starting_over_keeps_its_answers(tmp_path, models):
    before = restore(STORED, tmp_path / "run").read_bytes()
    assert "--fresh" in memrepro(*resume(models), cwd=tmp_path, expect=2).stderr
    assert (models.requests, (tmp_path / "run" / "ledger.sqlite").read_bytes()) == ([], before)

    assert arms_of(memrepro(*resume(models, "--fresh"), cwd=tmp_path))["bm25"]["graded"] == 4
    assert len(entries(tmp_path / "run", "answered")) == 4 + 4
    assert load_run(tmp_path / "run", start=1).provenance.memrepro == "0.1.0"


@settings(max_examples=150)
@given(st.integers().map(Random), st.sampled_from([1, 1, 8, 512]), st.booleans())
def test_damaged_anywhere_it_opens_or_is_refused_by_name(random, length, cut):
    with tempfile.TemporaryDirectory() as folder:
        ledger = restore(STORED, run := Path(folder, "run"))
        whole = ledger.read_bytes()
        start = random.choice([place for place, byte in enumerate(whole) if byte])
        ledger.write_bytes(
            whole[:start] + random.randbytes(length) + (b"" if cut else whole[start + length :])
        )
        try:
            outcome = len(load_run(run).rows), len(load_tape(run)) <= 9
        except InputError as error:
            outcome = str(run) in error.cause
        assert outcome in ((4, True), True)


def test_a_sound_one_is_not_repaired(tmp_path):
    before = restore(STORED, tmp_path / "run").read_bytes()
    assert repair(tmp_path / "run").original is None
    assert (tmp_path / "run" / "ledger.sqlite").read_bytes() == before


@pytest.mark.parametrize("damage", ["a-record", "a-page", "cut-short"])
def test_a_repair_keeps_the_rest_and_the_run_then_finishes(tmp_path, models, damage):
    memrepro(*resume(models), cwd=tmp_path)
    ledger, models.requests = (run := tmp_path / "run") / "ledger.sqlite", []
    whole, records = ledger.read_bytes(), repair(run).kept
    page = whole.rindex(b'"verdict"') // 4096 * 4096
    ledger.write_bytes(
        {
            "a-record": b'"verdikt"'.join(whole.rsplit(b'"verdict"', 1)),
            "a-page": whole[:page] + bytes(4096) + whole[page + 4096 :],
            "cut-short": whole[: -2 * 4096],
        }[damage]
    )
    assert records / 2 < repair(run).kept < records
    done = memrepro(*resume(models), cwd=tmp_path)
    assert arms_of(done)["bm25"]["graded"] == 4
    assert len(models.requests) <= {"a-record": 1}.get(damage, 8)

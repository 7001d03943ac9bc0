"""Files of format version 2. Never edit them to suit a change."""

import json
from pathlib import Path

import pytest

from memrepro.pipeline.entries import Answered
from memrepro.pipeline.ledger import open_ledger
from memrepro.pipeline.result import last_start, load_run, load_tape
from memrepro.results.audit import audit
from memrepro.results.judged import CALIBRATION_FORMAT, CALIBRATION_VERSION, Calibration, read_stored
from memrepro.results.verify import read_export
from support.command import memrepro
from support.stored import restore

HERE = Path(__file__).with_name("version2")


def test_a_ledger_opens_to_the_result_that_was_exported_from_it(tmp_path):
    restore(HERE / "ledger.sql", run := tmp_path / "run")
    export = read_export(HERE / "export")
    assert (load_run(run), load_tape(run)) == (export.result, export.tape)
    assert [start.answers for start in export.result.provenance.starts] == [2, 2]
    with open_ledger(run) as ledger:
        answered = ledger.find(
            Answered, last_start(run).hashes["bm25"].answer, export.result.rows[0].question
        )
    assert answered.reply == export.result.rows[0].answer
    assert {(len(hit.sources), hit.tokens > 0) for hit in answered.hits} == {(1, True)}


@pytest.mark.parametrize("name", ["export", "rejudged.json"])
def test_a_result_audits_clean(name):
    outcome = audit(HERE / name)
    assert (outcome.findings, [row.status for row in outcome.result.rows]) == ([], ["graded"] * 4)


def test_the_tape_replays(tmp_path):
    assert json.loads(memrepro("replay", HERE / "export", "--json", cwd=tmp_path).stdout)["differences"] == []


def test_a_judges_ledger_opens(tmp_path):
    restore(HERE / "judge.sql", tmp_path)
    with open_ledger(tmp_path) as ledger:
        assert [call.status for call in ledger.calls(replies=True)] == ["ok"] * 4


def test_a_calibration_opens_whole():
    stored = read_stored(HERE / "calibration.json", CALIBRATION_FORMAT, CALIBRATION_VERSION, "calibrate")
    assert Calibration.model_validate(stored).model_dump(mode="json", exclude_unset=True) == stored

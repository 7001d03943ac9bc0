import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.core.calls import Call, Origin, Usage
from memrepro.core.errors import InputError
from memrepro.core.outputs import LEDGER
from memrepro.pipeline.entries import Judged
from memrepro.pipeline.ledger import open_ledger

FILINGS = st.tuples(st.sampled_from(["a", "b"]), st.text(max_size=3), st.text())


@given(st.lists(st.lists(FILINGS, max_size=5), min_size=1, max_size=3))
def test_the_latest_entry_under_a_hash_holds_across_reopenings(sittings):
    with tempfile.TemporaryDirectory() as folder:
        for filings in sittings:
            with open_ledger(Path(folder), write=True) as ledger:
                for settings_hash, subject, reply in filings:
                    ledger.add(Judged(attempt="1", reply=reply, verdict=None), settings_hash, subject)
        with open_ledger(Path(folder)) as ledger:
            found = {subject: entry.reply for subject, entry in ledger.latest(Judged, "a").items()}
    assert found == {subject: reply for each in sittings for key, subject, reply in each if key == "a"}


def test_a_call_that_ended_replaces_its_record_as_sent(tmp_path):
    origin = Origin(arm="a", case="c", stage="answer")
    sent = Call(id="1", origin=origin, role="answer", model="m", status="sent", usage=Usage())
    ended = sent.model_copy(update={"status": "ok", "reply": {"text": "hello"}})
    with open_ledger(tmp_path, write=True) as ledger:
        for call in (sent, sent.model_copy(update={"id": "2"}), ended):
            ledger.add_call(call)
        assert [(call.id, call.status, call.reply) for call in ledger.calls()] == [
            ("2", "sent", None),
            ("1", "ok", None),
        ]
        assert list(ledger.calls(replies=True))[-1] == ended


@pytest.mark.parametrize("statement", ["DELETE FROM entries", "UPDATE entries SET body = ''"])
def test_nothing_can_be_rewritten(tmp_path, statement):
    with open_ledger(tmp_path, write=True) as ledger:
        ledger.add(Judged(attempt="1", reply=None, verdict=None))
    with (
        closing(sqlite3.connect(tmp_path / LEDGER)) as database,
        pytest.raises(sqlite3.Error, match="append"),
    ):
        database.execute(statement)


def test_a_later_version_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / LEDGER)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade"), open_ledger(tmp_path, write=True):
        pass


def test_a_file_that_is_no_ledger_is_left_as_it_was(tmp_path):
    (tmp_path / LEDGER).write_text("my notes " * 100)
    with pytest.raises(InputError, match="cannot use the ledger"), open_ledger(tmp_path, write=True):
        pass
    assert (tmp_path / LEDGER).read_text() == "my notes " * 100


def test_a_ledger_that_was_never_filled_reads_as_empty(tmp_path):
    (tmp_path / LEDGER).touch()
    with open_ledger(tmp_path) as ledger:
        assert (ledger.latest(Judged), list(ledger.calls())) == ({}, [])


def test_an_entry_that_does_not_fit_is_named(tmp_path):
    with open_ledger(tmp_path, write=True) as ledger:
        ledger.add(Judged.model_construct(attempt="1", reply=None))
    with pytest.raises(InputError, match=r"Judged\.verdict"), open_ledger(tmp_path) as ledger:
        ledger.latest(Judged)

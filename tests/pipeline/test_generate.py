import json
import re
from datetime import date, timedelta
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.benchmarks.loaders import locomo
from memrepro.gateway.profiles import Profile
from memrepro.pipeline.generation.story import Shape, session_times
from support.command import started, wait_until
from support.judges import command
from support.provider import Provider

SMALL = ["--days=30", "--sessions=3", "--questions=7", "--to=new.json"]


class Author:
    """Of each batch of questions, the first cites a turn that does not exist."""

    def __init__(self):
        self._numbers = count()

    def __call__(self, body):
        return f"```json\n{json.dumps(self._content(body['messages'][-1]['content']))}\n```"

    def _content(self, prompt):
        if prompt.startswith("Invent two people"):
            facts = re.findall(r"^(?:First|Second): (.*)", prompt, re.MULTILINE)
            return {
                "people": [
                    {"name": n, "persona_summary": f} for n, f in zip(("Ada", "Bo"), facts, strict=True)
                ]
            }
        if span := re.search(r"spread from (\S+) to (\S+)\.", prompt):
            return {
                "events": [
                    {"date": day, "event": f"Moved on {day}."} for day in (*span.groups(), "1999-01-01")
                ]
            }
        if prompt.startswith("Write a text chat"):
            return {
                "turns": [{"speaker": name, "text": "I have news."} for name in ("Ada", "bo")],
                "summary": "News.",
            }
        cited = [["D9:9", "D1:1"], *[["D1:1", "D2:2"]] * 3]
        return {
            "questions": [
                {"question": f"What of {next(self._numbers)}?", "answer": 7, "evidence": ids} for ids in cited
            ]
        }


@pytest.fixture(autouse=True)
def personas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMREPRO_OFFLINE", "1")
    for file, name in {"agent_a": "Ada", "agent_b": "Bo"}.items():
        (tmp_path / f"{file}.json").write_text(json.dumps({"name": name, "persona_summary": "Keeps {bees}."}))


def arguments(provider, *more, personas="."):
    served = ["--base-url", provider.url, "--model=author", "--set=profile.chat.backoff=0"]
    return ["generate", *served, "--personas", personas, *SMALL, *more]


def prompts(provider):
    return [seen.body["messages"][-1]["content"] for seen in provider.requests]


def test_the_result_is_locomo_data_whose_evidence_exists(tmp_path):
    with Provider(Author()) as provider:
        report = command(*arguments(provider, "--json")).body
    dataset = locomo.load(tmp_path / "new.json")
    [case], [entry] = dataset.cases, json.loads((tmp_path / "new.json").read_text())
    first, _, last = case.history.sessions
    assert "model-labelled" in dataset.info.label
    assert (first.time.date(), last.time.date()) == (date(2025, 1, 6), date(2025, 2, 4))
    assert {item.gold.category for item in case.items} == set(locomo.CATEGORY_NAMES.values())
    assert [qa["evidence"] for qa in entry["qa"]] == [["D1:1", "D2:2"]] * 7
    assert entry["event_summary"]["events_session_3"]["Bo"] == ["Moved on 2025-02-04."]
    assert (report["questions"], report["dropped"], report["usage"]["calls"]) == (
        7,
        5,
        len(provider.requests),
    )
    assert "1999" not in "".join(prompts(provider))


def test_a_cap_stops_it_and_nothing_is_paid_for_twice(tmp_path):
    with Provider(Author()) as provider:
        short = "--set=profile.chat.max_output_tokens=200"
        command(*arguments(provider, short, "--token-budget=2000"), expect=1)
        assert 0 < len(provider.requests) < 10
        assert not (tmp_path / "new.json").exists()
        for _ in range(2):
            command(*arguments(provider, short))
    assert len(set(prompts(provider))) == len(provider.requests) == 10


def test_a_kill_loses_only_the_call_in_flight(tmp_path):
    with Provider(Author(), delay=0.05) as provider:
        with started(*arguments(provider), cwd=tmp_path) as process:
            wait_until(lambda: len(provider.requests) >= 4, process)
            process.kill()
        provider.delay = 0
        command(*arguments(provider))
    assert len(provider.requests) <= 11
    assert len(locomo.load(tmp_path / "new.json").cases[0].items) == 7


def test_a_model_that_cannot_cite_turns_is_told_why_and_then_given_up(tmp_path):
    author = Author()
    with Provider(lambda body: author(body).replace("D1:1", "D1:99")) as provider:
        said = command(*arguments(provider), expect=1).said
    assert "gen-0-001: questions of category 4: no usable reply in 3 tries" in said
    assert "An earlier try failed" in prompts(provider)[-1]
    assert not (tmp_path / "new.json").exists()


def test_msc_pairs_are_drawn_among_those_that_locomo_did_not_use(tmp_path):
    pairs = [{"Speaker 1": [f"I am {n}."], "Speaker 2": ["I row."], "in_dataset": n % 2} for n in range(4)]
    (tmp_path / "msc.json").write_text(json.dumps({"train": pairs}))
    with Provider(Author()) as provider:
        command(*arguments(provider, "--conversations=2", personas="msc.json"))
        said = command(*arguments(provider, "--conversations=3", personas="msc.json"), expect=2).said
    entries = json.loads((tmp_path / "new.json").read_text())
    assert {entry["personas"][0]["persona_summary"] for entry in entries} == {"I am 0.", "I am 2."}
    assert "has 2 unused pairs" in said


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--sessions=31"], "more than --days"),
        (["--to=agent_a.json"], "did not write it"),
        (["--personas=agent_a.json"], "is one persona"),
        ([], "Add --yes"),
    ],
)
def test_a_problem_is_found_before_any_call(monkeypatch, more, cause):
    monkeypatch.setattr(Profile, "paid", True)
    with Provider(Author()) as provider:
        assert cause in command(*arguments(provider, *more), expect=2).said
    assert not provider.requests


def test_a_keyless_profile_cannot_write():
    assert "keyless" in command("generate", "--to=new.json", expect=2).said


@given(st.integers(1, 40), st.integers(0, 400), st.integers())
def test_sessions_fall_on_different_days_up_to_the_last(sessions, spare, seed):
    shape = Shape(date(2025, 1, 6), sessions + spare, sessions, 2, 1, seed)
    days = [time.date() for time in session_times(shape, "any")]
    assert days == sorted(set(days))
    assert (len(days), days[-1]) == (sessions, shape.start + timedelta(shape.days - 1))

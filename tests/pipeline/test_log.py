"""The run's log, and a run that Python starts."""

import json

from memrepro.benchmarks.loaders import locomo
from memrepro.pipeline.events import Progress
from memrepro.pipeline.result import load_run
from memrepro.pipeline.runner import run_job
from memrepro.pipeline.starts import plan_run
from memrepro.plan.settings import read_settings
from support.command import baseline
from support.models import asked, play

KEY = "planted-key-0123456789"


def events_of(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def test_each_stage_of_each_case_is_logged_and_a_resumed_run_appends(tmp_path, models):
    baseline(models, "--arm=bm25", cwd=tmp_path)
    first = events_of(tmp_path / "run")
    finished = {(e["arm"], e["case"], e["stage"]) for e in first if e["event"] == "stage-finished"}
    assert finished == {("bm25", f"sample-{n}", stage) for n in (1, 2) for stage in ("ingest", "answer")}
    assert [first[0]["event"], first[-1]["event"]] == ["run-started", "run-finished"]
    baseline(models, "--arm=bm25", cwd=tmp_path)
    added = events_of(tmp_path / "run")[len(first) :]
    assert [event["event"] for event in added] == ["run-started", "run-finished"]


def test_a_failure_is_logged_by_its_place_and_code_and_quoted_only_on_the_terminal(tmp_path, models):
    cut = locomo.load(locomo.SAMPLE).cases[1].items[0].question.text

    def reply(body):
        if body["model"] == "judge" and "greyhound" in str(body):
            return f"Unsure about the greyhound, {KEY}"
        if body["model"] == "reader" and asked(body) == cut:
            return {"content": "The bakery", "finish_reason": "length"}
        return play(body)

    models.reply = reply
    done = baseline(models, "--arm=bm25", cwd=tmp_path, env={"MEMREPRO_API_KEY": KEY}, expect=1)
    warnings = [event for event in events_of(tmp_path / "run") if event["level"] == "warning"]
    rows = load_run(tmp_path / "run").rows
    assert {(e["event"], e["stage"], e["case"], e["question"]) for e in warnings} == {
        *(("unjudged", "judge", row.case, row.question) for row in rows if row.status == "unjudged"),
        *(("question-failed", "answer", row.case, row.question) for row in rows if row.failure == "cut"),
    }
    assert {event["event"] for event in warnings} == {"unjudged", "question-failed"}
    assert "greyhound" in done.stderr
    log = (tmp_path / "run" / "log.jsonl").read_text()
    assert not [secret for secret in (KEY, "greyhound", "bakery", models.url) if secret in log]


def test_python_runs_an_experiment_and_prints_nothing(tmp_path, models, capfd):
    flags = {"arm": ["bm25"], "data": locomo.SAMPLE, "out": tmp_path / "run", "base_url": models.url}
    job = plan_run(read_settings("locomo_baselines", flags | {"model": "reader", "judge_model": "judge"}))
    previews = []
    assert run_job(job, previews.append, Progress()) is None
    assert [preview.runtime for preview in previews] == ["process"]
    assert [row.status for row in load_run(job.folder).rows] == ["graded"] * 18
    assert capfd.readouterr() == ("", "")

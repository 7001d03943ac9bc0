from collections import Counter

import pytest

from memrepro.pipeline.ledger import open_ledger
from memrepro.pipeline.result import load_run
from support.command import entries, memrepro, run_arguments, started
from support.models import asked

STAGES = {
    "canary": lambda body: "Quillfeather" in str(body),
    "ingest": lambda body: "[Keiko]" in str(body.get("input")),
    "answer": lambda body: body["model"] == "reader" and "gardening" in asked(body),
    "judge": lambda body: body["model"] == "judge" and "honey" in str(body),
}


def outcomes(folder):
    return [(row.question, row.answer, row.verdict) for row in load_run(folder).rows]


@pytest.mark.parametrize("stage", STAGES)
def test_after_kill_9_only_what_was_in_flight_is_repeated(tmp_path, models, stage):
    def arguments(out):
        return run_arguments("locomo_baselines", models, "--arm", "dense", "--concurrency", "1", out=out)

    memrepro(*arguments("undisturbed"), cwd=tmp_path)
    needed = Counter(str(seen.body) for seen in models.requests)

    models.requests = []
    with started(*arguments("run"), cwd=tmp_path) as process:
        models.fault = lambda body: process.kill() if STAGES[stage](body) else None
        assert process.wait(120) == -9
    with open_ledger(tmp_path / "run") as ledger:
        in_flight = [call.role for call in ledger.calls() if call.status == "sent"]
    # One case's judging can overlap the next one's ingest.
    assert len(in_flight) == 1 or sorted(in_flight) == ["embed", "judge"]
    models.fault = lambda body: None
    memrepro(*arguments("run"), cwd=tmp_path)

    assert outcomes(tmp_path / "run") == outcomes(tmp_path / "undisturbed")
    for kind in ("ingested", "answered", "judged"):
        assert set(Counter(entries(tmp_path / "run", kind)).values()) == {1}
    repeated = Counter(str(seen.body) for seen in models.requests) - needed
    assert 1 <= repeated.total() <= 2  # a question is two calls: its embedding and its answer
    spent = load_run(tmp_path / "run").arms[0].spend
    assert sum(spend.usage.unknown_calls for spend in spent) == len(in_flight)

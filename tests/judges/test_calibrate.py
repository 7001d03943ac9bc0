import json
from pathlib import Path

import pytest

from memrepro.benchmarks.loaders.locomo import SAMPLE
from memrepro.gateway.endpoint import Endpoint
from memrepro.results import schema
from support import foreign
from support.command import memrepro, run_arguments, started, wait_until
from support.judges import command, rule, served_by, shown

DECOYS = ("swapped golds", "shifted dates", "vague replies")


def calibrate(provider, *judges, more=(), expect=0):
    return command(
        "calibrate", "--data", SAMPLE, *served_by(provider, *judges), "--json", *more, expect=expect
    )


def sets(done, judge=0):
    return {each["name"]: each for each in done.body["judges"][judge]["sets"]}


def values(done, figure, judge=0):
    found = {name: each["figures"][figure] for name, each in sets(done, judge).items()}
    return {name: figure["value"] for name, figure in found.items() if figure}


def test_judges_of_known_behaviour_side_by_side(provider):
    done = calibrate(provider, "lenient", "strict", "harsh", "lenient", more=["--to", "c.json"])
    assert [values(done, "false_accept", n) for n in range(3)] == [
        dict.fromkeys(DECOYS, x) for x in (1, 0, 0)
    ]
    assert [values(done, "false_reject", n) for n in range(3)] == [{"golds": x} for x in (0, 0, 1)]
    assert sum(judge["usage"]["calls"] for judge in done.body["judges"]) == len(provider.requests)
    stored = Path("c.json").read_text()
    assert json.loads(stored) == done.body
    assert not list(schema.schema_violations("calibration", done.body))
    items = [item for case in foreign.SAMPLE.cases for item in case.items]
    assert not any(item.question.text in stored or f'"{item.gold.answer}' in stored for item in items)
    table = command("calibrate", "--data", SAMPLE, *served_by(provider, "lenient", "strict")).said
    assert "100.00 n=18" in table
    assert "too few cases" in table


def test_no_verdict_is_not_a_rejection_and_only_it_is_asked_again(provider):
    provider.reply = lambda body: "Hmm." if shown(body)[0] == "Lisbon" else rule(body)
    first = calibrate(provider, "lenient", expect=1)
    golds = sets(first)["golds"]["figures"]
    assert (golds["unjudged"], golds["false_reject"]["n"], golds["false_reject"]["value"]) == (1, 17, 0)
    provider.reply, provider.requests = rule, []
    calibrate(provider, "lenient")
    assert [shown(seen.body)[0] for seen in provider.requests] == ["Lisbon"] * 3
    assert values(calibrate(provider, "broken", expect=1), "false_accept") == {}


def test_the_seed_decides_and_a_larger_count_reuses_a_smaller(provider):
    small = calibrate(provider, "strict", more=["--count", 2])
    assert len(provider.requests) == 8
    calibrate(provider, "strict", more=["--count", 3])
    assert len(provider.requests) == 12
    assert sets(calibrate(provider, "strict", more=["--count", 2, "--out", "again"])) == sets(small)
    other = calibrate(provider, "strict", more=["--count", 2, "--seed", 1])
    assert sets(other)["golds"]["sha256"] != sets(small)["golds"]["sha256"]


def test_one_cap_holds_over_all_judges(provider, monkeypatch):
    monkeypatch.setenv("MEMREPRO_TOKEN_BUDGET", "25000")
    stopped = calibrate(provider, "strict", "lenient", expect=1)
    assert "--token-budget 25000 is reached" in stopped.said
    assert 15_000 < provider.input_tokens + provider.output_tokens <= 25_000
    done = calibrate(provider, "strict", "lenient", more=["--token-budget", 10**6])
    assert len(provider.requests) == 2 * sum(each["figures"]["judged"] for each in sets(done).values())


def test_a_dollar_cap_needs_a_price_and_then_holds(provider):
    assert "no price is known" in calibrate(provider, "strict", more=["--max-usd", 1], expect=2).said
    prices = ["--set=profile.judge.price.input=1", "--set=profile.judge.price.output=1"]
    done = calibrate(provider, "strict", more=["--max-usd", 0.01, *prices], expect=1)
    assert 0 < done.body["judges"][0]["usage"]["usd"] <= 0.01


def test_a_killed_calibration_resumes(provider, tmp_path):
    provider.delay = 0.02
    arguments = ["calibrate", "--data", SAMPLE, *served_by(provider, "strict"), "--concurrency", 1]
    with started(*arguments, cwd=tmp_path) as process:
        wait_until(lambda: len(provider.requests) > 10, process)
        process.kill()
    judged = sum(each["figures"]["judged"] for each in sets(calibrate(provider, "strict")).values())
    assert len(provider.requests) <= judged + 1


def test_hosts_are_pinned_side_by_side(provider):
    def reply(body):
        [host] = body["provider"]["only"]
        provider.extra = {"provider": host}
        return rule(body | {"model": host})

    provider.reply = reply
    done = calibrate(provider, "m@lenient", "m@harsh", more=["--profile", "openrouter"])
    assert [judge["model"]["host"] for judge in done.body["judges"]] == ["lenient", "harsh"]
    assert [values(done, "false_reject", n)["golds"] for n in (0, 1)] == [0, 1]


def test_a_paid_judge_asks_first(provider, monkeypatch):
    monkeypatch.setattr(Endpoint, "local", False)
    assert "Add --yes" in calibrate(provider, "strict", expect=2).said
    assert not provider.requests
    calibrate(provider, "strict", more=["--yes"])
    calibrate(provider, "strict")  # nothing is left to pay for


@pytest.mark.parametrize("name", [["calibrate"], ["rejudge", "results.json", "--out", "out"]])
def test_a_keyless_profile_has_no_judge(name):
    assert "keyless, so it has no judge" in command(*name, expect=2).said
    assert not list(Path().iterdir())


def test_kappa_against_a_labelled_file(provider):
    cells = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    rows = [
        {"question": f"Who is {n}?", "gold": "Ada", "prediction": "Ada" if accepted else "Bo", "mine": label}
        for n, (label, accepted) in enumerate(cells)
    ]
    foreign.write(Path("labels.csv"), foreign.as_csv(rows))
    done = calibrate(provider, "strict", more=["labels.csv", "--no-decoys", "--map", "verdict=mine"])
    figures = sets(done)["labels.csv"]["figures"]
    found = [figures[name]["value"] for name in ("agreement", "kappa", "false_accept", "false_reject")]
    assert found == pytest.approx([0.7, 0.4, 0.4, 0.2])
    assert figures["kappa"]["interval"][0] < 0.4 < figures["kappa"]["interval"][1]


def test_answers_meant_to_be_wrong_are_wrong_whatever_is_stored(provider):
    foreign.write(Path("a.json"), foreign.records())
    done = calibrate(provider, "strict", more=["--wrong", "a.json", "--no-decoys"])
    assert values(done, "false_accept") == {"a.json": 12 / 18, "a.json (stored verdicts)": 0}
    assert len(provider.requests) == 18


def test_bad_input_costs_nothing(provider):
    foreign.write(Path("a.json"), foreign.records(correct=None))
    for more, message in [
        (["a.json"], "use --wrong"),
        (["--no-decoys"], "nothing to judge"),
        (["--to", "a.json"], "not a calibration"),
        (["missing.json"], "Check the path"),
        (["--out", "a.json"], "Choose another --out"),
    ]:
        assert message in calibrate(provider, "strict", more=more, expect=2).said
    assert not provider.requests


def test_the_public_sets_are_recognised_and_credited(test_data, provider):
    more = [test_data / "judge_labels", "--no-decoys", "--count", 20]
    found = sets(calibrate(provider, "lenient", more=more))
    assert {name: each["basis"] for name, each in found.items()} == {
        "dial481 specific": "intent",
        "dial481 specific (stored verdicts)": "verdicts",
        "dial481 vague": "intent",
        "dial481 vague (stored verdicts)": "verdicts",
        "FinanceBench": "verdicts",
    }
    assert "human authors" in found["FinanceBench"]["credit"]
    assert "not the truth" in found["dial481 vague (stored verdicts)"]["credit"]


def test_a_real_run_is_calibrated_exported_and_judged_again(models, tmp_path):
    memrepro(*run_arguments("locomo_baselines", models, "--arm", "bm25"), cwd=tmp_path)
    done = calibrate(models, "judge", "judge-2", more=["run", "--to", "c.json"])
    assert values(done, "agreement")["locomo_baselines"] == 1
    command("export", "run", "--to", "export", "--calibration", "c.json")
    [judge] = command("audit", "export", "--json").body["calibration"]["judges"]
    assert judge == done.body["judges"][0]
    assert "Calibration of judge under locomo" in command("audit", "export").said
    assert "a run's folder" in calibrate(models, "judge", more=["--out", "run"], expect=2).said
    for source in ("run", "export"):
        command("rejudge", source, "--out", f"{source}-2", *served_by(models, "judge"))
        [accuracy, *_] = command("compare", "run", f"{source}-2", "--json").body["pairs"]
        assert (accuracy["metric"], accuracy["delta"]) == ("accuracy", 0)

"""Each benchmark's sample, from a run against a scripted reader and judge to an audited export."""

import json

import pytest

from embedded.reading import LINE_CHARS, dated_turns, question_in
from memrepro.benchmarks.catalog import find_benchmark
from support.command import run_arguments
from support.judges import command
from support.models import Models, play

TELLTALES = ("answer_", "_abs", "has_answer", "You did not mention", "States ", "suspects", "Task Type")


def reply(body):
    """The judge agrees, but gives half points where it can."""
    if body["model"] != "judge":
        return play(body)
    if "yes or no" in body["messages"][-1]["content"]:
        return "yes"
    return json.dumps({"score": 0.5, "fluency": 1, "recall": 1, "precision": 1, "sentence_count": 2})


@pytest.mark.parametrize(
    ("name", "protocol", "questions", "expected"),
    [
        ("longmemeval", "longmemeval-builtin", 7, {"abstention_accuracy": 1, "turn_recall_all_10": 1}),
        ("ama_bench", "ama-bench-builtin", 4, {"accuracy": 1, "macro_accuracy": 1}),
        ("memoryagentbench", "memoryagentbench-builtin", 12, {"summary_recall": 0.5}),
        ("beam", "beam-builtin", 10, {"rubric_with_halves": 0.5}),
        ("beam", "beam-mem0-builtin", 10, {"accuracy": 0.5, "pass_rate": 1}),
    ],
)
def test_a_judged_run_is_exported_and_audited(tmp_path, name, protocol, questions, expected):
    data, run, export = find_benchmark(name).sample, tmp_path / "run", tmp_path / "export"
    with Models(reply) as models:
        more = ["--protocol", protocol, "--arm", "bm25"]
        [arm] = command(*run_arguments(name, models, *more, data=data, out=run)).body["arms"]
    assert arm["graded"] == arm["questions"] == questions
    assert {metric: arm["metrics"][metric] for metric in expected} == expected
    shown = json.dumps(models.bodies("reader"))
    assert not [word for word in TELLTALES if word in shown]
    command("export", run, "--to", export)
    audit = command("audit", export, "--data", data, "--json").body
    assert audit["ok"]
    assert audit["arms"][0]["metrics"] == arm["metrics"]


def test_a_list_of_facts_that_overflows_keeps_the_newest(tmp_path, models):
    facts = "".join(f"{number}. The gate's code is code{number}.\n" for number in range(200))
    row = {"context": facts, "questions": ["Which code?"], "answers": [["code199"]]}
    (data := tmp_path / "row.json").write_text(
        json.dumps(row | {"metadata": {"source": "factconsolidation_sh"}})
    )
    more = ["--protocol=memoryagentbench-builtin", "--arm=full-context", "--set=dataset.chunk_chars=500"]
    more.append("--set=arms.full-context.context_chars=2000")
    command(*run_arguments("memoryagentbench", models, *more, data=data, out=tmp_path / "run"))
    shown = json.dumps(models.bodies("reader")[-1])
    assert "code199." in shown
    assert "code0." not in shown


def reader_prompt(context, question="Why?"):
    return f"Answer.\n\n<context>\n{context}\n</context>\n\nCurrent date: 2024-01-01\nQuestion: {question}"


def test_the_keyless_model_reads_every_line_of_a_long_turn():
    wall = "A long sentence goes here. " * 30 + "The end is near."
    lines = dated_turns([reader_prompt(f"[Session: May]\n[assistant]: Two ideas:\n\n1. A fern\n{wall}")])
    assert lines[:2] == ["(May) assistant: Two ideas:", "(May) 1. A fern"]
    assert lines[-1] == "(May) The end is near."
    assert max(map(len, dated_turns([reader_prompt("x" * 5000)]))) == LINE_CHARS


def test_the_keyless_model_reads_a_persons_turn_by_its_first_line():
    context = "[Session: May]\n[Ana]: Look!\n\n[shares a photo]"
    assert dated_turns([reader_prompt(context)]) == ["(May) Ana: Look!"]


def test_the_keyless_model_reads_a_question_of_several_lines():
    assert question_in(reader_prompt("", "Who?\nA. Mara\nB. Tom\n\nBe brief.")) == "Who?\nA. Mara\nB. Tom"

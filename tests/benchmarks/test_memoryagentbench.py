import json
import shutil

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memrepro.benchmarks.loaders import memoryagentbench as bench
from memrepro.benchmarks.releases import Releases, gather
from memrepro.core.dataset import Gold
from memrepro.core.digests import file_digest
from memrepro.core.download import Pinned, adopt
from memrepro.core.errors import InputError
from memrepro.scoring.f1 import memoryagentbench_scores
from support.hearing import hear, items_of, sample

SAMPLE = bench.RELEASES.sample
DATASET = sample("memoryagentbench")
BY_TASK = {case.items[0].gold.category: case.items[0] for case in DATASET.cases}


def test_rows_are_chosen_by_competency_or_source():
    assert BY_TASK.keys() == bench.TASKS.keys()
    learning = sample("memoryagentbench", competency="test-time-learning")
    assert [case.id for case in learning.cases] == ["icl_sample-0", "recsys_redial_sample-0"]
    assert len(sample("memoryagentbench", source="ruler").cases) == 2
    with pytest.raises(InputError, match="Its sources are: factconsolidation_sh_sample"):
        sample("memoryagentbench", source="nothing")


def test_downloaded_parquet_gives_what_json_gives_and_is_known_by_its_hash(tmp_path):
    rows = json.loads(SAMPLE.read_bytes())
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), table := tmp_path / "rows.parquet")
    files = [table, SAMPLE.with_name(bench.FILMS)]
    pins = [Pinned(f"https://example.invalid/{file.name}", file_digest(file)) for file in files]
    for pin, file in zip(pins, files, strict=True):
        adopt(pin, file)
    folder = gather(pins)
    assert gather(pins) == folder
    loaded = bench.load(folder, bench.MemoryAgentBenchOptions())
    assert items_of(loaded) == items_of(DATASET)
    assert [case.history for case in loaded.cases] == [case.history for case in DATASET.cases]
    known = Releases("name", "Title", {"part": pins[:1]}, SAMPLE).dataset(loaded.cases, table).info
    assert (known.label, known.canonical, loaded.info.canonical) == ("Title part", True, False)


def test_recommendation_needs_the_film_list(tmp_path):
    (folder := tmp_path / "data").mkdir()
    with pytest.raises(InputError, match=r"needs entity2id\.json"):
        bench.load(shutil.copy(SAMPLE, folder / "rows.json"), bench.MemoryAgentBenchOptions())


@given(st.text("ab .\n", max_size=200), st.integers(1, 40))
def test_chunks_are_short_and_lose_only_spaces(text, size):
    chunks = list(bench.chunks(text, size))
    assert all(0 < len(chunk) <= size for chunk in chunks)
    assert "".join("".join(chunks).split()) == "".join(text.split())


def test_a_fact_keeps_its_number():
    turns = sample("memoryagentbench", chunk_chars=80).cases[0].history.turns
    assert len(turns) > 2
    assert all(turn.text[0].isdigit() and turn.text.endswith(".") for turn in turns[1:])


@pytest.mark.parametrize(
    ("task", "answer", "score"),
    [
        ("single-hop-facts", "Ines Marr, or else Tomas Reed", 1),
        ("single-hop-facts", "Ines Marr", 0),
        ("single-hop-qa", "It was Voss.", 1),
        ("classification", "7", 1),
        ("classification", "label: 7", 0),
        ("detective-qa", "Hmm.\nAnswer: B. The gardener", 1),
        ("event-qa", "Next:\nShe saw river mud on his boots.", 0),
        ("recommendation", "Try these:\n1. Two Left Boots\n2. Harbor lights (1998)", 1),
        ("recommendation", "1. Two Left Boots" + "\n2. The Salt Road" * 4 + "\n6. Harbour Lights", 0),
    ],
)
async def test_the_headline_of_most_tasks_needs_no_judge(task, answer, score):
    grade, asked = await hear("memoryagentbench-builtin", BY_TASK[task], answer, "")
    assert (grade.score, asked) == (score, [])


async def test_the_chat_task_uses_longmemevals_judge():
    item = items_of(DATASET)["longmemeval_sample-0:1"]
    grade, [asked] = await hear("memoryagentbench-builtin", item, "No idea", "yes")
    assert grade.score == 1
    assert "cannot be answered" in asked


@pytest.mark.parametrize(
    ("fluency", "recall", "score"), [(1, 1, 0.6), (0, 1, 0), (1, 3, None), (1, None, None)]
)
async def test_a_summary_scores_fluency_times_f1(fluency, recall, score):
    counts = json.dumps({"fluency": fluency, "recall": recall, "precision": 3, "sentence_count": 4})
    reply = f"So:\n```json\n{counts}\n```"
    grade, asked = await hear("memoryagentbench-builtin", BY_TASK["summarization"], "A summary.", reply)
    assert grade.score == pytest.approx(score)
    assert "\n2. The gardener returns the compass." in asked[1]


def test_string_metrics_match_the_official_scorer(test_data):
    rows = [json.loads(line) for line in (test_data / "golden/memoryagentbench_match.jsonl").open()]
    assert len(rows) == 337
    for row in rows:
        [task] = (name for name, task in bench.TASKS.items() if row["category"].startswith(task.source))
        aliases = [alias for each in row["gold"] for alias in ([each] if isinstance(each, str) else each)]
        scores = memoryagentbench_scores(row["prediction"], Gold(aliases[0], task, (), tuple(aliases)))
        assert {name: scores[name] for name in row["expected"]} == pytest.approx(
            row["expected"], abs=1e-12
        ), row


def test_real_rows_load(test_data):
    dataset = bench.load(
        test_data / "memoryagentbench/Conflict_Resolution.json", bench.MemoryAgentBenchOptions()
    )
    assert [len(case.items) for case in dataset.cases] == [100] * 8
    lines = [line for turn in dataset.cases[1].history.turns for line in turn.text.splitlines()]
    assert [line.partition(".")[0] for line in lines[1:]] == list(map(str, range(2310)))

"""A run's answers in the form that its benchmark's leaderboard takes."""

import json

from memrepro.benchmarks.catalog import find_benchmark
from memrepro.core.dataset import Dataset
from memrepro.core.errors import InputError
from memrepro.core.results import Result


def submissions(result: Result, dataset: Dataset | None) -> dict[str, bytes]:
    """A JSON Lines file for each arm that was not handed the gold."""
    if dataset is None:
        raise InputError("a submission needs the dataset", remedy="Give it with --data.")
    benchmark = find_benchmark(dataset.info.benchmark)
    if benchmark.submission is None:
        raise InputError(f"{benchmark.title} has no submission file", remedy="Leave out --submission.")
    files = {}
    for arm in (arm.name for arm in result.arms if not arm.uses_gold):
        answers = {
            row.question: row.answer for row in result.rows if row.arm == arm and row.answer is not None
        }
        lines = (json.dumps(line) + "\n" for line in benchmark.submission(dataset, answers))
        files[f"{arm}.jsonl"] = "".join(lines).encode()
    return files

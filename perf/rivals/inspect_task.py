"""The same job in Inspect AI, with its default log and no display or control server."""

import json
import os
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import model_graded_qa


def main(url: str, file: str, in_flight: str) -> int:
    os.environ.update(BENCH_BASE_URL=url, BENCH_API_KEY="none")
    samples = [Sample(input=prompt, target="A few words") for prompt in json.loads(Path(file).read_bytes())]
    task = inspect_ai.Task(samples, scorer=model_graded_qa(model="openai-api/bench/judge"))
    [log] = inspect_ai.eval(
        task,
        model="openai-api/bench/reader",
        max_connections=int(in_flight),
        display="none",
        ctl_server=False,
    )
    return int(log.status != "success")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Every reader of a user's file, each with a small file that it reads correctly."""

import csv
import io
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

from memrepro.benchmarks.catalog import Source
from memrepro.benchmarks.errata import load_errata
from memrepro.benchmarks.loaders import locomo
from memrepro.core.environment import load_dotenv
from memrepro.gateway.profiles import resolve_profile
from memrepro.judges.calibrate import labelled_sets
from memrepro.plan.protocol import load_protocol
from memrepro.plan.settings import read_settings
from memrepro.results.load import load_result
from support.foreign import as_csv, as_lines, records


@dataclass(frozen=True)
class Reader:
    name: str  # of its file
    text: str
    parse: Callable[[Path], object]
    beside: Path | None = None  # what the file refers to

    def read(self, folder: Path, content: str | bytes | None = None) -> object:
        if self.beside and not (copy := folder / self.beside.name).exists():
            (shutil.copytree if self.beside.is_dir() else shutil.copy)(self.beside, copy)
        content = self.text if content is None else content
        (path := folder / self.name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.parse(path)


def _dataset(benchmark: str, beside: str = "") -> Reader:
    source = Source.of(benchmark, {})
    sample = source.benchmark.sample

    def parse(path: Path) -> object:
        return [replace(case, source=case.history) for case in source.load(path).cases]

    return Reader(sample.name, sample.read_text("utf-8"), parse, sample.parent / beside if beside else None)


def _results(path: Path) -> object:
    return load_result(path, locomo.SAMPLE).rows


def variables(path: Path) -> dict[str, str]:
    with patch.dict(os.environ, clear=True):
        load_dotenv(path)
        return dict(os.environ)


def rows_of(text: str) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text)))


def table(rows: list[list[str]], delimiter: str = ",") -> str:
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


_ERRATA = [
    {"question_id": "locomo_0_qa1", "error_type": "WRONG_CITATION"},
    {"question_id": "locomo_0_qa2", "error_type": "HALLUCINATION"},
]
_NUMBERED = [
    {"id": n, "user_id": 7, "prediction": "Café", "correct": n < 3, "type": "Fact"} for n in range(5)
]
READERS = {
    **{name: _dataset(name) for name in ("locomo", "locomo_events", "longmemeval", "beam", "ama_bench")},
    **{name: _dataset(name) for name in ("qasper", "vaka", "own_data")},
    "memoryagentbench": _dataset("memoryagentbench", "entity2id.json"),
    "financebench": _dataset("financebench", "pdfs"),
    "syllabusqa": _dataset("syllabusqa", "syllabi"),
    "results": Reader("results.json", json.dumps({"total": 18, "rows": records()}, indent=1), _results),
    "result table": Reader("results.csv", as_csv(records(), lineterminator="\n"), _results),
    "numbered results": Reader("results.csv", as_csv(_NUMBERED, lineterminator="\n"), _results),
    "labels": Reader(
        "labels.jsonl", as_lines(records()), lambda path: labelled_sets(path, None, {}, wrong=False)
    ),
    "errata": Reader("errors.json", json.dumps(_ERRATA, indent=1), load_errata),
    "experiment": Reader(
        "experiment.toml",
        'extends = "locomo_baselines"\ndescription = "Café"\nmax_usd = 1.5\n[arms.bm25]\ntop_k = 3\n',
        lambda path: read_settings(str(path), {}),
    ),
    "protocol": Reader(
        "protocol.toml",
        'extends = "locomo"\nid = "mine"\n[prompts]\njudge_system = """Be\nnaïve."""\n',
        lambda path: load_protocol(str(path)),
    ),
    "profile": Reader(
        "profile.toml",
        'extends = "openai"\n[judge]\nmodel = "gpt-4o"\n',
        lambda path: resolve_profile(str(path)),
    ),
    "dotenv": Reader(".env", "# café\nMEMREPRO_MAX_USD=1.5\n\nOPENAI_API_KEY=abc\n", variables),
}

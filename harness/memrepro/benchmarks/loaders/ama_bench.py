"""AMA-Bench: questions about an agent's own actions and observations."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.histories import ASKED_ON, undated_history
from memrepro.benchmarks.records import records
from memrepro.benchmarks.releases import SAMPLES, Releases, on_hub
from memrepro.core.dataset import Case, Dataset, Gold, History, Item, Question
from memrepro.core.errors import InputError
from memrepro.core.record import Record

DOC = "docs/benchmarks/ama_bench.md"
DOMAINS = ("SOFTWARE", "TEXT2SQL", "WEB", "GAME", "EMBODIED_AI", "OPENWORLD_QA")
CATEGORIES = {"A": "A-recall", "B": "B-causal", "C": "C-state-updating", "D": "D-abstraction"}
SESSION_CHARS = 16_000  # an episode can near a million tokens, which no system takes in one message

# Unchecked: the hash and size are other projects' reports.
PIN = on_hub(
    "AMA-bench/AMA-bench",
    "a5777378066f53229a94557a7b192435cd027909",
    "test/open_end_qa_set.jsonl",
    "45c36052e1520d87ad9de4114f71c9df42d4aac9cf158c0c353e800b653d65ff",
    50_451_919,
)
RELEASES = Releases("ama_bench", "AMA-Bench", {"": [PIN]}, SAMPLES / "ama_bench.jsonl")


class Options(Record):
    domain: Literal["SOFTWARE", "TEXT2SQL", "WEB", "GAME", "EMBODIED_AI", "OPENWORLD_QA", "all"] = "SOFTWARE"


def load(path: Path, options: Options) -> Dataset:
    cases, others = [], set()
    for episode, again in records(path, DOC):
        domain = episode["domain"].choice(DOMAINS)
        if options.domain in (domain, "all"):
            cases.append(_case(episode, again, {"domain": domain} if options.domain == "all" else {}))
        else:
            others.add(domain)
    if others and not cases:
        remedy = f"Set dataset.domain to one of: {', '.join(sorted(others))}, all."
        raise InputError(f"has no {options.domain} episode", file=path, remedy=remedy)
    return RELEASES.dataset(cases, path)


def _case(episode: Field, again: Callable[[], Field], details: Mapping[str, str]) -> Case:
    name = episode["episode_id"].words()
    _steps(episode)  # a bad step is reported before anything is spent
    about = {
        "Task Type": episode["task_type"].text(""),
        "Episode ID": name,
        "Task Context": episode["task"].text(""),
    }
    details = {**details, "episode": "\n".join(f"{label}: {text}" for label, text in about.items() if text)}
    items = tuple(
        Item(
            f"{name}:{index}",
            Question(pair["question"].words(), ASKED_ON),
            Gold(pair["answer"].words(), CATEGORIES[pair["type"].choice(CATEGORIES)], (), details=details),
        )
        for index, pair in enumerate(episode["qa_pairs"])
    )
    return Case(name, partial(_history, again), items)


def _history(read: Callable[[], Field]) -> History:
    episode = read()
    task = episode["task"].text("").strip()
    said = [("user", task)] * bool(task) + [("agent", step) for step in _steps(episode)]
    return undated_history(_batches(said))


def _steps(episode: Field) -> list[str]:
    steps = [
        f"Step {step['turn_idx'].text(str(index))}:\n"
        f"Action: {step['action'].text('')}\nObservation: {step['observation'].text('')}"
        for index, step in enumerate(episode["trajectory"])
    ]
    if not steps:
        raise episode["trajectory"].error("has no steps")
    return steps


def _batches(said: list[tuple[str, str]]) -> Iterator[list[tuple[str, str]]]:
    batch: list[tuple[str, str]] = []
    size = 0
    for speaker, text in said:
        if batch and size + len(text) > SESSION_CHARS:
            yield batch
            batch, size = [], 0
        batch.append((speaker, text))
        size += len(text)
    yield batch


def submission(dataset: Dataset, answers: Mapping[str, str]) -> list[dict[str, Any]]:
    """The leaderboard's lines, from one arm's answers by question id.

    Answers are joined to questions by position, and a short list shrinks the denominator. So an episode
    that was begun must be complete.
    """
    begun = [case for case in dataset.cases if any(item.id in answers for item in case.items)]
    missing = [item.id for case in begun for item in case.items if item.id not in answers]
    if missing or not begun:
        cause = f"{len(missing)} questions have no answer, such as {missing[0]}" if missing else "no answers"
        remedy = "Run whole episodes, without --count, and rerun until no question has failed."
        raise InputError(cause, place="submission", remedy=remedy)
    return [
        {
            "episode_id": int(case.id) if case.id.isascii() and case.id.isdigit() else case.id,
            "answer_list": [answers[item.id] for item in case.items],
        }
        for case in begun
    ]


BENCHMARK = Benchmark(
    RELEASES.title,
    load,
    Options,
    RELEASES.sample,
    release=lambda _: PIN,
    categories=tuple(CATEGORIES.values()),
    submission=submission,
)

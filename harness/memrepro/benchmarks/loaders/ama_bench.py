"""AMA-Bench: questions about an agent's own actions and observations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.histories import ASKED_ON, HistorySpool, batched, undated_history
from memrepro.benchmarks.records import DataRecord, Text, Words, one_of, read_records
from memrepro.benchmarks.releases import SAMPLES, Releases, pinned_files
from memrepro.core.dataset import Case, Dataset, Gold, History, Item, Question
from memrepro.core.errors import InputError
from memrepro.core.record import Record

DOC = "docs/reference/benchmarks.md#ama-bench"
DOMAINS = ("SOFTWARE", "TEXT2SQL", "WEB", "GAME", "EMBODIED_AI", "OPENWORLD_QA")
CATEGORIES = {"A": "A-recall", "B": "B-causal", "C": "C-state-updating", "D": "D-abstraction"}
SESSION_CHARS = 16_000  # an episode can near a million tokens, which no system takes in one message
[PIN] = pinned_files("ama_bench")["test"]
RELEASES = Releases("ama_bench", "AMA-Bench", {"": [PIN]}, SAMPLES / "ama_bench.jsonl")


class AmaBenchOptions(Record):
    domain: Literal["SOFTWARE", "TEXT2SQL", "WEB", "GAME", "EMBODIED_AI", "OPENWORLD_QA", "all"] = "SOFTWARE"


class _InDomain(DataRecord):
    domain: Annotated[str, one_of(DOMAINS)]


class _Step(DataRecord):
    turn_idx: Text | None = None
    action: Text = ""
    observation: Text = ""


class _QaPair(DataRecord):
    question: Words
    answer: Words
    type: Annotated[str, one_of(CATEGORIES)]


class _Episode(DataRecord):
    episode_id: Words
    task_type: Text = ""
    task: Text = ""
    trajectory: list[_Step] = Field(min_length=1)
    qa_pairs: list[_QaPair]


def load(path: Path, options: AmaBenchOptions) -> Dataset:
    cases, others, spool = [], set(), HistorySpool(path)
    for value, where in read_records(path, DOC):
        domain = where.validate(_InDomain, value).domain
        if options.domain in (domain, "all"):
            episode = where.validate(_Episode, value)
            items = _items(episode, {"domain": domain} if options.domain == "all" else {})
            cases.append(Case(episode.episode_id, spool.keep(_history(episode)), items))
        else:
            others.add(domain)
    if others and not cases:
        remedy = f"Set dataset.domain to one of: {', '.join(sorted(others))}, all."
        raise InputError(f"has no {options.domain} episode", file=path, remedy=remedy)
    return RELEASES.dataset(cases, path)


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


def _items(episode: _Episode, details: Mapping[str, str]) -> tuple[Item, ...]:
    about = {"Task Type": episode.task_type, "Episode ID": episode.episode_id, "Task Context": episode.task}
    details = {**details, "episode": "\n".join(f"{label}: {text}" for label, text in about.items() if text)}
    return tuple(
        Item(
            f"{episode.episode_id}:{index}",
            Question(pair.question, ASKED_ON),
            Gold(pair.answer, CATEGORIES[pair.type], (), details=details),
        )
        for index, pair in enumerate(episode.qa_pairs)
    )


def _history(episode: _Episode) -> History:
    task = episode.task.strip()
    steps = [
        f"Step {index if step.turn_idx is None else step.turn_idx}:\n"
        f"Action: {step.action}\nObservation: {step.observation}"
        for index, step in enumerate(episode.trajectory)
    ]
    batches = batched([task, *steps] if task else steps, SESSION_CHARS)
    sessions = [[("agent", text) for text in batch] for batch in batches]
    if task:
        sessions[0][0] = ("user", task)
    return undated_history(sessions)


BENCHMARK = Benchmark(
    RELEASES.title,
    load,
    AmaBenchOptions,
    RELEASES.sample,
    release=lambda _: PIN,
    categories=tuple(CATEGORIES.values()),
    submission=submission,
)

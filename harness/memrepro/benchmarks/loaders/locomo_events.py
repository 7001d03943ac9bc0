"""LoCoMo's event summarisation. Its authors released the events but no code, so this is a reconstruction."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.loaders import locomo
from memrepro.benchmarks.locomo_annotations import section
from memrepro.core.dataset import Case, Dataset, DatasetInfo, Gold, Item, Question
from memrepro.core.digests import digest, file_digest
from memrepro.core.errors import InputError
from memrepro.core.record import NoOptions

SAMPLE = Path(__file__).parents[1].joinpath("locomo_events_sample.json")
CATEGORY = "events"
_RELEASE_EVENTS = "a66dcdf80edbc71a857bcfc4b770a868"


def load(path: Path) -> Dataset:
    conversations = locomo.load(path, locomo.Options(annotations=True))
    entries = {entry["sample_id"].words(): entry for entry in locomo.entries(path)}
    cases = [replace(case, items=tuple(_items(case, entries[case.id]))) for case in conversations.cases]
    if not any(case.items for case in cases):
        raise InputError(
            "holds no event_summary", file=path, remedy="Compare it with docs/benchmarks/locomo.md."
        )
    events = digest([item.gold.rubric for case in cases for item in case.items])[:32]
    canonical = conversations.info.canonical and events == _RELEASE_EVENTS
    sha256 = locomo.RELEASE.sha256 if canonical else file_digest(path)
    sample = sha256 == file_digest(SAMPLE)
    source = "LoCoMo" if canonical else "bundled sample (not LoCoMo)" if sample else "other data"
    label = f"{source}: event summaries (a reconstruction)"
    info = DatasetInfo(
        benchmark="locomo_events", label=label, sha256=sha256, canonical=canonical, sample=sample
    )
    return Dataset(info, tuple(case for case in cases if case.items))


def _items(case: Case, entry: Field) -> Iterator[Item]:
    """One for each speaker, over the whole conversation."""
    sessions = case.history.sessions
    first, last = (f"{session.time:%Y-%m-%d}" for session in (sessions[0], sessions[-1]))
    for index, speaker in enumerate(case.history.speakers):
        events = [
            text
            for session in sessions
            for text in _events(section(entry, "event_summary")[f"events_session_{session.number}"], speaker)
        ]
        if events:
            question = Question(
                f"What happened in {speaker}'s life from {first} to {last}?", sessions[-1].time
            )
            yield Item(
                f"{case.id}:{index}", question, Gold(" ".join(events), CATEGORY, (), rubric=tuple(events))
            )


def _events(of_session: Field, speaker: str) -> list[str]:
    if of_session.value is None or of_session[speaker].value is None:
        return []
    return [text for event in of_session[speaker] if (text := " ".join(event.text().split()))]


BENCHMARK = Benchmark(
    "LoCoMo", lambda path, _: load(path), NoOptions, SAMPLE, lambda _: locomo.RELEASE, [CATEGORY]
)

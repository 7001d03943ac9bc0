"""LoCoMo's event summarisation. Its authors released the events but no code, so this is a reconstruction."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.histories import one_line
from memrepro.benchmarks.loaders import locomo
from memrepro.benchmarks.records import Location, Text
from memrepro.benchmarks.releases import SAMPLES
from memrepro.core.dataset import Case, Dataset, DatasetInfo, Gold, Item, Question
from memrepro.core.digests import digest, file_digest
from memrepro.core.record import NoOptions

SAMPLE = SAMPLES / "locomo_events.json"
CATEGORY = "events"
_RELEASE_EVENTS = "a66dcdf80edbc71a857bcfc4b770a868"


def load(path: Path) -> Dataset:
    conversations = locomo.load(path, locomo.LocomoOptions(annotations=True))
    summaries = {entry.sample_id: entry.section("event_summary") for entry in locomo.read_entries(path)}
    cases = [replace(case, items=tuple(_items(case, *summaries[case.id]))) for case in conversations.cases]
    if not any(case.items for case in cases):
        raise Location(path, locomo.DOC).error("holds no event_summary")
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


def _items(case: Case, summary: dict[str, Any], where: Location) -> Iterator[Item]:
    """One for each speaker, over the whole conversation."""
    sessions = case.history.sessions
    period = f"from {sessions[0].time:%Y-%m-%d} to {sessions[-1].time:%Y-%m-%d}"
    for index, speaker in enumerate(case.history.speakers):
        events: list[str] = []
        for key in (f"events_session_{session.number}" for session in sessions):
            by_speaker = where.member(summary, key, dict[str, Any]) or {}
            events += filter(None, map(one_line, where.at(key).member(by_speaker, speaker, list[Text]) or []))
        if events:
            question = Question(f"What happened in {speaker}'s life {period}?", sessions[-1].time)
            gold = Gold(" ".join(events), CATEGORY, (), rubric=tuple(events))
            yield Item(f"{case.id}:{index}", question, gold)


BENCHMARK = Benchmark(
    "LoCoMo", lambda path, _: load(path), NoOptions, SAMPLE, lambda _: locomo.RELEASE, [CATEGORY]
)

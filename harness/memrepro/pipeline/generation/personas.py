"""Who talks: two personas that the user wrote, or a pair of MSC's lists of facts."""

import random
from pathlib import Path
from typing import Any, NamedTuple

from memrepro.benchmarks.histories import one_line
from memrepro.benchmarks.records import DataRecord, Location, Text, Words, read_object
from memrepro.core.download import Pinned, fetch
from memrepro.core.errors import DownloadError, InputError

DOC = "docs/how-to/own-data.md#generate-conversations"
MSC = Pinned(
    "https://raw.githubusercontent.com/snap-research/locomo/"
    "3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/msc_personas_all.json",
    "75440be006945f5e92141f2374becd551a17a4a98ccd982d1d06c821b40c7dc7",
    3_055_126,
)
AGENT_FILES = ("agent_a.json", "agent_b.json")


class Persona(NamedTuple):
    name: str  # empty until a model has turned MSC's facts into a person
    summary: str


class NamedPersona(DataRecord):
    """As a user's file or a model gives it."""

    name: Words
    persona_summary: Words


class _MscPair(DataRecord):
    speaker_1: list[Text]
    speaker_2: list[Text]
    in_dataset: Any = False  # LoCoMo's authors marked the pairs that they used


def choose_pairs(source: Path | None, count: int, seed: int) -> list[list[Persona]]:
    if source and source.is_dir():
        people = [read_object(source / name, DOC, NamedPersona) for name in AGENT_FILES]
        return [pair_of(people, Location(source / AGENT_FILES[1], DOC))] * count
    try:
        source = source or fetch(MSC)
    except DownloadError as error:
        remedy = f"Give --personas that file, or a folder with {' and '.join(AGENT_FILES)}."
        raise InputError(error.cause, remedy=remedy) from None
    splits, where = read_object(source, DOC, dict[str, Any]), Location(source, DOC)
    if "persona_summary" in splits:
        raise where.error("is one persona", f"Name the folder that holds {' and '.join(AGENT_FILES)}.")
    pairs = [
        [Persona("", " ".join(facts).strip()) for facts in (entry.speaker_1, entry.speaker_2)]
        for split in where.validate(dict[str, list[_MscPair]], splits).values()
        for entry in split
        if not entry.in_dataset
    ]
    pairs = [pair for pair in pairs if all(persona.summary for persona in pair)]
    if len(pairs) < count:
        raise where.error(f"has {len(pairs)} unused pairs of personas", "Ask for fewer --conversations.")
    random.Random(seed).shuffle(pairs)
    return pairs[:count]


def pair_of(people: list[NamedPersona], where_second: Location) -> list[Persona]:
    first, second = (Persona(one_line(each.name), each.persona_summary) for each in people)
    if first.name.casefold() == second.name.casefold():
        raise where_second.at("name").error("is the other persona's name too", "Give each its own.")
    return [first, second]

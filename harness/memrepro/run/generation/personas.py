"""Who talks: two personas that the user wrote, or a pair of MSC's lists of facts."""

import random
from dataclasses import dataclass
from pathlib import Path

from memrepro.benchmarks.fields import Field
from memrepro.core.download import Pinned, fetch
from memrepro.core.errors import DownloadError, InputError

DOC = "docs/reference/generate.md"
MSC = Pinned(
    "https://raw.githubusercontent.com/snap-research/locomo/"
    "3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/msc_personas_all.json",
    "75440be006945f5e92141f2374becd551a17a4a98ccd982d1d06c821b40c7dc7",
    3_055_126,
)
AGENT_FILES = ("agent_a.json", "agent_b.json")
MSC_SPEAKERS = ("Speaker 1", "Speaker 2")


@dataclass(frozen=True)
class Persona:
    name: str  # empty until a model has turned MSC's facts into a person
    summary: str


def choose_pairs(source: Path | None, count: int, seed: int) -> list[list[Persona]]:
    if source and source.is_dir():
        return [read_pair([Field.read(source / name, DOC) for name in AGENT_FILES])] * count
    try:
        splits = Field.read(source or fetch(MSC), DOC)
    except DownloadError as error:
        remedy = f"Give --personas that file, or a folder with {' and '.join(AGENT_FILES)}."
        raise InputError(error.cause, remedy=remedy) from None
    if "persona_summary" in splits.table():
        raise splits.error("is one persona", f"Name the folder that holds {' and '.join(AGENT_FILES)}.")
    # LoCoMo's authors marked the pairs that they used.
    unused = [entry for split in splits.table() for entry in splits[split] if not entry["in_dataset"].value]
    pairs = [[_facts(entry[speaker]) for speaker in MSC_SPEAKERS] for entry in unused]
    pairs = [pair for pair in pairs if all(persona.summary for persona in pair)]
    if len(pairs) < count:
        raise splits.error(f"has {len(pairs)} unused pairs of personas", "Ask for fewer --conversations.")
    random.Random(seed).shuffle(pairs)
    return pairs[:count]


def read_pair(fields: list[Field]) -> list[Persona]:
    first, second = (
        Persona(" ".join(each["name"].words().split()), each["persona_summary"].words()) for each in fields
    )
    if first.name.casefold() == second.name.casefold():
        raise fields[1]["name"].error("is the other persona's name too", "Give each its own.")
    return [first, second]


def _facts(facts: Field) -> Persona:
    return Persona("", " ".join(fact.text() for fact in facts).strip())

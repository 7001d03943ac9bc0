"""Measuring judges on sets of answers whose right verdict is known or stated: decoys, and labelled files."""

import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from random import Random

from memrepro import __version__
from memrepro.benchmarks.catalog import Source
from memrepro.core.dataset import Dataset, DatasetInfo
from memrepro.core.digests import digest
from memrepro.core.errors import InputError
from memrepro.core.outputs import FileKind, begins
from memrepro.core.protocol import Protocol
from memrepro.core.record import Record
from memrepro.core.results import Row, Verdict
from memrepro.judges.rejudge import Judgeable, open_judgeable
from memrepro.judges.runner import JudgeInput, Verdicts
from memrepro.results.importers.records import MixedFormats
from memrepro.results.judged import (
    CALIBRATION_FORMAT,
    CALIBRATION_VERSION,
    Basis,
    Calibration,
    JudgeResult,
    SetResult,
)
from memrepro.scoring.agreement import measure, tally, verdict_of
from memrepro.scoring.decoys import DECOYS, Maker
from memrepro.scoring.judge import prompt_digest
from memrepro.scoring.summary import group

GOLDS = "golds"


@dataclass(frozen=True)
class Example:
    task: JudgeInput
    cluster: str
    expected: Verdict


@dataclass(frozen=True)
class AnswerSet:
    name: str
    basis: Basis
    credit: str
    examples: list[Example]

    def sample(self, count: int | None, seed: int) -> "AnswerSet":
        """A larger count keeps a smaller one's answers, so that their verdicts are reused."""
        order = sorted(self.examples, key=lambda each: digest([seed, each.task.id, each.task.key]))
        return replace(self, examples=order[:count])


class _Origin(Record):
    """Who stands behind a file's answers and verdicts."""

    name: str
    verdicts: str
    wrong: str | None = None  # set where every answer is meant to be wrong
    fingerprints: list[str] = []


def decoy_sets(dataset: Dataset, categories: Sequence[str], seed: int) -> list[AnswerSet]:
    """To decline is right on an adversarial question, so none of those is used."""
    wanted = set(categories) - {"adversarial"}
    items = [(case.id, item) for case in dataset.cases for item in case.items if item.gold.category in wanted]
    everything = [item for _, item in items]
    others = {case.id: [item for owner, item in items if owner != case.id] for case in dataset.cases}
    makers: dict[str, Maker] = {**DECOYS, GOLDS: lambda item, _others, _chance: item.gold.answer}
    credit = f"made by rule from {dataset.info.label}, and checked by nobody"
    sets = []
    for name, make in makers.items():
        expected: Verdict = "CORRECT" if name == GOLDS else "WRONG"
        examples = [
            Example(JudgeInput(name, case, item.id, item.question.text, item.gold, answer), case, expected)
            for case, item in items
            if (answer := make(item, others[case] or everything, Random(f"{seed} {name} {item.id}")))
        ]
        sets.append(AnswerSet(name, "construction", credit, examples))
    return [each for each in sets if each.examples]


def labelled_sets(
    path: Path, data: Path | None, mapping: Mapping[str, str], *, wrong: bool
) -> list[AnswerSet]:
    """With `wrong`, every answer is taken to be wrong, whatever verdict is stored beside it."""
    try:
        source = open_judgeable(path, data, mapping)
    except MixedFormats as mixture:
        if len(mixture.parts) < 2:
            raise
        return [each for part in mixture.parts for each in labelled_sets(part, data, mapping, wrong=wrong)]
    judge = source.result.setup.judge
    unknown = _Origin(
        name=source.result.name,
        verdicts=f"verdicts of {judge}, not the truth"
        if judge
        else "verdicts as stored, by whom is not stated",
        wrong="every answer is wrong, on the word of whoever ran the calibration" if wrong else None,
    )
    arms = group(source.result.rows, lambda row: row.arm)
    origins = {arm: _known().get(fingerprint(rows), unknown) for arm, rows in arms.items()}
    sets: list[AnswerSet] = []
    for rows in group(source.result.rows, lambda row: origins[row.arm].model_dump_json()).values():
        origin = origins[rows[0].arm]
        sets += _sets_of(source, rows, origin, origin.wrong or unknown.wrong)
    if not sets:
        remedy = "Say where they are with --map verdict=FIELD, or if every answer is wrong, use --wrong."
        raise InputError("holds no verdicts to compare a judge with", file=path, remedy=remedy)
    return sets


def fingerprint(rows: Sequence[Row]) -> str:
    """Of one arm's answers and verdicts, so that a renamed or converted file is still recognised."""
    return digest(sorted(digest([row.answer, verdict_of(row.score)]) for row in rows))[:16]


def _sets_of(source: Judgeable, rows: list[Row], origin: _Origin, wrong: str | None) -> Iterator[AnswerSet]:
    tasks = [(row, task) for row in rows if (task := source.task(row))]
    if wrong and tasks:
        examples = [Example(task, source.cluster(row), "WRONG") for row, task in tasks]
        yield AnswerSet(origin.name, "intent", wrong, examples)
    stored = [
        Example(task, source.cluster(row), verdict)
        for row, task in tasks
        if (verdict := verdict_of(row.score))
    ]
    if stored:
        yield AnswerSet(origin.name + " (stored verdicts)" * bool(wrong), "verdicts", origin.verdicts, stored)


@cache
def _known() -> dict[str, _Origin]:
    table = tomllib.loads(Path(__file__).with_name("known_labels.toml").read_text(encoding="utf-8"))
    origins = [_Origin(**entry) for entry in table["sets"]]
    return {mark: origin for origin in origins for mark in origin.fingerprints}


CALIBRATION = FileKind("a calibration", begins(rf'\s*\{{[^{{]*"format":\s*"{CALIBRATION_FORMAT}"'))


@dataclass(frozen=True)
class Sources:
    labelled: Sequence[Path]
    wrong: Sequence[Path]
    mappings: Mapping[Path, Mapping[str, str]]
    data: Path | None
    decoys: bool


@dataclass(frozen=True)
class CalibrationRun:
    sets: list[AnswerSet]
    protocol: Protocol
    dataset: DatasetInfo | None
    seed: int
    count: int | None

    @property
    def tasks(self) -> list[JudgeInput]:
        return [example.task for each in self.sets for example in each.examples]

    def mark(self, panel: Sequence[Verdicts]) -> Calibration:
        return Calibration(
            format="memrepro-calibration",
            version=CALIBRATION_VERSION,
            memrepro=__version__,
            protocol=self.protocol.id,
            prompt_sha256=prompt_digest(self.protocol),
            dataset=self.dataset,
            seed=self.seed,
            count=self.count,
            judges=[
                JudgeResult(model=one.judge, usage=one.usage, sets=[_mark(each, one) for each in self.sets])
                for one in panel
            ],
        )


def set_exam(sources: Sources, protocol: Protocol, count: int | None, seed: int) -> CalibrationRun:
    source = Source.of(protocol.benchmark, {})
    dataset = source.load(source.find(sources.data, may_use_sample=False)) if sources.decoys else None
    sets = _decoys(dataset, protocol, seed) if dataset else []
    for path in dict.fromkeys([*sources.labelled, *sources.wrong]):
        sets += labelled_sets(path, sources.data, sources.mappings[path], wrong=path in sources.wrong)
    if not sets:
        raise InputError("there is nothing to judge", remedy="Name a labelled file, or let decoys be made.")
    uses: Counter[str] = Counter()
    drawn = []
    for each in sets:
        uses[each.name] += 1
        name = each.name if uses[each.name] == 1 else f"{each.name} #{uses[each.name]}"
        drawn.append(replace(each.sample(count, seed), name=name))
    return CalibrationRun(drawn, protocol, dataset.info if dataset else None, seed, count)


def _decoys(dataset: Dataset, protocol: Protocol, seed: int) -> list[AnswerSet]:
    """Where the right answer is to decline, a vague reply would be no decoy."""
    cases = tuple(
        replace(case, items=tuple(item for item in case.items if not item.gold.details.get("abstention")))
        for case in dataset.cases
    )
    categories = {item.gold.category for case in cases for item in case.items} - {"abstention"}
    return decoy_sets(replace(dataset, cases=cases), list(filter(protocol.counts, categories)), seed)


def _mark(answers: AnswerSet, rulings: Verdicts) -> SetResult:
    cases = tally((each.cluster, each.expected, rulings.verdict(each.task)) for each in answers.examples)
    return SetResult(
        name=answers.name,
        basis=answers.basis,
        credit=answers.credit,
        sha256=digest(sorted((each.task.key, each.expected) for each in answers.examples)),
        figures=measure(cases),
        cases=cases,
    )

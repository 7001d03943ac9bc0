"""Measuring judges on sets of answers whose right verdict is known or stated."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memrepro import __version__
from memrepro.benchmarks.catalog import Source
from memrepro.core.dataset import Dataset, DatasetInfo
from memrepro.core.digests import digest
from memrepro.core.errors import InputError
from memrepro.core.outputs import FileKind, begins
from memrepro.core.protocol import Protocol
from memrepro.evidence.calibration import FORMAT, VERSION, Calibration, JudgeResult, SetResult
from memrepro.evidence.labelled import AnswerSet, decoy_sets, labelled_sets
from memrepro.run.panel import Rulings, Task
from memrepro.scoring.agreement import measure, tally
from memrepro.scoring.judge import prompt_digest

CALIBRATION = FileKind("a calibration", begins(rf'\s*\{{[^{{]*"format":\s*"{FORMAT}"'))


@dataclass(frozen=True)
class Sources:
    labelled: Sequence[Path]
    wrong: Sequence[Path]
    mappings: Mapping[Path, Mapping[str, str]]
    data: Path | None
    decoys: bool


@dataclass(frozen=True)
class Exam:
    sets: list[AnswerSet]
    protocol: Protocol
    dataset: DatasetInfo | None
    seed: int
    count: int | None

    @property
    def tasks(self) -> list[Task]:
        return [example.task for each in self.sets for example in each.examples]

    def mark(self, panel: Sequence[Rulings]) -> Calibration:
        return Calibration(
            format="memrepro-calibration",
            version=VERSION,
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


def set_exam(sources: Sources, protocol: Protocol, count: int | None, seed: int) -> Exam:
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
    return Exam(drawn, protocol, dataset.info if dataset else None, seed, count)


def _decoys(dataset: Dataset, protocol: Protocol, seed: int) -> list[AnswerSet]:
    """Where the right answer is to decline, a vague reply would be no decoy."""
    cases = tuple(
        replace(case, items=tuple(item for item in case.items if not item.gold.details.get("abstention")))
        for case in dataset.cases
    )
    categories = {item.gold.category for case in cases for item in case.items} - {"abstention"}
    return decoy_sets(replace(dataset, cases=cases), list(filter(protocol.counts, categories)), seed)


def _mark(answers: AnswerSet, rulings: Rulings) -> SetResult:
    cases = tally((each.cluster, each.expected, rulings.verdict(each.task)) for each in answers.examples)
    return SetResult(
        name=answers.name,
        basis=answers.basis,
        credit=answers.credit,
        sha256=digest(sorted((each.task.key, each.expected) for each in answers.examples)),
        figures=measure(cases),
        cases=cases,
    )

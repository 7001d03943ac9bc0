"""Which of a dataset's questions a run asks."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from memrepro.core.dataset import Case, Dataset
from memrepro.core.errors import InputError, unknown_name
from memrepro.core.protocol import Protocol


def counted(dataset: Dataset, protocol: Protocol) -> list[Case]:
    """Every case, with the questions that the protocol counts."""
    return [
        replace(case, items=tuple(item for item in case.items if protocol.counts(item.gold.category)))
        for case in dataset.cases
    ]


def choose_cases(cases: Sequence[Case], names: Sequence[str]) -> list[Case]:
    wanted = {_case_id(cases, name.strip()) for name in names}
    return [case for case in cases if case.id in wanted]


def narrow(case: Case, count: int | None, seed: int) -> Case:
    """A seeded sample. A larger count keeps a smaller one's questions, so that their answers are reused."""
    order = sorted(case.items, key=lambda item: random.Random(f"{seed} {item.id}").random())
    chosen = {item.id for item in order[:count]}
    return replace(case, items=tuple(item for item in case.items if item.id in chosen))


def _case_id(cases: Sequence[Case], name: str) -> str:
    if re.fullmatch(r"[0-9]{1,9}", name):
        if int(name) >= len(cases):
            remedy = (
                f"Indices run from 0 to {len(cases) - 1}. For a case whose id is {name}, write id:{name}."
            )
            raise InputError("no case has that index", place=f"--sample {name}", remedy=remedy)
        return cases[int(name)].id
    name = name.removeprefix("id:")
    if name not in (ids := [case.id for case in cases]):
        raise unknown_name("case", name, ids)
    return name

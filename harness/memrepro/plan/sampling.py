"""Which of a dataset's questions a run asks."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from memrepro.core.dataset import Case, Dataset
from memrepro.core.digests import draw
from memrepro.core.errors import InputError, unknown_name
from memrepro.core.protocol import Protocol
from memrepro.scoring.intervals import MIN_CASES
from memrepro.scoring.paired import DISAGREEMENT, planned_gap
from memrepro.scoring.wording import count

Pool = Mapping[str, Mapping[str, str]]  # by case, each question's category by its id
_draw = lru_cache(1 << 12)(draw)


def counted(dataset: Dataset, protocol: Protocol) -> list[Case]:
    """Every case, with the questions that the protocol counts."""
    return [
        replace(case, items=tuple(item for item in case.items if protocol.counts(item.gold.category)))
        for case in dataset.cases
    ]


def choose_cases(cases: Sequence[Case], names: Sequence[str]) -> list[Case]:
    wanted = {_case_id(cases, name.strip()) for name in names}
    return [case for case in cases if case.id in wanted]


def narrow(case: Case, size: int | None, seed: int) -> Case:
    """A seeded sample. A larger size keeps a smaller one's questions, so that their answers are reused."""
    if size is None:
        return case
    chosen = set(_shuffled((item.id for item in case.items), seed)[:size])
    return replace(case, items=tuple(item for item in case.items if item.id in chosen))


def stratified(cases: Sequence[Case], size: int, seed: int) -> list[Case]:
    """Each category gets its share, spread over the cases in theirs. A larger size keeps a smaller's."""
    pool = {case.id: {item.id: item.gold.category for item in case.items} for case in cases}
    chosen = set(_in_strata(pool, seed)[:size])
    kept = (replace(case, items=tuple(item for item in case.items if item.id in chosen)) for case in cases)
    return [case for case in kept if case.items]


def is_drawn(asked: Mapping[str, Collection[str]], pool: Pool, seed: int) -> bool:
    """Whether some `--sample`, `--count` and `--subset` give just these questions of these cases."""
    shuffled = {case: _shuffled(ids, seed) for case, ids in pool.items()}
    wanted = {id for ids in asked.values() for id in ids}
    least = max(
        (n for case in asked for n, id in enumerate(shuffled.get(case, ()), 1) if id in wanted), default=0
    )
    if wanted == {id for case in asked for id in shuffled.get(case, ())[:least]}:
        return True
    own = {id for case in asked for id in pool.get(case, ())}
    for size in (None, *range(least, max(map(len, pool.values())))):
        for cases in (pool, *[asked] * (len(asked) < len(pool))):
            narrowed = {
                case: {id: pool[case][id] for id in shuffled[case][:size]} for case in cases if case in pool
            }
            if wanted == set([id for id in _in_strata(narrowed, seed) if id in own][: len(wanted)]):
                return True
    return False


def _shuffled(ids: Iterable[str], seed: int) -> list[str]:
    return sorted(ids, key=lambda id: _draw(seed, id))


def _in_strata(pool: Pool, seed: int) -> list[str]:
    def interleaved(groups: dict[str, list[str]]) -> list[str]:
        """So that every beginning of the list holds each group in proportion."""
        places = {
            id: (n + _draw(seed, name)) / len(ids) for name, ids in groups.items() for n, id in enumerate(ids)
        }
        return sorted(places, key=places.__getitem__)

    strata: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for case, categories in pool.items():
        for id in _shuffled(categories, seed):
            strata[categories[id]][f"{categories[id]} of {case}"].append(id)
    return interleaved({category: interleaved(groups) for category, groups in strata.items()})


def power_of(cases: Sequence[Case]) -> str:
    questions = sum(len(case.items) for case in cases)
    size = f"{count(questions, 'question')} in {count(len(cases), 'case')}"
    if len(cases) < MIN_CASES:
        return f"{size} give no interval, so they can show no gap: that takes {MIN_CASES} cases."
    return (
        f"{size} can detect a gap of about {100 * planned_gap(questions, len(cases)):.0f} points between two "
        f"arms that disagree on {DISAGREEMENT:.0%} of the questions. A smaller one is seldom called."
    )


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

"""Which questions two results are known to share.

Equal ids prove nothing by themselves: files number their rows as they please. An id counts only where a
dataset gave it. Any other question is known by its text, or not at all.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from memrepro.core.results import Finding, Result
from memrepro.evidence.foreign.answers import text_hash
from memrepro.evidence.foreign.benchmarks import official_ids
from memrepro.evidence.load import find_dataset, is_foreign, load_foreign, load_result
from memrepro.evidence.rejudged import read_rejudged, rejudged_file


@dataclass(frozen=True)
class Side:
    result: Result
    # By Row.question, a hash of the text of each question that no dataset names. Empty if it has none.
    texts: Mapping[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)  # what is wrong with another project's file

    @property
    def cases(self) -> dict[str, str]:
        """By question."""
        return {row.question: row.case for row in self.result.rows}


def open_sides(
    paths: list[Path], data: Path | None, mappings: Mapping[Path, Mapping[str, str]]
) -> list[Side]:
    """Beside a file of no known dataset, a dataset's questions need their texts too."""
    sides = [_open(path, data, mappings[path]) for path in paths]
    if all(side.result.setup.dataset for side in sides) or not any(any(s.texts.values()) for s in sides):
        return sides
    return [_with_texts(side, path) for side, path in zip(sides, paths, strict=True)]


def _open(path: Path, data: Path | None, mapping: Mapping[str, str]) -> Side:
    if file := rejudged_file(path):
        record = read_rejudged(file)
        return Side(record.result, record.texts)
    if not is_foreign(path):
        return Side(load_result(path))
    imported = load_foreign(path, data, mapping)
    return Side(imported.result, imported.texts, [f for f in imported.findings if f.severity != "info"])


def _with_texts(side: Side, path: Path) -> Side:
    dataset = find_dataset(side.result, path)
    items = [item for case in dataset.cases for item in case.items] if dataset else []
    return replace(side, texts={**{item.id: text_hash(item.question.text) for item in items}, **side.texts})


def same_questions(a: Side, b: Side) -> dict[str, str]:
    """A's id for each of B's questions that A has too. Where both name a dataset, it must be the same one."""
    ours, theirs = a.cases, b.cases
    shared = [id for id in theirs if id in ours]
    if a.result.setup.dataset and b.result.setup.dataset:
        by_id = [id for id in shared if id not in a.texts and id not in b.texts]
    elif official_ids(ours) and official_ids(theirs):
        by_id = [id for id in shared if not (text := a.texts.get(id)) or b.texts.get(id, "") in ("", text)]
    else:
        by_id = []
    same = {id: id for id in by_id}
    for with_case in (False, True):  # many histories may be asked the same thing
        first, second = (_distinct(side, with_case=with_case) for side in (a, b))
        taken = set(same.values())
        found = {id: first[key] for key, id in second.items() if key in first and first[key] not in taken}
        same = found | same
    return same


def _distinct(side: Side, *, with_case: bool) -> dict[tuple[str, str], str]:
    """The questions that their text tells apart from the side's others."""
    keys = {id: (text, case * with_case) for id, case in side.cases.items() if (text := side.texts.get(id))}
    times = Counter(keys.values())
    return {key: id for id, key in keys.items() if times[key] == 1}

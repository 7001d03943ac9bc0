"""Splitting a table into arms, one for each system, setting or run, and reading their records by role."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from memrepro.benchmarks.question_index import IndexedQuestion, QuestionIndex, fingerprint
from memrepro.core.digests import digest
from memrepro.core.errors import InputError
from memrepro.core.tables import first_spellings
from memrepro.results.importers import fields
from memrepro.results.importers.fields import Columns, Roles
from memrepro.results.importers.records import FILE, Fields, all_paths, own_paths
from memrepro.results.importers.vocabulary import (
    KnownBenchmark,
    category_numbered,
    is_named,
    recognise,
    score_of,
    text_of,
)

# conv-26:12, conv-26_q12, conv0_q12, locomo_0_qa12
_ITEM_ID = re.compile(r"(.+?)[:_#/-](?:qa?_?)?([0-9]{1,6})")
_CASE_NUMBER = re.compile(r"(?:locomo|conv)[a-z_-]*([0-9]{1,2})")


@dataclass(frozen=True)
class ImportedAnswer:
    """One record of the file."""

    fields: Fields
    roles: Roles
    number: int  # in the whole table, from 1
    id: str = ""  # the dataset's where the question was found in it
    case: str = ""
    entry: IndexedQuestion | None = None

    def values(self, role: str) -> list[Any]:
        return [self.fields.get(path) for path in self.roles.get(role, ())]

    def value(self, role: str) -> Any:
        return next(iter(self.values(role)), None)

    def text(self, role: str) -> str:
        return text_of(self.value(role))

    @cached_property
    def score(self) -> float | None:
        """Where the verdict is an error and the file scores the row all the same, that score stands."""
        own = score_of(self.values("verdict"))
        return score_of(self.values("echo")) if own is None else own

    @property
    def votes(self) -> list[Any]:
        return [vote for v in self.values("verdict") for vote in (v if isinstance(v, list) else [v])]

    @property
    def labels(self) -> list[str]:
        return [label for label in map(text_of, self.values("category")) if label.strip()]

    @property
    def category(self) -> str:
        return self.entry.category if self.entry else next(iter(self.labels), "unknown").strip()


def text_hash(text: str) -> str:
    """Stricter than a fingerprint, since no dataset vouches for a match: 2+2 is not 2-2."""
    return digest(words)[:16] if (words := text.casefold().split()) else ""


def join_by_text(answers: list[ImportedAnswer], index: QuestionIndex) -> list[ImportedAnswer]:
    """A text that the dataset repeats takes its entries in turn, so that it is not taken for a duplicate."""
    uses: Counter[str] = Counter()
    joined = []
    for answer in answers:
        entries = _narrowed(answer, index.find(answer.text("question"))) if answer.text("question") else []
        entry = min(entries, key=lambda entry: uses[entry.id], default=None) or _named_by_id(answer, index)
        if entry:
            uses[entry.id] += 1
        joined.append(_as(answer, entry))
    return joined


def join_by_id(answers: list[ImportedAnswer], index: QuestionIndex) -> list[ImportedAnswer] | None:
    """For a file without question text. Its categories and golds must agree, since ids may count from 1."""
    joined = [_as(answer, _named_by_id(answer, index)) for answer in answers]
    numbered = [(a.category, name) for a in joined if a.entry for name in _numbered_categories(a)]
    agreeing = sum(ours == theirs for ours, theirs in numbered)
    found = sum(answer.entry is not None for answer in joined)
    golds = [
        fingerprint(answer.text("gold")) == answer.entry.gold_hash
        for answer in joined
        if answer.entry and answer.text("gold") and answer.category != "adversarial"
    ]
    if sum(golds) < 0.5 * len(golds):  # an edition may correct some
        return None
    return joined if found >= 0.9 * len(joined) and agreeing >= 0.98 * len(numbered) else None


def identify(answers: list[ImportedAnswer], *, own_cases: bool) -> list[ImportedAnswer]:
    """Give an id and a case to each answer that no dataset has named."""
    cases = ["" if own_cases else answer.text("case").strip() for answer in answers]
    ids = [answer.text("id").strip() or answer.text("position").strip() for answer in answers]
    shared = len(set(ids)) < len(set(zip(cases, ids, strict=True)))  # ids that restart in each case
    # An id that goes with several questions names something else, such as the conversation.
    texts = [fingerprint(answer.text("question")) if answer.text("question") else "" for answer in answers]
    by_id = len(set(zip(cases, ids, strict=True))) == len(set(zip(cases, ids, texts, strict=True)))
    named = []
    for answer, case, own_id, text in zip(answers, cases, ids, texts, strict=True):
        if own_id and by_id:
            name = f"{case}:{own_id}" if shared else own_id
        else:
            name = f"{case or 'question'}:{text}" if text else f"row:{answer.number}"
        named.append(
            answer if answer.entry else replace(answer, id=name, case=name if own_cases else case or "all")
        )
    return named


def disambiguate(arms: list[list[ImportedAnswer]], reserved: Container[str]) -> list[list[ImportedAnswer]]:
    """Make each id mean one question in all of a table's arms. The `reserved` ones are the dataset's."""
    own = [[answer for answer in arm if not answer.entry] for arm in arms]
    role = "question" if any(answer.text("question") for arm in own for answer in arm) else "gold"
    meanings = [{answer.id: text_hash(answer.text(role)) for answer in arm} for arm in own]
    stated = {(id, meaning) for arm in meanings for id, meaning in arm.items() if meaning}
    clash = len(stated) > len({id for id, _ in stated})
    renamed = []
    for number, (arm, meaning) in enumerate(zip(arms, meanings, strict=True), 1):
        names = {id: f"{id} (the file's)" for id in meaning if id in reserved}
        if clash:
            texts = {a.id: (a.case, meaning[a.id]) for a in arm if not a.entry and a.text("question").strip()}
            times = Counter(texts.values())
            names = {id: f"{id} (arm {number})" for id in meaning}
            names |= {id: ":".join(text) for id, text in texts.items() if times[text] == 1}
        renamed.append([a if a.entry or a.id not in names else replace(a, id=names[a.id]) for a in arm])
    return renamed


def _as(answer: ImportedAnswer, entry: IndexedQuestion | None) -> ImportedAnswer:
    return replace(answer, id=entry.id, case=entry.case, entry=entry) if entry else answer


def _numbered_categories(answer: ImportedAnswer) -> list[str]:
    return [name for label in answer.labels if (name := category_numbered(label))]


def _narrowed(answer: ImportedAnswer, entries: list[IndexedQuestion]) -> list[IndexedQuestion]:
    if len(entries) < 2:
        return entries
    entries = [entry for entry in entries if entry.case == answer.text("case")] or entries
    entries = [entry for entry in entries if entry.category in _numbered_categories(answer)] or entries
    return [entry for entry in entries if entry.gold_hash == fingerprint(answer.text("gold"))] or entries


def _named_by_id(answer: ImportedAnswer, index: QuestionIndex) -> IndexedQuestion | None:
    if answer.text("question").strip():
        return None  # the text is the better witness, and it matched nothing
    if match := _ITEM_ID.fullmatch(answer.text("id").strip()):
        case, position = match[1], str(int(match[2]))
    else:
        case, position = answer.text("case").strip(), answer.text("position").strip()
    number = None if case in index.cases else _CASE_NUMBER.fullmatch(case)
    if number:
        case = index.cases[int(number[1])] if int(number[1]) < len(index.cases) else f"conv-{number[1]}"
    return index.by_id.get(f"{case}:{position}")


_WHOLE_NUMBER = re.compile(r"[0-9]+\.0")


@dataclass(frozen=True)
class ForeignArm:
    name: str
    roles: Roles
    records: list[ImportedAnswer]  # all of them, duplicates included
    index: QuestionIndex | None
    variant: str = ""  # which part of each record is this arm's, where several arms share the records
    benchmark: KnownBenchmark | None = None

    @cached_property
    def attempts(self) -> dict[str, list[ImportedAnswer]]:
        by_id: dict[str, list[ImportedAnswer]] = {}
        for answer in self.records:
            by_id.setdefault(answer.id, []).append(answer)
        return by_id

    @cached_property
    def answers(self) -> list[ImportedAnswer]:
        """Each question's first graded attempt. Adversarial questions that were only listed are left out."""
        firsts = [min(tries, key=lambda answer: answer.score is None) for tries in self.attempts.values()]
        role = "verdict" if self.roles["verdict"] else "prediction"
        adversarial = [answer for answer in firsts if answer.entry and answer.category == "adversarial"]
        tried = any(a.score is not None if role == "verdict" else a.text(role) for a in adversarial)
        if tried or not self.roles[role] or len(adversarial) == len(firsts):
            return firsts
        return [answer for answer in firsts if not answer.entry or answer.category != "adversarial"]


def read_arms(
    records: list[Fields], source: Path, indexes: Sequence[QuestionIndex], mapping: Mapping[str, str]
) -> list[ForeignArm]:
    columns = Columns(records, source)
    fields.check_mapping(mapping, columns)
    question, index = fields.find_questions(columns, indexes, mapping)
    given = {**fields.mapped_roles(mapping, columns), "question": question}
    variants = fields.variants(columns)
    for path in (*given.get("prediction", ()), *given.get("verdict", ())):
        owners = {name: paths for name, paths in variants.items() if path in paths}
        variants = owners or variants
    arms = []
    for variant, paths in variants.items():
        roles = fields.infer_roles(columns, paths, given, index)
        _require_an_outcome(roles, columns)
        _mend_labels(records, roles)
        answers = [ImportedAnswer(record, roles, number) for number, record in enumerate(records, 1)]
        answers = [answer for answer in answers if not _is_footer(answer)] or answers
        roles.setdefault("arm", _arm_field(answers))
        roles["case"] = (
            roles["case"] if roles["case"] or "case" in given or index else _case_field(answers, roles)
        )
        for label, group in _grouped(answers, "arm").items():
            name = "/".join(filter(None, (label, variant))) or _stem(source.resolve().name)
            arms.append(_matched(ForeignArm(name, roles, group, index, variant), indexes))
    reserved = {id for arm in arms if arm.index for id in arm.index.by_id}
    named = disambiguate([arm.records for arm in arms], reserved)
    return [replace(arm, records=answers) for arm, answers in zip(arms, named, strict=True)]


def _mend_labels(records: list[Fields], roles: Roles) -> None:
    """A data frame writes a column of whole numbers as 12.0, and people retype categories."""
    for role in ("id", "case", "position", "category"):
        for path in roles[role]:
            cells = [cell for record in records if isinstance(cell := record.get(path), str) and cell]
            if all(map(_WHOLE_NUMBER.fullmatch, cells)):
                mended = {cell: cell.removesuffix(".0") for cell in cells}
            else:
                mended = first_spellings(cells) if role == "category" else {}
            for record in records:
                if isinstance(cell := record.get(path), str):
                    record[path] = mended.get(cell, cell)


def _require_an_outcome(roles: Roles, columns: Columns) -> None:
    if not (roles["verdict"] or roles["prediction"] or roles["recall"]):
        raise InputError(
            "found neither verdicts nor predictions",
            file=columns.source,
            remedy="If it has them, say where with --map verdict=FIELD or --map prediction=FIELD. "
            f"Its fields: {', '.join(own_paths(columns.records)[:40])}.",
        )


def _is_footer(answer: ImportedAnswer) -> bool:
    """A spreadsheet's line of totals has a label and figures, and neither a question nor an answer."""
    others = [answer.text(role).strip() for role in ("gold", "prediction") if answer.roles[role]]
    asks = "?" in answer.text("question") or re.search(r"\d", answer.text("id"))
    return bool(others) and not any(others) and not asks and answer.score not in (0, 1)


def _grouped(answers: list[ImportedAnswer], role: str) -> dict[str, list[ImportedAnswer]]:
    groups: dict[str, list[ImportedAnswer]] = {}
    for answer in answers:
        groups.setdefault(answer.text(role).strip(), []).append(answer)
    return groups


def _arm_field(answers: list[ImportedAnswer]) -> list[str]:
    """The field whose values each go through the same questions again, if there is one."""
    keys = [
        answer.text("question") or f"{answer.text('case')} {answer.text('id')}".strip() for answer in answers
    ]
    if not all(keys) or len(set(keys)) > 0.75 * len(keys):
        return []
    paths = all_paths([answer.fields for answer in answers])
    candidates = [path for path in paths if is_named(path, "arm")] + _enclosures(paths)
    for path in candidates:
        labels = [text_of(answer.fields.get(path)) for answer in answers]
        if len(set(zip(labels, keys, strict=True))) > 0.95 * len(keys):
            return [path]
    return []


def _case_field(answers: list[ImportedAnswer], roles: Roles) -> list[str]:
    """Records are often grouped under a numbered key for each conversation, or in a file for each."""
    for path in _enclosures(all_paths([answer.fields for answer in answers])):
        labels = {text_of(answer.fields.get(path)) for answer in answers}
        numbered = all(re.search(r"\d", label) for label in labels)
        if path not in roles["arm"] and numbered and 1 < len(labels) < len(answers):
            return [path]
    return []


def _enclosures(paths: list[str]) -> list[str]:
    return [*(path for path in paths if re.fullmatch(r"@\d+", path)), FILE]


def _matched(arm: ForeignArm, indexes: Sequence[QuestionIndex]) -> ForeignArm:
    answers, index = arm.records, arm.index
    if index:
        answers = join_by_text(answers, index)
    elif not arm.roles["question"]:
        joins = ((joined, known) for known in indexes if (joined := join_by_id(arm.records, known)))
        answers, index = next(joins, (answers, None))
    benchmark = None if index else recognise((answer.text("id"), answer.category) for answer in answers)
    own_cases = benchmark is not None and benchmark.questions_per_case == 1
    return replace(arm, records=identify(answers, own_cases=own_cases), index=index, benchmark=benchmark)


def _stem(name: str) -> str:
    return text_of(re.sub(r"(?i)(?<=.)(\.(jsonl?|ndjson|[ct]sv))?(\.gz)?$", "", name))

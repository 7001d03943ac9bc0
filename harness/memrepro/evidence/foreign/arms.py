"""Splitting a table into arms: one for each system, setting or run that answered the same questions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from memrepro.benchmarks.question_index import QuestionIndex
from memrepro.core.errors import InputError
from memrepro.core.tables import first_spellings
from memrepro.evidence.foreign import fields
from memrepro.evidence.foreign.answers import Answer, disambiguate, identify, join_by_id, join_by_text
from memrepro.evidence.foreign.benchmarks import Benchmark, recognise
from memrepro.evidence.foreign.fields import Columns, Roles
from memrepro.evidence.foreign.records import FILE, Fields, all_paths, own_paths
from memrepro.evidence.foreign.vocabulary import is_named, text_of

_WHOLE_NUMBER = re.compile(r"[0-9]+\.0")


@dataclass(frozen=True)
class ForeignArm:
    name: str
    roles: Roles
    records: list[Answer]  # all of them, duplicates included
    index: QuestionIndex | None
    variant: str = ""  # which part of each record is this arm's, where several arms share the records
    benchmark: Benchmark | None = None

    @cached_property
    def attempts(self) -> dict[str, list[Answer]]:
        by_id: dict[str, list[Answer]] = {}
        for answer in self.records:
            by_id.setdefault(answer.id, []).append(answer)
        return by_id

    @cached_property
    def answers(self) -> list[Answer]:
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
        answers = [Answer(record, roles, number) for number, record in enumerate(records, 1)]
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


def _is_footer(answer: Answer) -> bool:
    """A spreadsheet's line of totals has a label and figures, and neither a question nor an answer."""
    others = [answer.text(role).strip() for role in ("gold", "prediction") if answer.roles[role]]
    asks = "?" in answer.text("question") or re.search(r"\d", answer.text("id"))
    return bool(others) and not any(others) and not asks and answer.score not in (0, 1)


def _grouped(answers: list[Answer], role: str) -> dict[str, list[Answer]]:
    groups: dict[str, list[Answer]] = {}
    for answer in answers:
        groups.setdefault(answer.text(role).strip(), []).append(answer)
    return groups


def _arm_field(answers: list[Answer]) -> list[str]:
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


def _case_field(answers: list[Answer], roles: Roles) -> list[str]:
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

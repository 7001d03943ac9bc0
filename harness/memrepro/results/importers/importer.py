"""From a file to a `Result`, with what was inferred and what is wrong."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from memrepro.benchmarks.question_index import index_of, locomo_index
from memrepro.core.dataset import Dataset, Gold, Item
from memrepro.core.results import Arm, Finding, Note, Result, Row, Setup
from memrepro.results.importers.arms import ForeignArm, read_arms, text_hash
from memrepro.results.importers.checks import check_arm, check_header, judge_of, reports_pass_rate
from memrepro.results.importers.fields import MAPPABLE
from memrepro.results.importers.records import RecordTable, read_table
from memrepro.results.importers.recount import gold_of, notes_on, question_of, tallies, to_row
from memrepro.results.importers.vocabulary import text_of
from memrepro.results.privacy import Scanner, public_text
from memrepro.scoring.wording import count, some

_STORED_RECALL = Note(
    code="stored-recall",
    message="recall is the file's own measure of retrieval. It says nothing of whether answers were right.",
)


@dataclass(frozen=True)
class Asked:
    """What a judge needs besides the answer."""

    question: str
    gold: Gold


@dataclass(frozen=True)
class Imported:
    result: Result
    findings: list[Finding]
    inferred: dict[str, list[str]]  # the fields that each role was read from
    asked: dict[str, Asked]  # by Row.question, where the file or the dataset has both texts
    texts: dict[str, str]  # by Row.question, the `text_hash` of each question that the dataset lacks
    other_scores: dict[str, float]  # the same verdicts, added up in other common ways
    dataset: Dataset | None  # the one that was given, if the questions are its own


def import_file(
    path: Path, *, dataset: Dataset | None, mapping: Mapping[str, str] = MappingProxyType({})
) -> Imported:
    """Read a file or folder of per-question results. `mapping` names the field of any role."""
    table = read_table(path, [field for field in mapping.values() if field and not field.startswith("@")])
    indexes = [index_of(dataset)] if dataset and not dataset.info.canonical else []
    arms = read_arms(table.records, path, [*indexes, locomo_index()], mapping)
    info = arms[0].index.info if arms[0].index else None
    dataset = dataset if dataset and dataset.info == info else None
    items = {item.id: item for case in dataset.cases for item in case.items} if dataset else {}
    judge = judge_of(table, arms)
    recounts = [_recount(table, arm, items, judge) for arm in arms]
    findings = [
        finding.model_copy(update={"message": f"{arm.name}: {finding.message}"}) if arms[1:] else finding
        for arm, (_, own) in zip(arms, recounts, strict=True)
        for finding in own
    ]
    unfinished = any(f.code == "ungraded-rows" and f.severity == "error" for f in findings)
    only_retrieval = not (arms[0].roles["verdict"] or arms[0].roles["prediction"])
    result = Result(
        name=text_of(path.resolve().name),
        status="incomplete" if unfinished else "complete",
        setup=Setup(
            track="retrieval" if only_retrieval else None,
            dataset=info,
            protocol=None,
            protocol_sha256=None,
            judge=judge,
        ),
        arms=[Arm(name=arm.name, notes=[_STORED_RECALL] if arm.roles["recall"] else []) for arm in arms],
        rows=[row for rows, _ in recounts for row in rows],
    )
    return Imported(
        result=result,
        findings=[*findings, *_private_data(table, dataset), *_left_out(table, arms)],
        inferred=_inferred(arms),
        asked=dict(_asked(arms, items)),
        texts=dict(_texts(arms, known=info is not None)),
        other_scores=dict(_other_scores(arms)),
        dataset=dataset,
    )


def _recount(
    table: RecordTable, arm: ForeignArm, items: Mapping[str, Item], judge: str | None
) -> tuple[list[Row], list[Finding]]:
    pass_or_fail = reports_pass_rate(table, arm)
    rows = [to_row(arm.name, a, items, pass_or_fail=pass_or_fail) for a in arm.answers]
    notes = map(_note, notes_on(arm, rows, judge, pass_or_fail=pass_or_fail))
    return rows, [*check_header(table, arm, pass_or_fail=pass_or_fail), *check_arm(table, arm), *notes]


def _note(message: str) -> Finding:
    return Finding(code="note", severity="info", message=message)


def _inferred(arms: list[ForeignArm]) -> dict[str, list[str]]:
    paths = {role: dict.fromkeys(path for arm in arms for path in arm.roles[role]) for role in MAPPABLE}
    return {role: list(found) for role, found in paths.items() if found}


def _asked(arms: list[ForeignArm], items: Mapping[str, Item]) -> Iterator[tuple[str, Asked]]:
    for answer in (answer for arm in arms for answer in arm.answers):
        question = question_of(answer, items)
        if question and (gold := gold_of(answer, items)):
            yield answer.id, Asked(question, gold)


def _texts(arms: list[ForeignArm], *, known: bool) -> Iterator[tuple[str, str]]:
    for answer in (answer for arm in arms for answer in arm.answers):
        if not (known and answer.entry):
            yield answer.id, text_hash(answer.text("question"))


def _other_scores(arms: list[ForeignArm]) -> Iterator[tuple[str, float]]:
    for arm in arms:
        for way, tally in tallies(arm.answers).items():
            yield f"{way} ({arm.name})" if arms[1:] else way, tally.mean


def _private_data(table: RecordTable, dataset: Dataset | None) -> Iterator[Finding]:
    scanner = Scanner(public=public_text(dataset))
    # Retrieved contexts repeat the same lines for megabytes, so look at each once before locating anything.
    suspects = [source for source in table.sources if any(scanner.scan(_distinct_lines(source.document)))]
    leaks = [(source, leak) for source in suspects for leak in scanner.scan(source.document)]
    for kind, times in Counter(leak.kind for _, leak in leaks).items():
        source, first = next(pair for pair in leaks if pair[1].kind == kind)
        place = f"{source.name} {text_of(first.place)}"
        message = f"found what looks like {kind} in {count(times, 'field')}, first at {place}"
        yield Finding(code="private-data", severity="warning", message=message)


def _distinct_lines(document: object) -> str:
    lines: set[str] = set()
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            lines.update(value.split("\n"))
        elif isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list):
            pending += value
    return "\n".join(lines)


def _left_out(table: RecordTable, arms: list[ForeignArm]) -> Iterator[Finding]:
    if table.skipped:
        yield _note(f"read {count(len(table.sources), 'file')} and passed over {some(table.skipped)}")
    read = {id(answer.fields) for arm in arms for answer in arm.records}
    if unread := len(table.records) - len(read):
        yield _note(
            f"passed over {count(unread, 'row')} with no question or answer, such as a line of totals"
        )

"""What can be wrong with an arm's records. A finding says what the file shows, and never why."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Literal

from memrepro.benchmarks.question_index import IndexedQuestion, QuestionIndex, fingerprint
from memrepro.core.results import Finding
from memrepro.results.importers.arms import ForeignArm, ImportedAnswer
from memrepro.results.importers.records import FILE, RecordSource, RecordTable
from memrepro.results.importers.recount import PASS_MARK, PASS_RATE, Recount, tallies
from memrepro.results.importers.vocabulary import (
    category_name,
    category_numbered,
    is_named,
    score_of,
    text_of,
)
from memrepro.scoring.judge import parse_verdict
from memrepro.scoring.replies import looks_like_error
from memrepro.scoring.wording import count, percent, some

_TELLING_STREAK = 20  # fewer right answers than this in a row say nothing about reruns


def check_arm(table: RecordTable, arm: ForeignArm) -> Iterator[Finding]:
    if arm.index:
        yield from _coverage(arm, arm.index)
        yield from _category_names(table, arm)
        yield from _unlike_dataset(arm, arm.index)
    yield from _known_size(arm)
    yield from _duplicates(arm)
    yield from _ungraded(arm)
    yield from _errors_as_answers(arm)
    yield from _contradictions(arm)
    yield from _listed_reruns(table, arm)


def _finding(code: str, severity: Literal["error", "warning"], message: str) -> Finding:
    return Finding(code=code, severity=severity, message=message)


def _ids(answers: Iterable[ImportedAnswer | IndexedQuestion]) -> str:
    return some([answer.id for answer in answers])


def _coverage(arm: ForeignArm, index: QuestionIndex) -> Iterator[Finding]:
    """A slice is a warning. Holes in an otherwise whole run are an error, since they can raise a score."""
    present = {answer.id: answer.entry for answer in arm.answers if answer.entry}
    cases = {entry.case for entry in present.values()}
    categories = {entry.category for entry in present.values()}
    expected = [e for e in index.entries if e.category != "adversarial" or e.category in categories]
    if len(present) == len(expected):
        return
    texts = {entry.question_hash for entry in present.values()}
    absent = [e for e in expected if e.id not in present and e.case in cases and e.category in categories]
    holes = [entry for entry in absent if entry.question_hash not in texts]
    parts = [f"covers {len(present):,} of the {len(expected):,} questions of {index.info.label}"]
    if len(cases) < len(index.cases):
        parts.append(f"only {len(cases)} of {len(index.cases)} conversations ({some(sorted(cases))})")
    if unasked := sorted({entry.category for entry in expected} - categories):
        parts.append(f"no {' or '.join(unasked)} questions")
    if holes:
        parts.append(f"missing {_ids(holes)}")
    if repeats := len(absent) - len(holes):
        parts.append(f"{repeats} of those missing repeat another's text")
    reworded = len(arm.answers) - len(present)
    nearly_whole = reworded < len(holes) < len(present)
    yield _finding("incomplete-coverage", "error" if nearly_whole else "warning", "; ".join(parts))


def _known_size(arm: ForeignArm) -> Iterator[Finding]:
    if not (known := arm.benchmark):
        return
    if known.questions and len(arm.answers) < known.questions:
        message = f"covers {len(arm.answers):,} of the {known.questions:,} questions of {known.name}"
        yield _finding("incomplete-coverage", "warning", message)
    sizes = Counter(answer.case for answer in arm.answers)
    whole = known.questions_per_case or 0
    if short := [f"{case} ({size})" for case, size in sizes.items() if size < whole]:
        message = f"{known.name} has {whole} questions for each history, and {len(short)} have fewer"
        yield _finding("incomplete-coverage", "warning", f"{message}: {some(short)}")


def _category_names(table: RecordTable, arm: ForeignArm) -> Iterator[Finding]:
    joined = [answer for answer in arm.answers if answer.entry]
    used = {(label, answer.category) for answer in joined for label in answer.labels}
    used |= header_category_names(table, arm).items()
    wrong = [
        f"{true} questions are labelled {label!r}"
        for label, true in sorted(used, key=lambda pair: pair[::-1])
        if (category_name(label) or category_numbered(label)) not in (None, true)
    ]
    if wrong:
        yield _finding("category-names", "warning", f"{some(wrong, 5)}; the recount uses the true names")


def _unlike_dataset(arm: ForeignArm, index: QuestionIndex) -> Iterator[Finding]:
    label = index.info.label
    if strangers := [answer for answer in arm.answers if not answer.entry]:
        message = f"{label} lacks the question of {count(len(strangers), 'row')}: {_ids(strangers)}"
        yield _finding("unlike-dataset", "warning", message)
    joined = [(answer, answer.entry) for answer in arm.answers if answer.entry]
    if edited := [answer for answer, entry in joined if _gold_differs(answer, entry)]:
        message = f"the gold answer is not that of {label} in {count(len(edited), 'row')}: {_ids(edited)}"
        yield _finding("unlike-dataset", "warning", message)
    days = [(re.match(r"\d{4}-\d\d-\d\d", a.text("asked_on")), entry) for a, entry in joined]
    if early := [(day[0], entry) for day, entry in days if day and day[0] < entry.asked_on.isoformat()]:
        day, entry = early[0]
        message = (
            f"{arm.roles['asked_on'][0]} is earlier than the conversation's last session in "
            f"{count(len(early), 'row')}: {entry.id} has {day}, and that session was on {entry.asked_on}"
        )
        yield _finding("unlike-dataset", "warning", message)


def _gold_differs(answer: ImportedAnswer, entry: IndexedQuestion) -> bool:
    gold = answer.text("gold")
    return bool(gold) and entry.category != "adversarial" and fingerprint(gold) != entry.gold_hash


def _duplicates(arm: ForeignArm) -> Iterator[Finding]:
    repeated = [tries for tries in arm.attempts.values() if len(tries) > 1]
    if not repeated:
        return
    regraded = [graded for tries in repeated if len(graded := [t for t in tries if t.score is not None]) > 1]
    # Without ids or a dataset, one text twice may be two questions.
    certain = arm.index or arm.roles["id"] or arm.roles["position"]
    retried_only = arm.roles["verdict"] and not regraded
    message = (
        f"there is more than one row for {count(len(repeated), 'question')}, and the first graded one "
        f"counts here: {_ids(tries[0] for tries in repeated)}"
    )
    yield _finding("duplicate-rows", "error" if certain and not retried_only else "warning", message)
    improved = [tries for tries in regraded if _passed(tries[-1])]
    if improved and not any(_passed(tries[0]) for tries in regraded):
        message = (
            f"each of the {len(regraded):,} questions that were graded again was wrong at first, and "
            f"{len(improved):,} then passed"
        )
        yield _finding("selective-rerun", "error", message)


def _passed(answer: ImportedAnswer) -> bool:
    return (answer.score or 0) >= PASS_MARK


def _ungraded(arm: ForeignArm) -> Iterator[Finding]:
    total = len(arm.answers)
    if unread := [path for path in arm.roles.get("unreadable", ()) if path not in arm.roles["prediction"]]:
        message = f"{unread[0]} was not counted: it holds neither known verdicts nor scores from 0 to 1"
        yield _finding("ungraded-rows", "warning", message)
    if not arm.roles["verdict"]:
        if arm.roles["prediction"] and (lost := [a for a in arm.answers if a.value("prediction") is None]):
            yield _finding(
                "ungraded-rows", "error", f"{len(lost):,} of {total:,} rows have no answer: {_ids(lost)}"
            )
        return
    if ungraded := [answer for answer in arm.answers if answer.score is None]:
        floor = sum(answer.score or 0 for answer in arm.answers) / total
        message = (
            f"{len(ungraded):,} of {total:,} rows have no verdict and are not in the accuracy, which is "
            f"{percent(floor)} if they count as wrong: {_ids(ungraded)}"
        )
        yield _finding("ungraded-rows", "error", message)
    if failed := [
        answer for answer in arm.answers if answer.score is not None and _records_a_failure(answer)
    ]:
        message = (
            f"the file records an error in {count(len(failed), 'row')}, yet counts the score there, as "
            f"does this recount: {_ids(failed)}"
        )
        yield _finding("ungraded-rows", "warning", message)


def _records_a_failure(answer: ImportedAnswer) -> bool:
    errors = [text_of(value).strip().lower() for value in answer.values("error")]
    return (
        any(score_of(vote) is None for vote in answer.votes)
        or any(error not in ("", "0", "false", "none", "null", "nan") for error in errors)
        or any(looks_like_error(text_of(reply)) for reply in answer.values("judge_reply"))
    )


def _errors_as_answers(arm: ForeignArm) -> Iterator[Finding]:
    if errors := [answer for answer in arm.answers if looks_like_error(answer.text("prediction"))]:
        graded = sum(answer.score is not None for answer in errors)
        message = (
            f"{len(errors):,} of {len(arm.answers):,} answers are error messages, and {graded:,} of those "
            f"were graded: {_ids(errors)}"
        )
        yield _finding("error-as-answer", "error", message)


def _contradictions(arm: ForeignArm) -> Iterator[Finding]:
    single = [answer for answer in arm.answers if answer.score in (0, 1) and len(answer.votes) == 1]
    for role in ("echo", "judge_reply"):
        for path in arm.roles[role]:
            read = score_of if role == "echo" else _replied_score
            if unlike := [a for a in single if read(a.fields.get(path)) not in (None, a.score)]:
                verdict = arm.roles["verdict"][0]
                message = f"{verdict} contradicts {path} in {count(len(unlike), 'row')}: {_ids(unlike)}"
                yield _finding("tampered", "error", message)


def _replied_score(reply: object) -> float | None:
    text = text_of(reply).strip()
    bare = text if text.rstrip(".").isalpha() else None
    return score_of(parse_verdict(text) or parse_verdict(text, "is_correct") or bare)


def _listed_reruns(table: RecordTable, arm: ForeignArm) -> Iterator[Finding]:
    lists = {
        path: set(map(text_of, value))
        if isinstance(value, list)
        else set(re.split(r"[,\s]+", text_of(value)))
        for source in table.sources
        for path, value in source.header.items()
        if is_named(path, "rerun")
    }
    marks = {path: [a.text("id") in ids - {""} for a in arm.answers] for path, ids in lists.items()}
    marks |= {path: [score_of(a.value("rerun")) == 1 for a in arm.answers] for path in arm.roles["rerun"]}
    for path, marked in marks.items():
        listed = [answer for answer, mark in zip(arm.answers, marked, strict=True) if mark]
        rest = [answer for answer, mark in zip(arm.answers, marked, strict=True) if not mark]
        failures = sum(not _passed(answer) for answer in listed)
        if failures and len(rest) >= _TELLING_STREAK and all(map(_passed, rest)):
            message = (
                f"all {failures:,} failures are among the {len(listed):,} questions in {path}, and the other "
                f"{len(rest):,} all pass. Rerunning only failures would give this; without the "
                f"{len(listed) - failures:,} listed passes it scores {percent(len(rest) / len(arm.answers))}"
            )
            yield _finding("selective-rerun", "warning", message)


def judge_of(table: RecordTable, arms: list[ForeignArm]) -> str | None:
    stated = [v for s in table.sources for path, v in s.header.items() if is_named(path, "judge_model")]
    names = {*map(text_of, stated), *(answer.text("judge_model") for arm in arms for answer in arm.answers)}
    return ", ".join(sorted(names - {""})) or None


def reports_pass_rate(table: RecordTable, arm: ForeignArm) -> bool:
    """Partial scores are averaged, unless the file's own headline is the share that passed."""
    ways = tallies(arm.answers)
    if PASS_RATE not in ways or ways[PASS_RATE] == ways["mean score"]:
        return False
    stated = [value for source in table.sources for _, value in _stated(source, "stated_score", arm)]
    return any(_fits(v, ways[PASS_RATE].mean) and not _fits(v, ways["mean score"].mean) for v in stated)


def check_header(table: RecordTable, arm: ForeignArm, *, pass_or_fail: bool) -> Iterator[Finding]:
    by_file: dict[str, list[ImportedAnswer]] = {}
    for answer in arm.records:
        by_file.setdefault(answer.fields[FILE], []).append(answer)
    for source in table.sources:
        answers = by_file.get(source.name, [])
        if len(answers) < len(source.records):  # the header may be about another arm of this file
            continue
        ways = tallies(answers)
        headline = PASS_RATE if pass_or_fail and PASS_RATE in ways else "mean score"
        file = f"{source.name}: " if len(table.sources) > 1 else ""
        for finding in (*_totals(source, arm, answers), *_scores(source, arm, ways, headline)):
            yield finding.model_copy(update={"message": file + finding.message})


def header_category_names(table: RecordTable, arm: ForeignArm) -> dict[str, str]:
    """True names by the names that a header's table uses, told from the size that it gives each."""
    sizes = Counter(answer.category for answer in arm.answers if answer.entry)
    by_size = {size: name for name, size in sizes.items() if list(sizes.values()).count(size) == 1}
    found = {}
    for path, value in table.sources[0].header.items() if len(table.sources) == 1 else ():
        *_, parent, leaf = ["", *path.split(".")]
        label = parent if is_named(leaf, "stated_total") or leaf in ("count", "n") else ""
        if category_name(label) and isinstance(value, int) and value in by_size:
            found[label] = by_size[value]
    return found


def _totals(source: RecordSource, arm: ForeignArm, answers: list[ImportedAnswer]) -> Iterator[Finding]:
    for path, value in _stated(source, "stated_total", arm):
        if value > len(answers):
            # A total that includes the adversarial questions is common where those were skipped.
            cases = {answer.case for answer in answers}
            if not arm.index or value != sum(entry.case in cases for entry in arm.index.entries):
                message = f"{path} is {value:,}, but the file holds {len(answers):,} rows"
                yield Finding(code="incomplete-coverage", severity="error", message=message)


def _scores(
    source: RecordSource, arm: ForeignArm, ways: dict[str, Recount], headline: str
) -> Iterator[Finding]:
    if not ways:
        return
    own = ways[headline]
    recount = f"the rows give {own.points:,.6g} of {own.count:,} ({percent(own.mean)})"
    for role in ("stated_score", "stated_correct"):
        for path, value in _stated(source, role, arm):
            fitting = [
                name
                for name, tally in ways.items()
                if (_fits(value, tally.mean) if role == "stated_score" else abs(value - tally.points) < 0.01)
            ]
            if headline not in fitting:
                reason = f", which is the {fitting[0]}" if fitting else ""
                yield Finding(
                    code="claim-mismatch",
                    severity="warning" if fitting else "error",
                    message=f"{path} is {value:,.6g}{reason}; {recount}",
                )


def _stated(source: RecordSource, role: str, arm: ForeignArm) -> Iterator[tuple[str, float]]:
    """Figures about the whole arm: those under "summary", say, and not those under "by_category"."""
    own = {part for path in arm.roles["verdict"] for part in path.split(".")[:-1]}
    for path, value in source.header.items():
        *outer, leaf = path.split(".")
        if arm.variant and arm.variant not in outer:
            continue
        number = type(value) in (int, float) and abs(value) < 1e12
        if (
            number
            and is_named(leaf, role)
            and all(part in own or is_named(part, "summary") for part in outer)
        ):
            yield path, value


def _fits(stated: float, fraction: float) -> bool:
    """A header does not say whether it is in percent, and may have been cut rather than rounded."""
    decimals = min(6, max(0, -int(Decimal(str(stated)).as_tuple().exponent)))
    slack = 10.0**-decimals if decimals or stated > 1 else 0
    return any(-slack / 2 - 1e-9 <= scale * fraction - stated <= slack + 1e-9 for scale in (1, 100))

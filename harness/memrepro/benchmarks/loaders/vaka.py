"""Vaka: a CSV of an assistant's turns. Early sessions are memory, and later stored answers are graded."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from memrepro.benchmarks import fields
from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.histories import UNDATED
from memrepro.benchmarks.releases import Releases
from memrepro.benchmarks.sheets import Sheet
from memrepro.core.dataset import Case, Dataset, Gold, History, Item, Question, Session, Turn
from memrepro.core.errors import InputError
from memrepro.core.record import Record

SAMPLE = Path(__file__).parents[1].joinpath("vaka_sample.csv")
SHEET = Sheet(
    required=["session_id", "query"],
    optional=[
        *("deepsearch_answer", "answer_without_ref", "standard_answer", "judge_standard"),
        *("round", "item_id", "used_doc", "doc_base"),
    ],
    doc="docs/benchmarks/vaka.md",
    often_empty=["answer_without_ref", "standard_answer", "judge_standard"],
)
CATEGORIES = ("gold-answer", "rubric", "earlier-turns")  # what an answer is graded against
STORED_ANSWER = "stored_answer"
CONTEXT_CHARACTERS = 20_000
_RANGE = re.compile(r"([0-9]{1,9})?(-)?([0-9]{1,9})?")
_REFERENCE = re.compile(r"<reference\b[^>]*>.*?</reference>", re.IGNORECASE | re.DOTALL)
_LAST_SESSION = 10**9


def _ranges(selector: str) -> list[range]:
    ranges = []
    for part in "".join(selector.split()).split(","):
        low, dash, high = found.groups() if (found := _RANGE.fullmatch(part)) else (None, None, None)
        ranges.append(range(int(low or 1), int((high or _LAST_SESSION) if dash else low or 0) + 1))
        if not (low or high) or not ranges[-1]:
            raise ValueError("expected sessions such as 1-70, 71- or 8,9,10")
    return ranges


Selector = Annotated[str, AfterValidator(lambda selector: _ranges(selector) and selector)]


class Options(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    memory_sessions: Selector = "1-70"
    eval_sessions: Selector = "71-"
    case_size: int = Field(default=10, gt=0)

    @model_validator(mode="after")
    def _apart(self) -> Self:
        pairs = ((a, b) for a in _ranges(self.memory_sessions) for b in _ranges(self.eval_sessions))
        if any(a.start < b.stop and b.start < a.stop for a, b in pairs):
            raise ValueError("memory_sessions and eval_sessions overlap")
        return self


@dataclass(frozen=True)
class _Row:
    source: fields.Field
    position: int
    session: int
    case_size: int

    def cell(self, column: str) -> str:
        return self.source[column].text("").strip()

    @property
    def case(self) -> str:
        return f"case_{(self.session - 1) // self.case_size + 1:04d}"

    @property
    def reply(self) -> str:
        """Without its citations."""
        bare = re.sub(r"\n{3,}", "\n\n", _REFERENCE.sub("", self.cell("deepsearch_answer")))
        return self.cell("answer_without_ref") or bare.strip()

    @property
    def for_judge(self) -> str:
        facts = {
            "case": self.case,
            "global_session": self.session,
            "local_session": (self.session - 1) % self.case_size + 1,
            "round": self.cell("round").removesuffix(".0"),
            "item_id": self.cell("item_id"),
            "doc": self.cell("used_doc") or self.cell("doc_base"),
        }
        header = " | ".join(f"{name}={value}" for name, value in facts.items() if value)
        return f"[{header}]\nUser: {self.cell('query')}\nAssistant: {self.reply}".strip()


def load(path: Path, options: Options) -> Dataset:
    rows = [
        _Row(row, position, _session(row["session_id"]), options.case_size)
        for position, row in enumerate(SHEET.read(path))
    ]
    remembered, asked = (_among(rows, each) for each in (options.memory_sessions, options.eval_sessions))
    history = History(("user", "assistant"), tuple(_sessions(remembered)))
    for name, found in {"memory_sessions": history.sessions, "eval_sessions": asked}.items():
        if not found:
            remedy = f"Its sessions end at {max(row.session for row in rows)}: --set dataset.{name}=FROM-TO."
            raise InputError(f"has no turn in sessions {getattr(options, name)}", file=path, remedy=remedy)
    if not any(row.cell("deepsearch_answer") for row in asked):
        raise fields.Field(None, path, doc=SHEET.doc).error("no evaluated row has a deepsearch_answer")
    items = defaultdict[str, list[Item]](list)
    memory, earlier = _contexts("memory", remembered, asked), _contexts("earlier", asked, asked)
    for row, *contexts in zip(asked, memory, earlier, strict=True):
        items[row.case].append(_item(f"{row.case}:{len(items[row.case])}", row, contexts[0] | contexts[1]))
    cases = tuple(Case(name, history, tuple(items[name])) for name in sorted(items))
    return Dataset(Releases("vaka", "Vaka", {}, SAMPLE).identify(path), cases)


def _session(field: fields.Field) -> int:
    number = field.words().removesuffix(".0")  # as a data frame with gaps writes it
    if not re.fullmatch(r"[0-9]{1,9}", number) or not int(number):
        raise field.error(f"{field.words()!r} is not a whole number from 1")
    return int(number)


def _among(rows: Sequence[_Row], selector: str) -> list[_Row]:
    ranges = _ranges(selector)
    return [row for row in rows if any(row.session in each for each in ranges)]


def _sessions(rows: Sequence[_Row]) -> Iterator[Session]:
    turns = defaultdict[int, list[Turn]](list)
    for row in rows:
        for role, text in (("user", row.cell("query")), ("assistant", row.reply)):
            if text:
                turns[row.session].append(Turn(f"{row.session}:{len(turns[row.session]) + 1}", role, text))
    return (Session(number, UNDATED, "", tuple(turns[number])) for number in sorted(turns))


def _contexts(name: str, rows: Sequence[_Row], asked: Sequence[_Row]) -> Iterator[dict[str, str]]:
    """For each asked row, the `rows` above it in the file: whole, or else their start and their end."""
    texts, half = [row.for_judge for row in rows], CONTEXT_CHARACTERS // 2
    joined, above, end = "\n\n".join(texts), 0, 0
    for row in asked:
        while above < len(rows) and rows[above].position < row.position:
            above, end = above + 1, end + len(texts[above]) + 2 * bool(above)
        cut = end > CONTEXT_CHARACTERS
        yield {name: joined[: half if cut else end], f"{name}_end": joined[end - half : end] if cut else ""}


def _item(id_: str, row: _Row, contexts: dict[str, str]) -> Item:
    answer, rubric = row.cell("standard_answer"), row.cell("judge_standard")
    category = "gold-answer" if answer else "rubric" if rubric else "earlier-turns"
    question = Question(row.source["query"].words(), UNDATED, {STORED_ANSWER: row.cell("deepsearch_answer")})
    return Item(id_, question, Gold(answer, category, (), rubric=(rubric,) * bool(rubric), details=contexts))


BENCHMARK = Benchmark("Vaka", load, Options, SAMPLE, categories=CATEGORIES)

"""One arm's records, read by role and matched with the dataset's questions."""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from memrepro.benchmarks.question_index import Entry, QuestionIndex, fingerprint
from memrepro.core.digests import digest
from memrepro.evidence.foreign.fields import Roles
from memrepro.evidence.foreign.records import Fields
from memrepro.evidence.foreign.vocabulary import category_numbered, score_of, text_of

# conv-26:12, conv-26_q12, conv0_q12, locomo_0_qa12
_ITEM_ID = re.compile(r"(.+?)[:_#/-](?:qa?_?)?([0-9]{1,6})")
_CASE_NUMBER = re.compile(r"(?:locomo|conv)[a-z_-]*([0-9]{1,2})")


@dataclass(frozen=True)
class Answer:
    """One record of the file."""

    fields: Fields
    roles: Roles
    number: int  # in the whole table, from 1
    id: str = ""  # the dataset's where the question was found in it
    case: str = ""
    entry: Entry | None = None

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


def join_by_text(answers: list[Answer], index: QuestionIndex) -> list[Answer]:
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


def join_by_id(answers: list[Answer], index: QuestionIndex) -> list[Answer] | None:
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


def identify(answers: list[Answer], *, own_cases: bool) -> list[Answer]:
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


def disambiguate(arms: list[list[Answer]], reserved: Container[str]) -> list[list[Answer]]:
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


def _as(answer: Answer, entry: Entry | None) -> Answer:
    return replace(answer, id=entry.id, case=entry.case, entry=entry) if entry else answer


def _numbered_categories(answer: Answer) -> list[str]:
    return [name for label in answer.labels if (name := category_numbered(label))]


def _narrowed(answer: Answer, entries: list[Entry]) -> list[Entry]:
    if len(entries) < 2:
        return entries
    entries = [entry for entry in entries if entry.case == answer.text("case")] or entries
    entries = [entry for entry in entries if entry.category in _numbered_categories(answer)] or entries
    return [entry for entry in entries if entry.gold_hash == fingerprint(answer.text("gold"))] or entries


def _named_by_id(answer: Answer, index: QuestionIndex) -> Entry | None:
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

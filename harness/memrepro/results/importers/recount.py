"""An arm's rows, the other ways of adding up its verdicts, and the notes needed to read them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean

from memrepro.core.dataset import Gold, Item
from memrepro.core.results import EvidenceHits, Row, Verdict
from memrepro.results.importers.arms import ForeignArm, ImportedAnswer
from memrepro.results.importers.vocabulary import score_of, text_of
from memrepro.scoring.f1 import locomo_f1
from memrepro.scoring.wording import count, percent
from memrepro.scoring.words import is_other_script

PASS_MARK = 0.5
PASS_RATE = f"share of scores of {PASS_MARK} or more"
_VERDICTS: dict[float | None, Verdict] = {1: "CORRECT", 0: "WRONG"}


@dataclass(frozen=True)
class Recount:
    points: float
    count: int

    @property
    def mean(self) -> float:
        return self.points / self.count


def gold_of(answer: ImportedAnswer, items: Mapping[str, Item]) -> Gold | None:
    """The dataset's gold if the dataset is here, or else the file's."""
    if answer.entry and answer.id in items:
        return items[answer.id].gold
    known = answer.value("gold") is not None or (answer.entry and answer.category == "adversarial")
    return Gold(answer.text("gold"), answer.category, ()) if known else None


def question_of(answer: ImportedAnswer, items: Mapping[str, Item]) -> str:
    return items[answer.id].question.text if answer.id in items else answer.text("question")


def to_row(arm: str, answer: ImportedAnswer, items: Mapping[str, Item], *, pass_or_fail: bool) -> Row:
    gold = gold_of(answer, items)
    score = float(answer.score >= PASS_MARK) if pass_or_fail and answer.score is not None else answer.score
    predicts = bool(answer.roles["prediction"])
    failed = predicts and answer.value("prediction") is None and score is None
    text = answer.text("prediction") if predicts and not failed else None
    recall = score_of(answer.value("recall"))
    share = None if recall is None else Fraction(recall).limit_denominator(1000)
    return Row(
        arm=arm,
        case=answer.case,
        question=answer.id,
        category=answer.category,
        status="failed" if failed else "unjudged" if score is None else "graded",
        failure="not-run" if failed else None,
        answer=text,
        verdict=_VERDICTS.get(score),
        score=score,
        f1=locomo_f1(text, gold.answer, gold.category, question_of(answer, items))
        if text is not None and gold and answer.entry
        else None,
        evidence=None if share is None else EvidenceHits(total=share.denominator, reached=share.numerator),
    )


def tallies(answers: list[ImportedAnswer]) -> dict[str, Recount]:
    """The plain mean first, then each other way of counting."""
    graded = [(answer, answer.score) for answer in answers if answer.score is not None]
    scores = [score for _, score in graded]
    by_category: dict[str, list[float]] = {}
    for answer, score in graded:
        by_category.setdefault(answer.category, []).append(score)
    repeated = any(len(answer.votes) > 1 for answer in answers)
    ways: dict[str, Iterable[float]] = {
        "mean score": scores,
        "majority verdict": (score > 0.5 for score in scores if repeated),
        PASS_RATE: (score >= PASS_MARK for score in scores if not repeated),
        "score with ungraded rows as wrong": (answer.score or 0 for answer in answers if scores),
        "score without adversarial questions": (
            s for answer, s in graded if answer.category != "adversarial"
        ),
        "unweighted mean of the categories": map(fmean, by_category.values()),
    }
    counted = {name: list(values) for name, values in ways.items()}
    return {name: Recount(sum(values), len(values)) for name, values in counted.items() if values}


_F1_ROUNDING = 0.00051  # the official scorer stores three places


def notes_on(arm: ForeignArm, rows: list[Row], judge: str | None, *, pass_or_fail: bool) -> Iterator[str]:
    yield from _benchmark(arm, judge)
    yield from _verdicts(arm, pass_or_fail)
    yield from _adversarial(arm)
    yield from _stored_f1(arm, rows)
    yield from _recall(arm)


def _benchmark(arm: ForeignArm, judge: str | None) -> Iterator[str]:
    if arm.index:
        return
    if arm.benchmark is None:
        yield "the dataset was not recognised, so there is no F1 and no check of coverage; try --data"
        return
    yield f"the ids or categories are those of {arm.benchmark.name}, to which LoCoMo's F1 does not apply"
    if judge and arm.benchmark.judge and arm.benchmark.judge not in judge:
        yield f"judged by {judge}; {arm.benchmark.name}'s official judge is {arm.benchmark.judge}"


def _verdicts(arm: ForeignArm, pass_or_fail: bool) -> Iterator[str]:
    ways = tallies(arm.answers)
    if not ways:
        yield "found no verdicts, so there is no accuracy; if there are some, use --map verdict=FIELD"
        return
    if not arm.roles["prediction"]:
        yield "found no predictions, so there is no F1; if there are some, use --map prediction=FIELD"
    mean = percent(ways["mean score"].mean)
    if majority := ways.get("majority verdict"):
        votes = max(len(answer.votes) for answer in arm.answers)
        yield f"accuracy is the mean of {votes} verdicts a row; their majority gives {percent(majority.mean)}"
    elif any(answer.score not in (None, 0, 1) for answer in arm.answers):
        on_the_mark = sum(answer.score == PASS_MARK for answer in arm.answers)
        passed = percent(ways[PASS_RATE].mean)
        yield (
            f"scores are partial: they average {mean}, and the {PASS_RATE} is {passed} "
            f"({on_the_mark:,} are exactly {PASS_MARK}). Accuracy here is the "
            f"{'latter, as in the file' if pass_or_fail else 'former'}"
        )
        yield from _whole_points(arm.answers)
    elif len(arm.answers) > 1 and all(answer.score == _contains_gold(answer) for answer in arm.answers):
        yield "every verdict equals a test of whether the answer contains a gold answer"


def _whole_points(answers: list[ImportedAnswer]) -> Iterator[str]:
    rubrics = [[score_of(item) or 0 for item in answer.value("rubric") or ()] for answer in answers]
    if all(rubrics):
        whole = fmean(fmean(map(int, rubric)) for rubric in rubrics)
        yield f"if a half point on a rubric item counts as none, the mean is {percent(whole)}"


def _contains_gold(answer: ImportedAnswer) -> bool | None:
    if not (golds := answer.value("gold")):
        return None
    said = _letters(answer.text("prediction"))
    return any(_letters(text_of(gold)) in said for gold in (golds if isinstance(golds, list) else [golds]))


def _letters(text: str) -> str:
    return " ".join(re.sub(r"\b(?:a|an|the)\b", " ", re.sub(r"[^\w\s]", "", text.lower())).split())


def _adversarial(arm: ForeignArm) -> Iterator[str]:
    if skipped := len(arm.attempts) - len(arm.answers):
        yield f"left out {count(skipped, 'adversarial question')} that the file lists and does not score"
    if included := sum(answer.category == "adversarial" for answer in arm.answers if answer.entry):
        without = tallies(arm.answers).get("score without adversarial questions")
        rest = f"; without them the accuracy is {percent(without.mean)}" if without else ""
        yield f"includes {count(included, 'adversarial question')} (category 5), as most scores do not{rest}"


def _stored_f1(arm: ForeignArm, rows: list[Row]) -> Iterator[str]:
    both = ((score_of(answer.value("f1")), row.f1) for answer, row in zip(arm.answers, rows, strict=True))
    pairs = [(stored, ours) for stored, ours in both if stored is not None and ours is not None]
    other_script = any(is_other_script(a.text(role)) for a in arm.answers for role in ("question", "gold"))
    title = "LoCoMo's F1 with words split in any script" if other_script else "LoCoMo's official F1"
    if unlike := sum(abs(stored - ours) > _F1_ROUNDING for stored, ours in pairs):
        yield (
            f"{arm.roles['f1'][0]} averages {percent(fmean(stored for stored, _ in pairs))}, but is not "
            f"{title}: {unlike:,} of {len(pairs):,} values differ"
        )
    elif pairs:
        yield f"all {len(pairs):,} stored F1 values equal {title}"


def _recall(arm: ForeignArm) -> Iterator[str]:
    lists = [(answer.value("evidence"), answer.value("retrieved")) for answer in arm.answers]
    if not arm.roles["recall"] or not arm.index:
        return
    if free := sum(a.value("evidence") == [] and score_of(a.value("recall")) == 1 for a in arm.answers):
        yield f"recall is 1 in {count(free, 'row')} with no evidence to find"
    if all(isinstance(part, list) for pair in lists for part in pair):
        official = fmean(
            _official_recall([*map(text_of, cited)], [*map(text_of, got)]) for cited, got in lists
        )
        yield f"LoCoMo's official recall of {arm.roles['retrieved'][0]} is {percent(official)}"


def _official_recall(evidence: list[str], retrieved: list[str]) -> float:
    """The share of evidence ids retrieved. Where sessions were retrieved, a turn's session will do."""
    sessions = {match[1] for found in retrieved if (match := re.fullmatch(r"(?:S|session_)(\d+)", found))}
    hits = [cited in retrieved or cited.partition(":")[0][1:] in sessions for cited in evidence]
    return fmean(hits) if hits else 1.0

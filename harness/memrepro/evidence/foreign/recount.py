"""An arm's rows, and the other ways in which its verdicts are commonly added up."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean

from memrepro.core.dataset import Gold, Item
from memrepro.core.results import EvidenceHits, Row, Verdict
from memrepro.evidence.foreign.answers import Answer
from memrepro.evidence.foreign.vocabulary import score_of
from memrepro.scoring.f1 import locomo_f1

PASS_MARK = 0.5
PASS_RATE = f"share of scores of {PASS_MARK} or more"
_VERDICTS: dict[float | None, Verdict] = {1: "CORRECT", 0: "WRONG"}


@dataclass(frozen=True)
class Tally:
    points: float
    count: int

    @property
    def mean(self) -> float:
        return self.points / self.count


def gold_of(answer: Answer, items: Mapping[str, Item]) -> Gold | None:
    """The dataset's gold if the dataset is here, or else the file's."""
    if answer.entry and answer.id in items:
        return items[answer.id].gold
    known = answer.value("gold") is not None or (answer.entry and answer.category == "adversarial")
    return Gold(answer.text("gold"), answer.category, ()) if known else None


def question_of(answer: Answer, items: Mapping[str, Item]) -> str:
    return items[answer.id].question.text if answer.id in items else answer.text("question")


def to_row(arm: str, answer: Answer, items: Mapping[str, Item], *, pass_or_fail: bool) -> Row:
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


def tallies(answers: list[Answer]) -> dict[str, Tally]:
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
    return {name: Tally(sum(values), len(values)) for name, values in counted.items() if values}

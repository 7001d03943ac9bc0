"""MemoryAgentBench's headline score for every task. Only two of them call the judge."""

from dataclasses import replace

from memrepro.scoring.graders import Grade, Hearing, longmemeval
from memrepro.scoring.metrics.memoryagentbench import task_scores
from memrepro.scoring.replies import stated_number
from memrepro.scoring.words import spelling_for

FIELDS = ("keypoints",)
PROMPTS = (*longmemeval.PROMPTS, "summary_fluency", "summary_recall", "summary_precision")
HAS_QUIRKS = True


async def grade(hearing: Hearing) -> Grade:
    listed = "\n".join(f"{number}. {point}" for number, point in enumerate(hearing.gold.rubric, 1))
    hearing = replace(
        hearing, gold=replace(hearing.gold, details={**hearing.gold.details, "keypoints": listed})
    )
    if hearing.gold.category == "longmemeval":
        judged = await longmemeval.grade(hearing)
        own, official = Grade(judged.score), judged.scores["upstream_accuracy"]
    elif hearing.gold.category == "summarization":
        own = await _summary(hearing)
        if own.score is None:
            return own
        official = own.score
    else:
        spell = spelling_for(hearing.question, hearing.gold.answer)
        own = Grade(task_scores(hearing.answer, hearing.gold, spell, whole_words=hearing.strict)["headline"])
        official = task_scores(hearing.answer, hearing.gold)["headline"]
    return replace(own, scores={**own.scores, "upstream_accuracy": official}) if hearing.strict else own


async def _summary(hearing: Hearing) -> Grade:
    """Fluency, times the F1 of key points covered and sentences supported."""
    points = hearing.gold.rubric
    fluent = stated_number(await hearing.ask("summary_fluency"), "fluency")
    covered = stated_number(await hearing.ask("summary_recall"), "recall")
    reply = await hearing.ask("summary_precision")
    supported, sentences = stated_number(reply, "precision"), stated_number(reply, "sentence_count")
    if fluent is None or covered is None or supported is None or sentences is None:
        return Grade(None)
    recall = covered / len(points) if points else 0.0
    precision = supported / sentences if sentences else 0.0
    if max(fluent, recall, precision) > 1:
        return Grade(None)
    f1 = 2 * recall * precision / (recall + precision) if recall + precision else 0.0
    return Grade(
        fluent * f1, {"summary_fluency": fluent, "summary_recall": recall, "summary_precision": precision}
    )

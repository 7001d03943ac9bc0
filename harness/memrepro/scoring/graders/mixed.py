"""Graders that mix the judge with string matching, as their benchmarks' own scorers do."""

from dataclasses import replace

from memrepro.scoring.f1 import ama_bench_f1, memoryagentbench_scores
from memrepro.scoring.graders import Grade, GraderInput, grader
from memrepro.scoring.graders.binary import LONGMEMEVAL_PROMPTS, longmemeval
from memrepro.scoring.graders.scales import f_score, numbered
from memrepro.scoring.judge import clear_yes_or_no, last_yes_or_no, stated_number
from memrepro.scoring.replies import without_thoughts
from memrepro.scoring.words import spelling_for


@grader("ama_bench", fields=("episode",), quirks=True)
async def ama_bench(given: GraderInput) -> Grade:
    """The last yes or no that is outside the judge's thoughts. With neither, upstream takes the token F1."""
    last = last_yes_or_no(without_thoughts(reply := await given.ask()))
    correct = clear_yes_or_no(reply) if given.strict else last
    official = ama_bench_f1(given.answer, given.gold.answer) if last is None else float(last)
    scores = {"upstream_accuracy": float(official == 1), "upstream_score": official}
    if correct is None:
        return Grade(None, scores)
    if domain := given.gold.details.get("domain"):
        scores[f"{domain.lower()}_accuracy"] = float(correct)
    return Grade(float(correct), scores)


@grader(
    "memoryagentbench",
    fields=("keypoints",),
    prompts=(*LONGMEMEVAL_PROMPTS, "summary_fluency", "summary_recall", "summary_precision"),
    quirks=True,
)
async def memoryagentbench(given: GraderInput) -> Grade:
    """The headline score of every task. Only two of them call the judge."""
    gold = replace(given.gold, details={**given.gold.details, "keypoints": numbered(given.gold.rubric)})
    given = replace(given, gold=gold)
    if gold.category == "longmemeval":
        judged = await longmemeval(given)
        own, official = Grade(judged.score), judged.scores["upstream_accuracy"]
    elif gold.category == "summarization":
        own = await _summary(given)
        if own.score is None:
            return own
        official = own.score
    else:
        spell = spelling_for(given.question, gold.answer)
        own = Grade(memoryagentbench_scores(given.answer, gold, spell, whole_words=given.strict)["headline"])
        official = memoryagentbench_scores(given.answer, gold)["headline"]
    return replace(own, scores={**own.scores, "upstream_accuracy": official}) if given.strict else own


async def _summary(given: GraderInput) -> Grade:
    """Fluency, times the F1 of key points covered and sentences supported."""
    points = given.gold.rubric
    fluent = stated_number(await given.ask("summary_fluency"), "fluency")
    covered = stated_number(await given.ask("summary_recall"), "recall")
    reply = await given.ask("summary_precision")
    supported, sentences = stated_number(reply, "precision"), stated_number(reply, "sentence_count")
    if fluent is None or covered is None or supported is None or sentences is None:
        return Grade(None)
    recall = covered / len(points) if points else 0.0
    precision = supported / sentences if sentences else 0.0
    if max(fluent, recall, precision) > 1:
        return Grade(None)
    scores = {"summary_fluency": fluent, "summary_recall": recall, "summary_precision": precision}
    return Grade(fluent * f_score(precision, recall), scores)

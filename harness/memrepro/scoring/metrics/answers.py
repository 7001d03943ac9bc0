"""Metrics that match an answer with its gold, as each benchmark's own scorer does."""

import json
import re

from memrepro.scoring import f1
from memrepro.scoring.metrics import MetricInput, metric
from memrepro.scoring.replies import accepted, both_refuse


@metric("locomo_f1")
def locomo_f1(given: MetricInput) -> dict[str, float]:
    spell, gold = given.spell, given.gold
    return {"f1": f1.official_f1(spell(given.answer), spell(gold.answer), gold.category)}


@metric("openviking_f1")
def openviking_f1(given: MetricInput) -> dict[str, float]:
    """Of OpenViking's RAG benchmark: the best over the accepted answers, or 1 where both sides refuse."""
    if both_refuse(given.answer, given.gold):
        return {"f1": 1.0}
    answer = given.spell(given.answer)
    return {"f1": max(f1.squad_f1(answer, given.spell(gold)) for gold in accepted(given.gold))}


@metric("qasper_f1")
def qasper_f1(given: MetricInput) -> dict[str, float]:
    """Against the best annotator. Another benchmark's question has none."""
    references = json.loads(given.gold.details.get("references", "[]"))
    answer = given.spell(given.answer)
    scores = [f1.squad_f1(answer, given.spell(each["answer"]), keep_and=True) for each in references]
    return {"qasper_f1": max(scores)} if scores else {}


@metric("ama_bench_f1")
def ama_bench_f1(given: MetricInput) -> dict[str, float]:
    return {"f1": f1.ama_bench_f1(given.spell(given.answer), given.spell(given.gold.answer))}


@metric("memoryagentbench")
def memoryagentbench(given: MetricInput) -> dict[str, float]:
    return f1.memoryagentbench_scores(given.answer, given.gold, given.spell)


@metric("right_code")
def right_code(given: MetricInput) -> dict[str, float]:
    """Whether an answer gives the right made-up code and none of its rivals, so that listing all fails."""
    words = set(re.findall(r"[a-z0-9]+", given.answer.lower()))
    is_right = given.gold.answer in words and words.isdisjoint(given.gold.details["wrong"].split())
    return {"right_code": float(is_right)}

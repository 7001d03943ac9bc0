"""Wording a question as its protocol's task does, and reading the reply to a two-way choice."""

import re
from dataclasses import replace

from memrepro.benchmarks.templates import Templates, slots
from memrepro.core.dataset import Item, Question
from memrepro.core.protocol import Protocol

BARE_QUESTION = "bare_question"  # the detail that keeps its own words, for a search
CHOICES = ("choice_a", "choice_b")  # the only details of a gold that a task may show


def task_prompt(task: str, kind: str) -> str:
    return f"{task}.{kind}"


def pose(item: Item, protocol: Protocol, prompts: Templates) -> Question:
    """A system learns a question's category only where the protocol asks that category differently."""
    question = item.question
    task = question.details.get("task", item.gold.category)
    if task not in protocol.reading.tasks:
        return question
    question = replace(question, details={**question.details, "task": task})
    if (wording := task_prompt(task, "question")) not in prompts.by_name:
        return question
    shown = slots(prompts.by_name[wording]).intersection(CHOICES, item.gold.details)
    details = {
        **question.details,
        BARE_QUESTION: question.text,
        **{key: item.gold.details[key] for key in shown},
    }
    question = replace(question, details=details)
    return replace(question, text=prompts.about(question, wording))


def answer_in(reply: str, question: Question, protocol: Protocol) -> str:
    """What a reader's reply gives as its answer to a question that `pose` worded."""
    for pattern in protocol.reading.strip:
        reply = re.sub(pattern, lambda match: "".join(match.groups("")), reply, flags=re.DOTALL)
    return chosen(reply.strip(), question)


def chosen(reply: str, question: Question) -> str:
    """As LoCoMo's script reads it: any reply of one or three characters that is not a or (a) picks b."""
    first, second = (question.details.get(key) for key in CHOICES)
    if first is None or second is None or len(reply) not in (1, 3):
        return reply
    return first if reply.lower() in ("a", "(a)") else second

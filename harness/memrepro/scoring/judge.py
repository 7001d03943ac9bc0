"""What the judge is asked, and how its reply is read."""

import json
import re
from collections import defaultdict
from typing import Any, get_args

from memrepro.benchmarks.templates import Templates
from memrepro.core.dataset import Gold
from memrepro.core.models import ModelSpec
from memrepro.core.protocol import Protocol
from memrepro.core.record import digest
from memrepro.core.results import Verdict
from memrepro.scoring.upstream_verdicts import fenced_object, label_in, outermost_object, unwrapped_object

_VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


def judge_name(judge: ModelSpec) -> str:
    return f"{judge.model}@{judge.host}" if judge.host else judge.model


def judge_identity(judge: ModelSpec) -> dict[str, Any]:
    """What two judges must share to count as one."""
    return judge.model_dump(include={"model", "provider", "host", "set", "drop"})


def prompt_digest(protocol: Protocol) -> str:
    """Of the parts of a protocol that bear on a verdict."""
    return digest(judging_parts(protocol))


def judging_parts(protocol: Protocol) -> list[Any]:
    grading = protocol.model_dump(include={"grading"}).values()  # none, at its default
    return [protocol.prompts.judge_system, protocol.prompts.judge, protocol.verdict_key, *grading]


def judge_messages(templates: Templates, question: str, gold: Gold, answer: str) -> list[dict[str, str]]:
    """A grader's first call, near enough for an estimate: the fields that it would compute are left empty."""
    fields = defaultdict(str, gold.details, question=question, gold=gold.answer, answer=answer)
    system, user = (templates.fill(name, fields) for name in ("judge_system", "judge"))
    return [*([{"role": "system", "content": system}] if system else []), {"role": "user", "content": user}]


def supports_verdict(reply: str, key: str, verdict: Verdict | None) -> bool:
    """Whether some `*label` grader reads the reply so. It is what an audit can check."""
    readings = (label_in(read(reply), key) for read in (outermost_object, fenced_object, unwrapped_object))
    return verdict == parse_verdict(reply, key) or any(
        verdict == label.strip().upper() for label in readings if label
    )


def parse_verdict(reply: str, key: str = "label") -> Verdict | None:
    """Read one JSON object with one clear verdict. Anything else is no verdict, rather than a guess."""
    text = _THINKING.sub("", reply).strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    try:
        pairs = json.loads(text, object_pairs_hook=tuple, strict=False)  # pairs keep a repeated key
    except (ValueError, RecursionError):
        return None
    if not isinstance(pairs, tuple):
        return None
    labels = [value for name, value in pairs if name == key]
    stated = [verdict for verdict in _VERDICTS if any(value == verdict for _, value in pairs)]
    return stated[0] if len(stated) == 1 and labels == stated else None

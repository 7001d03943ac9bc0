"""What the judge is asked, and how its reply is read."""

import json
import re
from collections.abc import Mapping
from typing import Any, get_args

from memrepro.core.calls import ModelSpec
from memrepro.core.dataset import Gold
from memrepro.core.digests import digest
from memrepro.core.protocol import Protocol
from memrepro.core.results import Verdict
from memrepro.protocols.templates import Templates
from memrepro.scoring.replies import after_thinking

_VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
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


def judge_fields(question: str, gold: Gold, answer: str) -> dict[str, str]:
    return {"date": "", **gold.details, "question": question, "gold": gold.answer, "answer": answer}


def judge_messages(
    templates: Templates, fields: Mapping[str, str], prompt: str = "judge"
) -> list[dict[str, str]]:
    own = f"{prompt}_system"
    system = templates.fill(own if own in templates.by_name else "judge_system", fields)
    user = {"role": "user", "content": templates.fill(prompt, fields)}
    return [{"role": "system", "content": system}, user] if system else [user]


def parse_verdict(reply: str, key: str = "label") -> Verdict | None:
    """Read one JSON object with one clear verdict. Anything else is no verdict, rather than a guess."""
    text = after_thinking(reply)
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

"""What makes a judge the same judge, what it is asked, and how its replies are read."""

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
from memrepro.scoring.replies import after_thinking, without_thoughts

Messages = list[dict[str, str]]

_VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_YES_OR_NO = re.compile(r"\b(?:yes|no)\b")
# "No doubt" and "yes or no" open no verdict, and "I cannot say yes" closes none.
_OPENING_VERDICT = re.compile(
    r"[\W_]*(?:(?:answer|verdict)[\W_]+)?(yes|no)(?![^\W_]|-\w|/| or\b| and no\b)"
    r"(?:(?<=yes)|(?! +\w)|(?= +(?:it|the|this|that|they|because)\b))"
)
_CLOSING_VERDICT = re.compile(r"(?:[.,:!?\n]|\bis\b)[\W_]{0,9}(yes|no)[\W_]{0,9}\Z")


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


def judge_messages(templates: Templates, fields: Mapping[str, str], prompt: str = "judge") -> Messages:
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


def json_object(text: str) -> dict[str, Any] | None:
    try:
        found = json.loads(text.strip())
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def outermost_object(reply: str) -> dict[str, Any] | None:
    """From the first opening brace to the last closing one."""
    return json_object(reply[reply.find("{") : reply.rfind("}") + 1])


def last_yes_or_no(reply: str) -> bool | None:
    words = _YES_OR_NO.findall(reply.lower())
    return words[-1] == "yes" if words else None


def clear_yes_or_no(reply: str) -> bool | None:
    """The verdict with which a reply opens or closes. Two that differ, or an unfinished thought, are none."""
    text = without_thoughts(reply).lower().rpartition("</think>")[2].strip()
    stated = {found[1] for found in (_OPENING_VERDICT.match(text), _CLOSING_VERDICT.search(text)) if found}
    return stated == {"yes"} if len(stated) == 1 and "<think>" not in text else None


def yes_anywhere(reply: str) -> bool | None:
    """Even inside a word, or after a no, as in LongMemEval's and BEAM's scorers."""
    return True if "yes" in reply.lower() else last_yes_or_no(reply)


def stated_number(reply: str, key: str) -> float | None:
    """The last value of a JSON key, whatever prose, fence or broken quoting surrounds it."""
    values = re.findall(
        rf"""(?<!\\)["']{key}["']\s*:\s*["']?([0-9]*\.?[0-9]+)["']?\s*(?:[,}}\n]|$)""",
        without_thoughts(reply),
    )
    return float(values[-1]) if values else None

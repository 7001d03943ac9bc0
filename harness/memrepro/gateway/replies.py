"""Telling a finished reply from one that was cut, filtered, refused or only a tool call."""

from collections.abc import Sequence
from dataclasses import dataclass

from memrepro.core.errors import UnfinishedReply
from memrepro.core.models import Role, Unfinished
from memrepro.gateway.wire import Json

FINISH_WARNINGS = {"length": "length-stop", "content_filter": "content-filter"}
# The faults of a call that say the same as an unfinished reply.
OF_FAULT: dict[str, Unfinished] = {"length-stop": "cut", "moderation": "filtered", "empty-reply": "empty"}
WORDING: dict[Unfinished, str] = {
    "cut": "cut at the output limit",
    "filtered": "stopped by the provider's filter",
    "refused": "a refusal",
    "tool-call": "only a tool call",
    "empty": "empty",
}


@dataclass(frozen=True, slots=True)
class Reply:
    role: Role
    text: str
    unfinished: Unfinished | None
    short_limit: bool  # its caller asked for fewer tokens than the profile allows

    @classmethod
    def of(cls, role: Role, reply: Json, *, short_limit: bool) -> "Reply":
        return cls(role, (reply["message"]["content"] or "").strip(), _how_unfinished(reply), short_limit)

    @property
    def error(self) -> UnfinishedReply | None:
        if self.unfinished is None:
            return None
        remedy = f"; raise profile.{self.role}.max_output_tokens" * (self.unfinished == "cut")
        cause = f"the {self.role} model's reply was {WORDING[self.unfinished]}{remedy}"
        return UnfinishedReply(self.unfinished, cause)

    def require_finished(self) -> None:
        """For a request that a protocol made, whose own short limit is part of it."""
        if (error := self.error) and not (self.unfinished == "cut" and self.short_limit and self.text):
            raise error


def _how_unfinished(reply: Json) -> Unfinished | None:
    message, finish = reply["message"], reply["finish_reason"]
    if message.get("refusal"):
        return "refused"
    if finish in FINISH_WARNINGS:
        return "cut" if finish == "length" else "filtered"
    return "tool-call" if message.get("tool_calls") else None


def finish_warnings(reply: Json) -> list[str]:
    return [FINISH_WARNINGS[finish]] if (finish := reply.get("finish_reason")) in FINISH_WARNINGS else []


def require_finished_turn(replies: Sequence[Reply], answer: str) -> None:
    """An agent may go on after a cut reply, or ask for a title, so the reply that it answered with counts."""
    if answer.strip():
        used = [reply for reply in replies if reply.text and reply.text in answer]
    else:
        used = [reply for reply in replies if reply.unfinished]
    for reply in (used or replies)[-1:]:
        if (error := reply.error) and not (reply.unfinished == "tool-call" and answer.strip()):
            raise error

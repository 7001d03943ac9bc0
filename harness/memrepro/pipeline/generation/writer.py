"""Asking the model for JSON, through the gateway. Each usable reply is in the ledger before it is used."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from memrepro.benchmarks.records import Location
from memrepro.core.calls import Origin
from memrepro.core.digests import digest
from memrepro.core.errors import InputError, ModelError
from memrepro.gateway.endpoint import Endpoint
from memrepro.gateway.gateway import Gateway
from memrepro.pipeline.entries import Entry
from memrepro.pipeline.generation.personas import DOC
from memrepro.pipeline.ledger import Ledger, new_attempt
from memrepro.plan.identity import server_of
from memrepro.scoring.judge import outermost_object

Value = TypeVar("Value")
Parsed = TypeVar("Parsed")
REPLY = Location("the reply", DOC)
TRIES = 3
SYSTEM = "You write material for a test of long-term memory. Reply with one JSON object and nothing else."


class AcceptedReply(Entry):
    kind = "drafted"
    reply: str


@dataclass(frozen=True)
class Writer:
    """Of one conversation."""

    conversation: str
    endpoint: Endpoint
    gateway: Gateway
    ledger: Ledger

    async def write(
        self, step: str, prompt: str, kind: type[Parsed], read: Callable[[Parsed], Value]
    ) -> Value:
        """`read` raises `InputError` for a `kind` of reply that will not do. The next try is told why."""
        key = digest([self.endpoint.spec, server_of(self.endpoint), self.conversation, step, SYSTEM, prompt])
        if kept := self.ledger.latest(AcceptedReply, key).get(step):
            return read(_parsed(kept.reply, kind))
        problem = ""
        for _ in range(TRIES):
            reply = await self._ask(
                step, key, prompt + f"\n\nAn earlier try failed: {problem}" * bool(problem)
            )
            try:
                value = read(_parsed(reply, kind))
            except InputError as error:
                problem = error.cause
            else:
                self.ledger.add(AcceptedReply(reply=reply), key, step)
                return value
        raise ModelError(f"{step}: no usable reply in {TRIES} tries ({problem})")

    async def _ask(self, step: str, key: str, prompt: str) -> str:
        origin = Origin(
            arm="generate", case=self.conversation, stage="ingest", question=step, attempt=new_attempt(key)
        )
        with self.gateway.channel() as channel:
            trace = channel.begin(origin)
            messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
            reply = await channel.chat("answer", messages)
        if "length-stop" in trace.warnings:
            raise ModelError(
                f"{step}: the reply was cut at the model's output limit",
                remedy="Ask for fewer --turns, or raise it: --set profile.chat.max_output_tokens=16000.",
            )
        trace.replies[-1].require_finished()
        return reply


def _parsed(reply: str, kind: type[Parsed]) -> Parsed:
    value = outermost_object(reply.rpartition("</think>")[2])
    if not value:
        raise InputError("the reply holds no JSON object")
    return REPLY.validate(kind, value)

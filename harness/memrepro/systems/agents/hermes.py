"""Hermes Agent, through its API server, with its own memory or with OpenViking's."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from memrepro.core.dataset import History, Question
from memrepro.core.errors import InputError, ModelError
from memrepro.core.plan import ArmSpec
from memrepro.core.results import Note
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import AgentAdapter, Answer, Contents, Requirements, SystemContext
from memrepro.systems.client import ServiceClient
from memrepro.systems.openviking import OpenViking
from memrepro.systems.transcript import transcript

READ_ONLY_TOOLS = {"session_search", "viking_browse", "viking_read", "viking_search"}
FORWARDED_CHARACTERS = {"0.15.2": 4000}  # of each message, to OpenViking
QUESTION_SESSION = "question"
STOCK_TOOLSET = "hermes-api-server"
RECALL_SECONDS = 8  # 0.19.0 waits no longer for the memories that it adds to a prompt
RECALL_TIMEOUT_IN_LOG = b"prefetch timed out"


def hermes() -> AgentAdapter:
    return AgentAdapter(_start, _requirements, memories=("none", "native", "openviking"))


class Hermes:
    def __init__(self, context: SystemContext, stack: Stack, viking: OpenViking | None) -> None:
        self.client = ServiceClient(stack, "hermes", {"Authorization": f"Bearer {context.channel.token}"})
        self.viking = viking
        self._context = context
        self._stack = stack
        self._transcripts: dict[str, str] = {}
        self._tools_used: set[str] = set()
        self._kept_questions = 0

    @property
    def _question_session(self) -> str:
        return f"{QUESTION_SESSION}-{self._kept_questions}" if self._kept_questions else QUESTION_SESSION

    async def ingest(self, history: History) -> None:
        for session in history.sessions:
            name = f"session-{session.number}"
            text = self._transcripts[name] = transcript(history.speakers, session)
            if self.viking and self._context.arm.ingest == "direct":
                await self.viking.write(name, text, session.time)
            else:
                await self._chat(name, self._context.prompts.render("ingest"), text)
                if self.viking:
                    await self.viking.wait_for_copy(name)
            if self.viking:
                await self.viking.extract(name)

    async def settle(self) -> Contents:
        held = await self.viking.contents() if self.viking else Contents([])
        texts = list(held.texts)
        arm = self._context.arm
        if arm.ingest == "agent" and (arm.session_search or arm.stock_tools or not self.viking):
            for name in self._transcripts:
                texts += [message.get("content") or "" for message in await self._messages(name)]
        return Contents(texts, [*held.notes, *self._known_losses()])

    async def probe(self, session: int, text: str) -> Sequence[str]:
        if self.viking:
            return await self.viking.near(text)
        return [message.get("content") or "" for message in await self._messages(f"session-{session}")]

    async def save(self, snapshot: Path) -> None:
        await self._stack.save(snapshot)

    async def ask(self, question: Question) -> Answer:
        prompts = self._context.prompts
        text = prompts.about(question)
        started = time.monotonic()
        answer = await self._chat(self._question_session, prompts.render("instructions"), text)
        was_slow = time.monotonic() - started > RECALL_SECONDS
        messages = await self._messages(self._question_session)
        calls = (call for message in messages for call in message.get("tool_calls") or ())
        self._tools_used = {call["function"]["name"] for call in calls}
        results = (str(message.get("content")) for message in messages if message["role"] == "tool")
        errors = [result for result in results if result.startswith('{"error"')]
        gave_up = self.viking and was_slow and RECALL_TIMEOUT_IN_LOG in await self._stack.log("hermes")
        if gave_up or any("timed out" in error for error in errors):
            raise ModelError("Hermes stopped waiting for its memory, and answered without it")
        return Answer(answer, warnings=["tool-error"] * bool(errors))

    async def forget_question(self) -> bool:
        """Both servers keep every turn, where a later question's search would find it."""
        arm, session = self._context.arm, self._question_session
        if self.viking:  # this also proves that it was alive: Hermes answers without it, and says nothing
            await self.viking.wait_for_copy(session)
            if not arm.keep_questions:
                await self.viking.delete(session)
            await self.viking.drain()  # so that the work caused by a write is counted for this question
        if arm.keep_questions:
            self._kept_questions += 1
            return True
        await self.client.call("DELETE", f"/api/sessions/{session}")
        # The stock tools could read the question in Hermes' log.
        return not arm.stock_tools and self._tools_used <= READ_ONLY_TOOLS

    async def _chat(self, session: str, instructions: str, text: str) -> str:
        # Not /v1/responses: that route returns a model's failure as if it were the answer.
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        body = {"model": "hermes-agent", "messages": messages}
        reply = await self.client.call(
            "POST", "/v1/chat/completions", json=body, headers={"X-Hermes-Session-Id": session}
        )
        [choice] = reply["choices"]
        if choice["finish_reason"] == "error" or reply.get("hermes", {}).get("failed"):
            raise await self.client.failure(f"failed to reply: {choice['message']['content']}")
        return str(choice["message"]["content"] or "")

    async def _messages(self, session: str) -> list[dict[str, Any]]:
        return list((await self.client.call("GET", f"/api/sessions/{session}/messages"))["data"])

    def _known_losses(self) -> list[Note]:
        version = self._stack.services[-1].version
        limit = FORWARDED_CHARACTERS.get(version or "")
        if not (limit and self.viking and self._context.arm.ingest == "agent"):
            return []
        lengths = [len(text) for text in self._transcripts.values()]
        lost = [length - limit for length in lengths if length > limit]
        message = (
            f"Hermes {version} passes OpenViking only the first {limit:,} characters of a message: "
            f"{len(lost)} of {len(lengths)} sessions were cut, "
            f"losing {sum(lost) / sum(lengths):.1%} of the text."
        )
        return [Note(code="message-cut", message=message)]


def _requirements(arm: ArmSpec) -> Requirements:
    if arm.memory == "openviking":
        return Requirements(["openviking", "hermes"], ["extract", "embed"])
    if arm.memory == "native" and arm.ingest != "agent":
        raise InputError('Hermes\' own memory is filled only by ingest = "agent"', remedy="Correct the arm.")
    return Requirements(["hermes"], ["extract"] if arm.memory == "native" else [])


@asynccontextmanager
async def _start(context: SystemContext) -> AsyncIterator[Hermes]:
    arm = context.arm
    toolsets = ["memory"] * arm.has_memory + ["session_search"] * arm.session_search
    toolsets += [STOCK_TOOLSET] * arm.stock_tools
    async with context.services({"hermes_role": context.role, "toolsets": toolsets}) as stack:
        yield Hermes(context, stack, await OpenViking(stack).ready() if arm.memory == "openviking" else None)

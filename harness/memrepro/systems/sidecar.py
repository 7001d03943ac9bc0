"""The client of the sidecar protocol (docs/systems/sidecar.md), for a bundled backend or a user's own."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from memrepro.core.dataset import History, Hit, Question, Session, Turn
from memrepro.core.errors import ServiceError
from memrepro.core.results import Note
from memrepro.runtime.stack import Stack
from memrepro.systems.adapter import Contents, Memory, MemoryAdapter, Requirements, SystemContext, Unsupported
from memrepro.systems.client import ServiceClient
from memrepro.systems.transcript import session_header, turn_lines

PROTOCOL = 1
NAMESPACE = "memory"  # of a bundled backend, which has a store of its own for each case
PART_CHARACTERS = 16_000  # where compose/sidecar cuts a session
UNSUPPORTED = 501
Reply = TypeVar("Reply", bound=BaseModel)


class SidecarClient(Protocol):
    async def send(self, method: str, path: str, **options: Any) -> tuple[int, Any]: ...

    async def failure(self, cause: str) -> ServiceError: ...


class _Done(BaseModel):
    pass


class _Settled(BaseModel):
    memories: list[str] = []


class _Hit(BaseModel):
    text: str
    time: datetime | None = None


class _Found(BaseModel):
    hits: list[_Hit]


class Sidecar:
    """A `Memory`, but for `save`, which depends on where the service runs."""

    def __init__(self, client: SidecarClient, namespace: str) -> None:
        self._client = client
        self._namespace = namespace

    async def check_health(self) -> None:
        status, reply = await self._client.send("GET", "/v1/health")
        if status != 200 or not isinstance(reply, dict) or reply.get("protocol") != PROTOCOL:
            raise await self._client.failure(f'did not answer GET /v1/health with {{"protocol": {PROTOCOL}}}')

    async def ingest(self, history: History) -> None:
        for session in history.sessions:
            await self._call("ingest", _Done, session=_written(session))

    async def settle(self) -> Contents:
        return Contents((await self._call("settle", _Settled)).memories)

    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        asked = {"query": question.text, "top_k": top_k, "time": question.asked_on.isoformat()}
        found = await self._call("search", _Found, **asked)
        return [Hit(hit.text, time=hit.time and hit.time.replace(tzinfo=None)) for hit in found.hits]

    async def forget(self, session: int) -> None:
        await self._call("forget", _Done, session=session)

    async def _call(self, operation: str, shape: type[Reply], **fields: Any) -> Reply:
        body = {"namespace": self._namespace, **fields}
        status, reply = await self._client.send("POST", f"/v1/{operation}", json=body)
        if status != 200:
            reason = str(reply.get("error", reply) if isinstance(reply, dict) else reply)[:400]
            if status == UNSUPPORTED and operation == "forget":
                raise Unsupported(reason)
            raise await self._client.failure(f"failed to {operation} (HTTP {status}): {reason}")
        try:
            return shape.model_validate(reply)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the body"
            raise await self._client.failure(
                f"broke the protocol in its reply to {operation}: {place}: {first['msg']}"
            ) from None


class _Bundled(Sidecar):
    def __init__(self, client: SidecarClient, stack: Stack, notes: Sequence[Note]) -> None:
        super().__init__(client, NAMESPACE)
        self._stack = stack
        self._notes = list(notes)
        self._was_cut = False

    async def ingest(self, history: History) -> None:
        sizes = (
            sum(len(line) for turn in each.turns for line in turn_lines(turn)) for each in history.sessions
        )
        self._was_cut |= any(size > PART_CHARACTERS for size in sizes)
        await super().ingest(history)

    async def settle(self) -> Contents:
        cut = Note(
            code="split", message=f"Long sessions were sent in parts of {PART_CHARACTERS:,} characters."
        )
        return Contents((await super().settle()).texts, self._notes + [cut] * self._was_cut)

    async def save(self, snapshot: Path) -> None:
        await self._stack.save(snapshot)


def bundled(services: Sequence[str], notes: Sequence[Note]) -> MemoryAdapter:
    """A memory whose last service is a sidecar. `notes` say how it differs from its maker's defaults."""

    @asynccontextmanager
    async def start(setting: SystemContext) -> AsyncIterator[Memory]:
        async with setting.services() as stack, aclosing(ServiceClient(stack, services[-1], {})) as client:
            yield _Bundled(client, stack, notes)

    return MemoryAdapter(start, Requirements(services=services, roles=["extract", "embed"]))


def _written(session: Session) -> dict[str, Any]:
    return {
        "number": session.number,
        "time": session.time.isoformat() if session.time_as_written else None,
        "heading": session_header(session),
        "turns": [{"speaker": turn.speaker, "text": _said(turn)} for turn in session.turns],
    }


def _said(turn: Turn) -> str:
    """With its picture's caption, if it has one, on a second line."""
    return "\n".join(turn_lines(turn)).removeprefix(f"[{turn.speaker}]: ")

"""The client of the sidecar protocol (docs/systems/sidecar.md), for a bundled backend or a user's own."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from memrepro.core.dataset import History, Hit, Question, Session, Turn
from memrepro.systems.adapter import Contents, Unsupported
from memrepro.systems.client import SystemClient
from memrepro.systems.transcript import session_header, turn_lines

PROTOCOL = 1
UNSUPPORTED = 501
Shape = TypeVar("Shape", bound=BaseModel)


class Sidecar:
    """A `Memory`, but for `save`, which depends on where the service runs."""

    def __init__(self, client: SystemClient, namespace: str) -> None:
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

    async def _call(self, operation: str, shape: type[Shape], **fields: Any) -> Shape:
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


class _Done(BaseModel):
    pass


class _Settled(BaseModel):
    memories: list[str] = []


class _Hit(BaseModel):
    text: str
    time: datetime | None = None


class _Found(BaseModel):
    hits: list[_Hit]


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

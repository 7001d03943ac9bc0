"""OpenViking filled one turn a message, as its own benchmarks for OpenClaw and VikingBot fill it."""

from datetime import timedelta

from memrepro.core.dataset import Session
from memrepro.runtime.stack import Stack
from memrepro.systems.openviking import OpenViking
from memrepro.systems.transcript import session_header, turn_lines

PEER_ONLY = {
    "self": {"enabled": False},
    "peer": {"enabled": True},
    "working_memory": {"enabled": False},
    "memory_types": ["entities", "events", "preferences", "profile"],
}


class TurnStore(OpenViking):
    """With `peer`, the memories are about that peer, and not about the account's own user."""

    def __init__(self, stack: Stack, peer: str | None = None) -> None:
        super().__init__(stack)
        self._peer = peer
        if peer:
            self.memories = f"viking://user/default/peers/{peer}/memories"

    async def add(self, speakers: tuple[str, ...], session: Session) -> None:
        name = f"session-{session.number}"
        policy = {"memory_policy": PEER_ONLY} if self._peer else {}
        await self.call("POST", "/sessions", json={"session_id": name, **policy})
        peer = {"peer_id": self._peer} if self._peer else {}
        for index, turn in enumerate(session.turns):
            lines = [session_header(session)] * (index == 0) + turn_lines(turn)
            time = session.time + timedelta(seconds=index)
            await self.append(name, "\n".join(lines) + "\n", time, **peer)
        await self.extract(name)

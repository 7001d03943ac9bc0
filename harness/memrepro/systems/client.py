"""HTTP to a system under test. Any failure becomes a `ServiceError`."""

import asyncio
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, TypeVar

from memrepro.core.errors import ServiceError
from memrepro.runtime.stack import Stack

Value = TypeVar("Value")
REQUEST_SECONDS = 3600  # one request, or one wait, can hold a whole loop of model calls


class SystemClient(ABC):
    @abstractmethod
    async def send(self, method: str, path: str, **options: Any) -> tuple[int, Any]:
        """The status and the JSON of its reply."""

    @abstractmethod
    async def failure(self, cause: str) -> ServiceError: ...

    async def poll(
        self, look: Callable[[], Awaitable[Value | None]], what: str, seconds: float = REQUEST_SECONDS
    ) -> Value:
        deadline, pause = time.monotonic() + seconds, 0.02
        while not (found := await look()):
            if time.monotonic() > deadline:
                raise await self.failure(f"showed no sign of {what} in {seconds:.0f} s")
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, 1)
        return found


class ServiceClient(SystemClient):
    """To one service of a stack. Its errors end with the service's log. It needs no closing."""

    def __init__(self, stack: Stack, name: str, headers: dict[str, str] | None = None) -> None:
        import aiohttp  # a third of httpx's CPU for each request, of which a run makes thousands

        self._stack = stack
        self._name = name
        self._http = aiohttp.ClientSession(
            stack.url(name),
            headers=headers,
            timeout=aiohttp.ClientTimeout(REQUEST_SECONDS),
            # Kept longer, a connection could be closed by the server as it is reused, and look like a crash.
            connector=aiohttp.TCPConnector(keepalive_timeout=0.5),
        )
        stack.connections.push_async_callback(self._http.close)

    async def send(self, method: str, path: str, **options: Any) -> tuple[int, dict[str, Any]]:
        import aiohttp

        for field, (name, content) in options.pop("files", {}).items():
            options.setdefault("data", aiohttp.FormData()).add_field(field, content, filename=name)
        try:
            async with self._http.request(method, path, allow_redirects=False, **options) as reply:
                return reply.status, json.loads(await reply.read())
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            cause = f"gave no usable reply to {method} {path} ({type(error).__name__}: {error})"
            if not isinstance(error, ValueError) and (dead := await self._stack.casualties()):
                cause += f"; no longer running (killed, crashed or out of memory): {', '.join(dead)}"
            raise await self.failure(cause) from None

    async def call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        status, reply = await self.send(method, path, **options)
        if status != 200:
            reason = str(reply.get("error") or reply.get("detail", reply))[:400]
            raise await self.failure(f"refused {method} {path}: HTTP {status}, {reason}")
        return reply

    async def failure(self, cause: str) -> ServiceError:
        return await self._stack.failure(self._name, f"{self._name} {cause}")


def time_of(written: str | None) -> datetime | None:
    return datetime.fromisoformat(written).replace(tzinfo=None) if written else None

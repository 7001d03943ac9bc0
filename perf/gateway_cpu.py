"""CPU time that the gateway spends on a call. Exits 1 if a case is over the target.

The provider and the HTTP clients run in other processes, so this one's CPU time is the gateway's alone.
"""

import asyncio
import json
import multiprocessing
import socket
import sys
import time
from base64 import b64encode
from collections.abc import Awaitable, Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import aiohttp
from aiohttp import web

from memrepro.core.calls import Origin
from memrepro.gateway.budget import Caps
from memrepro.gateway.gateway import Gateway
from memrepro.gateway.profiles import resolve_profile

TARGET_MS = 2.0
CALLS, IN_FLIGHT = 3072, 64
TEXT = "On Sunday we walked along the river and talked about the garden. " * 40  # 2.6 kB
MESSAGES = [{"role": "user", "content": TEXT}]
USAGE = {"prompt_tokens": 600, "completion_tokens": 20}
CHUNKS = [
    *[{"choices": [{"delta": {"content": "word "}}]}] * 20,
    {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": USAGE},
]
STREAM = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in CHUNKS)
WHOLE = json.dumps({"choices": [{"message": {"content": "word " * 20}}], "usage": USAGE})
VECTOR = json.dumps({"data": [{"embedding": b64encode(bytes(4 * 1536)).decode()}], "usage": USAGE})
OVER_HTTP = {
    "chat over HTTP": ("answer/v1/chat/completions", {"messages": MESSAGES}),
    "streamed chat over HTTP": ("answer/v1/chat/completions", {"messages": MESSAGES, "stream": True}),
    "embedding over HTTP": ("embed/v1/embeddings", {"input": TEXT, "encoding_format": "base64"}),
}


def provide(listener: socket.socket) -> None:
    async def reply(request: web.Request) -> web.Response:
        body = await request.json()
        return web.Response(text=VECTOR if "input" in body else STREAM if body.get("stream") else WHOLE)

    app = web.Application()
    app.router.add_post("/{path:.*}", reply)
    web.run_app(app, sock=listener, print=None, access_log=None)


async def repeat(call: Callable[[], Awaitable[object]]) -> None:
    async def worker() -> None:
        for _ in range(CALLS // IN_FLIGHT):
            await call()

    await asyncio.gather(*(worker() for _ in range(IN_FLIGHT)))


def call_over_http(url: str, token: str, body: object) -> None:
    async def load() -> None:
        async with aiohttp.ClientSession(headers={"x-api-key": token}, raise_for_status=True) as session:

            async def call() -> None:
                async with session.post(url, json=body) as response:
                    await response.read()

            await repeat(call)

    asyncio.run(load())


async def milliseconds_a_call(calls: Awaitable[None]) -> float:
    started = time.process_time()
    await calls
    return (time.process_time() - started) / CALLS * 1000


async def measure(provider_url: str, clients: ProcessPoolExecutor) -> dict[str, float]:
    endpoints = resolve_profile("openai", base_url=provider_url, model="gpt-4o-mini").endpoints
    gateway = Gateway(endpoints, record=lambda call: None, concurrency=IN_FLIGHT, caps=Caps(max_usd=1000))
    async with gateway:
        with gateway.channel() as channel:
            channel.begin(Origin(arm="arm", case="case", stage="judge"))
            own_calls = repeat(partial(channel.chat, "judge", MESSAGES))
            figures = {"the harness's own chat": await milliseconds_a_call(own_calls)}
            for name, (path, body) in OVER_HTTP.items():
                load = clients.submit(
                    call_over_http, f"http://127.0.0.1:{gateway.port}/{path}", channel.token, body
                )
                figures[name] = await milliseconds_a_call(asyncio.wrap_future(load))
    return figures


def main() -> int:
    processes = multiprocessing.get_context("spawn")
    with socket.create_server(("127.0.0.1", 0)) as listener, ProcessPoolExecutor(1, processes) as clients:
        provider = processes.Process(target=provide, args=(listener,), daemon=True)
        provider.start()
        figures = asyncio.run(measure(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", clients))
        provider.terminate()
    for name, milliseconds in figures.items():
        print(f"{name:26}{milliseconds:5.2f} CPU ms a call (target {TARGET_MS:g})")
    return int(max(figures.values()) > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())

"""The floor: answer and judge each prompt with an httpx client per worker, and keep nothing."""

import asyncio
import json
import ssl
import sys
from collections.abc import Iterator
from pathlib import Path

import httpx


async def work(url: str, prompts: Iterator[str], tls: ssl.SSLContext) -> None:
    async with httpx.AsyncClient(base_url=url, verify=tls, trust_env=False, timeout=60) as client:

        async def ask(model: str, text: str) -> str:
            body = {"model": model, "messages": [{"role": "user", "content": text}]}
            reply = await client.post("/chat/completions", json=body)
            return str(reply.json()["choices"][0]["message"]["content"])

        for prompt in prompts:
            await ask("judge", f"Is this right? {await ask('reader', prompt)}")


async def main(url: str, file: str, in_flight: str) -> None:
    prompts, tls = iter(json.loads(Path(file).read_bytes())), ssl.create_default_context()
    await asyncio.gather(*(work(url, prompts, tls) for _ in range(int(in_flight))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

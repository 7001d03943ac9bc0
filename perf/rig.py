"""What the speed benchmarks share: a model server on loopback, data of LoCoMo's size, and a stopwatch."""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

IN_FLIGHT = 64
VERDICT = json.dumps({"reason": "It gives the same facts.", "label": "CORRECT"})


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float


def measure(command: Sequence[object], folder: Path, env: Mapping[str, str] | None = None) -> Cost:
    """Of the whole process, from its start to its end, with its children."""
    with (folder / "output.log").open("w") as log:
        started = time.monotonic()
        environment = {**os.environ, **(env or {})}
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=environment, stdout=log, stderr=log
        )
        _, status, used = os.wait4(process.pid, 0)
        wall, process.returncode = time.monotonic() - started, status
    if status:
        sys.exit(f"{command[0]} failed:\n{(folder / 'output.log').read_text()[-2000:]}")
    return Cost(
        used.ru_utime + used.ru_stime, wall, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def memrepro(*arguments: object) -> list[object]:
    return [sys.executable, "-m", "memrepro", *arguments]


def bm25_run(url: str, data: Path, out: str) -> list[object]:
    models = ("--base-url", url, "--model", "reader", "--judge-model", "judge")
    return memrepro(
        "run",
        "locomo_baselines",
        "--arm=bm25",
        *models,
        "--data",
        data,
        "--out",
        out,
        "--concurrency",
        IN_FLIGHT,
    )


def data_flag(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=lambda text: Path(text).resolve(), help="LoCoMo; by default, made-up data of its size"
    )
    return parser


def write_data(path: Path, source: Path | None, times: int = 1) -> Path:
    """In another process: a child's peak memory starts from its parent's."""
    writer = multiprocessing.get_context("spawn").Process(target=_write_data, args=(path, source, times))
    writer.start()
    writer.join()
    return path


def _write_data(path: Path, source: Path | None, times: int) -> None:
    cases = json.loads(source.read_bytes()) if source else [_made_up(number) for number in range(10)]
    renamed = (
        case | {"sample_id": f"{case['sample_id']}{f'-{n}' * bool(n)}"}
        for n in range(times)
        for case in cases
    )
    path.write_text(json.dumps(list(renamed), indent=2))


def _made_up(number: int) -> dict[str, Any]:
    chance = random.Random(number)
    words = ["".join(chance.choices("aeioubdklmnprst", k=chance.randint(3, 7))) for _ in range(1500)]

    def text(length: int) -> str:
        return " ".join(chance.choices(words, k=length))

    conversation: dict[str, Any] = {}
    for session in range(1, 28):
        conversation[f"session_{session}"] = [{"speaker": "Ines", "text": text(26)} for _ in range(22)]
        conversation[f"session_{session}_date_time"] = f"1:00 pm on {session} May, 2023"
    qa = [
        {"question": text(10), "answer": text(4), "evidence": ["D1:1"], "category": n % 4 + 1}
        for n in range(154)
    ]
    return {"sample_id": f"made-up-{number}", "conversation": conversation, "qa": qa}


@dataclass(frozen=True)
class Server:
    url: str

    def take_calls(self) -> list[dict[str, Any]]:
        """Each call since the last look: its model, when it arrived, and its last message."""
        from urllib.request import ProxyHandler, build_opener

        with build_opener(ProxyHandler({})).open(f"{self.url}/calls") as reply:
            return list(json.load(reply))


@contextmanager
def model_server(latency: float = 0) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(listener, latency), daemon=True
        )
        process.start()
        try:
            server = Server(f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
            server.take_calls()  # so that it has started before anything is timed
            yield server
        finally:
            process.terminate()


def _serve(listener: socket.socket, latency: float) -> None:
    from aiohttp import web

    sys.path.append(str(Path(__file__).parents[1] / "compose"))
    from embedded.chat import Chat, Message, say

    def steer(body: dict[str, Any]) -> Message | None:
        """An agent's search, by the keyless model's rules, which need the test tools."""
        from embedded import steering

        return steering.steer(Chat.of(body))

    calls: list[dict[str, Any]] = []

    async def chat(request: web.Request) -> web.Response:
        body = await request.json()
        asked = str(body["messages"][-1]["content"])
        calls.append({"model": body["model"], "at": time.time(), "text": asked})
        await asyncio.sleep(latency)
        text = (
            "GRADE: C"
            if "GRADE:" in asked
            else VERDICT
            if body["model"] == "judge"
            else f"About {len(asked)} words"
        )
        message = (body.get("tools") and steer(body)) or say(text)
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
        }
        read = len(json.dumps(body)) // 4
        usage = {"prompt_tokens": read, "completion_tokens": 12, "total_tokens": read + 12}
        head = {"id": "bench", "object": "chat.completion", "created": 0, "model": body["model"]}
        return web.json_response({**head, "choices": [choice], "usage": usage})

    async def take_calls(_: web.Request) -> web.Response:
        reply = web.json_response(calls)
        calls.clear()
        return reply

    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/v1/chat/completions", chat), web.get("/v1/calls", take_calls)])
    web.run_app(app, sock=listener, print=None, access_log=None)


def verdict(targets: Mapping[str, bool]) -> int:
    for target, met in targets.items():
        print(f"{'met   ' if met else 'MISSED'} {target}")
    return int(not all(targets.values()))

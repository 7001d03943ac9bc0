"""Puts an agent that has no daemon behind HTTP. It serves one request at a time."""

import json
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

TEXT_FILES = (".json", ".md", ".txt")


@dataclass(frozen=True)
class Request:
    """One new session."""

    messages: list[str]
    instructions: str
    scratch: bool  # the memory must be left as it was found
    time: str | None = None  # when the messages were first said


@dataclass
class Outcome:
    session: str = ""
    reply: str = ""  # to the last message
    tools: list[str] = field(default_factory=list)  # those called, failed or not
    failed_tools: list[str] = field(default_factory=list)
    recall: str | None = None  # how a plugin says that its last automatic search ended


class AgentFailure(Exception):
    """The program failed, whatever its exit status says."""


class Store:
    """The folder that is the agent's memory."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def read(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in sorted(self._folder.rglob("*")) if path.is_file()}

    def texts(self) -> list[str]:
        return [
            data.decode(errors="replace") for path, data in self.read().items() if path.suffix in TEXT_FILES
        ]

    def restore(self, before: dict[Path, bytes]) -> None:
        """Even a search writes: hit counts, and notes of which tools were called."""
        after = self.read()
        for path in after.keys() - before.keys():
            path.unlink()
        for path, data in before.items():
            if after.get(path) != data:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)


def make_server(converse: Callable[[Request], Outcome], store: Store, port: int) -> HTTPServer:
    def hold_session(request: Request) -> Outcome:
        if not request.scratch:
            return converse(request)
        before = store.read()
        try:
            return converse(request)
        finally:
            store.restore(before)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self._send(200, {"texts": store.texts()} if self.path == "/memory" else {})

        def do_POST(self) -> None:
            try:
                request = Request(**json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self._send(200, asdict(hold_session(request)))
            except Exception as error:
                traceback.print_exc()
                self._send(500, {"error": str(error) or repr(error)})

        def log_message(self, *_: Any) -> None:
            """The log is for failures."""

        def _send(self, status: int, body: dict[str, Any]) -> None:
            data = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    return HTTPServer(("127.0.0.1", port), Handler)


def serve(converse: Callable[[Request], Outcome], settings: dict[str, Any]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the caller closes its program
    make_server(converse, Store(Path(settings["store"])), settings["port"]).serve_forever()

"""A memory behind the sidecar protocol, which ranks turns by shared words: python word_service.py PORT."""

import json
import re
import sys
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

stores: dict[str, dict[int, list[dict[str, str]]]] = defaultdict(dict)


def serve(operation: str, body: dict[str, Any]) -> dict[str, Any]:
    store = stores[body["namespace"]]
    held = [hit for hits in store.values() for hit in hits]
    if operation == "ingest":
        session = body["session"]
        lines = (f"[{turn['speaker']}]: {turn['text']}" for turn in session["turns"])
        store[session["number"]] = [{"text": line, "time": session["time"]} for line in lines]
    elif operation == "forget":
        del store[body["session"]]
    elif operation == "search":
        asked = set(re.findall(r"\w+", body["query"].lower()))
        held.sort(key=lambda hit: -len(asked.intersection(re.findall(r"\w+", hit["text"].lower()))))
        return {"hits": held[: body["top_k"]]}
    return {"memories": [hit["text"] for hit in held]} if operation == "settle" else {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.reply({"protocol": 1})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(serve(self.path.removeprefix("/v1/"), body))

    def reply(self, body: dict[str, Any]) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

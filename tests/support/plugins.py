"""Memories of a user's own, sound and broken: plugins in a folder, and services on loopback."""

import json
import re
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.command import HARNESS

WORDS = """
import json, re
from memrepro import Hit

class Words:
    def __init__(self, context):
        self.context, self.file = context, context.folder / "turns.json"
        self.turns = json.loads(self.file.read_text()) if self.file.exists() else []

    def add(self, session):
        self.turns += [[turn.id, turn.text] for turn in session.turns]

    def ranked(self, query):
        asked = set(re.findall(r"\\w+", query.lower()))
        return sorted(self.turns, key=lambda turn: -len(asked & set(re.findall(r"\\w+", turn[1].lower()))))

    def search(self, query, top_k):
        return [self.hit(id, text) for id, text in self.ranked(query)[:top_k]]

    def hit(self, id, text):
        return Hit(text, sources=(id,))

    def close(self):
        self.file.write_text(json.dumps(self.turns))
"""


def install(site, source="class Mine(Words): pass", **modules):
    """An environment in which the class `Mine` of `source` is the memory `mine`."""
    (info := site / "mine-1.0.dist-info").mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[memrepro.memories]\nmine = mine:Mine\n")
    for name, text in {"mine": WORDS + source, **modules}.items():
        (site / f"{name}.py").write_text(text)
    return {"PYTHONPATH": f"{HARNESS}:{site}"}


class Service:
    """It ranks turns by shared words, behind the sidecar protocol."""

    def __init__(self, *, worst_first=False, one_store=False):
        self.worst_first, self.one_store = worst_first, one_store
        self.stores, self.queries = defaultdict(list), []
        self.on_search = self.on_ingest = lambda _: None

    def serve(self, operation, body):
        name = "all" if self.one_store else body["namespace"]
        if operation == "ingest":
            self.on_ingest(body["session"]["number"])
            self.stores[name] += [turn["text"] for turn in body["session"]["turns"]]
        if operation != "search":
            return {"memories": self.stores[name]}
        self.queries.append(body["query"])
        self.on_search(body["query"])
        asked = set(re.findall(r"\w+", body["query"].lower()))
        ranked = sorted(
            self.stores[name], key=lambda text: len(asked & set(re.findall(r"\w+", text.lower())))
        )
        return {
            "hits": [{"text": text} for text in ranked[:: 1 if self.worst_first else -1][: body["top_k"]]]
        }

    @contextmanager
    def running(self):
        """The flags that make it the arm `http`."""
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.reply({"protocol": 1})

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.reply(service.serve(self.path.removeprefix("/v1/"), body))

            def reply(self, body):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            yield ["--arm=http", f"--set=connections.http.url=http://127.0.0.1:{server.server_port}"]
            server.shutdown()

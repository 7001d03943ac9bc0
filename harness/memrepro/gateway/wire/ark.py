"""Ark's multimodal embeddings: all the parts of a request make one vector."""

from memrepro.core.calls import Usage
from memrepro.gateway.wire import Counts, Json, embeddings, present

ROUTE = "embeddings/multimodal"


def read_settings(body: Json) -> Json:
    parts = body["input"]
    only_text = parts[0]["type"] == "text" and len(parts) == 1
    return present(input=[parts[0]["text"] if only_text else parts], dimensions=body.get("dimensions"))


def write_reply(reply: Json, usage: Usage, asked: Json) -> Json:
    whole = embeddings.write_reply(reply, usage, asked)
    return whole | {"data": whole["data"][0]}


def write_request(request: Json) -> Json:
    [item] = request["input"]
    return request | {"input": [{"type": "text", "text": item}] if isinstance(item, str) else item}


def read_reply(body: Json) -> Json:
    return embeddings.read_reply({"data": [body["data"]]})


def read_counts(usage: Json) -> Counts:
    return embeddings.read_counts(usage)

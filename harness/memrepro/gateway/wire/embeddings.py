"""Embeddings. A reply inside the gateway is `{"vectors"}`, each little-endian float32 in base64."""

from array import array
from base64 import b64decode, b64encode

from memrepro.core.calls import Usage
from memrepro.gateway.wire import Counts, Json, chat, present

ROUTE = "embeddings"


def pack(vector: list[float] | str) -> str:
    if isinstance(vector, str):
        return vector
    return b64encode(array("f", vector).tobytes()).decode()


def unpack(vector: str) -> list[float]:
    return array("f", b64decode(vector, validate=True)).tolist()


def read_settings(body: Json) -> Json:
    texts = body["input"]
    if isinstance(texts, str) or (texts and isinstance(texts[0], int)):  # one text, or its token ids
        texts = [texts]
    if not texts or not all(isinstance(text, str | list) for text in texts):
        raise ValueError("input must be a text or a list of texts")
    return present(input=texts, dimensions=body.get("dimensions"))


def write_request(request: Json) -> Json:
    return request | {"encoding_format": "base64"}


def read_reply(body: Json) -> Json:
    rows = sorted(body["data"], key=lambda row: row.get("index") or 0)
    return {"vectors": [pack(row["embedding"]) for row in rows]}


def read_counts(usage: Json) -> Counts:
    return chat.read_counts({"prompt_tokens": usage.get("total_tokens")} | usage)


def write_reply(reply: Json, usage: Usage, asked: Json) -> Json:
    packed = asked.get("encoding_format") == "base64"
    return {
        "object": "list",
        "model": asked["model"],
        "data": [
            {"object": "embedding", "index": index, "embedding": vector if packed else unpack(vector)}
            for index, vector in enumerate(reply["vectors"])
        ],
        "usage": {"prompt_tokens": usage.input_tokens, "total_tokens": usage.input_tokens},
    }

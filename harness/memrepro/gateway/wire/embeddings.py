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


def read_request(body: Json) -> Json:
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


class Ark:
    """Ark's multimodal embeddings: all the parts of a request make one vector."""

    ROUTE = "embeddings/multimodal"

    def read_request(self, body: Json) -> Json:
        parts = body["input"]
        only_text = parts[0]["type"] == "text" and len(parts) == 1
        return present(input=[parts[0]["text"] if only_text else parts], dimensions=body.get("dimensions"))

    def write_reply(self, reply: Json, usage: Usage, asked: Json) -> Json:
        whole = write_reply(reply, usage, asked)
        return whole | {"data": whole["data"][0]}

    def write_request(self, request: Json) -> Json:
        [item] = request["input"]
        return request | {"input": [{"type": "text", "text": item}] if isinstance(item, str) else item}

    def read_reply(self, body: Json) -> Json:
        return read_reply({"data": [body["data"]]})

    def read_counts(self, usage: Json) -> Counts:
        return read_counts(usage)

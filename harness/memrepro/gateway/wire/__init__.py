"""Wire formats. Inside the gateway every conversation has the shape of chat completions.

Each format is a module with two sides: it can be served to a client, and spoken to a provider.
"""

from dataclasses import dataclass
from typing import Any, Protocol

from memrepro.core.calls import Usage

Json = dict[str, Any]

# What reading JSON of the wrong shape raises.
MISSHAPEN = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
CUT_STREAM = {"type": "cut_stream", "message": "the stream ended before the reply did"}


@dataclass(frozen=True)
class Counts:
    """What a provider says that it used. The cache counts are parts of `input`."""

    input: int
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # a part of `cache_write`
    usd: float | None = None


class Served(Protocol):
    ROUTE: str

    def read_settings(self, body: Json) -> Json: ...
    def write_reply(self, reply: Json, usage: Usage, asked: Json) -> Json: ...


class Spoken(Protocol):
    ROUTE: str

    def write_request(self, request: Json) -> Json: ...
    def read_reply(self, body: Json) -> Json: ...
    def read_counts(self, usage: Json) -> Counts: ...


class Conversation(Served, Spoken, Protocol):
    LIMIT: str  # the field that limits the output
    TRANSLATED: tuple[str, ...]  # the request fields that another format can carry

    def join_stream(self, events: list[Json]) -> Json: ...
    def write_stream(self, whole: Json, asked: Json) -> bytes: ...


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}

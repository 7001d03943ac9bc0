"""Which model serves a role, and what a call to it used."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import Field, JsonValue

from memrepro.core.record import Record, optional

Role = Literal["answer", "extract", "embed", "rerank", "judge"]
Stage = Literal["canary", "ingest", "answer", "judge"]
# Why a reply is not an answer: the output limit, the provider's filter, a refusal, a tool call, no text.
Unfinished = Literal["cut", "filtered", "refused", "tool-call", "empty"]
ROLES: tuple[Role, ...] = get_args(Role)
CHAT_ROLES: tuple[Role, ...] = ("answer", "extract", "judge")


class ModelSpec(Record):
    """All that can change a model's replies. It is hashed and exported, so it holds no address or key."""

    provider: str
    model: str
    host: str | None = None  # the one OpenRouter host that may serve it
    context_window: int = Field(default=128_000, gt=0)
    max_output_tokens: int = Field(default=4096, gt=0)
    dimensions: int | None = Field(default=None, gt=0)
    set: dict[str, JsonValue] = {}  # request fields that are always sent, such as a thinking switch
    drop: list[str] = []  # request fields that the model refuses
    rename: dict[str, str] = {}
    thinks: bool = optional(False)  # its thoughts count against a reply's limit, so it gets the whole of ours


class Usage(Record):
    calls: int = Field(default=0, ge=0)
    input_tokens: int = Field(default=0, ge=0)  # cached tokens included
    output_tokens: int = Field(default=0, ge=0)  # reasoning included
    usd: float | None = Field(default=0.0, ge=0)  # null once any call's price is unknown
    unknown_calls: int = Field(default=0, ge=0)  # may have been billed, but reported no usage
    known_usd: float | None = optional(None, gt=0)  # where `usd` is null: what the other calls cost
    most_usd: float | None = optional(None, gt=0)  # where `usd` is null: the most that all can have cost


def total_usage(usages: Iterable[Usage]) -> Usage:
    if not (parts := list(usages)):
        return Usage()
    known = round(sum(part.usd or part.known_usd or 0.0 for part in parts), 9)
    is_whole = all(part.usd is not None for part in parts)
    bounds = [part.most_usd if part.usd is None else part.usd for part in parts]
    is_bounded = not is_whole and None not in bounds
    return Usage(
        calls=sum(part.calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        usd=known if is_whole else None,
        unknown_calls=sum(part.unknown_calls for part in parts),
        known_usd=None if is_whole else known or None,
        most_usd=round(sum(filter(None, bounds)), 9) or None if is_bounded else None,
    )


class Origin(Record):
    """The work on whose behalf a call is made."""

    arm: str
    case: str
    stage: Stage
    question: str | None = None
    attempt: str = ""  # tells apart the tries at one piece of work


class Call(Record):
    """One request to a provider; a retry is another call.

    It is recorded as `sent` before it leaves, and again under the same id when it ends, so that a killed
    run still counts what it may have spent.
    """

    id: str
    origin: Origin
    role: Role
    model: str
    status: Literal["sent", "ok", "error"]
    usage: Usage
    charged_tokens: int = 0  # counted against the caps: the usage, or the reservation if that is unknown
    charged_usd: float = 0.0
    seconds: float = 0.0
    fault: str | None = None  # a short code, such as "rate-limit"
    served_model: str | None = None
    served_host: str | None = None
    fingerprint: str | None = None
    request_id: str | None = None
    # A factory is several times quicker than pydantic's copy of a default.
    adjustments: list[str] = Field(default_factory=list)  # what the gateway changed in the request
    warnings: list[str] = Field(default_factory=list)  # short codes, such as "host-unpinned"
    request_hash: str = ""  # of the normalised request
    part_hashes: list[str] = Field(default_factory=list)  # of its messages, to say where a replay differs
    reply: dict[str, JsonValue] | None = None


class TapeEntry(Record):
    """One reply, keyed by the hash of its normalised request. It holds no request text."""

    arm: str
    case: str
    stage: Stage
    question: str | None = None
    role: Role
    request_hash: str
    part_hashes: list[str]
    reply: dict[str, JsonValue]
    usage: Usage
    served_model: str | None = None

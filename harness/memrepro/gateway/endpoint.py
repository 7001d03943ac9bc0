"""One role's model, and how to reach it."""

import os
from functools import cache
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from memrepro.core.calls import ModelSpec
from memrepro.core.record import Record

OPTIONAL_KEY = "MEMREPRO_API_KEY"


def plain_address(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound:
        raise ValueError("must look like http://127.0.0.1:8000/v1")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError(
            f"must hold no user, password or query; put a key in a variable, such as {OPTIONAL_KEY}"
        )
    return parts.geturl().rstrip("/")


class Price(Record):
    """Dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(default=0.0, ge=0)
    cached_input: float | None = Field(default=None, ge=0)


class Access(Record):
    """Settings that are never hashed or exported."""

    base_url: str | None = None
    key_variable: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    wire: Literal["chat", "messages", "responses", "ark"] = "chat"
    host_name: str | None = None  # what replies call the pinned host, where that is not its slug
    price: Price | None = None
    timeout: float = Field(default=600.0, gt=0)
    attempts: int = Field(default=12, gt=0)
    backoff: float = Field(default=0.25, ge=0)  # seconds before the first retry; it doubles
    check_prompt: bool = True  # fail a call whose prompt the server cut without saying so

    @field_validator("base_url")
    @classmethod
    def _plain_http_address(cls, url: str | None) -> str | None:
        return None if url is None else plain_address(url)


class Endpoint(Access):
    spec: ModelSpec

    @property
    def embedded(self) -> bool:
        return self.spec.provider == "embedded"

    @property
    def local(self) -> bool:
        return self.embedded or _is_loopback(self.base_url or "")

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip() if self.key_variable else ""


@cache
def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False

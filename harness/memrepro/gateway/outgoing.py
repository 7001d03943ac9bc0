"""A request as its provider will get it: translated, limited, and under that model's rules."""

import json
from dataclasses import dataclass

from memrepro.core.manifests import overlay
from memrepro.gateway.budget import Charge, Rates, rates_of
from memrepro.gateway.endpoint import Endpoint
from memrepro.gateway.request import NOT_CONTENT, Request
from memrepro.gateway.wire import Json
from memrepro.gateway.wire.formats import CONVERSATIONS, spoken

# With these a service could change who serves it, at what price, or at what length.
PROFILE_ONLY = (
    *("models", "route", "provider", "plugins", "transforms", "service_tier", "speed", "inference_geo"),
    *("web_search_options", "mcp_servers", "best_of", "n_predict"),
)
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# A token is at least a byte of the request. These cover what a provider adds, and what a link stands for.
TEMPLATE_TOKENS = 1024
MEDIA_TOKENS = 50_000


@dataclass(frozen=True)
class Outgoing:
    route: str
    body: Json
    payload: bytes
    adjustments: list[str]
    bound: Charge  # the most that it can use
    priced: bool


def prepare(endpoint: Endpoint, request: Request, *, dollar_cap: bool) -> Outgoing:
    adjustments: list[str] = []
    body = _translated(endpoint, request, adjustments)
    if request.role != "embed":
        _limit(body, CONVERSATIONS[endpoint.wire].LIMIT, endpoint.spec.max_output_tokens, adjustments)
    body = _under_rules(body, endpoint, adjustments) | {"model": endpoint.spec.model}
    payload = _encode(body)
    most_read = len(payload) + TEMPLATE_TOKENS + MEDIA_TOKENS * _media_parts(request)
    most_written = 0 if request.role == "embed" else _most_written(body, endpoint)
    rates = rates_of(endpoint, most_read)
    if endpoint.spec.provider == "openrouter":
        body = overlay(body, _routing(endpoint, request, rates if dollar_cap else None))
        payload = _encode(body)
    bound = Charge(most_read + most_written, rates.most(most_read, most_written) if rates else 0.0)
    route = spoken(endpoint.wire, request.role).ROUTE
    return Outgoing(route, body, payload, adjustments, bound, rates is not None)


def _translated(endpoint: Endpoint, request: Request, adjustments: list[str]) -> Json:
    original = request.original
    if original and original.wire == endpoint.wire:
        return dict(original.body)
    lost = original.body.keys() - set(CONVERSATIONS[original.wire].TRANSLATED) if original else set()
    if request.role != "embed" and endpoint.wire != "chat":
        lost |= request.body.keys() - set(CONVERSATIONS[endpoint.wire].TRANSLATED)
    adjustments += [f"dropped {_label(name)}" for name in sorted(lost - set(NOT_CONTENT))]
    return dict(spoken(endpoint.wire, request.role).write_request(request.body))


def _limit(body: Json, field: str, most: int, adjustments: list[str]) -> None:
    if not 0 < (body.get(field) or 0) <= most:
        body[field] = most
        adjustments.append(f"limited {field} to {most}")


def _under_rules(body: Json, endpoint: Endpoint, adjustments: list[str]) -> Json:
    spec = endpoint.spec
    dropped = body.keys() & {*PROFILE_ONLY, *spec.drop}
    body = overlay({name: value for name, value in body.items() if name not in dropped}, spec.set)
    adjustments += [f"dropped {name}" for name in sorted(dropped)]
    adjustments += [f"set {name}" for name in spec.set]
    for old, new in spec.rename.items():
        if old in body:
            body[new] = body.pop(old)
            adjustments.append(f"renamed {old} to {new}")
    return body


def _most_written(body: Json, endpoint: Endpoint) -> int:
    names = (*LIMITS, *(endpoint.spec.rename.get(name, name) for name in LIMITS))
    limits = [body[name] for name in names if isinstance(body.get(name), int) and body[name] > 0]
    return int(max(limits, default=endpoint.spec.context_window) * body.get("n", 1))


def _media_parts(request: Request) -> int:
    contents = request.items if request.role == "embed" else [item.get("content") for item in request.items]
    parts = (part for content in contents if isinstance(content, list) for part in content)
    return sum(isinstance(part, dict) and "text" not in part for part in parts)


def _routing(endpoint: Endpoint, request: Request, rates: Rates | None) -> Json:
    """One host, all parameters honoured, the prompt left whole, and no price above the reserved one."""
    provider: Json = {"allow_fallbacks": False, "require_parameters": True}
    if endpoint.spec.host:
        provider["only"] = [endpoint.spec.host]
    if rates:
        provider["max_price"] = {"prompt": rates.dearest_input, "completion": rates.output}
    if request.role == "embed":
        return {"provider": provider}
    return {"provider": provider, "plugins": [{"id": "context-compression", "enabled": False}]}


def _encode(body: Json) -> bytes:
    # A lone surrogate becomes its JSON escape again.
    text = json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


def _label(name: str) -> str:
    """Adjustments are exported, and a service chose this name."""
    return name if name.isidentifier() and len(name) <= 40 else "a field"

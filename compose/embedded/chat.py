"""A chat request as the rules see it: only what arrived over the wire."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any

Message = dict[str, Any]


@dataclass(frozen=True)
class Chat:
    messages: list[Message]
    tools: frozenset[str]
    body: dict[str, Any]

    @classmethod
    def of(cls, body: dict[str, Any]) -> "Chat":
        tools = frozenset(tool["function"]["name"] for tool in body.get("tools") or ())
        return cls(body["messages"], tools, body)

    def texts(self, *roles: str) -> list[str]:
        """The text of those roles' messages, with JSON tool results unpacked."""
        contents = (message.get("content") for message in self.messages if message["role"] in roles)
        return [text for content in contents for text in _strings(content)]

    def supplied(self) -> list[str]:
        """The texts that may hold memories: not the opening instructions, but a later system message."""
        later = list(dropwhile(lambda message: message["role"] == "system", self.messages))
        return replace(self, messages=later).texts("tool", "user", "system")

    def has_called(self, tool: str) -> bool:
        calls = (call for message in self.messages for call in message.get("tool_calls") or ())
        return any(call["function"]["name"] == tool for call in calls)


def say(text: str) -> Message:
    return {"role": "assistant", "content": text}


def call_tool(name: str, **arguments: Any) -> Message:
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{name}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
    elif isinstance(value, str):
        try:
            yield from _strings(json.loads(value)) if value.startswith("{") else [value]
        except json.JSONDecodeError:
            yield value

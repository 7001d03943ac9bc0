"""How the keyless model answers LangMem: each turn becomes one memory, under its session's heading."""

import re

from embedded.chat import Chat, Message, call_tool
from embedded.filing import heading_in, turns_in

SESSION = re.compile(r"<(session_[-0-9a-f]+)>\n=+ Human Message =+\n(.*)</\1>", re.DOTALL)


def reply(chat: Chat) -> Message | None:
    if "Memory" not in chat.tools or not (found := SESSION.search("\n".join(chat.texts("user")))):
        return None
    messages = [call_tool("Memory", content=f"{heading_in(found[2])}\n{turn}") for turn in turns_in(found[2])]
    calls = [message["tool_calls"][0] | {"id": f"call_{number}"} for number, message in enumerate(messages)]
    return {"role": "assistant", "content": None, "tool_calls": calls}

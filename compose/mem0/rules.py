"""How the keyless model answers mem0's extraction: each turn becomes one memory, word for word."""

from embedded.chat import Chat, Message
from embedded.filing import between, say_json, turns_in


def reply(chat: Chat) -> Message | None:
    if "You are a Memory Extractor" not in "".join(chat.texts("system"))[:200]:
        return None
    prompt = chat.texts("user")[0]
    if "Record of a past conversation" in prompt:  # OpenClaw's plugin, which has the same instructions
        return None
    turns = turns_in(between(prompt, "\n## New Messages\n", "\n## Observation Date\n"))
    return say_json(memory=[{"id": str(number), "text": turn} for number, turn in enumerate(turns)])

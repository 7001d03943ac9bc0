"""How the keyless model answers cognee, which keeps the text itself: the graph holds only who spoke."""

from embedded.chat import Chat, Message
from embedded.filing import say_json, schema_name, speaker_of, turns_in


def reply(chat: Chat) -> Message | None:
    text = "\n".join(chat.texts("user"))
    match schema_name(chat):
        case "KnowledgeGraph":
            speakers = dict.fromkeys(map(speaker_of, turns_in(text)))
            nodes = [{"id": name, "name": name, "type": "Person", "description": name} for name in speakers]
            return say_json(nodes=nodes, edges=[])
        case "SummarizedContent":
            return say_json(summary=text, description="")
    return None

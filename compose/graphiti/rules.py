"""How the keyless model answers Graphiti: each turn becomes an edge from its speaker to its session."""

import json
from datetime import datetime

from embedded.chat import Chat, Message
from embedded.filing import between, heading_in, say_json, schema_name, speaker_of, turns_in


def reply(chat: Chat) -> Message | None:
    prompt = "\n".join(chat.texts("user"))
    match schema_name(chat):
        case "ExtractedEntities":
            episode = _section(prompt, "CURRENT MESSAGE")
            names = dict.fromkeys([*map(speaker_of, turns_in(episode)), _session_in(episode)])
            return say_json(extracted_entities=[{"name": name, "entity_type_id": 0} for name in names])
        case "NodeResolutions":
            entities = json.loads(_section(prompt, "ENTITIES"))
            new = [
                {"id": each["id"], "name": each["name"], "duplicate_candidate_id": -1} for each in entities
            ]
            return say_json(entity_resolutions=new)
        case "ExtractedEdges":
            return say_json(edges=_edges(prompt))
        case "EdgeDuplicate":
            return say_json(duplicate_facts=[], contradicted_facts=[])
        case "SummarizedEntities":
            return say_json(summaries=[])
    return None


def _edges(prompt: str) -> list[dict[str, str]]:
    episode = _section(prompt, "CURRENT_MESSAGE")
    time = datetime.fromisoformat(_section(prompt, "REFERENCE_TIME").partition("#")[0].strip())
    return [
        {
            "source_entity_name": speaker_of(turn),
            "target_entity_name": _session_in(episode),
            "relation_type": "SAID_IN",
            "fact": turn,
            "valid_at": time.isoformat(),
        }
        for turn in turns_in(episode)
    ]


def _session_in(episode: str) -> str:
    return heading_in(episode).strip("[]") or "Session"


def _section(prompt: str, tag: str) -> str:
    return between(prompt, f"\n<{tag}>\n", f"\n</{tag}>")

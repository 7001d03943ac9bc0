"""The formats by name."""

from memrepro.core.calls import Role
from memrepro.gateway.wire import Conversation, Served, Spoken, ark, chat, embeddings, messages, responses

CONVERSATIONS: dict[str, Conversation] = {"chat": chat, "messages": messages, "responses": responses}


def served_at(route: str, role: Role) -> Served | None:
    formats: list[Served] = [embeddings, ark] if role == "embed" else [*CONVERSATIONS.values()]
    return next((wire for wire in formats if route == wire.ROUTE), None)


def spoken(name: str, role: Role) -> Spoken:
    if role != "embed":
        return CONVERSATIONS[name]
    if name == "ark":
        return ark
    return embeddings

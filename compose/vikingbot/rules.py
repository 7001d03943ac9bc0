"""How the keyless model steers VikingBot: one search, with the question."""

from embedded.chat import Chat, Message, call_tool
from embedded.reading import question_in

SEARCH = "openviking_search"


def reply(chat: Chat) -> Message | None:
    question = question_in("\n".join(chat.texts("user")))
    if question and SEARCH in chat.tools and not chat.has_called(SEARCH):
        return call_tool(SEARCH, query=question)
    return None

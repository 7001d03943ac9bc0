"""How the keyless model steers DSH's two memory plugins: an entry for each session, word for word."""

import re
from collections import Counter

from embedded.chat import Chat, Message
from embedded.reading import UNSPACED, keywords, question_in
from shim.notes import Shown, closest, next_call

TOPIC_WORDS = 25
ENTRIES_READ = 3
TOPICS = re.compile(r"^\[L2\] (.+)", re.MULTILINE)
ENTRY_ID = re.compile(r"^\[([\w-]+)#\d+ ", re.MULTILINE)


def reply(chat: Chat) -> Message | None:
    if not any("DeepSeek Harness" in text for text in chat.texts("system")):
        return None
    question, shown = question_in("\n".join(chat.texts("user"))), Shown.of(chat)
    if "memory_activate" in chat.tools and not chat.has_called("memory_activate"):
        return next_call(chat, "memory_activate")
    for tool, search, store in (("ocr1_mem_store", _retrieve, _draw), ("memory_write", _read, _write)):
        if tool in chat.tools and question:
            return search(chat, question)
        if tool in chat.tools and shown:
            return store(chat, shown)
    return None


def _retrieve(chat: Chat, query: str) -> Message | None:
    if chat.has_called("ocr1_mem_retrieve"):
        return None
    return next_call(chat, "ocr1_mem_retrieve", query=" ".join(keywords(query)), topK=10)


def _draw(chat: Chat, shown: Shown) -> Message | None:
    if chat.has_called("ocr1_mem_store") or chat.has_called("ocr1_mem_forget"):
        return None
    if not shown.forget:  # it makes a segment of each paragraph
        return next_call(chat, "ocr1_mem_store", text="\n\n".join(shown.lines), source=shown.name)
    if search := _retrieve(chat, shown.forget):
        return search
    best = ENTRY_ID.search(chat.texts("tool")[-1])
    return next_call(chat, "ocr1_mem_forget", id=best[1]) if best else None


def _read(chat: Chat, query: str) -> Message | None:
    """dsh-memory has no search: the model picks from the topics that its prompt lists."""
    done = sum(message["role"] == "tool" for message in chat.messages) - chat.has_called("memory_activate")
    waiting = closest(query, _topics(chat))[done:ENTRIES_READ]
    return next_call(chat, "memory_read", name=waiting[0]) if waiting else None


def _write(chat: Chat, shown: Shown) -> Message | None:
    if chat.has_called("memory_write") or chat.has_called("memory_archive"):
        return None
    if shown.forget:
        topics = closest(shown.forget, _topics(chat))
        return next_call(chat, "memory_archive", topic=topics[0], entry_type="fact") if topics else None
    said = " ".join(line.partition("]: ")[2] for line in shown.lines)
    words = Counter(word for word in keywords(said) if len(word) > 3 or UNSPACED.match(word))
    topic = " ".join([shown.name, *sorted(word for word, _ in words.most_common(TOPIC_WORDS))])
    content = "\n".join(shown.lines)
    return next_call(chat, "memory_write", topic=topic, entry_type="fact", content=content, evidence="told")


def _topics(chat: Chat) -> list[str]:
    listed = TOPICS.findall("\n".join(chat.texts("user")))
    return listed[-1].split(" | ") if listed else []

"""What the reader is shown: the few supplied lines that best match the question."""

import math
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

import snowballstemmer

LINES_SHOWN = 5
LINE_CHARS = 300  # so that the lines shown fit the reader's window
ROLES = frozenset({"user", "assistant", "agent", "document"})  # unlike people, they write whole pages
STOP_WORDS = frozenset(
    {"a", "about", "an", "and", "are", "as", "at", "be", "by", "did", "do", "does", "for", "from", "had"}
    | {
        "has",
        "have",
        "he",
        "her",
        "his",
        "how",
        "in",
        "is",
        "it",
        "not",
        "of",
        "on",
        "or",
        "s",
        "she",
        "that",
    }
    | {"the", "their", "they", "to", "was", "were", "what", "when", "where", "which", "who", "why", "with"}
)
QUESTION = re.compile(r"Current date: [^\n.]*[\n.]\s*(?:Question: )?(.+)")
DATE = re.compile(r"\[Session: (?:.*? on )?(.+?)\]")
TURN = re.compile(r"\[([^\[\]\n]+)\]: (.+)")
CONTEXT = re.compile(r"^<context>\n(.*)\n</context>$", re.DOTALL | re.MULTILINE)
WHOLE_QUESTION = re.compile(r"\s*Current date: [^\n]*\nQuestion: (.+?)(?:\n\n|\Z)", re.DOTALL)
SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+|(?<=[\u3002\uff01\uff1f])")
# Thai, Lao, Burmese, Khmer, kana, Han and Hangul. This service cannot import the harness's scoring/words.py.
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af]+)"
)


def question_in(text: str) -> str | None:
    """After a context, a question ends with its paragraph. Elsewhere it ends with its line."""
    _, closed, rest = text.rpartition("\n</context>\n")
    if closed and (whole := WHOLE_QUESTION.match(rest)):
        return whole[1].strip()
    found = QUESTION.findall(text)
    return found[-1].strip() if found else None


def keywords(text: str) -> list[str]:
    """Unspaced text gives overlapping pairs of characters."""
    words: list[str] = []
    for index, part in enumerate(UNSPACED.split(re.sub(r"[^\w ]|_", _mark_or_space, text.lower()))):
        words += [part[n : n + 2] for n in range(max(len(part) - 1, 1))] if index % 2 else part.split()
    return [word for word in words if word not in STOP_WORDS]


def _mark_or_space(found: re.Match[str]) -> str:
    """A vowel sign belongs to its word, and an emoji's variation selector does not."""
    return found[0] if unicodedata.category(found[0]) in ("Mn", "Mc") and found[0] < "\ufe00" else " "


def dated_turns(texts: Iterable[str]) -> list[str]:
    """Each distinct line of a transcript or a context, after the date of the session header above it."""
    turns: dict[str, str] = {}
    for text in texts:
        if (context := CONTEXT.search(text)) and not _is_small_talk(context[1]):
            turns.update((line, line) for line in _passage_lines(context[1]))
            continue
        date = ""
        for line in text.splitlines():
            if header := DATE.search(line):
                date = f"({header[1]}) "
            if turn := TURN.search(line):
                turns.setdefault(turn[0], f"{date}{turn[1]}: {turn[2]}")
    return list(turns.values())


def _is_small_talk(context: str) -> bool:
    """Whether it starts with a named person's turn. Such a turn is read by its first line alone."""
    first = next((line for line in context.splitlines() if line.strip() and not DATE.match(line)), "")
    turn = TURN.match(first)
    return turn is not None and turn[1].lower() not in ROLES


def _passage_lines(context: str) -> Iterator[str]:
    date = ""
    for line in context.splitlines():
        if header := DATE.fullmatch(line):
            date = f"({header[1]}) "
            continue
        said = f"{turn[1]}: {turn[2]}" if (turn := TURN.match(line)) else line
        for part in [said] if len(said) <= LINE_CHARS else SENTENCE_END.split(said):
            yield from (date + piece.strip() for piece in textwrap.wrap(part, LINE_CHARS) if keywords(piece))


def best_turns(question: str, turns: list[str]) -> list[str]:
    """Rank by shared words, rare ones first. Ties keep the order in which the system supplied them."""
    asked = _stems(question)
    shared = [asked & _stems(turn) for turn in turns]
    frequency = Counter(stem for stems in shared for stem in stems)
    scores = [math.fsum(math.log(1 + len(turns) / frequency[stem]) for stem in stems) for stems in shared]
    return [turns[index] for index in sorted(range(len(turns)), key=lambda i: -scores[i])[:LINES_SHOWN]]


def reader_prompt(question: str, turns: list[str]) -> str:
    context = "\n".join(turns)
    return (
        f"Read the conversation and answer the question.\n\n{context}\n\nQuestion: {question}\nShort answer:"
    )


def _stems(text: str) -> set[str]:
    return {_stem(word) for word in keywords(text)}


@cache
def _stem(word: str) -> str:
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))

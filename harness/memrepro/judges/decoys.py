"""Answers that are wrong by construction. Each maker gives None where it cannot be sure of that."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from random import Random

from memrepro.core.dataset import Item
from memrepro.scoring.porter import stem
from memrepro.scoring.words import is_other_script, search_words

Maker = Callable[[Item, Sequence[Item], Random], str | None]  # the item, and those of other cases

_MONTHS = re.findall(
    r"\w+", "January February March April May June July August September October November December"
)
_LONG_MONTHS = (0, 2, 4, 6, 7, 9, 11)
_MONTH = re.compile(f"(?<![A-Za-z])(?:{'|'.join(_MONTHS)})(?![a-z])")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
# "Before 2023" is still true of another date. "The Friday before 15 July" is not.
_OPEN_ENDED = re.compile(r"(?i)\b(?:before|after|since|prior|until|by)\b")
_BOUNDED = re.compile(r"(?i)(?:days?|week(?:end)?s?) (?:before|after)\b")
_YES_OR_NO = re.compile(r"(?i)\W*(?:yes|no|not|(?:most )?(?:un)?likely|probably|presumably|possibly)\b")
_FILLER = re.compile("a|an|and|at|for|in|it|of|on|s|that|the|they|to|was|with")
_NUMBERS = re.findall(r"\w+", "zero one two three four five six seven eight nine ten eleven twelve")
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS)} | {"once": "1", "twice": "2"}
# "the road trip" in "Who joined the road trip in May?"
_THING = re.compile(
    r"\b(?:the|an?|his|her|their)(?: [\w-]+){1,3}?(?=\?| (?:in|on|at|for|with|to|from|that)\b)"
)
_NAME = re.compile(r"(?<= )[A-Z][a-z]+")
_VAGUE_TIMES = (
    "It was a while back, around when {topic} came up.",
    "At some point during the period that they discussed.",
    "Fairly recently, going by what was said about {topic}.",
)
_VAGUE_THINGS = (
    "It was something to do with {topic}.",
    "They went into {topic} in some detail, and it clearly mattered to them.",
    "Various things related to {topic}, as mentioned in their conversations.",
)


def swapped_gold(item: Item, others: Sequence[Item], chance: Random) -> str | None:
    """The gold of a question that opens most alike. Yes and no have too many synonyms to be swapped."""
    if _YES_OR_NO.match(item.gold.answer):
        return None
    peers = [other for other in others if other.gold.category == item.gold.category]
    start = chance.randrange(len(peers) or 1)
    shuffled, opening = peers[start:] + peers[:start], item.question.text.split()
    golds = (
        other.gold.answer
        for words in (2, 1, 0)
        for other in shuffled
        if other.question.text.split(maxsplit=words)[:words] == opening[:words]
    )
    return next((g for g in golds if not (_YES_OR_NO.match(g) or overlap(g, item.gold.answer))), None)


def shifted_date(item: Item, _others: Sequence[Item], chance: Random) -> str | None:
    """The gold with its month moved by three or more, or else with its year moved by two or more."""
    gold = item.gold.answer
    if item.gold.category != "temporal" or _OPEN_ENDED.search(_BOUNDED.sub("", gold)):
        return None
    if is_other_script(gold):  # it may be open-ended, in words that are not known here
        return None
    months, years = set(_MONTH.findall(gold)), set(_YEAR.findall(gold))
    if len(months) == 1:
        month = _MONTHS.index(months.pop())
        return _MONTH.sub(_MONTHS[chance.choice([n for n in _LONG_MONTHS if abs(n - month) >= 3])], gold)
    if len(years) == 1:
        return _YEAR.sub(str(int(years.pop()) - chance.randint(2, 4)), gold)
    return None


def vague_reply(item: Item, _others: Sequence[Item], chance: Random) -> str | None:
    """A reply that names the question's topic and gives no fact."""
    topics = [*_THING.findall(item.question.text), *_NAME.findall(item.question.text)]
    topic = next((topic for topic in topics if not overlap(topic, item.gold.answer)), "that")
    forms = _VAGUE_TIMES if item.gold.category == "temporal" else _VAGUE_THINGS
    replies = [form.format(topic=topic) for form in chance.sample(forms, len(forms))]
    return next((reply for reply in replies if not overlap(reply, item.gold.answer)), None)


def overlap(one: str, other: str) -> bool:
    """Whether either text holds the other, or they share a word's stem or a number."""
    one, other = one.strip().casefold(), other.strip().casefold()
    return one in other or other in one or not _terms(one).isdisjoint(_terms(other))


@cache
def _terms(text: str) -> frozenset[str]:
    words = re.findall(r"\d+|[^\d_ ]+", " ".join(search_words(text)))
    return frozenset(_DIGITS.get(word) or stem(word) for word in words if not _FILLER.fullmatch(word))


DECOYS: dict[str, Maker] = {
    "swapped golds": swapped_gold,
    "shifted dates": shifted_date,
    "vague replies": vague_reply,
}

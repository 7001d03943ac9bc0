"""Splitting text of any script into words. Where words are not spaced, characters stand in for them."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

_THAI_LAO_BURMESE_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_KANA = "\u3040-\u30ff\u31f0-\u31ff"
# Korean has spaces, but joins its particles to the word before them.
_HAN_AND_HANGUL = "\u3005-\u3007\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
_UNSPACED = _THAI_LAO_BURMESE_KHMER + _KANA + _HAN_AND_HANGUL
_MARK_CATEGORIES = ("Mn", "Mc")  # vowel signs, tone marks and accents, none of which `\w` matches
_MARKS = "".join(c for c in map(chr, range(0x0E00, 0x1800)) if unicodedata.category(c) in _MARK_CATEGORIES)

_WORD = re.compile(r"[^\x00-/:-@\[-^`{-\x7f]+")  # ASCII's word characters, and all outside ASCII
_NO_LETTER = re.compile(r"[^\w\x00-\x7f]")
_CHARACTER = re.compile(f"[{_UNSPACED}][{_MARKS}]*")
PLAIN_WORD = f"{_CHARACTER.pattern}|[^\\W{_UNSPACED}]+"  # for finding places in a text
_RUN = re.compile(f"([{_UNSPACED}]+)")
_MAY_BE_A_WORD = re.compile(f"[{_HAN_AND_HANGUL}]")
_OTHER_WIDTH = re.compile("[\uff01-\uffee]+")
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_LATIN_WORD = re.compile("[A-Za-z\u00c0-\u024f]+")
_OTHER_WORD = re.compile(f"[{_UNSPACED}]|[\u0370-\u1cff\u1f00-\u1fff]{{2,}}")  # one Greek letter is a symbol
# LoCoMo's F1 divides a gold at these.
_DIVIDERS = str.maketrans(
    dict.fromkeys("\uff0c\u3001\uff64\u060c", ", ") | dict.fromkeys("\uff1b\u061b", "; ")
)

Spelling = Callable[[str], str]


def search_words(text: str, shortest: int = 1) -> list[str]:
    """Lower-cased and unstemmed. Unspaced text gives overlapping pairs of characters, whatever `shortest`."""
    if text.isascii():
        return _ascii_word(shortest).findall(text.lower())
    words: list[str] = []
    for index, part in enumerate(_RUN.split(_without_signs(_composed(text).lower()))):
        if index % 2:
            words += _ngrams(part)
        else:
            words += (word for word in _WORD.findall(part) if len(word) >= shortest)
    return words


@cache
def _ascii_word(shortest: int) -> re.Pattern[str]:
    return re.compile(rf"\w{{{shortest},}}", re.ASCII)


def plain_words(text: str) -> list[str]:
    """Each word once and in order, as it is cased. Unspaced text gives its characters."""
    text = text.replace("_", " ")
    return _WORD.findall(text if text.isascii() else _CHARACTER.sub(r" \g<0> ", _without_signs(text)))


def is_other_script(text: str) -> bool:
    """Whether half or more of its words are not in Latin letters. A foreign name in a sentence is too few."""
    return not text.isascii() and len(_OTHER_WORD.findall(text)) >= max(1, len(_LATIN_WORD.findall(text)))


def spelling_for(question: str, gold: str) -> Spelling:
    """How to write an answer and its gold for a scorer that was made for English.

    The answer has no say in it, so every answer to an English question gets the official score.
    """
    return _in_ascii if is_other_script(question) or is_other_script(gold) else str


def _in_ascii(text: str) -> str:
    """Spaces around unspaced characters, and each letter as its code, which no scorer drops or stems."""
    text = _OTHER_WIDTH.sub(_fold_letters, text.translate(_DIVIDERS))
    text = _without_signs(_composed(text).lower(), also_kept="So")
    return _NOT_ASCII.sub(lambda found: f"u{ord(found[0]):07}", _CHARACTER.sub(r" \g<0> ", text))


def _fold_letters(wide: re.Match[str]) -> str:
    """As ASCII punctuation, which scorers delete, a wide bracket would join the words on its two sides."""
    return "".join(c if c.isalnum() or c == "\uff0e" else " " for c in wide[0])


def _composed(text: str) -> str:
    """NFKC throughout would also change English, by joining a trade mark sign to its word."""
    narrow = _OTHER_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    return unicodedata.normalize("NFC", narrow)


def _without_signs(text: str, also_kept: str = "") -> str:
    """A space for everything outside ASCII that is no part of a word, but for one Unicode category."""

    def kept(found: re.Match[str]) -> str:
        category = unicodedata.category(sign := found[0])
        return sign if category in _MARK_CATEGORIES else f" {sign} " if category == also_kept else " "

    return _NO_LETTER.sub(kept, _VARIATION_SELECTOR.sub("", text))


def _ngrams(run: str) -> Iterator[str]:
    """A Han or Hangul character may be a word by itself. A Thai letter or a kana seldom is."""
    characters = _CHARACTER.findall(run)
    yield from characters if len(characters) == 1 else filter(_MAY_BE_A_WORD.match, characters)
    yield from map("".join, pairwise(characters))

"""Porter's stemmer (1980) with the departures of NLTK's default mode, which LoCoMo's F1 uses.

Importing NLTK takes longer than a whole audit may, so the rules are here and the tests hold them to NLTK's.
"""

from collections.abc import Collection
from functools import lru_cache

# fmt: off
_IRREGULAR = {
    **{word: word for word in ("sky", "news", "howe", "proceed", "exceed", "succeed")},
    **{word + s: word for word in ("inning", "outing", "canning") for s in ("", "s")},
    "skies": "sky", "dying": "die", "lying": "lie", "tying": "tie",
}
_COMPOUND_SUFFIXES = {
    "ational": "ate", "tional": "tion", "enci": "ence", "anci": "ance", "izer": "ize", "bli": "ble",
    "entli": "ent", "eli": "e", "ousli": "ous", "ization": "ize", "ation": "ate", "ator": "ate",
    "alism": "al", "iveness": "ive", "fulness": "ful", "ousness": "ous", "aliti": "al", "iviti": "ive",
    "biliti": "ble", "fulli": "ful",
}
_SIMPLE_SUFFIXES = {
    "icate": "ic", "ative": "", "alize": "al", "iciti": "ic", "ical": "ic", "ful": "", "ness": "",
}
_LAST_SUFFIXES = (
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ion", "ou", "ism",
    "ate", "iti", "ous", "ive", "ize",
)
# fmt: on


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """Stem a word that is already in lower case."""
    if word in _IRREGULAR or len(word) <= 2:
        return _IRREGULAR.get(word, word)
    word = _drop_tense(_drop_plural(word))
    if word.endswith("y") and len(word) > 2 and _shape(word[:-1]).endswith("c"):
        word = word[:-1] + "i"
    word = _replace_suffix(_shorten_compound(word), _SIMPLE_SUFFIXES)
    return _tidy_ending(_drop_last_suffix(word))


@lru_cache(maxsize=16)  # each step asks again
def _shape(word: str) -> str:
    """Each letter as a vowel or a consonant: "toy" is "cvc" and "try" is "ccv"."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape.endswith("c")) else "c"
    return shape


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _ends_short(word: str) -> bool:
    shape = _shape(word)
    return shape == "vc" or (shape.endswith("cvc") and word[-1] not in "wxy")


def _split(word: str, suffixes: Collection[str]) -> tuple[str, str]:
    suffix = max(filter(word.endswith, suffixes), key=len) if word.endswith(tuple(suffixes)) else ""
    return word.removesuffix(suffix), suffix


def _drop_plural(word: str) -> str:
    if word.endswith("sses") or (word.endswith("ies") and len(word) != 4):
        return word[:-2]
    return word if word.endswith("ss") else word.removesuffix("s")


def _drop_tense(word: str) -> str:
    root, suffix = _split(word, ("ied", "eed", "ed", "ing"))
    if suffix == "ied":
        return root + ("ie" if len(word) == 4 else "i")
    if suffix == "eed":
        return root + "ee" if _measure(root) else word
    if not suffix or "v" not in _shape(root):
        return word
    if root.endswith(root[-1] * 2) and _shape(root).endswith("c"):
        return root if root[-1] in "lsz" else root[:-1]
    lost_an_e = root.endswith(("at", "bl", "iz")) or (_measure(root) == 1 and _ends_short(root))
    return root + "e" if lost_an_e else root


def _shorten_compound(word: str) -> str:
    if word.endswith("alli") and _measure(word[:-4]):
        word = word[:-2]
    if word.endswith("logi") and _measure(word[:-3]):
        return word[:-1]
    return _replace_suffix(word, _COMPOUND_SUFFIXES)


def _replace_suffix(word: str, replacements: dict[str, str]) -> str:
    root, suffix = _split(word, replacements)
    return root + replacements[suffix] if suffix and _measure(root) else word


def _drop_last_suffix(word: str) -> str:
    root, suffix = _split(word, _LAST_SUFFIXES)
    return root if suffix and _measure(root) > 1 and (suffix != "ion" or root[-1] in "st") else word


def _tidy_ending(word: str) -> str:
    root = word.removesuffix("e")
    if root != word and (_measure(root) > 1 or (_measure(root) == 1 and not _ends_short(root))):
        word = root
    return word[:-1] if word.endswith("ll") and _measure(word[:-1]) > 1 else word

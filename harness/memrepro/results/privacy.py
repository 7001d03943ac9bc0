"""Finding keys, home paths and the names of a user or a host in what is about to be published."""

import getpass
import os
import re
import socket
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from memrepro.core.dataset import Case, Dataset

Rule = tuple[str, re.Pattern[str]]
Findable = Dataset | Callable[[], Dataset | None] | None

# The edge of a word, or of an escaped line inside a tool call's JSON arguments.
_START = r"(?:(?<![\w.-])|(?<=\\[nt]))"
_REST_OF_PATH = r"""[^\s"'`<>|,;)\]}]*[\w/]"""
_KEY_SHAPES = (  # each begins with a plain character
    r"sk-(?=[\w-]*[A-Z0-9]|\w{20})[\w-]{16,}",
    r"hf_[A-Za-z0-9]{20,}",
    r"g(?:sk|h[pousr])_[A-Za-z0-9]{20,}",
    r"github_pat_\w{20,}",
    r"xai-[A-Za-z0-9]{20,}",
    r"m0-[A-Za-z0-9]{20,}",
    r"xox[abprs]-[\w-]{10,}",
    r"A[KS]IA[0-9A-Z]{16}",
    r"AIza[\w-]{30,}",
    r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]+",
    r"Bearer +(?=[\w.~+/-]*\d)[\w.~+/-]{16,}",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----",
)
_KEY_NAMES = ("api[_-]?key", "secret", "password", "token")
_ASSIGNMENT = r"""[\\"']* ?[:=] ?[\\"']*(?=[\w-]*\d)[\w-]{16,}"""


def _any_of(choices: tuple[str, ...], start: str = "") -> str:
    """Looking ahead for a first character makes the search about three times as fast."""
    initials = re.escape("".join(choice[0] for choice in choices))
    return f"(?=[{initials}]){start}(?:{'|'.join(choices)})"


PATTERNS: tuple[Rule, ...] = (
    ("a key", re.compile(_any_of(_KEY_SHAPES, _START))),
    ("a key", re.compile(_any_of(_KEY_NAMES) + _ASSIGNMENT, re.IGNORECASE)),
    ("a password in a URL", re.compile(r"://[^\s/:@]+:[^\s/@]+@")),
    ("a home path", re.compile(rf"(?=/){_START}(?:/var|/mnt/[a-z])?/(?:home|Users|root)/{_REST_OF_PATH}")),
    ("a home path", re.compile(rf"(?i)[a-z]:[\\/]+(?:Users|Documents and Settings)[\\/]+{_REST_OF_PATH}")),
)
# For settings only: a model's answer may well mention /etc/hosts.
ABSOLUTE_PATH: Rule = (
    "an absolute path",
    re.compile(
        rf"^/[\w.-]+/\S+$|{_START}(?:/(?:tmp|var|opt|mnt|srv|private|Volumes)/|[A-Z]:\\){_REST_OF_PATH}"
    ),
)

_KEY_VARIABLE = re.compile(r"(?i)(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)")
_PLACEHOLDER = re.compile(r".{0,7}|[a-z]{8,12}|[\d.]{8,12}", re.DOTALL)  # "ollama", "anything", a budget
_ROLE_NAMES = re.compile(
    r"runner|ubuntu|debian|docker|worker|server|sandbox|student|default|desktop|laptop|developer|agent|"
    r"nobody|builder|tester|research|researcher|[Aa]dministrator|hermes|openviking|memrepro"
)
_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")


@dataclass(frozen=True)
class Leak:
    place: str
    kind: str  # what it looks like; never the text itself


@dataclass(frozen=True)
class Scanner:
    rules: tuple[Rule, ...] = PATTERNS
    public: Container[str] = ""  # a match that occurs in this text is no secret

    def scan(self, value: Any, place: str = "") -> Iterator[Leak]:
        """Search every string of a JSON value, the keys of its objects included."""
        if isinstance(value, str):
            if kind := self._kind(value):
                yield Leak(place, kind)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self.scan(item, f"{place}[{index}]")
        elif isinstance(value, dict):
            for key, item in value.items():
                if kind := self._kind(key):
                    yield Leak(f"a field's name in {place or 'the top level'}", kind)
                elif not _are_vectors(key, item):
                    yield from self.scan(item, f"{place}.{key}" if place else key)

    def redact(self, text: str) -> str:
        """Withhold each word that is private, such as the path that a local model goes by."""
        return re.sub(r"\S+", lambda word: "[withheld]" if self._kind(word[0]) else word[0], text)

    def _kind(self, text: str) -> str | None:
        for kind, pattern in self.rules:
            if any(match[0] not in self.public for match in pattern.finditer(text)):
                return kind
        return None


class PublicText:
    """A dataset's text, which is read only when something looks private, and a case at a time."""

    def __init__(self, dataset: Findable, allowed: Iterable[str] = ()) -> None:
        self._findable = dataset
        self._allowed = "\n".join(allowed)
        self._known: dict[object, bool] = {}
        self._last = ""  # the case that held the last match, since rows come case by case

    @cached_property
    def dataset(self) -> Dataset | None:
        return self._findable() if callable(self._findable) else self._findable

    def __contains__(self, text: object) -> bool:
        if text not in self._known:
            self._known[text] = str(text) in self._allowed or str(text) in self._last or self._find(str(text))
        return self._known[text]

    def _find(self, text: str) -> bool:
        for case in self.dataset.cases if self.dataset else ():
            if text in (whole := _text_of(case)):
                self._last = whole
                return True
        return False


def public_text(dataset: Dataset | None) -> str:
    return "\n".join(map(_text_of, dataset.cases if dataset else ()))


def local_rules() -> tuple[Rule, ...]:
    """What is private on this machine: its keys, its home folder, and the user's and host's names."""
    from dotenv import dotenv_values

    rules = [*_key_rules(os.environ)]
    with suppress(OSError, UnicodeDecodeError):
        rules += _key_rules(dotenv_values(".env"))
    with suppress(RuntimeError):
        if len(Path.home().parts) > 2:
            rules.append(("a home path", re.compile(_START + re.escape(str(Path.home())) + r"\b")))
    with suppress(KeyError, OSError):  # a container's user may have no name
        rules.append(_name_rule("the user's name", getpass.getuser(), "user(?: ?name)?|login|logged in as"))
    host = socket.gethostname()
    names = sorted({host, host.partition(".")[0]} - {"", "localhost"})
    rules += [_name_rule("the host's name", name, "host(?: ?name)?|machine") for name in names]
    return tuple(rules)


def _are_vectors(key: str, value: Any) -> bool:
    """Enough base64 spells anything by chance."""
    if key != "vectors" or not isinstance(value, list):
        return False
    return all(isinstance(vector, str) and _BASE64.fullmatch(vector) for vector in value)


def _key_rules(variables: Mapping[str, str | None]) -> Iterator[Rule]:
    for name, value in variables.items():
        if value and _KEY_VARIABLE.search(name) and not _PLACEHOLDER.fullmatch(value.strip()):
            yield f"the value of {name}", re.compile(re.escape(value.strip()))


def _name_rule(kind: str, name: str, labels: str) -> Rule:
    """A name that may be an ordinary word, such as root or mark, counts only where it is used as a name."""
    word = re.escape(name)
    if not _may_be_a_word(name):
        return kind, re.compile(rf"(?:(?<![^\W_])|(?<=\\[nt])){word}(?![^\W_])")
    labelled = rf"""\b(?i:{labels})(?: is)?(?: ?[:=] ?| )["']?{word}\b"""
    return kind, re.compile(rf"{labelled}|\b{word}@\w|[@~]{word}\b|\b{word}\.(?:local|lan)\b")


def _may_be_a_word(name: str) -> bool:
    return len(name) < (6 if name.isalpha() else 4) or name.isdigit() or bool(_ROLE_NAMES.fullmatch(name))


def _text_of(case: Case) -> str:
    history = case.history
    said = (text for turn in history.turns for text in (turn.text, turn.caption, turn.image_query))
    asked = (text for item in case.items for text in (item.question.text, item.gold.answer))
    return "\n".join([*history.speakers, *said, *asked])

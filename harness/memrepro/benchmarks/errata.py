"""LoCoMo questions whose gold answer an outside audit found faulty, and scores without them."""

import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import StrictStr

from memrepro.benchmarks.loaders.locomo import RELEASE_CASES
from memrepro.benchmarks.question_index import fingerprint, locomo_index
from memrepro.benchmarks.records import DataRecord, Location, Text, bare, read_object
from memrepro.core.digests import digest
from memrepro.core.download import Pinned, cached, fetch
from memrepro.core.errors import DownloadError, InputError
from memrepro.core.results import Result

ERRATA = Pinned(
    "https://raw.githubusercontent.com/dial481/locomo-audit/9493fb4b4af4256ed17a18e8fd0b3cfdeec29539/errors.json",
    "f298ef46263fada20688a1d672be37d4f488c6da3b19343eea55ae5c1b5fe55e",
    150_552,
)
CREDIT = "dial481/locomo-audit (CC BY-NC 4.0; model-labelled, with stated human review)"
AUDITED, FAULTY = 1540, 99

_PINNED_QUESTIONS = "d3baa59bdc1289eec54798da1a5b83986eb6107178033f3abea21bc1b340d4a4"
_CITATION_ONLY = "WRONG_CITATION"  # the answer itself is right, so no score changes
_ID = re.compile(r"locomo_([0-9])_qa([0-9]{1,4})")


@dataclass(frozen=True)
class Errata:
    questions: frozenset[str]  # item ids
    credit: str


class _Erratum(DataRecord):
    question_id: Text
    error_type: StrictStr
    question: Text | None = None


def load_errata(path: Path | None = None) -> Errata:
    """Read a file in the format of that audit's errors.json, or else download the pinned one."""
    path = path or fetch(ERRATA)
    entries, file = read_object(path, ERRATA.url, list[_Erratum]), Location(path, ERRATA.url)
    kinds = [(_item_id(entry, file.at(n)), entry.error_type) for n, entry in enumerate(entries)]
    questions = frozenset(item_id for item_id, kind in kinds if bare(kind) != bare(_CITATION_ONLY))
    pinned = digest(sorted(questions)) == _PINNED_QUESTIONS
    return Errata(questions, CREDIT if pinned else "a supplied list, which is not the pinned audit")


def cached_errata() -> Errata | None:
    path = cached(ERRATA)
    return load_errata(path) if path else None


def errata_apply(result: Result) -> bool:
    """Ids mean the same questions only in the release itself."""
    data = result.setup.dataset
    return data is not None and data.benchmark == "locomo" and data.canonical


def without_errata(result: Result, errata: Errata) -> Result:
    """The result less the faulty questions. A result on any other data is returned as it is."""
    if not errata_apply(result):
        return result
    return result.model_copy(update={"rows": [r for r in result.rows if r.question not in errata.questions]})


def _item_id(entry: _Erratum, where: Location) -> str:
    match = _ID.fullmatch(entry.question_id)
    known = match and locomo_index().by_id.get(f"{list(RELEASE_CASES)[int(match[1])]}:{int(match[2])}")
    if not known:
        raise where.at("question_id").error("is not an id of LoCoMo's, such as locomo_0_qa12")
    if entry.question is not None and fingerprint(entry.question) != known.question_hash:
        raise where.at("question").error(f"is not the text of {known.id}")
    return known.id


def named_errata(name: str | None) -> Errata | None:
    """A path, or `download`."""
    try:
        return None if name is None else load_errata(None if name == "download" else Path(name))
    except DownloadError as error:  # or it would exit as a failed audit does
        raise InputError(
            error.cause, remedy="Download it yourself, and give its path with --errata."
        ) from None

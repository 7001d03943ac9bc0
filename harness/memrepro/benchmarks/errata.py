"""LoCoMo questions whose gold answer an outside audit found faulty, and scores without them."""

import re
from dataclasses import dataclass
from pathlib import Path

from memrepro.benchmarks.fields import bare
from memrepro.benchmarks.loaders.locomo import RELEASE_CASES
from memrepro.benchmarks.question_index import fingerprint, locomo_index
from memrepro.core.digests import digest
from memrepro.core.download import Pinned, cached, fetch
from memrepro.core.errors import InputError
from memrepro.core.results import Result
from memrepro.core.textfiles import read_json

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


def load_errata(path: Path | None = None) -> Errata:
    """Read a file in the format of that audit's errors.json, or else download the pinned one."""
    path = path or fetch(ERRATA)
    entries = read_json(path)
    if not isinstance(entries, list):
        raise _not_errata(path, "top level", "must be a list")
    kinds = [(_item_id(entry, path, f"[{n}]"), entry["error_type"]) for n, entry in enumerate(entries)]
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


def _item_id(entry: object, path: Path, place: str) -> str:
    if not isinstance(entry, dict) or not isinstance(entry.get("error_type"), str):
        raise _not_errata(path, place, "needs a question_id and an error_type")
    match = _ID.fullmatch(str(entry.get("question_id")))
    known = match and locomo_index().by_id.get(f"{list(RELEASE_CASES)[int(match[1])]}:{int(match[2])}")
    if not known:
        raise _not_errata(path, f"{place}.question_id", "is not an id of LoCoMo's, such as locomo_0_qa12")
    if isinstance(entry.get("question"), str) and fingerprint(entry["question"]) != known.question_hash:
        raise _not_errata(path, f"{place}.question", f"is not the text of {known.id}")
    return known.id


def _not_errata(path: Path, place: str, cause: str) -> InputError:
    return InputError(cause, file=path, place=place, remedy=f"Give a file in the format of {ERRATA.url}")

"""The LoCoMo loader, for the release, its copies, and anybody's conversations in its format."""

import json
import re
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from memrepro.benchmarks.archives import is_zip, zip_members
from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.locomo_annotations import annotate, annotations_of, section
from memrepro.benchmarks.records import is_streamed, records
from memrepro.benchmarks.releases import require_ids
from memrepro.benchmarks.times import time_of
from memrepro.core.dataset import Case, Dataset, DatasetInfo, Gold, History, Item, Question, Session, Turn
from memrepro.core.digests import digest, file_digest
from memrepro.core.download import Pinned
from memrepro.core.errors import InputError
from memrepro.core.record import Record
from memrepro.core.tables import first_spellings, is_json
from memrepro.core.textfiles import decode, json_values, read_bytes, read_text

RELEASE = Pinned(
    "https://raw.githubusercontent.com/snap-research/locomo/"
    "3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/locomo10.json",
    "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4",
    2_805_274,
)
RELEASE_INFO = DatasetInfo(benchmark="locomo", label="LoCoMo", sha256=RELEASE.sha256, canonical=True)
SAMPLE = Path(__file__).parents[1].joinpath("locomo_sample.json")

# The paper lists the types in another order, and many result tables follow it. These follow the data.
CATEGORY_NAMES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
QUESTION_DETAILS = ("date_as_written", "speaker_a", "speaker_b")
UNANSWERABLE = "Not mentioned in the conversation"

# The release's cases, in its order, each with a hash of what this loader reads from it.
RELEASE_CASES = {
    "conv-26": "0213da671ca3b8b4bd11861b6f693bd8",
    "conv-30": "5a251934e83140bb83b41de5c749f1fd",
    "conv-41": "6cd6a5e5d7d35531b0b4066eda101d68",
    "conv-42": "9193cbd06c1d8187c963155e0909d121",
    "conv-43": "41ce25075ef2f747aae6c038cb1bbf77",
    "conv-44": "9eea478cc706c098f830d26e36022fe3",
    "conv-47": "a3c04ac4afef7585cad1d9bed16848ef",
    "conv-48": "9382a9c10a0896d8323aa01f017387a8",
    "conv-49": "7fc1acc7af13ea57bf2fc9a4d55df7db",
    "conv-50": "9e14ff2cf2e407d78871aeecaa692043",
}
_RELEASE_ANNOTATIONS = "9ba6f2d0a79c5dc9869ea227145575aa"
_SAMPLE_CONTENT = "a9734d0c4210014a4fbefcf75205dc11fc28bfcd38300fe753828219bd84c78c"

DOC = "docs/benchmarks/locomo.md"
_OWN_DATA = "For your own conversations, add --protocol own-data: see docs/benchmarks/own-data.md."
_SESSION_KEY = re.compile(r"session[_ -]?([0-9]{1,9})", re.IGNORECASE)
_TURN_ID = re.compile(r"[Dd]:?([0-9]{1,9}):([0-9]{1,9})")


class Options(Record):
    annotations: bool = False  # also read each session's observations and summary


def load(path: Path, options: Options | None = None) -> Dataset:
    notes: dict[str, Any] = {}
    cases, content, generated = [], {}, True
    if path.suffix.lower() in (".csv", ".tsv") and not is_json(read_text(path), path):
        raise InputError("a table, where LoCoMo's JSON is expected", file=path, remedy=_OWN_DATA)
    for entry, again in _stored(path):
        case = _case(entry, options := options or Options())
        content[case.id] = _fingerprint(case)
        notes |= {case.id: found} if (found := annotations_of(case.history)) else {}
        generated &= entry["labels"].value == "model-labelled"
        cases.append(replace(case, source=partial(_reread, again, options)) if again else case)
    if not cases:
        raise Field(None, path, doc=DOC).error("holds no conversations")
    require_ids((case.id for case in cases), path, "sample_id")
    info = _identify(content, digest(notes), path)
    if not info.canonical and generated:
        info = info.model_copy(update={"label": "model-labelled data in LoCoMo's format"})
    if info.canonical:
        cases.sort(key=lambda case: list(RELEASE_CASES).index(case.id))
    return Dataset(info, tuple(cases))


def _identify(content: dict[str, str], notes: str, path: Path) -> DatasetInfo:
    if content == RELEASE_CASES and notes[:32] in (_RELEASE_ANNOTATIONS, digest({})[:32]):
        return RELEASE_INFO
    if digest(content) == _SAMPLE_CONTENT:
        label = "bundled sample (not LoCoMo)"
        return DatasetInfo(
            benchmark="locomo", label=label, sha256=file_digest(SAMPLE), canonical=False, sample=True
        )
    if content.items() < RELEASE_CASES.items():
        label = f"part of LoCoMo ({len(content)} of {len(RELEASE_CASES)} conversations)"
    elif content.keys() & RELEASE_CASES.keys():
        label = "edited copy of LoCoMo"
    else:
        label = "custom data in LoCoMo's format"
    return DatasetInfo(benchmark="locomo", label=label, sha256=file_digest(path), canonical=False)


def _fingerprint(case: Case) -> str:
    """Of what this loader reads, and of nothing that other benchmarks add to these types."""

    def only(value: object, names: str) -> dict[str, Any]:
        return {name: getattr(value, name) for name in names.split()}

    sessions = [
        only(session, "number time time_as_written")
        | {"turns": [only(turn, "id speaker text caption image_query") for turn in session.turns]}
        for session in case.history.sessions
    ]
    items = [
        {
            "id": item.id,
            "question": only(item.question, "text asked_on"),
            "gold": only(item.gold, "answer category evidence"),
        }
        for item in case.items
    ]
    history = {"speakers": case.history.speakers, "sessions": sessions}
    return digest({"id": case.id, "history": history, "items": items})[:32]


def _stored(path: Path) -> Iterator[tuple[Field, Callable[[], Field] | None]]:
    """Each conversation and, in a file too large to keep, the way to read it again."""
    if is_streamed(path):
        yield from records(path, DOC)
    else:
        yield from ((entry, None) for entry in entries(path))


def _reread(again: Callable[[], Field], options: Options) -> History:
    return _case(again(), options).history


def entries(path: Path) -> list[Field]:
    raw = read_bytes(path)
    if not is_zip(raw):
        return _entries_in(raw, path)
    found = []
    for name, content in zip_members(raw, path, ".json"):
        for entry in _entries_in(content, f"{path}: {name}"):
            if not entry.place and "sample_id" not in entry:  # as in the release of August 2024
                entry.value["sample_id"] = f"conv-{name.stem}"
            found.append(entry)
    return found


def _entries_in(raw: bytes, source: Path | str) -> list[Field]:
    """A list of conversations, one alone, or JSON Lines."""
    values = list(json_values(decode(raw, source), source))
    tops = [Field(value, source, f"line {line}" if values[1:] else "", doc=DOC) for line, value in values]
    return [each for top in tops for each in ([top] if _has(top, "qa") or _has(top, "question") else top)]


def _has(entry: Field, key: str) -> bool:
    return isinstance(entry.value, dict) and key in entry


def _case(entry: Field, options: Options) -> Case:
    if _has(entry, "question") and "qa" not in entry:
        without = "" if "conversation" in entry else " without conversations"
        raise entry.error(f"holds questions{without}, where LoCoMo's JSON is expected", _OWN_DATA)
    case_id = entry["sample_id"].words()
    history = _history(section(entry, "conversation"))
    if options.annotations:
        history = replace(history, sessions=tuple(annotate(session, entry) for session in history.sessions))
    turns = {turn.id: turn for turn in history.turns}
    last = history.sessions[-1]  # conv-26 also has dates for sessions that do not exist
    details = dict(zip(QUESTION_DETAILS, (last.time_as_written, *history.speakers, ""), strict=False))
    items = tuple(
        Item(f"{case_id}:{index}", Question(qa["question"].words(), last.time, details), _gold(qa, turns))
        for index, qa in enumerate(entry["qa"])
    )
    return Case(case_id, history, items)


def _history(conversation: Field) -> History:
    keys = sorted(
        (int(match[1]), key) for key in conversation.table() if (match := _SESSION_KEY.fullmatch(key))
    )
    sessions = []
    seen: set[str] = set()
    for number, key in keys:
        if conversation[key].value in (None, []):
            continue
        turns = []
        for position, field in enumerate(conversation[key], 1):
            turns.append(turn := _turn(field, f"D{number}:{position}"))
            if turn.id in seen:
                raise field["dia_id"].error(f"{turn.id!r} is used twice", "Give each turn its own id.")
            seen.add(turn.id)
        written = conversation[f"{key}_date_time"]
        sessions.append(Session(number, time_of(written), written.words(), tuple(turns)))
    if not sessions:
        raise conversation.error("has no session_N with turns in it")
    return _with_speakers(
        sessions, [conversation[key].text("").strip() for key in ("speaker_a", "speaker_b")]
    )


def _with_speakers(sessions: list[Session], named: list[str]) -> History:
    """A name that is also typed in capitals is not a third speaker, unless the file names both."""
    heard = (turn.speaker for session in sessions for turn in session.turns)
    names = first_spellings([*named, *heard]) | {name: name for name in named}
    if any(written != name for written, name in names.items()):
        sessions = [
            replace(
                session, turns=tuple(replace(turn, speaker=names[turn.speaker]) for turn in session.turns)
            )
            for session in sessions
        ]
    return History(tuple(filter(None, dict.fromkeys(names.values()))), tuple(sessions))


def _turn(field: Field, default_id: str) -> Turn:
    return Turn(
        id=field["dia_id"].text(default_id).strip(),
        speaker=field["speaker"].words(),
        text=field["text"].text(),
        caption=field["blip_caption"].text(""),
        image_query=field["query"].text(""),
    )


def write_time(time: datetime) -> str:
    """As the release does."""
    return f"{time.hour % 12 or 12}:{time:%M} {'pm' if time.hour >= 12 else 'am'} on {time.day} {time:%B, %Y}"


def _gold(qa: Field, turns: Mapping[str, Turn]) -> Gold:
    number = qa["category"].words()
    category = next((name for key, name in CATEGORY_NAMES.items() if number == str(key)), None)
    if category is None:
        raise qa["category"].error(f"{number!r} is not a category", "Use a number from 1 to 5.")
    if category != "adversarial":
        answer = qa["answer"].words()
    elif qa["adversarial_answer"].value is None:  # some copies renamed the trap to `answer`
        answer = UNANSWERABLE
    else:
        answer = qa["answer"].text("").strip() or UNANSWERABLE
    field = qa["evidence"]
    cited = [
        each.text("")
        for each in (field if isinstance(field.value, list) else [field])
        if each.value is not None
    ]
    details = {"cited": json.dumps(cited), "evidence": "\n".join(_quote(text, turns) for text in cited)}
    if category == "adversarial":
        details |= _choices(qa)
    return Gold(answer, category, _evidence(cited, turns), details=details)


def _choices(qa: Field) -> dict[str, str]:
    """The paper offers the trap and an abstention in a random order. Here the question's text seeds it."""
    trap = qa["adversarial_answer"].text(qa["answer"].text(""))
    first, second = (
        (trap, UNANSWERABLE) if int(digest(qa["question"].words()), 16) % 2 else (UNANSWERABLE, trap)
    )
    return {"choice_a": first, "choice_b": second}


def _quote(cited: str, turns: Mapping[str, Turn]) -> str:
    """As OpenViking shows evidence to its judge: a string that is not one turn's id is not mended."""
    if turn := turns.get(cited):
        return f"{turn.speaker}: {turn.text}"
    match = re.fullmatch(r"D([0-9]{1,9}):([0-9]{1,9})", cited)
    if match and (mended := f"D{int(match[1])}:{int(match[2])}") in turns:
        return _quote(mended, turns)
    return f"[{cited}: {'out of range' if match else 'invalid format'}]"


def _evidence(cited: list[str], turn_ids: Container[str]) -> tuple[str, ...]:
    """Split strings that hold several ids, mend "D:11:26" and "D30:05", and drop ids of no turn."""
    found = []
    for text in map(str.strip, cited):
        for part in [text] if text in turn_ids else re.split(r"[;,\s]+", text):
            match = None if part in turn_ids else _TURN_ID.fullmatch(part)
            found.append(f"D{int(match[1])}:{int(match[2])}" if match else part)
    return tuple(turn_id for turn_id in dict.fromkeys(found) if turn_id in turn_ids)


BENCHMARK = Benchmark(
    "LoCoMo", load, Options, SAMPLE, lambda _: RELEASE, list(CATEGORY_NAMES.values()), QUESTION_DETAILS
)

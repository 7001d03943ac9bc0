"""Your own histories and questions, in CSV or JSON Lines: a record is a turn or a question."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from memrepro.benchmarks.catalog import Benchmark
from memrepro.benchmarks.fields import Field
from memrepro.benchmarks.histories import UNDATED, history_of
from memrepro.benchmarks.releases import Releases
from memrepro.benchmarks.sheets import Sheet
from memrepro.benchmarks.times import time_of
from memrepro.core.dataset import Case, Dataset, Gold, Item, Question, Session, Turn
from memrepro.core.digests import digest, file_digest
from memrepro.core.errors import InputError
from memrepro.core.record import NoOptions
from memrepro.core.tables import first_spellings, table_texts

SAMPLE = Path(__file__).parents[1].joinpath("own_data_sample.csv")
SHEET = Sheet(
    required=[],
    optional=[
        "case",
        "session",
        "time",
        "id",
        "speaker",
        "text",
        "question",
        "answer",
        "evidence",
        "category",
    ],
    doc="docs/benchmarks/own-data.md",
    closed=True,
)
ONLY_CASE = "history"
NO_CATEGORY = "uncategorised"
_LABEL_CHARACTERS = 64


def load(path: Path, _: NoOptions) -> Dataset:
    sheets = {file: SHEET.parse(text, file) for file, text in table_texts(path)}
    files, records = list(sheets), [record for sheet in sheets.values() for record in sheet]
    if not any(map(_is_question, records)):
        raise InputError("holds no question", file=path, remedy=f"Compare it with {SHEET.doc}.")
    categories = first_spellings(_label(record["category"]) for record in records if _is_question(record))
    cases = tuple(
        _case(name or ONLY_CASE, own, categories) for name, own in _grouped(records, "case").items()
    )
    info = Releases("own_data", "your own data", {}, SAMPLE).identify(files[0])
    if files[1:]:
        info = info.model_copy(update={"sha256": digest(list(map(file_digest, files)))})
    return Dataset(info, cases)


def _cell(record: Field, column: str) -> str:
    return record[column].text("").strip()


def _is_question(record: Field) -> bool:
    if bool(_cell(record, "question")) == bool(_cell(record, "text")):
        raise record.error("must have either a turn's text or a question")
    return bool(_cell(record, "question"))


def _grouped(records: Sequence[Field], column: str) -> dict[str, list[Field]]:
    """A blank among filled cells may mean "as above" or "none", so it is refused."""
    groups = defaultdict[str, list[Field]](list)
    for record in records:
        groups[_label(record[column])].append(record)
    if "" in groups and len(groups) > 1:
        raise groups[""][0][column].error("is blank, though others are not", "Fill it in on every row.")
    for label, earlier in first_spellings(groups).items():
        if earlier != label:
            raise groups[label][0][column].error(
                f"{label!r} is also written {earlier!r}", "Write it in one way."
            )
    return groups


def _label(field: Field) -> str:
    label = unicodedata.normalize("NFC", field.text("").strip())
    if not label.isprintable() or len(label) > _LABEL_CHARACTERS:
        raise field.error(f"must be one line of at most {_LABEL_CHARACTERS} characters")
    return label


def _case(name: str, records: Sequence[Field], categories: Mapping[str, str]) -> Case:
    asked = [record for record in records if _is_question(record)]
    said = [record for record in records if not _is_question(record)]
    if not said:
        raise asked[0].error(f"the case {name!r} has no turns", "Spell its name as its turns do.")
    sessions, ids = [], dict[str, str]()
    for number, (time, own) in enumerate(_sessions(said), 1):
        turns = []
        for position, record in enumerate(own, 1):
            # The user's ids may give the evidence away, so systems get numbers.
            turns.append(
                turn := Turn(f"{number}:{position}", record["speaker"].words(), _cell(record, "text"))
            )
            if (given := _cell(record, "id")) and ids.setdefault(given, turn.id) != turn.id:
                raise record["id"].error(f"{given!r} is used twice in one case", "Give each turn its own.")
        written = f"{time:%H:%M on %d %B, %Y}".removeprefix("00:00 on ") if time else ""
        sessions.append(Session(number, time or UNDATED, written, tuple(turns)))
    items = (
        _item(f"{name}:{index}", record, ids, categories, sessions[-1].time)
        for index, record in enumerate(asked)
    )
    return Case(name, history_of(sessions), tuple(items))


def _sessions(turns: Sequence[Field]) -> list[tuple[datetime | None, list[Field]]]:
    """By their `session` or else by day, oldest first. A turn with no time follows the turn above it."""
    groups = _grouped(turns, "session")
    if "" in groups:
        groups, day = defaultdict(list), ""
        for turn in turns:
            day = str(time.date()) if (time := _time(turn["time"])) else day
            groups[day].append(turn)
    sessions = [
        (min(filter(None, (_time(t["time"]) for t in own)), default=None), own) for own in groups.values()
    ]
    undated = [own for time, own in sessions if time is None]
    if 0 < len(undated) < len(sessions):
        raise undated[0][0]["time"].error("is blank, though other sessions are dated", "Date all or none.")
    return sorted(sessions, key=lambda session: session[0] or UNDATED)


def _time(field: Field) -> datetime | None:
    return time_of(field) if field.text("").strip() else None


def _item(
    id_: str, record: Field, ids: Mapping[str, str], categories: Mapping[str, str], now: datetime
) -> Item:
    cited = _evidence(record["evidence"], ids)
    if unknown := [given for given in cited if given not in ids]:
        raise record["evidence"].error(f"no turn of this case has the id {unknown[0]!r}")
    evidence = tuple(dict.fromkeys(ids[given] for given in cited))
    gold = Gold(record["answer"].words(), categories[_label(record["category"])] or NO_CATEGORY, evidence)
    return Item(id_, Question(_cell(record, "question"), _time(record["time"]) or now), gold)


def _evidence(field: Field, ids: Mapping[str, str]) -> list[str]:
    if isinstance(field.value, list):
        return [cited.words() for cited in field]
    text = field.text("").strip()
    parts = [text] if text in ids else map(str.strip, re.split(r"[;,]", text))
    return [word for part in parts for word in ([part] if part in ids else part.split())]


BENCHMARK = Benchmark("Your own data", load, NoOptions, SAMPLE)

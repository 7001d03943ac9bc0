"""What the RAG track's loaders share: a document is a case of one session, and a seed draws the cases."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import Field

from memrepro.benchmarks.histories import UNDATED
from memrepro.core.dataset import Case, Dataset, DatasetInfo, History, Item, Question, Session, Turn
from memrepro.core.digests import draw
from memrepro.core.errors import InputError
from memrepro.core.record import Record

WITHIN = " > "


class Sampling(Record):
    documents: int = Field(default=0, ge=0)  # how many to draw; 0 is all
    seed: int = 0  # follows --seed


@dataclass(frozen=True)
class Filed(Session):
    """A document that also exists as a file, for a system that parses files itself."""

    file: Path | None = None


@dataclass(frozen=True)
class Document:
    name: str
    title: str
    passages: Callable[[], Sequence[Turn]]
    items: tuple[Item, ...]
    file: Path | None = None


def passage(id_: str, title: str, heading: str, text: str) -> Turn:
    """It is indexed under its document's title, by which the questions tell the documents apart."""
    return Turn(id_, WITHIN.join(filter(None, (title, one_line(heading)))), text)


def heading_of(turn: Turn, title: str) -> str:
    return turn.speaker.removeprefix(title).removeprefix(WITHIN)


def one_line(text: str) -> str:
    return " ".join(text.split())


def undated(text: str) -> Question:
    return Question(text, UNDATED)


def drawn(names: Iterable[str], sampling: Sampling) -> list[str]:
    """In the order of their names. A larger sample keeps a smaller one's documents."""
    order = sorted(names, key=lambda name: draw(sampling.seed, name))
    return sorted(order[: sampling.documents or None])


def corpus(info: DatasetInfo, documents: Sequence[Document], total: int, sampling: Sampling) -> Dataset:
    """`documents` are those drawn from the `total` that `info` describes."""
    if len(documents) < total:
        label = f"{info.label}, {len(documents)} of {total} documents"
        info = info.model_copy(update={"label": label, "canonical": False})
    return Dataset(info, tuple(Case(each.name, partial(_history, each), each.items) for each in documents))


def file_within(path: Path, names: Sequence[str]) -> Path:
    """The file itself or, given a folder, the first of `names` that it holds."""
    if not path.is_dir():
        return path
    if found := next((path / name for name in names if (path / name).is_file()), None):
        return found
    raise InputError(f"holds no {names[0]}", file=path, remedy="Name the file itself.")


def _history(document: Document) -> History:
    passages = tuple(document.passages())
    return History((), (Filed(1, UNDATED, "", passages, title=document.title, file=document.file),))

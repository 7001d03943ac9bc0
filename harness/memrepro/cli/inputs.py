"""Flags that say how to read results."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from memrepro.core.errors import DownloadError, InputError

if TYPE_CHECKING:
    from memrepro.benchmarks.errata import Errata

Pairs = Annotated[
    list[str] | None,
    Option("--map", metavar="[PATH:]ROLE=FIELD", help="Name a field that was not inferred. Repeatable."),
]
ErrataFlag = Annotated[
    str | None,
    Option(metavar="PATH", help="LoCoMo's errata, or 'download'. A cached copy is used unasked."),
]
Claimed = Annotated[
    str | None,
    Option(metavar="[ARM:][METRIC=]PERCENT", help="The published score, with its decimals."),
]
Data = Annotated[Path | None, Option(help="The dataset. A cached LoCoMo is used unasked.")]


def mappings(pairs: Sequence[str] | None, paths: Sequence[Path]) -> dict[Path, dict[str, str]]:
    """Each path's fields by role. A pair that names no path is for every file of another project."""
    from memrepro.results.load import is_foreign

    found: dict[Path, dict[str, str]] = {path: {} for path in paths}
    foreign = [path for path in found if pairs and is_foreign(path)]
    for pair in pairs or ():
        if not foreign:
            raise InputError("--map is for other projects' files", remedy="Leave it out.")
        target, equals, field = (part.strip() for part in pair.partition("="))
        named, _, role = target.rpartition(":")
        chosen = [path for path in foreign if not named or path.resolve() == Path(named).resolve()]
        if not (equals and chosen) or any(role in found[path] for path in chosen):
            raise InputError(
                f"cannot use {pair!r}",
                place="--map",
                remedy="Name each role once, as in --map verdict=grade, "
                f"or for one file, --map {foreign[0]}:verdict=grade.",
            )
        for path in chosen:
            found[path][role] = field
    return found


def errata_from(flag: str | None) -> "Errata | None":
    from memrepro.benchmarks.errata import load_errata

    try:
        return None if flag is None else load_errata(None if flag == "download" else Path(flag))
    except DownloadError as error:  # or it would exit as a failed audit does
        raise InputError(
            error.cause, remedy="Download it yourself, and give its path with --errata."
        ) from None

"""The base of everything that is stored or configured."""

from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
# With its length in the pattern, this would take fifty times as long to compile.
MetricName = Annotated[str, StringConstraints(pattern=r"^[\w@.-]+$", max_length=64)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    """Frozen and closed: an unknown key is an error, which is what makes an export an allow-list."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


class Numerous(Record):
    """There is one for each question, so all share one set of field names, which halves their size."""

    def model_post_init(self, _: Any) -> None:
        object.__setattr__(self, "__pydantic_fields_set__", _field_names(type(self)))


@cache
def _field_names(kind: type[Record]) -> set[str]:
    return set(kind.model_fields)


class NoOptions(Record):
    """The options of something that takes none."""


def optional(default: Any, **rules: Any) -> Any:
    """A field that is not written while it holds its default, so that adding one moves no stored hash."""
    return Field(default=default, exclude_if=lambda value: value == default, **rules)

"""Finding TOML manifests, laying each over the one that it extends, and validating the outcome."""

import os
import tomllib
from collections.abc import Container, Mapping
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from memrepro.core import limits
from memrepro.core.errors import InputError, unknown_name
from memrepro.core.paths import MANIFESTS, expand_home
from memrepro.core.textfiles import read_settings, unparsable

Model = TypeVar("Model", bound=BaseModel)


def bundled(kind: str) -> list[str]:
    """Names of the built-in manifests of one kind: experiment, protocol, profile or claim."""
    return sorted(path.stem for path in (MANIFESTS / f"{kind}s").glob("*.toml"))


def locate(kind: str, name_or_file: str) -> Path:
    if name_or_file.lower().endswith(".toml"):
        if "\0" in name_or_file:
            raise InputError(f"{name_or_file!r} is not a file's name", remedy="Remove the null character.")
        return expand_home(name_or_file)
    if name_or_file not in bundled(kind):
        raise unknown_name(kind, name_or_file, bundled(kind))
    return MANIFESTS / f"{kind}s" / f"{name_or_file}.toml"


def read_manifest(kind: str, name_or_file: str) -> dict[str, Any]:
    """Read a manifest, laid over the one that it `extends`."""
    return reduce(overlay, read_lineage(kind, name_or_file))


def read_lineage(kind: str, name_or_file: str, _seen: tuple[Path, ...] = ()) -> list[dict[str, Any]]:
    """The manifests that this one `extends`, oldest first, and then its own table."""
    path = Path(os.path.realpath(locate(kind, name_or_file)))  # `resolve` raises on a loop of links
    if path in _seen:
        raise InputError("the manifest extends itself", file=path, place="extends", remedy="Remove the loop.")
    limits.NESTING.check(len(_seen), path, "is extended through", "extends")
    table = parse_toml(read_settings(path), path)
    parent = str(table.pop("extends", ""))
    if not parent:
        return [table]
    if parent.lower().endswith(".toml"):
        parent = str(path.parent / parent)
    return [*read_lineage(kind, parent, (*_seen, path)), table]


def parse_toml(text: str, source: Path | str) -> dict[str, Any]:
    limits.check_dotted_keys(text, source)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}", file=source, remedy="Correct the syntax.") from None
    except (RecursionError, ValueError):
        raise unparsable(source) from None
    limits.check_nesting(table, source)
    return table


def overlay(
    base: Mapping[str, Any], changes: Mapping[str, Any], stale: Container[str] = ()
) -> dict[str, Any]:
    """A table that is changed does not inherit its `stale` keys."""
    merged = {key: value for key, value in base.items() if key not in stale}
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value, stale) if both_tables else value
    return merged


def validate(model: type[Model], data: Any, source: Path | str) -> Model:
    """Build `model`, or report every problem at once. Values are never echoed: one may be a key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = "; ".join(_describe(model, problem) for problem in error.errors()[:10])
        raise InputError(problems, file=source, remedy="Correct it and run again.") from None


def _describe(model: type[BaseModel], problem: ErrorDetails) -> str:
    place = ".".join(map(str, problem["loc"])) or "top level"
    if problem["type"] != "extra_forbidden":
        return f"{place}: {problem['msg'].removeprefix('Value error, ')}"
    schema = model.model_json_schema()
    known = {
        key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())
    }
    nearest = get_close_matches(str(problem["loc"][-1]), known - {problem["loc"][-1]}, n=1)
    return f"{place}: unknown key" + (f" (did you mean {nearest[0]!r}?)" if nearest else "")

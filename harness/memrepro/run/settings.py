"""A run's settings: the manifest, then `MEMREPRO_*` variables, then flags."""

import fnmatch
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import AwareDatetime, ConfigDict, Field, JsonValue, field_validator, model_validator

from memrepro.core.errors import InputError, unknown_name
from memrepro.core.limits import NESTING, check_nesting
from memrepro.core.manifests import bundled, locate, overlay, read_lineage, read_manifest, validate
from memrepro.core.models import ROLES
from memrepro.core.paths import expand_home
from memrepro.core.plan import ArmSpec
from memrepro.core.protocol import Prompts, Protocol
from memrepro.core.record import Name, Record

Table = dict[str, Any]
NOT_SETTINGS = ("API_KEY", "BASE_IMAGE", "BUILD_NETWORK", "CACHE", "OFFLINE", "TEST_DATA")
HANG_SECONDS = 900


class Trial(Record):
    cases: int = Field(default=1, gt=0)
    count: int = Field(default=10, gt=0)
    arms: list[str] = []  # all, if none is named


class Settings(Record):
    """An experiment manifest. Each flag of `memrepro run` is a key of it too."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    version: Literal[1] = 1
    description: str = ""
    track: Literal["agent", "single-turn", "rag", "spec"]
    protocol: str = "locomo"
    dataset: dict[str, JsonValue] = {}  # options of the benchmark's loader
    arms: dict[Name, ArmSpec] = Field(min_length=1)
    pins: str | None = None
    pin_sets: dict[Name, dict[str, str]] = {}
    clock: AwareDatetime = datetime(2026, 5, 29, 12, tzinfo=UTC)
    claims: list[str] = []
    trial: Trial = Trial()
    plugins: dict[Name, Path] = {}
    connections: dict[Name, dict[str, JsonValue]] = {}  # by arm; never exported

    arm: list[str] = []
    data: Path | None = None
    sample: list[str] = []
    count: int | None = Field(default=None, gt=0)
    subset: int | None = Field(default=None, gt=0)
    full: bool = False
    seed: int = 0

    profile: str | None = None
    base_url: str | None = None
    model: str | None = None
    judge_model: str | None = None
    embed_model: str | None = None

    runtime: Literal["auto", "docker", "process"] = "auto"
    out: Path | None = None
    fresh: bool = False  # reuse no earlier work
    until: Literal["ingest", "answer", "judge"] | None = None
    concurrency: int | None = Field(default=None, gt=0)
    stacks: int | None = Field(default=None, gt=0)  # cases whose services run at once
    copies: int | None = Field(default=None, gt=0)  # of one case's snapshot that answer at once
    hang_seconds: float = Field(default=HANG_SECONDS, gt=0)  # that services may work with no model call
    reuse: list[Path] | None = None  # other runs whose snapshots may be taken
    cluster: str | None = None
    shard: str | None = None
    max_usd: float | None = Field(default=None, ge=0)
    token_budget: int | None = Field(default=None, ge=0)

    @field_validator("arm", "sample", "reuse", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list) else str(value).split(",")

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.cluster and self.shard:
            raise ValueError("give either --cluster or --shard")
        return self

    @field_validator("data", "out", mode="before")
    @classmethod
    def _path(cls, value: Any) -> str:
        return str(expand_home(value))


@dataclass(frozen=True)
class Request:
    experiment: str
    settings: Settings
    profile_variables: Table  # under the model flags
    profile_changes: Table  # from --set: over them
    protocol_changes: Table
    ignored_variables: list[str]
    protocol_named: bool = False  # by the user, rather than by a built-in experiment


def read_request(experiment: str, flags: Mapping[str, Any], assignments: Sequence[str] = ()) -> Request:
    path = locate("experiment", experiment)
    table = _beside(path, read_manifest("experiment", experiment))
    variables = dict(_variables(validate(Settings, table, path)))
    environment = _Changes.of(
        (keys, _parse_value(os.environ[name])) for name, keys in variables.items() if keys
    )
    given = [([key], flags[key]) for key in Settings.model_fields if _is_given(flags.get(key))]
    command = _Changes.of([*_for_each_arm(map(_parse_assignment, assignments), table["arms"]), *given])
    table = overlay(overlay(table, environment.settings), command.settings)
    return Request(
        experiment=path.stem,
        settings=validate(Settings, table, "a flag or a MEMREPRO_ variable"),
        profile_variables=environment.profile,
        profile_changes=command.profile,
        protocol_changes=overlay(environment.protocol, command.protocol),
        ignored_variables=[name for name, keys in variables.items() if not keys],
        protocol_named="protocol" in environment.settings | command.settings | _own_table(experiment),
    )


def read_model_request(flags: Mapping[str, Any], keys: Iterable[str]) -> Request:
    """For a command that runs no experiment. `--set` and MEMREPRO_* mean there what they do in a run."""
    return read_request("locomo_baselines", {key: flags[key] for key in keys}, flags["assignments"] or ())


def _own_table(experiment: str) -> Table:
    return {} if experiment in bundled("experiment") else read_lineage("experiment", experiment)[-1]


class _Changes(NamedTuple):
    settings: Table
    profile: Table
    protocol: Table

    @classmethod
    def of(cls, assignments: Iterable[tuple[list[str], Any]]) -> "_Changes":
        tables: dict[str, Table] = {name: {} for name in cls._fields}
        for keys, value in assignments:
            name, *rest = keys if keys[0] in ("profile", "protocol") and keys[1:] else ["settings", *keys]
            tables[name] = overlay(tables[name], _nested(rest, value))
        return cls(**tables)


def _is_given(flag: Any) -> bool:
    return flag is not None and flag is not False and flag != []


def _beside(manifest: Path, table: Table) -> Table:
    """A file that a manifest names is looked for beside the manifest."""
    named = {
        key: value for key in ("data", "profile", "protocol") if isinstance(value := table.get(key), str)
    }
    files = {key: value for key, value in named.items() if key == "data" or value.endswith(".toml")}

    def beside(paths: Table) -> Table:
        return {key: str(manifest.parent / expand_home(value)) for key, value in paths.items()}

    plugins = {"plugins": beside(table["plugins"])} if isinstance(table.get("plugins"), dict) else {}
    return table | beside(files) | plugins


def _variables(manifest: Settings) -> Iterator[tuple[str, list[str]]]:
    """Each MEMREPRO_ variable that is set, with its key path. That is empty if it names no setting."""
    protocol = dict.fromkeys(Protocol.model_fields) | {"prompts": dict.fromkeys(Prompts.model_fields)}
    paths = [*_key_paths(manifest.model_dump(exclude={"version"})), *_key_paths({"protocol": protocol})]
    known = {re.sub(r"\W", "_", "_".join(keys)).upper(): keys for keys in paths}
    for variable, value in sorted(os.environ.items()):
        name = variable.removeprefix("MEMREPRO_")
        if name == variable or name in NOT_SETTINGS or not value:
            continue
        if role := re.fullmatch(rf"profile_(chat|{'|'.join(ROLES)})_(.+)", name.lower()):
            yield variable, ["profile", role[1], *role[2].replace("price_", "price.").split(".")]
        elif name.startswith("PLUGINS_"):
            yield variable, ["plugins", name.removeprefix("PLUGINS_").lower().replace("_", "-")]
        elif name.startswith("DATASET_"):
            yield variable, ["dataset", name.removeprefix("DATASET_").lower()]
        else:
            yield variable, known.get(name, [])


def _key_paths(table: Table) -> Iterator[list[str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ([key, *rest] for rest in _key_paths(value))
        else:
            yield [key]


def _parse_assignment(assignment: str) -> tuple[list[str], Any]:
    path, equals, text = assignment.partition("=")
    keys = path.strip().split(".")
    if not equals or not all(keys) or len(keys) > NESTING.most:
        raise InputError(
            "expected key.path=value", place=f"--set {path}", remedy="For example: --set arms.bm25.top_k=5"
        )
    return keys, _parse_value(text)


def _for_each_arm(
    assignments: Iterable[tuple[list[str], Any]], arms: Table
) -> Iterator[tuple[list[str], Any]]:
    """`arms.top-*.memory=mem0` sets every arm of the manifest whose name matches."""
    for keys, value in assignments:
        if keys[0] != "arms" or "*" not in "".join(keys[1:2]):
            yield keys, value
        elif matching := fnmatch.filter(arms, keys[1]):
            yield from ((["arms", name, *keys[2:]], value) for name in matching)
        else:
            raise unknown_name("arm", keys[1], arms)


def _parse_value(text: str) -> Any:
    """A TOML value, or else the text itself."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text
    check_nesting(value, "a --set or MEMREPRO_ value")
    return value


def _nested(keys: Sequence[str], value: Any) -> Table:
    return {keys[0]: _nested(keys[1:], value) if keys[1:] else value}

"""Loading a protocol, and turning its prompts into templates that can be filled in."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

from memrepro.benchmarks.catalog import find_benchmark
from memrepro.benchmarks.upstream_prompts import Slot, read_upstream
from memrepro.core.errors import InputError, unknown_name
from memrepro.core.manifests import locate, overlay, read_manifest, validate
from memrepro.core.protocol import EVERY_CATEGORY, Prompt, Protocol
from memrepro.scoring.graders import grader_fields
from memrepro.scoring.metrics import Metrics

Template = list[str | Slot]

# A prompt is given these values and no others, which is what keeps the gold from a system under test.
_REQUIRED = {"question": {"question"}, "reader": {"context", "question"}, "judge": {"gold", "answer"}}
_OPTIONAL = {"question": {"date"}, "reader": {"date"}, "judge": {"question"}}
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")


@dataclass(frozen=True)
class Templates:
    by_name: Mapping[str, Template]

    def render(self, name: str, /, **fields: str) -> str:
        """Fill a prompt in. A value is never searched for placeholders, so its braces stay text."""
        return "".join(fields[part.name] if isinstance(part, Slot) else part for part in self.by_name[name])


def load_protocol(name_or_file: str, overrides: Mapping[str, Any] = MappingProxyType({})) -> Protocol:
    """Read and check a protocol, with `overrides` (nested like the file) laid over it. Uses no network."""
    path = locate("protocol", name_or_file)
    protocol = validate(Protocol, overlay(read_manifest("protocol", name_or_file), overrides), path)
    try:
        _check_categories(protocol)
        Metrics(protocol.metrics)
        grader_fields(protocol.grading.method)
    except InputError as error:
        raise InputError(error.cause, file=path, remedy=error.remedy) from None
    written = {name: _parse(text) for name, text in _prompts(protocol).items() if isinstance(text, str)}
    _check_placeholders(written, protocol, path)
    return protocol


def resolve_prompts(protocol: Protocol) -> Templates:
    """Make the templates, downloading any upstream source that is not yet in the cache."""
    templates = {name: _resolve(prompt) for name, prompt in _prompts(protocol).items()}
    _check_placeholders(templates, protocol, f"protocol {protocol.id}")
    return Templates(templates)


def _prompts(protocol: Protocol) -> dict[str, Prompt]:
    return protocol.grading.prompts | dict(protocol.prompts)


def _parse(text: str) -> Template:
    return [Slot(piece) if n % 2 else piece for n, piece in enumerate(_PLACEHOLDER.split(text))]


def _resolve(prompt: Prompt) -> Template:
    if isinstance(prompt, str):
        return _parse(prompt)
    found = read_upstream(prompt)
    parts = _parse(found) if isinstance(found, str) else found
    return [
        Slot(prompt.fields.get(part.name, part.name)) if isinstance(part, Slot) else part for part in parts
    ]


def _check_categories(protocol: Protocol) -> None:
    known = find_benchmark(protocol.benchmark).categories
    if not protocol.categories:
        choices = ", ".join([*(known or ()), EVERY_CATEGORY])
        raise InputError("is empty", place="categories", remedy=f"Choose from: {choices}.")
    for category in protocol.categories:
        if known is not None and category not in (*known, EVERY_CATEGORY):
            error = unknown_name("category", category, known)
            raise InputError(error.cause, place="categories", remedy=error.remedy)


def _check_placeholders(templates: Mapping[str, Template], protocol: Protocol, source: Path | str) -> None:
    problems = []
    for name, template in templates.items():
        used = {part.name for part in template if isinstance(part, Slot)}
        required = _REQUIRED.get(name, set())
        allowed = required | _OPTIONAL.get(name, set())
        if name == "reader":
            allowed |= set(find_benchmark(protocol.benchmark).question_details)
        if protocol.grading.method != "label" and (name == "judge" or name in protocol.grading.prompts):
            required, allowed = set(), {"question", "gold", "answer", *grader_fields(protocol.grading.method)}
        if used - allowed:
            problems.append(
                f"prompts.{name}: cannot use {_listed(used - allowed)} (it takes {_listed(allowed)})"
            )
        if required - used:
            problems.append(f"prompts.{name}: lacks {_listed(required - used)}")
    if problems:
        raise InputError("; ".join(problems), file=source, remedy="Correct the placeholders.")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"{{{name}}}" for name in sorted(names)) or "none"

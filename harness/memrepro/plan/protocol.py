"""Loading a protocol, and turning its prompts into templates that can be filled in."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from types import MappingProxyType
from typing import Any

from memrepro.benchmarks.catalog import find_benchmark
from memrepro.core.errors import DownloadError, InputError, unknown_name
from memrepro.core.manifests import locate, overlay, read_lineage, validate
from memrepro.core.protocol import EVERY_CATEGORY, Prompt, Protocol
from memrepro.protocols.templates import CHOICES, Template, Templates, parse_template, slots, task_prompt
from memrepro.protocols.upstream import read_upstream
from memrepro.scoring.graders import find_grader
from memrepro.scoring.metrics import Metrics
from memrepro.systems.formatters import find_formatter


@dataclass(frozen=True)
class PromptUse:
    """A prompt is given these values and no others, which is what keeps the gold from a system under test."""

    name: str
    place: str
    prompt: Prompt
    allowed: set[str] = field(default_factory=set)
    required: set[str] = field(default_factory=set)


def load_protocol(name_or_file: str, overrides: Mapping[str, Any] = MappingProxyType({})) -> Protocol:
    """Read and check a protocol, with `overrides` (nested like the file) laid over it. Uses no network."""
    path = locate("protocol", name_or_file)
    # A variant that changes an upstream prompt does not inherit the hash of its template.
    vary = partial(overlay, stale={"template_sha256"})
    protocol = validate(Protocol, reduce(vary, [*read_lineage("protocol", name_or_file), overrides]), path)
    try:
        _check_categories(protocol)
        Metrics(protocol.metrics)
        uses = prompts_of(protocol)
    except InputError as error:
        raise InputError(error.cause, file=path, remedy=error.remedy) from None
    own = [(use, parse_template(use.prompt)) for use in uses if isinstance(use.prompt, str)]
    _check_placeholders(own, path)
    return protocol


def resolve_prompts(protocol: Protocol) -> Templates:
    """Make the templates, downloading any upstream source that is not yet in the cache."""
    resolved = [
        (use, parse_template(use.prompt) if isinstance(use.prompt, str) else read_upstream(use.prompt))
        for use in prompts_of(protocol)
    ]
    _check_placeholders(resolved, f"protocol {protocol.id}")
    return Templates({use.name: template for use, template in resolved})


def require_prompts(protocol: Protocol) -> Templates:
    """The same, where a prompt that cannot be had is the user's to decide on."""
    try:
        return resolve_prompts(protocol)
    except DownloadError as error:
        instead = f"\nOr use our own wording, with --protocol {protocol.alternative}."
        remedy = error.remedy + instead * bool(protocol.alternative)
        raise InputError(f"a prompt of {protocol.id} is missing: {error.cause}", remedy=remedy) from None


def prompts_of(protocol: Protocol) -> list[PromptUse]:
    return [*_judging_prompts(protocol), *_asking_prompts(protocol)]


def _judging_prompts(protocol: Protocol) -> Iterator[PromptUse]:
    grading = protocol.grading
    grader = find_grader(protocol)
    _require(grader.prompts, grading.prompts, "grading.prompts")
    allowed = {"question", "gold", "answer", *grader.fields}
    required = {"gold", "answer"} if grader.read_label else set()
    yield PromptUse("judge_system", "prompts.judge_system", protocol.prompts.judge_system)
    yield PromptUse("judge", "prompts.judge", protocol.prompts.judge, allowed, required)
    for name, prompt in grading.prompts.items():
        yield PromptUse(name, f"grading.prompts.{name}", prompt, allowed)


def _asking_prompts(protocol: Protocol) -> Iterator[PromptUse]:
    prompts, reading = protocol.prompts, protocol.reading
    layout = find_formatter(reading.layout)
    asked = {"question", "date", *find_benchmark(protocol.benchmark).question_details}
    read = {*layout.fields, *asked}
    yield PromptUse("ingest", "prompts.ingest", prompts.ingest, {"date"})
    yield PromptUse("instructions", "prompts.instructions", prompts.instructions)
    yield PromptUse("question", "prompts.question", prompts.question, asked, {"question"})
    yield PromptUse("reader", "prompts.reader", prompts.reader, read, {"context", "question"})
    _require(layout.prompts, reading.prompts, "reading.prompts")
    for name, prompt in reading.prompts.items():
        if name == "context":
            yield PromptUse(name, "reading.prompts.context", prompt, read, {"context"})
        else:
            yield PromptUse(name, f"reading.prompts.{name}", prompt, asked)
    for name, task in reading.tasks.items():
        for kind, own, allowed, required in (
            ("question", task.question, {*asked, *CHOICES}, {"question"}),
            ("reader", task.reader, read, {"context", "question"}),
        ):
            if own is not None:
                place = f"reading.tasks.{name}.{kind}"
                yield PromptUse(task_prompt(name, kind), place, own, allowed, required)


def _require(names: Iterable[str], prompts: Mapping[str, Prompt], place: str) -> None:
    if lacking := [name for name in names if name not in prompts]:
        raise InputError(f"lacks {', '.join(lacking)}", place=place, remedy="Add it.")


def _check_categories(protocol: Protocol) -> None:
    known = find_benchmark(protocol.benchmark).categories
    if not protocol.categories:
        choices = ", ".join([*(known or ()), EVERY_CATEGORY])
        raise InputError("is empty", place="categories", remedy=f"Choose from: {choices}.")
    for category in protocol.categories:
        if known is not None and category not in (*known, EVERY_CATEGORY):
            error = unknown_name("category", category, known)
            raise InputError(error.cause, place="categories", remedy=error.remedy)


def _check_placeholders(templates: Iterable[tuple[PromptUse, Template]], source: Path | str) -> None:
    problems = []
    for use, template in templates:
        used = slots(template)
        if stray := used - use.allowed:
            problems.append(f"{use.place}: cannot use {_listed(stray)} (it takes {_listed(use.allowed)})")
        if lacking := use.required - used:
            problems.append(f"{use.place}: lacks {_listed(lacking)}")
    if problems:
        raise InputError("; ".join(problems), file=source, remedy="Correct the placeholders.")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"{{{name}}}" for name in sorted(names)) or "none"

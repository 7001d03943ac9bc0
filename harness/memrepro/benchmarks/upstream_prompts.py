"""Turning a string in somebody's pinned source file into one of our templates."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from string import Formatter

from memrepro.benchmarks.source_strings import UNPARSABLE, Expression, find_string, parse_module
from memrepro.benchmarks.templates import Slot, Template, parse_template, template_digest
from memrepro.core import limits
from memrepro.core.download import Pinned, fetch
from memrepro.core.errors import InputError
from memrepro.core.protocol import UpstreamPrompt
from memrepro.core.textfiles import opened

_THEIRS = Slot("upstream")


def read_upstream(prompt: UpstreamPrompt) -> Template:
    with opened(fetch(Pinned(prompt.url, prompt.sha256)), limits.SETTINGS) as file:
        source = file.read()
    try:
        template = _Extraction(parse_module(source), prompt).whole()
    except (ValueError, RecursionError) as error:
        remedy = "Compare the prompt's table with docs/reference/protocols.md."
        raise InputError(str(error), file=prompt.url, place=prompt.symbol, remedy=remedy) from None
    if prompt.template_sha256 not in (None, found := template_digest(template)):
        raise InputError(
            f"the extracted template has sha256 {found}, not {prompt.template_sha256}",
            file=prompt.url,
            place=prompt.symbol,
            remedy="If you changed how it is extracted, check the result and update template_sha256.",
        )
    return template


class _Extraction:
    def __init__(self, module: ast.Module, prompt: UpstreamPrompt) -> None:
        self._module, self._prompt = module, prompt
        self._expressions = {_as_printed(theirs): theirs for theirs in prompt.fields}
        markers = sorted((key for key in prompt.fields if not re.fullmatch(r"\w*", key)), key=len)
        self._unseen = set(markers)
        self._marker = re.compile(f"({'|'.join(map(re.escape, reversed(markers))) or '(?!)'})")

    def whole(self) -> Template:
        theirs = list(self._string(self._prompt.symbol))
        if self._unseen:
            raise ValueError(f"holds no {min(self._unseen)!r}, which `fields` names")
        around = parse_template(self._prompt.within)
        if _THEIRS not in around:
            raise ValueError("`within` lacks {upstream}")
        return [part for outer in around for part in (theirs if outer == _THEIRS else [outer])]

    def _string(self, symbol: str) -> Iterator[str | Slot]:
        parts, plain = find_string(self._module, symbol)
        positions = count()
        for part in parts:
            if isinstance(part, Expression):
                yield from self._expression(part.source)
                continue
            for n, piece in enumerate(self._marker.split(part)):
                if n % 2:
                    yield from self._ours(piece)
                elif self._prompt.format:
                    yield from self._renamed(_formatted(piece, positions))
                else:
                    yield from self._renamed(parse_template(piece) if plain else [piece])

    def _expression(self, source: str) -> Template:
        if source not in self._expressions and not source.isidentifier():
            raise ValueError(f"computes {source}, and code is never run: say in `fields` what stands there")
        return self._ours(self._expressions.get(source, source))

    def _renamed(self, template: Template) -> Iterator[str | Slot]:
        for part in template:
            yield from self._ours(part.name) if isinstance(part, Slot) else [part]

    def _ours(self, theirs: str) -> Template:
        self._unseen.discard(theirs)
        ours = self._prompt.fields.get(theirs, theirs)
        if ours.startswith("@"):
            return list(self._string(ours[1:]))
        return [Slot(ours)] if re.fullmatch(r"\w+", ours) else parse_template(ours)


def _formatted(text: str, positions: Iterator[int]) -> Template:
    """Read as `str.format` would. Positional fields are named by their number."""
    template: Template = []
    for literal, name, layout, conversion in Formatter().parse(text):
        if layout or conversion or not re.fullmatch(r"\w*", name or ""):
            raise ValueError(f"the field {{{name}}} is not a plain name or position")
        template += [literal] if name is None else [literal, Slot(name or str(next(positions)))]
    return template


def _as_printed(expression: str) -> str:
    """So that an expression matches whichever quotes and spaces it is written with."""
    with suppress(*UNPARSABLE):
        return ast.unparse(ast.parse(expression, mode="eval"))
    return expression

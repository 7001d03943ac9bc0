"""Templates made from strings in somebody's pinned source. Its syntax tree is read, never executed."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from string import Formatter

from memrepro.core import limits
from memrepro.core.download import Pinned, fetch
from memrepro.core.errors import InputError
from memrepro.core.protocol import UpstreamPrompt
from memrepro.core.textfiles import opened
from memrepro.protocols.templates import Slot, Template, parse_template, template_digest

UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)  # the last is the parser's own stack
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SYMBOL = re.compile(r"(.*?)(?:\[([0-9]{1,4})\])?\Z", re.DOTALL)


@dataclass(frozen=True)
class Expression:
    """What an f-string or a concatenation puts between its texts, as Python would print its source."""

    source: str


def parse_module(source: bytes) -> ast.Module:
    """Raises ValueError, like everything here."""
    try:
        with warnings.catch_warnings(action="ignore"):  # their invalid escapes are not our user's concern
            return ast.parse(source)
    except UNPARSABLE as error:
        raise ValueError(f"the file is not Python ({error})") from None


def find_string(module: ast.Module, symbol: str) -> tuple[list[str | Expression], bool]:
    """The parts of the string that `symbol` names, and whether it is a plain literal."""
    path, index = _SYMBOL.findall(symbol)[0]
    values = sorted(set(_values(module, path)), key=lambda node: (node.lineno, node.col_offset))
    strings = [node for node in values if _is_literal(node)] or [node for node in values if _is_sum(node)]
    if not index and len(strings) != 1:
        raise ValueError(f"names {len(strings)} string literals, not one")
    if int(index or 0) >= len(strings):
        raise ValueError(f"names {len(strings)} string literals, counted from 0")
    chosen = strings[int(index or 0)]
    return list(_parts(chosen)), isinstance(chosen, ast.Constant)


def _values(module: ast.Module, path: str) -> Iterator[ast.expr]:
    """The first name is looked up at module level, and each other anywhere inside the one before."""
    first, *rest = path.split(".")
    found = [value for statement in module.body for value in _bound(statement, first)]
    for name in rest:
        found = [value for outer in found for node in ast.walk(outer) for value in _bound(node, name)]
    for value in found:
        if isinstance(value, _FUNCTIONS):
            yield from (node.value for node in ast.walk(value) if isinstance(node, ast.Return) and node.value)
        elif isinstance(value, ast.List | ast.Tuple):
            yield from value.elts
        elif isinstance(value, ast.expr):
            yield value


def _bound(node: ast.AST, name: str) -> Iterator[ast.AST]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if node.name == name:
            yield node
        case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) if _name(target) == name:
            yield from filter(None, [node.value])
        case ast.keyword(arg=keyword, value=value) if keyword == name:
            yield value
        case ast.Call(func=function, args=[first, *_]) if _name(function) == name:
            yield first
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            yield from (value for key, value in pairs if isinstance(key, ast.Constant) and key.value == name)


def _name(node: ast.expr) -> str | None:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _is_sum(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            return any(_is_literal(side) or _is_sum(side) for side in (left, right))
    return False


def _parts(node: ast.expr) -> Iterator[str | Expression]:
    match node:
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=values):
            for value in values:
                yield from _parts(value)
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            yield from _parts(left)
            yield from _parts(right)
        case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
            yield Expression(ast.unparse(value))
        case ast.FormattedValue():
            raise ValueError(f"line {node.lineno} formats a value, and code is never run")
        case _:
            yield Expression(ast.unparse(node))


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

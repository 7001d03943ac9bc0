"""Reading a prompt out of somebody's Python source, from its syntax tree. Nothing is executed."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from memrepro.core.download import Pinned, fetch
from memrepro.core.errors import InputError
from memrepro.core.protocol import UpstreamPrompt

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class Slot:
    """Where a value goes in a template."""

    name: str


def read_upstream(prompt: UpstreamPrompt) -> str | list[str | Slot]:
    """A plain literal's text, or an f-string's parts, under the names that the source uses."""
    try:
        with warnings.catch_warnings(action="ignore"):  # their invalid escapes are not our user's concern
            module = ast.parse(fetch(Pinned(prompt.url, prompt.sha256)).read_bytes())
    except (SyntaxError, ValueError, RecursionError) as error:
        raise _unusable(prompt, f"the file is not Python ({error})") from None
    strings = [node for node in _values(module, prompt.symbol) if _is_string(node)]
    match strings:
        case [ast.Constant(value=str(text))]:
            return text
        case [ast.JoinedStr(values=parts)]:
            return [_part(node, prompt) for node in parts]
    raise _unusable(prompt, f"names {len(strings)} string literals, not one")


def _values(module: ast.Module, symbol: str) -> Iterator[ast.expr | None]:
    """What `NAME` or `function.NAME` is set to (as a variable or a dict key), or what `function` returns."""
    outer, _, inner = symbol.partition(".")
    for statement in module.body:
        if not inner:
            yield from _bound(statement, outer)
        if isinstance(statement, _FUNCTIONS) and statement.name == outer:
            for node in ast.walk(statement):
                if inner:
                    yield from _bound(node, inner)
                elif isinstance(node, ast.Return):
                    yield node.value


def _bound(node: ast.AST, name: str) -> Iterator[ast.expr | None]:
    match node:
        case ast.Assign(targets=[ast.Name(id=target)]) | ast.AnnAssign(target=ast.Name(id=target)):
            if target == name:
                yield node.value
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            yield from (value for key, value in pairs if isinstance(key, ast.Constant) and key.value == name)


def _is_string(node: ast.expr | None) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _part(node: ast.expr, prompt: UpstreamPrompt) -> str | Slot:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.FormattedValue(value=ast.Name(id=name), conversion=-1, format_spec=None):
            return Slot(name)
    raise _unusable(prompt, f"line {node.lineno} computes a value, and code is never run")


def _unusable(prompt: UpstreamPrompt, cause: str) -> InputError:
    return InputError(
        cause,
        file=prompt.url,
        place=prompt.symbol,
        remedy="Name a string literal or an f-string of plain names, as NAME, function.NAME or function.",
    )

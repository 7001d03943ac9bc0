"""Finding a string in somebody's Python source, from its syntax tree. Nothing is executed."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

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

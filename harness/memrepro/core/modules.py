"""Benchmarks, metrics, graders and systems are modules, found by name and imported only when used."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from memrepro.core.errors import unknown_name


@cache
def module_names(package: str) -> list[str]:
    return sorted(found.name for found in iter_modules(import_module(package).__path__))


@cache
def named_module(package: str, kind: str, name: str) -> ModuleType:
    if name not in (known := module_names(package)):
        raise unknown_name(kind, name, known)
    return import_module(f"{package}.{name}")

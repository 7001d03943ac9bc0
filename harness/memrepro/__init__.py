"""Rerun and audit agent-memory benchmark scores. These names are the whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memrepro.api import Results, load, run
    from memrepro.core.errors import MemreproError
    from memrepro.core.interface import Context, Hit, Model, Session, Turn

__version__ = "0.5.1"
__all__ = ["Context", "Hit", "MemreproError", "Model", "Results", "Session", "Turn", "load", "run"]
_HOMES = {"MemreproError": "core.errors", "Results": "api", "load": "api", "run": "api"}


def __getattr__(name: str) -> Any:
    """Imported on use, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'memrepro' has no attribute {name!r}")
    return getattr(import_module(f"memrepro.{_HOMES.get(name, 'core.interface')}"), name)

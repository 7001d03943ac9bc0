"""Rerun and audit agent-memory benchmark scores. The names here are all that a plugin needs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memrepro.core.dataset import Hit, Session, Turn
    from memrepro.systems.plugins import Context, Model

__version__ = "0.4.0"
__all__ = ["Context", "Hit", "Model", "Session", "Turn"]


def __getattr__(name: str) -> Any:
    """Imported on use, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'memrepro' has no attribute {name!r}")
    module = "systems.plugins" if name in ("Context", "Model") else "core.dataset"
    return getattr(import_module(f"memrepro.{module}"), name)

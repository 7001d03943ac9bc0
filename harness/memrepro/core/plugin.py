"""What a plugin's class is made with."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memrepro.core.models import Role


@dataclass(frozen=True)
class Model:
    """An OpenAI-compatible endpoint on the gateway, where calls are metered and capped."""

    base_url: str
    api_key: str
    name: str


@dataclass(frozen=True)
class Context:
    folder: Path  # all state goes here: it is what a snapshot copies
    options: Mapping[str, Any]  # the arm's
    models: Mapping[Role, Model]  # those that the class lists in `roles`

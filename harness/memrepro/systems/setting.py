"""What an adapter says it needs, and all that it is then given."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from memrepro.benchmarks.templates import Templates
from memrepro.core.models import ModelSpec, Role
from memrepro.core.plan import ArmSpec, Pin
from memrepro.core.protocol import Protocol
from memrepro.core.record import Record

if TYPE_CHECKING:
    from memrepro.gateway.channel import Channel
    from memrepro.runtime.stack import Stack

Options = TypeVar("Options", bound=Record)


@dataclass(frozen=True)
class Plugin:
    """A folder that no registry offers, so the user supplies it."""

    name: str
    repository: str
    commit: str
    folder: str = "."  # inside the repository


@dataclass(frozen=True)
class Needs:
    services: Sequence[str] = ()  # folders of compose/, in start order
    roles: Sequence[Role] = ()  # the models that fill the memory
    answer_roles: Sequence[Role] = ()  # those used only while answering
    plugins: Sequence[Plugin] = ()
    canary: bool = True  # false where no question reaches the memory
    serial: bool = False  # it takes one question at a time, as any service does
    package: Pin | None = None  # the installed plugin that it is
    billed: bool = False  # using it may cost money
    external: bool = False  # it runs elsewhere, so its version is not pinned and its calls are not metered

    @property
    def unconfined(self) -> bool:
        """Nothing but its own code keeps one store from another."""
        return self.external or self.package is not None


@dataclass(frozen=True)
class Setting:
    """There is no gold in it, and no provider's key."""

    arm: ArmSpec
    protocol: Protocol
    prompts: Templates
    models: Mapping[Role, ModelSpec]
    clock: datetime
    channel: "Channel"
    role: Role  # that of the agent's own model: "extract" while it ingests, "answer" afterwards
    snapshot: Path | None  # what `save` wrote, or None for an empty memory
    new_stack: Callable[[], "Stack"]
    gateway: str = ""  # its address on this machine
    plugins: Mapping[str, Path] = field(default_factory=dict)
    connection: Mapping[str, Any] = field(default_factory=dict)  # how to reach an external system

    def options(self, kind: type[Options]) -> Options:
        return kind.model_validate(self.arm.options)

    @asynccontextmanager
    async def services(self, values: Mapping[str, Any] | None = None, **more: Any) -> AsyncIterator["Stack"]:
        """Run the arm's services on the snapshot. Their templates see `values`, and the four below."""
        stack = self.new_stack()
        self.channel.aliases.update(stack.aliases)
        known = {
            "clock": self.clock.isoformat(),
            "models": self.models,
            "role": self.role,
            "token": self.channel.token,
        }
        async with stack.running({**known, **(values or {})}, self.snapshot, **more):
            yield stack

"""A memory from an installed package, named under the entry-point group `memrepro.memories`."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict

from memrepro.core.calls import Role
from memrepro.core.code import plugin_digest
from memrepro.core.dataset import History, Hit, Question
from memrepro.core.errors import InputError, ServiceError
from memrepro.core.plan import Pin
from memrepro.core.record import Record
from memrepro.core.results import Note
from memrepro.systems.adapter import Contents, MemoryAdapter, Requirements, SystemContext, Unsupported

if TYPE_CHECKING:
    from openai import OpenAI

GROUP = "memrepro.memories"
IN_PROCESS = Note(code="not-isolated", message="A plugin ran inside the harness, so it was not isolated.")


@dataclass(frozen=True)
class Model:
    """An OpenAI-compatible endpoint on the gateway, where calls are metered and capped."""

    base_url: str
    api_key: str
    name: str

    def client(self) -> "OpenAI":
        """A new `openai` client for it. The gateway queues, times and retries each call, so it does not."""
        from openai import DefaultHttpxClient, OpenAI

        direct = DefaultHttpxClient(trust_env=False)  # a proxy cannot reach this machine's loopback
        return OpenAI(
            base_url=self.base_url, api_key=self.api_key, max_retries=0, timeout=None, http_client=direct
        )


@dataclass(frozen=True)
class Context:
    folder: Path  # all state goes here: it is what a snapshot copies
    options: Mapping[str, Any]  # the arm's
    models: Mapping[Role, Model]  # those that the class lists in `roles`


class AnyOptions(Record):
    model_config = ConfigDict(extra="allow")


def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=GROUP)}


def load_plugin(point: EntryPoint) -> MemoryAdapter:
    try:
        plugin = point.load()
        source = plugin_digest(point.module, point.dist)
    except Exception as error:
        cause = f"the plugin {point.name} cannot be loaded ({error!r})"
        raise InputError(cause, place=point.value, remedy="Mend or uninstall it.") from None
    roles = list(getattr(plugin, "roles", ()))
    if not (hasattr(plugin, "add") and hasattr(plugin, "search")) or not {"extract", "embed"} >= set(roles):
        cause = "a plugin needs `add` and `search`, and its `roles` may be extract and embed"
        raise InputError(cause, place=point.value, remedy="See docs/how-to/add-a-memory.md.")

    @asynccontextmanager
    async def start(context: SystemContext) -> AsyncIterator[PluginMemory]:
        token = context.channel.token
        models = {
            role: Model(f"{context.gateway}/{role}/v1", token, context.models[role].model) for role in roles
        }
        with working_copy(context.snapshot) as folder:
            memory = PluginMemory(point.name, folder)
            await memory.open(plugin, Context(folder, context.arm.options, models))
            try:
                yield memory
            finally:
                await memory.close()
                memory.thread.shutdown(wait=False)

    pin = Pin(version=point.dist.version if point.dist else "unknown", lock_sha256=source)
    return MemoryAdapter(start, Requirements(roles=roles, package=pin, serial=True), AnyOptions)


@contextmanager
def working_copy(snapshot: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="memrepro-", ignore_cleanup_errors=True) as folder:
        if snapshot:
            shutil.copytree(snapshot, folder, symlinks=True, dirs_exist_ok=True)
        yield Path(folder)


def keep(folder: Path, snapshot: Path) -> None:
    shutil.copytree(folder, snapshot, symlinks=True)


class PluginMemory:
    _instance: Any

    def __init__(self, name: str, folder: Path) -> None:
        # Off the event loop, which serves its model calls; and always the same thread, as SQLite wants.
        self.thread = ThreadPoolExecutor(1)
        self._name, self._folder = name, folder
        self._open = True

    async def open(self, plugin: Callable[[Context], Any], context: Context) -> None:
        self._instance = await self._run(plugin, context)

    async def ingest(self, history: History) -> None:
        for session in history.sessions:
            await self._run(self._instance.add, session)

    async def settle(self) -> Contents:
        texts = await self._run(lambda: list(map(str, getattr(self._instance, "texts", list)())))
        return Contents(texts, [IN_PROCESS])

    async def search(self, question: Question, top_k: int) -> Sequence[Hit]:
        hits = await self._run(lambda: list(self._instance.search(question.text, top_k)))
        if not all(isinstance(hit, Hit) and isinstance(hit.text, str) for hit in hits):
            raise ServiceError(f"the search of the plugin {self._name} must return memrepro.Hit objects")
        return [Hit(hit.text, self._ids(hit.sources), hit.time, hit.header) for hit in hits]

    async def forget(self, session: int) -> None:
        if not hasattr(self._instance, "forget"):
            raise Unsupported("the plugin has no `forget`")
        await self._run(self._instance.forget, session)

    async def save(self, snapshot: Path) -> None:
        await self.close()
        keep(self._folder, snapshot)

    async def close(self) -> None:
        was_open, self._open = self._open, False
        if was_open and hasattr(self._instance, "close"):
            await self._run(self._instance.close)

    def _ids(self, sources: object) -> tuple[str, ...]:
        """A lone id is what `sources=(turn.id)` gives."""
        if isinstance(sources, str | int):
            return (str(sources),)
        if not isinstance(sources, Iterable | None):
            raise ServiceError(f"the `sources` of the plugin {self._name}'s hits must be turn ids")
        return tuple(map(str, sources or ()))

    async def _run(self, work: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return await asyncio.get_running_loop().run_in_executor(self.thread, work, *arguments)
        except Exception as error:
            raise ServiceError(f"the plugin {self._name} failed: {error!r}") from None

"""Running asynchronous work, so that an error or an interrupt cleans up after it."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from memrepro.core.errors import InputError, MemreproError

Value = TypeVar("Value")


def interruptible(work: Coroutine[Any, Any, Value]) -> Value:
    """Run `work`. Ctrl-C, SIGTERM and SIGHUP cancel it once, and it then cleans up undisturbed."""
    if sys.platform == "win32":
        work.close()
        raise InputError("this command does not run on Windows", remedy="Run it in WSL.")

    async def main() -> Value:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        return await task

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise MemreproError(
            "interrupted", remedy="Nothing is left running. The same command resumes."
        ) from None


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """The first error cancels the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def together(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    async with task_group() as group:
        for each in work:
            group.create_task(each)

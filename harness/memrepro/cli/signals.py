"""Running asynchronous work so that an interrupt cleans up after it."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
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

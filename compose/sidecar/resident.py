"""Serves a library that brings its own model, and so is slow to start: one process opens store after store.

Each store is a new instance in a new folder, which comes and goes as a tar file.
"""

import gc
import io
import shutil
import sys
import tarfile
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from aiohttp import web

from sidecar.server import Backend, Json, Operation, Routes, listen

OpenStore = Callable[[Path, Json], AbstractAsyncContextManager[Backend]]  # given a folder and the options
WEIGHTS = Path(sys.prefix, "weights")
COUNT = "memories.count"
# Each pair means the same and shares no word, so a hash of the text or of its words cannot match them up.
PARAPHRASES = {
    "My dog is ill.": "Our puppy got sick.",
    "She bought a car.": "He purchased an automobile.",
    "It rained all night.": "The weather was stormy overnight.",
    "We cooked dinner.": "They prepared supper.",
    "I teach children.": "Her job: school tutor for kids.",
}


class ResidentRoutes(Routes):
    def __init__(self, open_store: OpenStore) -> None:
        super().__init__()
        self._open_store = open_store
        self._folders = (Path(f"store-{number}").resolve() for number in count())
        self._exits = AsyncExitStack()
        self._folder: Path | None = None

    def operations(self) -> list[Operation]:
        return [*super().operations(), self.open, self.close]

    async def open(self, namespace: str, body: Json) -> Json:
        await self._exits.aclose()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)  # SQLite may be removing its own journals
        self._folder = next(self._folders)
        self._folder.mkdir()
        if body["archive"]:
            with tarfile.open(fileobj=io.BytesIO(b64decode(body["archive"]))) as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(self._folder)
        self.backend = await self._exits.enter_async_context(self._open_store(self._folder, body["options"]))
        if body["archive"]:
            saved, held = int((self._folder / COUNT).read_text()), len(await self.backend.settle(namespace))
            if held != saved:
                raise RuntimeError(f"its store was saved with {saved} memories, and opened with {held}")
        return {}

    async def close(self, namespace: str, _: Json) -> Json:
        assert self._folder
        (self._folder / COUNT).write_text(str(len(await self.backend.settle(namespace))))
        await self._exits.aclose()
        gc.collect()  # or a connection that the library left open could close while its files are packed
        gc.freeze()  # what is left is the library itself, which takes a quarter of a second to walk
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            archive.add(self._folder, ".")
        return {"archive": b64encode(packed.getvalue()).decode()}


def serve(open_store: OpenStore) -> None:
    async def lifetime(app: web.Application) -> AsyncIterator[None]:
        ResidentRoutes(open_store).add_to(app)
        yield

    listen(int(sys.argv[1]), lifetime)


def require_meaning(embed: Callable[[list[str]], Any]) -> None:
    """These libraries fall back on hashes, or on no vectors, with no more than a warning."""
    one, other = np.split(np.array(embed([*PARAPHRASES, *PARAPHRASES.values()]), dtype=float), 2)
    similarities = (one / np.linalg.norm(one, axis=1, keepdims=True)) @ other.T
    if not one.size or list(similarities.argmax(axis=0)) != list(range(len(one))):
        raise RuntimeError(
            "its embedder does not match sentences by their meaning, so its model did not load"
        )

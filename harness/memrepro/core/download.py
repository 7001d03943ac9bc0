"""Other people's files: fetched by pinned URL, checked, and kept in the cache under their hash."""

import hashlib
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from memrepro.core.errors import DownloadError, InputError
from memrepro.core.paths import cache_dir
from memrepro.core.record import file_digest

CONNECT_SECONDS = 5
SILENCE_SECONDS = 60
CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Pinned:
    url: str
    sha256: str
    size: int | None = None

    def checksum_of(self, file: Path) -> str:
        return file_digest(file)


class GitBlob(Pinned):
    """A file of which only its repository's tree is known: Git's object id stands in for the sha256."""

    def checksum_of(self, file: Path) -> str:
        header = b"blob %d\0" % file.stat().st_size
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, lambda: hashlib.sha1(header)).hexdigest()


def cached(pinned: Pinned) -> Path | None:
    """The cache's copy, if it is intact. It is hashed again only if its size or time has changed."""
    path = _location(pinned)
    try:
        with suppress(FileNotFoundError):
            if _stamp_file(path).read_bytes() == _stamp(path):
                return path
        if pinned.checksum_of(path) != pinned.sha256:
            return None
    except OSError:
        return None
    with suppress(OSError):  # a read-only cache still serves
        _stamp_file(path).write_bytes(_stamp(path))
    return path


def fetch(pinned: Pinned, on_bytes: Callable[[int], None] | None = None) -> Path:
    """Download the file unless it is cached. `on_bytes` is told the size of each piece that arrives."""
    if path := cached(pinned):
        return path
    if os.environ.get("MEMREPRO_OFFLINE", "").lower() not in ("", "0", "false", "no"):
        raise DownloadError(
            "not in the cache, and MEMREPRO_OFFLINE is set", file=pinned.url, remedy="Unset it to download."
        )
    with _writing(pinned), closing(_download(pinned, on_bytes)) as chunks:
        return cached(pinned) or _store(pinned, chunks, source=pinned.url)


def adopt(pinned: Pinned, file: Path) -> Path:
    """Put a copy that the user already has into the cache, if it is the pinned file."""
    with _writing(pinned):
        return _store(pinned, _read(file), source=file)


def _location(pinned: Pinned) -> Path:
    name = urlsplit(pinned.url).path.rpartition("/")[2]
    return cache_dir() / "downloads" / pinned.sha256 / (name if name.strip(".") else "file")


def _stamp_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.checked")


def _stamp(path: Path) -> bytes:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}".encode()


@contextmanager
def _writing(pinned: Pinned) -> Iterator[None]:
    from filelock import FileLock

    locks = cache_dir() / "locks"
    try:
        locks.mkdir(parents=True, exist_ok=True)
        with FileLock(locks / f"{pinned.sha256}.lock"):
            yield
    except OSError as error:
        raise DownloadError(
            f"cannot write to the cache: {error.strerror or error}",
            file=cache_dir(),
            remedy="Free some space, or set MEMREPRO_CACHE to a folder that you can write to.",
        ) from None


def _store(pinned: Pinned, chunks: Iterable[bytes], source: Path | str) -> Path:
    path = _location(pinned)
    partial = path.parent.with_suffix(".partial")  # one name will do under the lock, so kills leave no pile
    partial.parent.mkdir(exist_ok=True)
    try:
        with partial.open("wb") as file:
            for chunk in chunks:
                file.write(chunk)
                if pinned.size is not None and file.tell() > pinned.size:
                    raise _mismatch(pinned, source, f"more than {pinned.size:,} bytes")
        if (found := pinned.checksum_of(partial)) != pinned.sha256:
            raise _mismatch(pinned, source, found)
        path.parent.mkdir(exist_ok=True)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _stamp_file(path).write_bytes(_stamp(path))
    return path


def _mismatch(pinned: Pinned, source: Path | str, found: str) -> InputError:
    kind = "Git object" if isinstance(pinned, GitBlob) else "sha256"
    return InputError(
        f"wrong checksum: expected {kind} {pinned.sha256}, got {found}",
        file=source,
        remedy="Nothing was kept. Get an unchanged copy; a proxy or a login page may have replaced it.",
    )


def _read(file: Path) -> Iterator[bytes]:
    try:
        with file.open("rb") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", file=file, remedy="Check the path.") from None


def _download(pinned: Pinned, on_bytes: Callable[[int], None] | None) -> Generator[bytes, None, None]:
    import httpx

    timeout = httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS)
    try:
        with httpx.stream("GET", pinned.url, follow_redirects=True, timeout=timeout) as response:
            if not response.is_success:
                raise _failed(pinned, f"HTTP {response.status_code}")
            for chunk in response.iter_bytes():
                if on_bytes:
                    on_bytes(len(chunk))
                yield chunk
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        raise _failed(pinned, str(error) or type(error).__name__) from None


def _failed(pinned: Pinned, reason: str) -> DownloadError:
    return DownloadError(
        f"could not be downloaded ({reason})",
        file=pinned.url,
        remedy=f"Check the network, HTTPS_PROXY and SSL_CERT_FILE, or save the file as {_location(pinned)}.",
    )

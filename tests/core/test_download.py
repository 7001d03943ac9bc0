import hashlib
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memrepro.core import download
from memrepro.core.download import Pinned, adopt, cached, fetch
from memrepro.core.errors import DownloadError, InputError
from memrepro.core.paths import PACKAGE, cache_dir

BODY = b"memory " * 50_000
SHA256 = hashlib.sha256(BODY).hexdigest()


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        asked = self.headers.get("Range") if self.server.has_ranges else None
        body = BODY[int(asked.strip("bytes=-")) :] if asked else BODY
        whole = (206 if body else 416) if asked else 200
        self.send_response({"/moved": 302, "/missing": 404}.get(self.path, whole))
        self.send_header("Location", "/data.json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("MEMREPRO_OFFLINE", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.requests, server.has_ranges, server.cut_at = [], True, None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def kept():
    return list((cache_dir() / "downloads").rglob("*"))


def test_a_file_is_downloaded_once_through_a_redirect(server):
    pinned, pieces = Pinned(f"{server.url}/moved", SHA256, len(BODY)), []
    assert cached(pinned) is None
    assert fetch(pinned, pieces.append).read_bytes() == BODY
    assert fetch(pinned) == cached(pinned)
    assert sum(pieces) == len(BODY)
    assert server.requests == ["/moved", "/data.json"]


@pytest.mark.parametrize(("sha256", "size"), [("0" * 64, None), (SHA256, 10)])
def test_the_wrong_file_is_refused_and_leaves_nothing(server, sha256, size):
    with pytest.raises(InputError, match="wrong checksum"):
        fetch(Pinned(f"{server.url}/data.json", sha256, size))
    assert kept() == []


def test_a_missing_file_leaves_nothing(server):
    with pytest.raises(DownloadError, match="HTTP 404"):
        fetch(Pinned(f"{server.url}/missing", SHA256))
    assert kept() == []


@pytest.mark.parametrize(("has_ranges", "spared"), [(True, 100), (False, 0)])
def test_a_cut_download_is_never_used_and_the_next_try_resumes_it(server, has_ranges, spared):
    pinned, pieces = Pinned(f"{server.url}/data.json", SHA256, len(BODY)), []
    server.has_ranges, server.cut_at = has_ranges, 100
    with pytest.raises(DownloadError, match="the same command resumes"):
        fetch(pinned)
    assert cached(pinned) is None
    server.cut_at = None
    assert fetch(pinned, pieces.append).read_bytes() == BODY
    assert sum(pieces) == len(BODY) - spared


@pytest.mark.parametrize("left", [BODY, b"a login page", BODY + b"more"], ids=["whole", "other", "longer"])
def test_whatever_an_earlier_try_left_the_right_file_is_fetched(server, left):
    (cache_dir() / "downloads").mkdir()
    (cache_dir() / "downloads" / f"{SHA256}.partial").write_bytes(left)
    assert fetch(Pinned(f"{server.url}/data.json", SHA256)).read_bytes() == BODY


@pytest.mark.usefixtures("server")
def test_a_refused_connection_says_where_to_put_the_file():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        pinned = Pinned(f"http://127.0.0.1:{unused.getsockname()[1]}/data.json", SHA256)
        with pytest.raises(DownloadError) as caught:
            fetch(pinned)
    place = cache_dir() / "downloads" / SHA256 / "data.json"
    assert str(place) in caught.value.remedy
    place.parent.mkdir()
    place.write_bytes(BODY)
    assert fetch(pinned) == place


def test_offline_uses_the_cache_and_no_network(server, monkeypatch, tmp_path):
    monkeypatch.setenv("MEMREPRO_OFFLINE", "1")
    pinned = Pinned(f"{server.url}/data.json", SHA256)
    with pytest.raises(DownloadError, match="MEMREPRO_OFFLINE"):
        fetch(pinned)
    (tmp_path / "mine").write_bytes(BODY)
    assert adopt(pinned, tmp_path / "mine") == fetch(pinned)
    assert server.requests == []


def test_adopting_another_file_is_refused(tmp_path):
    (tmp_path / "mine").write_bytes(b"other")
    for name, cause in (("mine", "wrong checksum"), ("absent", "No such file")):
        with pytest.raises(InputError, match=cause):
            adopt(Pinned("https://example.org/data.json", SHA256), tmp_path / name)
    assert kept() == []
    assert (tmp_path / "mine").read_bytes() == b"other"


def test_a_cached_file_is_hashed_again_only_once_it_changes(server, monkeypatch):
    pinned = Pinned(f"{server.url}/data.json", SHA256)
    path = fetch(pinned)
    with monkeypatch.context() as patch:
        patch.setattr(download, "file_digest", lambda _: pytest.fail("hashed again"))
        assert cached(pinned) == path
    path.write_bytes(BODY[::-1])
    os.utime(path, (1, 1))
    assert cached(pinned) is None
    assert fetch(pinned).read_bytes() == BODY


def test_processes_share_one_download(server):
    code = f"from memrepro.core.download import *; fetch(Pinned('{server.url}/data.json', '{SHA256}'))"
    processes = [subprocess.Popen([sys.executable, "-c", code], cwd=PACKAGE.parent) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert server.requests == ["/data.json"]


def test_an_unwritable_cache_is_explained(server, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MEMREPRO_CACHE", str(tmp_path / "file"))
    with pytest.raises(DownloadError, match="MEMREPRO_CACHE"):
        fetch(Pinned(f"{server.url}/data.json", SHA256))

"""The trial as a stranger gets it: a read-only install, paths with spaces, an empty cache and no root."""

import json
import os
import shutil
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import pytest
from uv import find_uv_bin

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[2]
PACKAGED = [
    "Dockerfile",
    "LICENSE",
    "README.md",
    "pyproject.toml",
    "compose",
    "harness",
    "lockfiles",
    "manifests",
]
NOBODY = 65534
# CI has the time for one, and runs the trial in Docker from the checkout.
IN_CI = ("wheel", "3.13", "process")
CASES = [
    pytest.param(*case, marks=[] if case == IN_CI else [pytest.mark.slow])
    for case in product(["wheel", "git"], ["3.11", "3.12", "3.13"], ["docker", "process"])
]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def place():
    """Not pytest's own folder, which only its owner can enter."""
    with tempfile.TemporaryDirectory(prefix="memrepro install ") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def sources(place):
    """From a copy of the working tree, so that what is tested need not be committed."""
    (clone := place / "a clone").mkdir()
    call("cp", "-R", ".gitignore", *PACKAGED, clone, cwd=ROOT)
    call("git", "init", cwd=clone)
    call("git", "add", ".", cwd=clone)
    call("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "All", cwd=clone)
    call(find_uv_bin(), "build", "--wheel", "--out-dir", place, clone)
    return {"wheel": next(place.glob("*.whl")), "git": f"git+{clone.as_uri()}"}


@pytest.fixture(scope="module")
def stranger(place):
    """How to start a process as an ordinary user with an empty home, who may use the Docker engine."""
    home = place / "a home"
    (home / ".docker").mkdir(parents=True)
    (home / "tmp").mkdir()
    plugins = Path(os.environ.get("DOCKER_CONFIG", Path.home() / ".docker"), "cli-plugins")
    (home / ".docker" / "config.json").write_text(json.dumps({"cliPluginsExtraDirs": [str(plugins)]}))
    own = ("DOCKER_CONFIG", "MEMREPRO_CACHE", "PYTHONPATH", "VIRTUAL_ENV", "XDG_", "UV_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    options = {"cwd": home, "env": environment | {"HOME": str(home), "TMPDIR": str(home / "tmp")}}
    if os.geteuid():
        return options
    call("chown", "-R", f"{NOBODY}:{NOBODY}", home)
    socket = Path(os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://"))
    return options | {"user": NOBODY, "group": NOBODY, "extra_groups": [socket.stat().st_gid]}


def install(requirement, version, folder):
    python = shutil.which(f"python{version}")
    assert python, f"put a python{version} that every user can run on PATH"
    call(find_uv_bin(), "venv", "--python", python, folder)
    # Copies, since a link's permissions are those of uv's cache.
    locked = ["--link-mode=copy", "--compile-bytecode", "--constraint", "lockfiles/harness.txt"]
    call(find_uv_bin(), "pip", "install", "--python", folder, *locked, requirement, cwd=ROOT)
    call("chmod", "-R", "a+rX,a-w", folder)
    return folder / "bin" / "memrepro"


@pytest.mark.parametrize(("source", "version", "runtime"), CASES)
def test_the_trial_runs_exports_and_audits(place, sources, stranger, source, version, runtime):
    name = f"{source} {version} {runtime}"
    memrepro = install(sources[source], version, place / name)
    flags = ["--runtime", runtime, "--out", name, "--count", "3", "--json"]
    run = json.loads(call(memrepro, "run", "locomo_hermes", *flags, **stranger))
    recalled = {arm["name"]: arm["metrics"]["recall"] > 0 for arm in run["arms"]}
    assert (run["status"], run["runtime"]) == ("complete", runtime)
    assert recalled == {"none": False, "native": True, "e2e": True, "preingest": True}
    call(memrepro, "export", name, "--to", f"{name} export", **stranger)
    assert "Audit passed" in call(memrepro, "audit", f"{name} export", **stranger)

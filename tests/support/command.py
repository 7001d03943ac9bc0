"""The real `memrepro` command, in a process of its own."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

from memrepro.benchmarks.locomo import SAMPLE

HARNESS = Path(__file__).parents[2] / "harness"
PASSED_ON = ("MEMREPRO_CACHE", "MEMREPRO_BASE_IMAGE", "MEMREPRO_BUILD_NETWORK")


def _options(cwd, env):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in PASSED_ON or not (name.startswith("MEMREPRO_") or name.endswith("_API_KEY"))
    }
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start compiles every import again
    environment = (
        inherited | {"PYTHONPATH": str(HARNESS), "MEMREPRO_OFFLINE": "1", "COLUMNS": "120"} | (env or {})
    )
    return {"cwd": cwd, "env": environment, "stdin": subprocess.DEVNULL, "text": True}


def _argv(arguments):
    return [sys.executable, "-m", "memrepro", *map(str, arguments)]


def memrepro(*arguments, cwd, env=None, expect=0):
    done = subprocess.run(_argv(arguments), capture_output=True, timeout=3000, **_options(cwd, env))
    assert done.returncode == expect, done.stdout + done.stderr
    assert not any(line.startswith("Traceback") for line in done.stderr.splitlines()), done.stderr
    return done


@contextmanager
def started(*arguments, cwd, env=None):
    """A run that the test will interrupt."""
    with (cwd / "started.log").open("w") as log:
        process = subprocess.Popen(_argv(arguments), stdout=log, stderr=log, **_options(cwd, env))
        try:
            yield process
        finally:
            process.terminate()
            process.wait(120)


def wait_until(condition, process, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, "the run ended first"
        assert time.monotonic() < deadline
        time.sleep(0.01)


def run_arguments(experiment, provider, *more, data=SAMPLE, out="run"):
    server = [
        "--base-url",
        provider.url,
        "--model",
        "reader",
        "--judge-model",
        "judge",
        "--embed-model",
        "embedder",
    ]
    quick_retries = [f"--set=profile.{role}.backoff=0.001" for role in ("chat", "embed")]
    return ["run", experiment, "--data", data, "--out", out, *server, *quick_retries, "--json", *more]


def baseline(provider, *flags, cwd, env=None, expect=0, **options):
    """Run `locomo_baselines`, and return the command with its first arm's JSON as `arm`."""
    done = memrepro(
        *run_arguments("locomo_baselines", provider, *flags, **options), cwd=cwd, env=env, expect=expect
    )
    done.json = json.loads(done.stdout or "{}")
    done.arm = done.json.get("arms", [{}])[0]
    done.notes = {note["code"]: note["message"] for note in done.arm.get("notes", ())}
    return done


def arms_of(done):
    return {arm["name"]: arm for arm in json.loads(done.stdout)["arms"]}


def entries(folder, kind):
    """The subject of each ledger entry of a kind, repeats included."""
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as ledger:
        return [
            subject for (subject,) in ledger.execute("SELECT subject FROM entries WHERE kind = ?", (kind,))
        ]
